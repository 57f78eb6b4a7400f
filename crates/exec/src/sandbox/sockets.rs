//! Answers the calls that make a socket or name an address.
#![allow(non_upper_case_globals)]

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use libc::*;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};

use super::call::{Answer, Answered, Call, field};
use super::files::{Change, Files};
use super::state::State;

pub const CALLS: &[c_long] = &[SYS_socket, SYS_bind, SYS_connect, SYS_sendto, SYS_sendmsg, SYS_sendmmsg];
/// These would give a feigned socket away.
pub const FEIGNED_CALLS: &[c_long] = &[SYS_listen, SYS_setsockopt, SYS_getsockname, SYS_getpeername];

const NETWORK: &str = "--allow-network";
const HERE: u64 = AT_FDCWD as u64;
const DNS_PORT: u16 = 53;
/// Parts of the paths at which libc asks for users and hosts.
const NAME_SERVICES: [&str; 4] = ["/nscd/", "/systemd/", "/sss/", "/avahi-daemon/"];
/// A program may bind as many names as it has inputs.
const MOST_OWN: usize = 1 << 16;

enum Address {
    /// No address, or one that can do no harm.
    None,
    Inet(SocketAddr),
    Path(Vec<u8>),
    Abstract(Vec<u8>),
}

pub struct Network<'a> {
    pub state: &'a mut State,
    pub call: &'a Call<'a>,
}

