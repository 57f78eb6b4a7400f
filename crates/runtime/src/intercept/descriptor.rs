//! Reading and writing through descriptors and sockets.

use core::ffi::c_int;

use libc::{iovec, msghdr, off_t, socklen_t};

use super::{Address, input, load, moved, read_value, text, touch, touch_value, wrote, wrote_unless_failed};
use crate::check;

/// Gives `check` the ranges of an `iovec` array that a transfer of `len` bytes covers.
unsafe fn each_part(parts: Address, count: usize, mut len: usize, check: impl Fn(Address, usize)) {
    for index in 0..count {
        if len == 0 {
            break;
        }
        let at = parts + index * size_of::<iovec>();
        read_value::<iovec>(at);
        let part = load::<iovec>(at);
        check(part.iov_base as Address, part.iov_len.min(len));
        len = len.saturating_sub(part.iov_len);
    }
}

pub unsafe fn scattered(parts: Address, count: usize, done: isize) {
    each_part(parts, count, moved(done), check::write);
    input::label_received();
}

pub unsafe fn gathered(parts: Address, count: usize, done: isize) {
    if done > 0 {
        check::read(parts, count * size_of::<iovec>());
    }
    each_part(parts, count, moved(done), check::read);
}

/// Gives `check` the address, the array of parts and the control data of a message.
unsafe fn each_attachment(message: &msghdr, check: impl Fn(Address, usize)) {
    for (at, len) in [
        (message.msg_name as Address, message.msg_namelen as usize),
        (message.msg_iov as Address, message.msg_iovlen * size_of::<iovec>()),
        (message.msg_control as Address, message.msg_controllen),
    ] {
        if at != 0 {
            check(at, len);
        }
    }
}

pub unsafe fn received_message(at: Address, len: usize) {
    wrote::<msghdr>(at);
    let message = load::<msghdr>(at);
    each_attachment(&message, check::write);
    scattered(message.msg_iov as Address, message.msg_iovlen, len as isize);
}

pub unsafe fn sent_message(at: Address, len: usize) {
    touch_value::<msghdr>(at);
    let message = load::<msghdr>(at);
    each_attachment(&message, |at, len| touch(at, len));
    gathered(message.msg_iov as Address, message.msg_iovlen, len as isize);
}

/// Runs a call that fills `buffer` up to the size in `*size`, and replaces that with the size it needed.
unsafe fn sized_result(buffer: Address, size: Address, call: impl FnOnce() -> isize) -> isize {
    if buffer == 0 || size == 0 {
        touch_value::<socklen_t>(size);
        return call();
    }
    read_value::<socklen_t>(size);
    let room = load::<socklen_t>(size);
    let result = call();
    if result >= 0 {
        check::write(buffer, room.min(load(size)) as usize);
    }
    result
}

macro_rules! address_getters {
    ($($name:ident)*) => {
        export! {$(
            fn $name(socket: c_int, address: Address, size: Address) -> c_int {
                let get = real!($name: fn(c_int, Address, Address) -> c_int);
                sized_result(address, size, || get(socket, address, size) as isize) as c_int
            }
        )*}
    };
}

address_getters!(getsockname getpeername accept);

export! {
    fn recvfrom(
        socket: c_int, to: Address, room: usize, flags: c_int, sender: Address, size: Address,
    ) -> isize {
        let receive = real!(recvfrom: fn(c_int, Address, usize, c_int, Address, Address) -> isize);
        let done = sized_result(sender, size, || receive(socket, to, room, flags, sender, size));
        input::received(to, room.min(moved(done)));
        done
    }

    fn __recvfrom_chk(
        socket: c_int, to: Address, room: usize, known: usize, flags: c_int, sender: Address, size: Address,
    ) -> isize {
        recvfrom(socket, to, super::fortified::fitting(room, known), flags, sender, size)
    }

    fn accept4(socket: c_int, address: Address, size: Address, flags: c_int) -> c_int {
        let accept = real!(accept4: fn(c_int, Address, Address, c_int) -> c_int);
        sized_result(address, size, || accept(socket, address, size, flags) as isize) as c_int
    }

    fn getsockopt(socket: c_int, level: c_int, name: c_int, value: Address, size: Address) -> c_int {
        let get = real!(getsockopt: fn(c_int, c_int, c_int, Address, Address) -> c_int);
        sized_result(value, size, || get(socket, level, name, value, size) as isize) as c_int
    }
}

