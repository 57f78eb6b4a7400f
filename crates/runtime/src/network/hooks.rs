//! Which functions of libc the emulation replaces. Others, such as `sleep`, `fgets` and `__recv_chk`, call these.

use core::ffi::CStr;

use libc::*;

use super::{descriptors, events, process, sockets, transfer, wait};

macro_rules! hooks {
    ($($($name:literal)+ => $hook:expr;)*) => {
        /// Gives each function's name, and the address of what is to run in its place.
        pub fn each(visit: fn(&CStr, usize)) {$({
            unsafe extern "C" fn entry(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
                with_errno($hook([a, b, c, d, e, f]))
            }
            $(visit($name, entry as *const () as usize);)+
        })*}
    };
}

unsafe fn with_errno(result: isize) -> isize {
    if !(-4095..0).contains(&result) {
        return result;
    }
    *__errno_location() = -result as c_int;
    -1
}

hooks! {
    c"socket" => sockets::socket;
    c"bind" => sockets::bind;
    c"listen" => sockets::listen;
    c"connect" => sockets::connect;
    c"accept" => sockets::accept;
    c"accept4" => sockets::accept4;
    c"shutdown" => sockets::shutdown;
    c"getsockname" => sockets::own_name;
    c"getpeername" => sockets::peer_name;
    c"getsockopt" => sockets::get_option;
    c"setsockopt" => sockets::set_option;

    c"close" c"__close_nocancel" => descriptors::close;
    c"close_range" => descriptors::close_range;
    c"dup" => descriptors::dup;
    c"dup2" => descriptors::dup_to::<SYS_dup2>;
    c"dup3" => descriptors::dup_to::<SYS_dup3>;
    c"fcntl" c"fcntl64" => descriptors::fcntl;
    c"ioctl" => descriptors::ioctl;

    c"read" => transfer::read;
    c"readv" => transfer::readv;
    c"recv" => transfer::recv;
    c"recvfrom" => transfer::recvfrom;
    c"recvmsg" => transfer::recvmsg;
    c"recvmmsg" => transfer::recvmmsg;
    c"write" => transfer::write;
    c"writev" => transfer::writev;
    c"send" => transfer::send;
    c"sendto" => transfer::sendto;
    c"sendmsg" => transfer::sendmsg;
    c"sendmmsg" => transfer::sendmmsg;
    c"sendfile" => transfer::sendfile;

    c"poll" => events::poll;
    c"ppoll" => events::ppoll;
    c"select" => events::select::<1000>;
    c"pselect" => events::select::<1_000_000>;
    c"epoll_ctl" => events::epoll_ctl;
    c"epoll_wait" c"epoll_pwait" => events::epoll_wait;
    c"epoll_pwait2" => events::epoll_pwait2;
    c"clock_nanosleep" => wait::sleep;

    c"daemon" => process::daemon;
    c"execve" => process::execve;
    c"wait4" => process::wait4;
    c"kill" => process::kill;
    c"chroot" => process::chroot;
    c"setsid" => process::setsid;
    c"setuid" => process::setuid;
    c"seteuid" => process::seteuid;
    c"setreuid" c"setresuid" => process::set_user;
    c"getuid" => process::user::<0>;
    c"geteuid" => process::user::<1>;
    c"alarm" c"setitimer" c"setpgid" c"setgid" c"setegid" c"setregid" c"setresgid" c"setgroups" c"capset"
        => process::succeed;
}
