//! Keeps the table of sockets in step as descriptors are copied and closed.

use asiago_abi::CHANNEL_FD;
use libc::*;

use super::sockets::{self, Role, Socket};
use super::{Arguments, call_as_program, error, is_owner, network, store, wait};
use crate::sys;

/// The requests that ask about interfaces, which any socket takes.
const INTERFACE_REQUESTS: [c_ulong; 7] =
    [SIOCGIFNAME, SIOCGIFCONF, SIOCGIFFLAGS, SIOCGIFMTU, SIOCGIFHWADDR, SIOCGIFINDEX, SIOCGIFADDR];

pub fn open_console() {
    if let Ok(fd) = usize::try_from(sys::call(SYS_eventfd2, [0, 0])) {
        sys::move_fd(fd, 0, 0);
        sockets::slot(0).inspect(|slot| slot.set(Socket::new(Role::Console, 0, 0)));
    }
}

/// A daemon closes every descriptor, and would take with it the runtime's and the way to a sanitizer's report.
fn is_kept(fd: usize) -> bool {
    (fd as c_int == STDERR_FILENO || fd as c_int >= CHANNEL_FD) && is_owner()
}

fn forget(fd: usize) {
    let (_guard, socket) = (wait::lock(), sockets::get(fd));
    if (socket.is_some() || network().watches.mention(fd)) && is_owner() {
        network().watches.forget(fd);
        sockets::slot(fd).inspect(|slot| slot.set(Socket::new(Role::Real, 0, 0)));
        if socket.is_some_and(|socket| socket.role == Role::Connection) {
            network().client.count_descriptors(-1);
        }
    }
}

/// Passes on the result of a call that has copied `from`.
fn copied(from: usize, to: isize) -> isize {
    if let Some((socket, slot)) = sockets::get(from).zip(sockets::slot(to as usize))
        && is_owner()
    {
        let _guard = wait::lock();
        slot.set(socket);
        if socket.role == Role::Connection {
            network().client.count_descriptors(1);
        }
    }
    to
}

pub unsafe fn close(arguments @ [fd, ..]: Arguments) -> isize {
    if is_kept(fd) {
        return 0;
    }
    forget(fd);
    call_as_program(SYS_close, arguments)
}

pub unsafe fn close_range(arguments @ [first, last, flags, ..]: Arguments) -> isize {
    if flags as c_uint & CLOSE_RANGE_CLOEXEC != 0 || !is_owner() {
        return call_as_program(SYS_close_range, arguments);
    }
    let (first, last) = (first as u32 as usize, (last as u32 as usize).min(CHANNEL_FD as usize - 1));
    for (first, last) in [(first, last.min(1)), (first.max(3), last)].into_iter().filter(|it| it.0 <= it.1) {
        (first..=last).for_each(forget);
        call_as_program(SYS_close_range, [first, last, 0, 0, 0, 0]);
    }
    0
}

pub unsafe fn dup(arguments @ [fd, ..]: Arguments) -> isize {
    copied(fd, call_as_program(SYS_dup, arguments))
}

pub unsafe fn dup_to<const NUMBER: i64>(arguments @ [from, to, ..]: Arguments) -> isize {
    if is_kept(to) {
        return to as c_int as isize;
    }
    let result = call_as_program(NUMBER, arguments);
    if result < 0 || from as c_int == to as c_int {
        return result;
    }
    forget(to);
    copied(from, result)
}

pub unsafe fn fcntl(arguments @ [fd, command, ..]: Arguments) -> isize {
    match command as c_int {
        F_DUPFD | F_DUPFD_CLOEXEC => copied(fd, call_as_program(SYS_fcntl, arguments)),
        // A reset has nothing to learn from these.
        F_GETFD | F_GETFL | F_SETFL => sys::call(SYS_fcntl, arguments),
        _ => call_as_program(SYS_fcntl, arguments),
    }
}

pub unsafe fn ioctl(arguments @ [fd, request, out, ..]: Arguments) -> isize {
    match (sockets::get(fd), c_ulong::from(request as u32)) {
        (Some(socket), FIONREAD) => {
            let _guard = wait::lock();
            store(out, network().client.unread_on(socket).len() as c_int);
            0
        }
        (Some(_), request) if INTERFACE_REQUESTS.contains(&request) => {
            // It is never bound or connected.
            let Ok(asker) = usize::try_from(sys::call(SYS_socket, [AF_UNIX as usize, SOCK_DGRAM as usize]))
            else {
                return error(ENODEV);
            };
            let result = sys::call(SYS_ioctl, [asker, request as usize, out]);
            sys::close(asker);
            result
        }
        _ => call_as_program(SYS_ioctl, arguments),
    }
}