impl Network<'_> {
    pub fn answer(&mut self) -> Answered {
        let [a, b, c, _, e, f] = self.call.args;
        if self.call.number == SYS_socket {
            return self.socket(a as c_int, b as c_int, c as c_int);
        } else if let Some((inode, family)) = self.feigned() {
            return self.go_on_feigning(inode, family);
        }
        match self.call.number {
            SYS_bind => self.bind(self.address(b, c)?),
            SYS_connect => self.reach(self.address(b, c)?),
            SYS_sendto => self.reach(self.address(e, f)?),
            SYS_sendmsg | SYS_sendmmsg => {
                let count =
                    if self.call.number == SYS_sendmsg { 1 } else { (c as u32).min(UIO_MAXIOV as u32) };
                for index in 0..u64::from(count) {
                    let [name, len] = self.call.words(b.wrapping_add(index * size_of::<mmsghdr>() as u64))?;
                    self.reach(self.address(name, len)?)?;
                }
                Ok(Answer::Proceed)
            }
            _ => Ok(Answer::Proceed),
        }
    }

    fn socket(&mut self, family: c_int, kind: c_int, protocol: c_int) -> Answered {
        let what = match (family, kind & 0xf, protocol) {
            _ if self.state.sandbox.allows_network => return Ok(Answer::Proceed),
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | IPPROTO_TCP) => return Ok(Answer::Proceed),
            // A server learns of the interfaces so, and lacks the capability to change them.
            (AF_NETLINK, _, NETLINK_ROUTE) if self.state.sandbox.service.is_some() => {
                return Ok(Answer::Proceed);
            }
            (AF_INET | AF_INET6, SOCK_DGRAM, 0 | IPPROTO_UDP) => "a UDP socket".into(),
            (AF_INET | AF_INET6, SOCK_RAW, _) | (AF_PACKET, ..) => "a raw socket".into(),
            (AF_INET | AF_INET6, ..) => format!("a socket of protocol {protocol}"),
            (AF_NETLINK, ..) => "a netlink socket".into(),
            _ => format!("a socket of family {family}"),
        };
        self.state.denials.deny(&format!("opening {what}"), NETWORK, Errno::ACCESS)?;
        if (family, protocol) == (AF_NETLINK, NETLINK_ROUTE) {
            // libc cannot do without true answers here. The program lacks the capability to change anything.
            return Ok(Answer::Proceed);
        }
        Ok(Answer::File(self.feign(family, kind & SOCK_NONBLOCK != 0, false)?, kind & SOCK_CLOEXEC != 0))
    }

    fn address(&self, at: u64, len: u64) -> Answered<Address> {
        let (mut bytes, len) = ([0; size_of::<sockaddr_storage>()], len as u32 as usize);
        if at == 0 || !(3..=bytes.len()).contains(&len) {
            return Ok(Address::None);
        }
        self.call.read(at, &mut bytes[..len])?;
        let (port, name) = (u16::from_be_bytes([bytes[2], bytes[3]]), &bytes[2..len]);
        Ok(match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
            AF_INET => Address::Inet((std::array::from_fn::<u8, 4, _>(|at| bytes[4 + at]), port).into()),
            AF_INET6 => Address::Inet((std::array::from_fn::<u8, 16, _>(|at| bytes[8 + at]), port).into()),
            AF_UNIX if name[0] == 0 => Address::Abstract(name.into()),
            AF_UNIX => Address::Path(name.iter().copied().take_while(|&byte| byte != 0).collect()),
            _ => Address::None,
        })
    }

    fn bind(&mut self, address: Address) -> Answered {
        let own = match address {
            Address::Inet(address) if !self.state.sandbox.has_tcp() => {
                return self.deny(
                    &format!("binding TCP to {address}"),
                    "--allow-tcp",
                    family_of(address),
                    false,
                );
            }
            Address::Abstract(name) if !is_bound(&name) => name,
            Address::Path(path) => {
                let mut files = Files { state: self.state, call: self.call };
                let mut place =
                    files.locate(HERE, OsStr::from_bytes(&path).as_ref(), AT_SYMLINK_NOFOLLOW as u64)?;
                if place.kind.is_some() {
                    return Err(Errno::ADDRINUSE.into());
                }
                files.claim(&mut place, Change::Entry)?;
                if place.is_diverted {
                    return self.bind_at(&place.actual, &place.path);
                }
                place.path.as_os_str().as_bytes().into()
            }
            _ => return Ok(Answer::Proceed),
        };
        if self.state.sockets.own.len() >= MOST_OWN {
            self.state.sockets.own.clear();
        }
        self.state.sockets.own.insert(own);
        Ok(Answer::Proceed)
    }

    /// Binds the caller's socket to a private path.
    fn bind_at(&mut self, actual: &Path, path: &Path) -> Answered {
        let process = field(self.call.proc("status"), "Tgid:", 10).and_then(|id| Pid::from_raw(id as i32));
        let process = process::pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty());
        let fd = self.call.args[0] as i32;
        let Ok(socket) = process.and_then(|it| process::pidfd_getfd(it, fd, PidfdGetfdFlags::empty())) else {
            // Containers may forbid taking the socket.
            let flag = format!("--allow-write {}", path.parent().unwrap_or(path).display());
            return self.deny(&format!("binding a socket to {}", path.display()), &flag, AF_UNIX, false);
        };
        // An address has no room for the whole path.
        let folder = fs::File::open(actual.parent().unwrap_or(actual))?;
        let short = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
        net::bind(socket, &SocketAddrUnix::new(short.join(actual.file_name().unwrap_or_default()))?)?;
        Ok(Answer::Value(0))
    }

    /// For connecting or sending. An address at which nothing listens gets the kernel's own error.
    fn reach(&mut self, address: Address) -> Answered {
        let is_free =
            |name: &[u8], state: &State| state.sandbox.allows_network || state.sockets.own.contains(name);
        let name = match address {
            Address::Inet(address) if !self.state.sandbox.has_tcp() => {
                let what = format!("connecting by TCP to {address}");
                return self.deny(&what, "--allow-tcp", family_of(address), address.port() == DNS_PORT);
            }
            Address::Abstract(name) if !is_free(&name, self.state) && is_bound(&name) => {
                String::from_utf8_lossy(&listed(&name)).into_owned()
            }
            Address::Path(path) => {
                let files = Files { state: self.state, call: self.call };
                // What cannot be found must not be left to the kernel, which might find it.
                let place =
                    files.locate(HERE, OsStr::from_bytes(&path).as_ref(), 0).map_err(|_| Errno::NOENT)?;
                if !place.kind.ok_or(Errno::NOENT)?.is_socket() {
                    return Err(Errno::CONNREFUSED.into());
                } else if place.actual.starts_with(&self.state.view.scratch)
                    || is_free(place.path.as_os_str().as_bytes(), self.state)
                {
                    return Ok(self.state.bridges.cross(&self.state.view, self.call.thread, &place));
                }
                place.path.display().to_string()
            }
            _ => return Ok(Answer::Proceed),
        };
        let is_name_service = NAME_SERVICES.iter().any(|part| name.contains(part));
        self.deny(&format!("reaching the Unix socket {name}"), NETWORK, AF_UNIX, is_name_service)
    }

    /// Denies the call, or puts a feigned socket in the place of the caller's.
    fn deny(&mut self, what: &str, flag: &str, family: c_int, hangs_up: bool) -> Answered {
        let fd = self.call.args[0] as i32;
        if fs::metadata(self.call.proc(&format!("fd/{fd}"))).is_err_and(|it| it.kind() == ErrorKind::NotFound)
        {
            return Err(Errno::BADF.into());
        }
        self.state.denials.deny(what, flag, Errno::ACCESS)?;
        let flags = field(self.call.proc(&format!("fdinfo/{fd}")), "flags:", 8).ok_or(Errno::BADF)? as c_int;
        let socket = self.feign(family, flags & O_NONBLOCK != 0, hangs_up)?;
        self.call.replace_file(fd, &socket, flags & O_CLOEXEC != 0)?;
        Ok(if matches!(self.call.number, SYS_bind | SYS_connect) {
            Answer::Value(0)
        } else {
            Answer::Proceed
        })
    }

    /// A socket that takes all, ignores addresses and never answers: an end of file could itself cause a failure.
    /// Only a name service `hangs_up`, since libc would wait long for it, and copes.
    fn feign(&mut self, family: c_int, never_blocks: bool, hangs_up: bool) -> Answered<OwnedFd> {
        let (socket, sink) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        rustix::io::ioctl_fionbio(&socket, never_blocks)?;
        if hangs_up {
            net::shutdown(&sink, Shutdown::Write)?;
        }
        self.state.sockets.feigned.insert(rustix::fs::fstat(&socket)?.st_ino, family);
        self.state.sockets.sinks.push(sink);
        Ok(socket)
    }

    fn feigned(&self) -> Option<(u64, c_int)> {
        let feigned = Some(&self.state.sockets.feigned).filter(|feigned| !feigned.is_empty())?;
        let inode = fs::metadata(self.call.proc(&format!("fd/{}", self.call.args[0] as i32))).ok()?.ino();
        Some((inode, *feigned.get(&inode)?))
    }

    fn go_on_feigning(&mut self, inode: u64, family: c_int) -> Answered {
        let [fd, at, len, ..] = self.call.args;
        match self.call.number {
            SYS_sendto | SYS_sendmsg | SYS_sendmmsg => return Ok(Answer::Proceed),
            SYS_connect if matches!(self.address(at, len)?, Address::Inet(it) if it.port() == DNS_PORT) => {
                self.state.sockets.feigned.remove(&inode);
                let socket = self.feign(family, true, true)?;
                self.call.replace_file(fd as i32, &socket, true)?;
            }
            SYS_getsockname | SYS_getpeername => {
                let (local, head) = (Ipv4Addr::LOCALHOST, (family as u16).to_ne_bytes());
                let name = match family {
                    AF_INET => [&head[..], &[0; 2], &local.octets(), &[0; 8]].concat(),
                    AF_INET6 => {
                        [&head[..], &[0; 6], &Ipv6Addr::octets(&local.to_ipv6_mapped()), &[0; 4]].concat()
                    }
                    _ => head.into(),
                };
                let mut room = [0; 4];
                self.call.read(len, &mut room)?;
                self.call.write(at, &name[..name.len().min(u32::from_ne_bytes(room) as usize)])?;
                self.call.write(len, &(name.len() as u32).to_ne_bytes())?;
            }
            _ => {}
        }
        Ok(Answer::Value(0))
    }
}

fn family_of(address: SocketAddr) -> c_int {
    if address.is_ipv4() { AF_INET } else { AF_INET6 }
}

/// An abstract name as the kernel lists it.
fn listed(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == 0 { b'@' } else { byte }).collect()
}

/// Whether some socket has this abstract name. In doubt, one has.
fn is_bound(name: &[u8]) -> bool {
    let end = [b" ", &listed(name)[..], b"\n"].concat();
    fs::read("/proc/net/unix").map_or(true, |table| table.windows(end.len()).any(|part| part == end))
}
