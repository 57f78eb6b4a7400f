//! The seccomp filter, which stops a program at each call that the supervisor has to answer.

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::LazyLock;

use asiago_abi::UNSUPERVISED;
use libc::*;
use rustix::thread::set_no_new_privs;

use super::{Sandbox, files, sockets};

const X86_64: u32 = 0xc000_003e;

/// The flags that this kernel takes, if it lets us supervise at all. It does not before Linux 5.9, or where
/// something else supervises us. A filter binds only the thread that installs it.
static FLAGS: LazyLock<Option<c_ulong>> = LazyLock::new(|| {
    let basic = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    let works = |&flags: &c_ulong| {
        let listener = Filter { code: vec![give(SECCOMP_RET_ALLOW)], flags }.install();
        listener.is_ok_and(|listener| listener.is_some_and(|it| super::call::can_hand_over_files(&it)))
    };
    let choices = [basic | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, basic];
    std::thread::scope(|scope| scope.spawn(|| choices.into_iter().find(works)).join().ok().flatten())
});

pub fn can_supervise() -> bool {
    FLAGS.is_some()
}

pub struct Filter {
    code: Vec<sock_filter>,
    flags: c_ulong,
}

fn load(offset: usize) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

fn low(argument: usize) -> sock_filter {
    load(offset_of!(seccomp_data, args) + 8 * argument)
}

fn high(argument: usize) -> sock_filter {
    load(offset_of!(seccomp_data, args) + 8 * argument + 4)
}

/// Skips so many instructions if the test holds, and so many if not.
fn jump(test: u32, k: u32, yes: usize, no: usize) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: yes as u8, jf: no as u8, k }
}

fn give(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}

fn allow_if(argument: usize, value: u64) -> [sock_filter; 5] {
    let (first, second) = (jump(BPF_JEQ, value as u32, 0, 3), jump(BPF_JEQ, (value >> 32) as u32, 0, 1));
    [low(argument), first, high(argument), second, give(SECCOMP_RET_ALLOW)]
}

impl Filter {
    /// Calls that are not named get no look at their arguments, and so the kernel skips the filter for them.
    pub fn new(sandbox: &Sandbox) -> Self {
        let allow = give(SECCOMP_RET_ALLOW);
        let mut code = vec![load(offset_of!(seccomp_data, arch)), jump(BPF_JEQ, X86_64, 1, 0), allow];
        code.push(load(offset_of!(seccomp_data, nr)));
        let mut on = |number: c_long, body: &[sock_filter]| {
            code.push(jump(BPF_JEQ, number as u32, 0, body.len()));
            code.extend(body);
        };
        let is_unix = [low(0), jump(BPF_JEQ, AF_UNIX as u32, 0, 1), allow];
        let Some(flags) = *FLAGS else {
            // Without a supervisor, sockets of other kinds than Unix and TCP can still be refused.
            let refuse = give(SECCOMP_RET_ERRNO | EACCES as u32);
            let is_inet = [jump(BPF_JEQ, AF_INET as u32, 1, 0), jump(BPF_JEQ, AF_INET6 as u32, 0, 3)];
            let is_stream = [low(1), jump(BPF_JSET, 0xf & !SOCK_STREAM as u32, 1, 0), allow];
            if !sandbox.allows_network {
                on(SYS_socket, &[&is_unix[..], &is_inet, &is_stream, &[refuse]].concat());
            }
            code.push(allow);
            return Self { code, flags: SECCOMP_FILTER_FLAG_SPEC_ALLOW };
        };
        let has_no_path = |flags| vec![low(flags), jump(BPF_JSET, AT_EMPTY_PATH as u32, 0, 1), allow];
        let feigned = sockets::FEIGNED_CALLS.iter().filter(|_| sandbox.feigns);
        for &number in files::CALLS.iter().chain(sockets::CALLS).chain(feigned).chain(&[SYS_kill]) {
            #[allow(non_upper_case_globals)]
            let harmless = match number {
                SYS_newfstatat => has_no_path(3),
                SYS_statx => has_no_path(2),
                SYS_socket => is_unix.into(),
                SYS_sendto => allow_if(4, 0).into(),
                _ => Vec::new(),
            };
            on(
                number,
                &[&harmless[..], &allow_if(5, UNSUPERVISED), &[give(SECCOMP_RET_USER_NOTIF)]].concat(),
            );
        }
        code.push(allow);
        Self { code, flags }
    }

    /// Binds the calling thread, and gives the descriptor on which its calls arrive. It does not allocate.
    pub fn install(&self) -> io::Result<Option<OwnedFd>> {
        set_no_new_privs(true)?;
        let program = sock_fprog { len: self.code.len() as u16, filter: self.code.as_ptr().cast_mut() };
        // SAFETY: the kernel only reads the program.
        let fd = unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, self.flags, &raw const program) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: with this flag the result is a new descriptor.
        Ok((self.flags & SECCOMP_FILTER_FLAG_NEW_LISTENER != 0)
            .then(|| unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }
}

/// Sends the listener past the filter, which nobody can answer for until it has arrived. It does not allocate.
pub fn send_listener(socket: BorrowedFd, listener: &OwnedFd) -> io::Result<()> {
    #[repr(C)]
    struct Rights(cmsghdr, RawFd);
    let header = cmsghdr {
        cmsg_len: size_of::<cmsghdr>() + size_of::<RawFd>(),
        cmsg_level: SOL_SOCKET,
        cmsg_type: SCM_RIGHTS,
    };
    let (mut rights, mut byte) = (Rights(header, listener.as_raw_fd()), 0u8);
    let mut data = iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: all zeros is an empty message, and the kernel only reads what it then points to.
    let sent = unsafe {
        let mut message: msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
        (message.msg_control, message.msg_controllen) = ((&raw mut rights).cast(), size_of::<Rights>());
        syscall(SYS_sendmsg, socket.as_raw_fd(), &raw const message, MSG_NOSIGNAL, 0, 0, UNSUPERVISED)
    };
    if sent < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
