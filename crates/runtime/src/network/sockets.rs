//! Emulated sockets, their addresses and their options. An `eventfd` holds each one's descriptor and flags.

use core::cell::Cell;
use core::fmt;
use core::net::Ipv4Addr;

use asiago_abi::{CHANNEL_FD, PROBE_LISTENS, Port, Transport, mix};
use libc::*;

use super::{Arguments, call_as_program, error, load, network, store, store_sized, wait};
use crate::{arch, sys};

/// Where the client is, and the port of a socket that lets the kernel choose.
const CLIENT_PORT: u16 = 49152;
const CHOSEN_PORT: u16 = 49153;
const BUFFER_SIZE: c_int = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// The descriptor is the kernel's, or closed.
    Real = 0,
    /// Standard input, on which nothing is ever typed.
    Console,
    /// No client can reach it.
    Private,
    /// It takes connections or datagrams.
    Listener,
    Connection,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Endpoint {
    pub family: c_int,
    pub kind: c_int,
    port: u16,
    /// In the order of the network, or a hash of a Unix socket's name.
    host: u128,
}

#[derive(Clone, Copy)]
pub struct Socket {
    pub role: Role,
    pub endpoint: Endpoint,
    /// How many listeners there were before this one.
    pub rank: u32,
    /// Whether datagrams are to come with the address that they were sent to.
    pub tells_destination: bool,
}

pub struct Table {
    listeners: Cell<u32>,
    by_fd: [Cell<Socket>; CHANNEL_FD as usize],
}

pub fn slot(fd: usize) -> Option<&'static Cell<Socket>> {
    network().sockets.by_fd.get(fd as u32 as usize)
}

pub fn get(fd: usize) -> Option<Socket> {
    slot(fd).map(Cell::get).filter(|socket| socket.role != Role::Real)
}

fn update(fd: usize, change: impl FnOnce(&mut Socket)) {
    if let Some((slot, mut socket)) = slot(fd).zip(get(fd)) {
        change(&mut socket);
        slot.set(socket);
    }
}

impl Socket {
    pub fn new(role: Role, family: c_int, kind: c_int) -> Self {
        Self {
            role,
            endpoint: Endpoint { family, kind, port: 0, host: 0 },
            rank: 0,
            tells_destination: false,
        }
    }

    /// Gives its descriptor.
    fn open(self, flags: c_int) -> isize {
        let flags = flags & (SOCK_NONBLOCK | SOCK_CLOEXEC);
        // SAFETY: the call uses no memory.
        let fd = unsafe { call_as_program(SYS_eventfd2, [0, flags as usize, 0, 0, 0, 0]) };
        match slot(fd as usize) {
            Some(slot) => slot.set(self),
            None if fd >= 0 => {
                sys::close(fd as usize);
                return error(EMFILE);
            }
            None => {}
        }
        fd
    }
}

impl Endpoint {
    pub fn has_connections(self) -> bool {
        matches!(self.kind, SOCK_STREAM | SOCK_SEQPACKET)
    }

    pub fn port(self) -> Option<Port> {
        let transport = Some(if self.has_connections() { Transport::Tcp } else { Transport::Udp });
        (self.port != 0).then_some(Port { number: self.port, transport })
    }

    /// The same socket at the address that the program passes.
    unsafe fn at(self, address: usize, len: usize) -> Option<Self> {
        let len = len as u32 as usize;
        let (port, host) = match self.family {
            _ if address == 0 => return None,
            AF_INET if len >= size_of::<sockaddr_in>() => {
                let address = load::<sockaddr_in>(address);
                (address.sin_port, address.sin_addr.s_addr.into())
            }
            AF_INET6 if len >= size_of::<sockaddr_in6>() => {
                let address = load::<sockaddr_in6>(address);
                (address.sin6_port, u128::from_ne_bytes(address.sin6_addr.s6_addr))
            }
            AF_UNIX => (0, unix_name(address, len).iter().fold(0, |hash, &it| mix(hash, it.into())).into()),
            _ => return None,
        };
        Some(Self { port: u16::from_be(port), host, ..self })
    }

    /// On the loopback interface.
    fn local(self) -> Self {
        let host = match self.family {
            AF_INET => INADDR_LOOPBACK.to_be().into(),
            _ => 1u128.to_be(),
        };
        Self { host, ..self }
    }

    pub fn host(self) -> u128 {
        if self.host == 0 { self.local().host } else { self.host }
    }

    pub unsafe fn store_client(self, address: usize, size: usize) {
        Self { port: CLIENT_PORT, ..self.local() }.store(address, size);
    }