wrap! {
    fn read(descriptor: c_int, to: Address, room: usize) -> isize,
        |done| input::read(descriptor, to, moved(done), None);
    fn pread | pread64(descriptor: c_int, to: Address, room: usize, offset: off_t) -> isize,
        |done| input::read(descriptor, to, moved(done), Some(offset));
    fn readv(descriptor: c_int, parts: Address, count: c_int) -> isize,
        |done| scattered(parts, count as usize, done);
    fn preadv | preadv64(descriptor: c_int, parts: Address, count: c_int, offset: off_t) -> isize,
        |done| scattered(parts, count as usize, done);

    fn write(descriptor: c_int, from: Address, len: usize) -> isize, |done| check::read(from, moved(done));
    fn pwrite | pwrite64(descriptor: c_int, from: Address, len: usize, offset: off_t) -> isize,
        |done| check::read(from, moved(done));
    fn writev(descriptor: c_int, parts: Address, count: c_int) -> isize,
        |done| gathered(parts, count as usize, done);
    fn pwritev | pwritev64(descriptor: c_int, parts: Address, count: c_int, offset: off_t) -> isize,
        |done| gathered(parts, count as usize, done);

    // With MSG_TRUNC the result is the datagram's length, which can exceed what was stored.
    fn recv(socket: c_int, to: Address, room: usize, flags: c_int) -> isize,
        |done| input::received(to, room.min(moved(done)));
    fn recvmsg(socket: c_int, message: Address, flags: c_int) -> isize, |done| if done >= 0 {
        received_message(message, done as usize);
    };
    fn send(socket: c_int, from: Address, len: usize, flags: c_int) -> isize,
        |done| check::read(from, moved(done));
    fn sendto(socket: c_int, from: Address, len: usize, flags: c_int, peer: Address, size: socklen_t)
        -> isize, |done| check::read(from, moved(done));
    fn sendmsg(socket: c_int, message: Address, flags: c_int) -> isize, |done| if done >= 0 {
        sent_message(message, done as usize);
    };

    fn pipe(ends: Address) -> c_int, |status| wrote_unless_failed::<[c_int; 2]>(status, ends);
    fn pipe2(ends: Address, flags: c_int) -> c_int, |status| wrote_unless_failed::<[c_int; 2]>(status, ends);
    fn socketpair(domain: c_int, kind: c_int, protocol: c_int, ends: Address) -> c_int,
        |status| wrote_unless_failed::<[c_int; 2]>(status, ends);

    fn inet_ntop(family: c_int, address: Address, to: Address, room: socklen_t) -> Address,
        |name| named_address(family, address, name);
    fn __inet_ntop_chk(family: c_int, address: Address, to: Address, room: socklen_t, size: usize) -> Address,
        |name| named_address(family, address, name);
    fn inet_pton(family: c_int, name: Address, to: Address) -> c_int,
        |status| parsed_address(family, name, to, status);
    fn __inet_pton_chk(family: c_int, name: Address, to: Address, size: usize) -> c_int,
        |status| parsed_address(family, name, to, status);
    fn inet_aton(name: Address, to: Address) -> c_int, |status| {
        text::read::<u8>(name);
        wrote_unless_failed::<libc::in_addr>(status - 1, to);
    };
}

fn address_size(family: c_int) -> usize {
    match family {
        libc::AF_INET => size_of::<libc::in_addr>(),
        libc::AF_INET6 => size_of::<libc::in6_addr>(),
        _ => 0,
    }
}

unsafe fn named_address(family: c_int, address: Address, name: Address) {
    check::read(address, address_size(family));
    text::wrote::<u8>(name);
}

unsafe fn parsed_address(family: c_int, name: Address, to: Address, status: c_int) {
    text::read_start(name, 0);
    if status == 1 {
        check::write(to, address_size(family));
    }
}