    unsafe fn store(self, address: usize, size: usize) {
        let (family, port) = (self.family as sa_family_t, self.port.to_be());
        match self.family {
            AF_INET => {
                let sin_addr = in_addr { s_addr: self.host as u32 };
                let value = sockaddr_in { sin_family: family, sin_port: port, sin_addr, sin_zero: [0; 8] };
                store_sized(address, size, &value, size_of_val(&value));
            }
            AF_INET6 => {
                let value = sockaddr_in6 {
                    sin6_family: family,
                    sin6_port: port,
                    sin6_flowinfo: 0,
                    sin6_addr: in6_addr { s6_addr: self.host.to_ne_bytes() },
                    sin6_scope_id: 0,
                };
                store_sized(address, size, &value, size_of_val(&value));
            }
            _ => store_sized(address, size, &family, size_of_val(&family)),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.port() {
            Some(port) => write!(out, "port {port}"),
            None => out.write_str("a Unix socket"),
        }
    }
}

/// A path without its NUL, or an abstract name, which starts with one.
unsafe fn unix_name<'a>(address: usize, len: usize) -> &'a [u8] {
    let len = (len as u32 as usize).min(size_of::<sockaddr_un>()).saturating_sub(size_of::<sa_family_t>());
    let name = core::slice::from_raw_parts((address + size_of::<sa_family_t>()) as *const u8, len);
    &name[..name.iter().position(|&byte| byte == 0).filter(|&end| end != 0).unwrap_or(len)]
}

/// A program that sends to an address at which it listens is its own client.
pub unsafe fn note_destination(socket: Socket, address: usize, len: usize) {
    if super::service().is_probe
        && let Some(to) = socket.endpoint.at(address, len)
    {
        let is_there = |it: Endpoint| it.port == to.port && (to.port != 0 || it.host == to.host);
        let mut all = network().sockets.by_fd.iter().map(Cell::get);
        if all.any(|other| other.role == Role::Listener && is_there(other.endpoint)) {
            super::rule_out();
        }
    }
}

fn become_listener(fd: usize) {
    update(fd, |socket| {
        let listeners = &network().sockets.listeners;
        (socket.role, socket.rank) = (Role::Listener, listeners.replace(listeners.get() + 1));
        super::tell(PROBE_LISTENS, socket.endpoint);
    });
}

pub unsafe fn socket(arguments @ [family, kind, ..]: Arguments) -> isize {
    // It leads only to the kernel, which is how libc learns of the interfaces.
    if family as c_int == AF_NETLINK {
        return call_as_program(SYS_socket, arguments);
    }
    let _guard = wait::lock();
    Socket::new(Role::Private, family as c_int, kind as c_int & 0xf).open(kind as c_int)
}

pub unsafe fn bind(arguments @ [fd, address, len, ..]: Arguments) -> isize {
    let Some(socket) = get(fd) else { return call_as_program(SYS_bind, arguments) };
    let Some(endpoint) = socket.endpoint.at(address, len) else {
        return if matches!(socket.endpoint.family, AF_INET | AF_INET6) { error(EINVAL) } else { 0 };
    };
    if endpoint.family == AF_UNIX
        && let name @ [1..=u8::MAX, ..] = unix_name(address, len)
    {
        // The program may go on to set the file's owner or mode.
        let mut path = [0u8; size_of::<sockaddr_un>()];
        arch::copy_bytes(path.as_mut_ptr() as usize, name.as_ptr() as usize, name.len());
        sys::call(SYS_mknod, [path.as_ptr() as usize, S_IFSOCK as usize | 0o777, 0]);
    }
    let (_guard, is_chosen) = (wait::lock(), endpoint.port == 0 && endpoint.family != AF_UNIX);
    let port = if is_chosen { CHOSEN_PORT } else { endpoint.port };
    update(fd, |socket| socket.endpoint = Endpoint { port, ..endpoint });
    // Datagrams on a port that the kernel chose are the answers to a client.
    if endpoint.kind == SOCK_DGRAM && !is_chosen {
        become_listener(fd);
    }
    0
}

pub unsafe fn listen(arguments @ [fd, ..]: Arguments) -> isize {
    let Some(socket) = get(fd) else { return call_as_program(SYS_listen, arguments) };
    if !socket.endpoint.has_connections() {
        return error(EOPNOTSUPP);
    }
    let _guard = wait::lock();
    if socket.endpoint.port == 0 && socket.endpoint.family != AF_UNIX {
        update(fd, |socket| socket.endpoint.port = CHOSEN_PORT);
    }
    if socket.role == Role::Private {
        become_listener(fd);
    }
    0
}

/// Nobody else is on this network.
pub unsafe fn connect(arguments @ [fd, address, len, ..]: Arguments) -> isize {
    let Some(socket) = get(fd) else { return call_as_program(SYS_connect, arguments) };
    note_destination(socket, address, len);
    if socket.endpoint.has_connections() {
        return error(ECONNREFUSED);
    }
    // This is how a program, and `getaddrinfo`, learn their own address.
    if socket.role == Role::Private && address != 0 {
        let host = match (socket.endpoint.family, load::<sa_family_t>(address).into()) {
            (AF_INET6, AF_INET) => u128::from(Ipv4Addr::LOCALHOST.to_ipv6_mapped()).to_be(),
            _ => socket.endpoint.local().host,
        };
        let _guard = wait::lock();
        update(fd, |socket| socket.endpoint.host = host);
    }
    0
}

pub unsafe fn accept([fd, address, size, ..]: Arguments) -> isize {
    accept4([fd, address, size, 0, 0, 0])
}

pub unsafe fn accept4(arguments @ [fd, address, size, flags, ..]: Arguments) -> isize {
    let Some(listener) = get(fd) else { return call_as_program(SYS_accept4, arguments) };
    if listener.role != Role::Listener || !listener.endpoint.has_connections() {
        return error(EINVAL);
    }
    let Some(_guard) = wait::readable(fd, 0) else { return error(EAGAIN) };
    let endpoint = Endpoint { host: listener.endpoint.host(), ..listener.endpoint };
    let connection = Socket { role: Role::Connection, endpoint, ..listener }.open(flags as c_int);
    if connection >= 0 {
        network().client.accepted();
        endpoint.store_client(address, size);
    }
    connection
}

pub unsafe fn shutdown(arguments @ [fd, how, ..]: Arguments) -> isize {
    let Some(socket) = get(fd) else { return call_as_program(SYS_shutdown, arguments) };
    if socket.role == Role::Connection && how as c_int != SHUT_RD {
        let _guard = wait::lock();
        network().client.hang_up();
    }
    0
}

pub unsafe fn own_name(arguments @ [fd, address, size, ..]: Arguments) -> isize {
    match get(fd) {
        None => return call_as_program(SYS_getsockname, arguments),
        Some(Socket { role: Role::Console, .. }) => return error(ENOTSOCK),
        Some(socket) => socket.endpoint.store(address, size),
    }
    0
}

pub unsafe fn peer_name(arguments @ [fd, address, size, ..]: Arguments) -> isize {
    match get(fd) {
        None => return call_as_program(SYS_getpeername, arguments),
        Some(Socket { role: Role::Connection, endpoint, .. }) => endpoint.store_client(address, size),
        Some(Socket { role: Role::Console, .. }) => return error(ENOTSOCK),
        Some(_) => return error(ENOTCONN),
    }
    0
}

pub unsafe fn get_option(arguments @ [fd, level, name, to, size, _]: Arguments) -> isize {
    let Some(socket) = get(fd) else { return call_as_program(SYS_getsockopt, arguments) };
    let own = |number| sys::call(number, []) as c_int;
    let (value, count) = match (level as c_int, name as c_int) {
        _ if socket.role == Role::Console => return error(ENOTSOCK),
        _ if size == 0 => return error(EFAULT),
        (SOL_SOCKET, SO_TYPE) => ([socket.endpoint.kind, 0, 0], 1),
        (SOL_SOCKET, SO_DOMAIN) => ([socket.endpoint.family, 0, 0], 1),
        (SOL_SOCKET, SO_ACCEPTCONN) => ([(socket.role == Role::Listener).into(), 0, 0], 1),
        (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF) => ([BUFFER_SIZE, 0, 0], 1),
        (SOL_SOCKET, SO_PEERCRED) => ([1, own(SYS_geteuid), own(SYS_getegid)], 3),
        (IPPROTO_IP, IP_OPTIONS) => ([0; 3], 0),
        (IPPROTO_TCP, TCP_MAXSEG) | (IPPROTO_IP, IP_MTU) => ([1460, 0, 0], 1),
        _ => ([0; 3], 1),
    };
    let len = (count * size_of::<c_int>()).min(load::<u32>(size) as usize);
    store_sized(to, size, &value, len);
    store(size, len as u32);
    0
}

pub unsafe fn set_option(arguments @ [fd, level, name, value, len, _]: Arguments) -> isize {
    if get(fd).is_none() {
        return call_as_program(SYS_setsockopt, arguments);
    }
    if let (IPPROTO_IP, IP_PKTINFO) | (IPPROTO_IPV6, IPV6_RECVPKTINFO) = (level as c_int, name as c_int) {
        let _guard = wait::lock();
        update(fd, |socket| socket.tells_destination = len as u32 != 0 && load::<u8>(value) != 0);
    }
    0
}
