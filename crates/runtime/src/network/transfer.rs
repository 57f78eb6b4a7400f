//! Receiving the client's messages, and sending, which always succeeds and goes nowhere.

use core::mem::{MaybeUninit, offset_of};

use libc::*;

use super::sockets::{self, Endpoint, Role, Socket};
use super::{Arguments, call_as_program, error, load, network, store, wait};
use crate::{flavor, sys};

/// The most that the kernel moves in one call.
const MOST_BYTES: usize = 0x7fff_f000;
const LOOPBACK_INDEX: u32 = 1;

/// Addresses and lengths.
unsafe fn parts(list: usize, count: usize) -> impl Iterator<Item = [usize; 2]> + Clone {
    // SAFETY: the caller has a list of that many.
    (list..).step_by(size_of::<iovec>()).take(count.min(UIO_MAXIOV as usize)).map(|at| unsafe { load(at) })
}

fn total(parts: impl Iterator<Item = [usize; 2]>) -> usize {
    parts.fold(0, |sum, [_, len]| sum.saturating_add(len))
}

/// Gives the call's result, and whether the end of a datagram was lost.
unsafe fn receive(
    (fd, socket): (usize, Socket),
    parts: impl Iterator<Item = [usize; 2]> + Clone,
    flags: c_int,
) -> (isize, bool) {
    let (client, room, is_stream) =
        (&network().client, total(parts.clone()), socket.endpoint.kind == SOCK_STREAM);
    if socket.role == Role::Console {
        super::rule_out();
        return (0, false);
    } else if socket.role != Role::Connection && socket.endpoint.has_connections() {
        return (error(ENOTCONN), false);
    } else if flags & (MSG_OOB | MSG_ERRQUEUE) != 0 {
        return (error(if flags & MSG_OOB != 0 { EINVAL } else { EAGAIN }), false);
    } else if is_stream && room == 0 {
        return (0, false);
    }
    flavor::taint::sources::forget_deliveries();
    let mut done = 0;
    loop {
        let Some(_guard) = wait::readable(fd, flags) else {
            return (if done == 0 { error(EAGAIN) } else { done as isize }, false);
        };
        let unread = client.unread_on(socket);
        let (mut skipped, mut len) = (done, 0);
        for [start, size] in parts.clone() {
            let skip = skipped.min(size);
            let part = (size - skip).min(unread.len() - len);
            client.deliver(start + skip, unread.start + len, part);
            (skipped, len) = (skipped - skip, len + part);
        }
        done += len;
        if flags & MSG_PEEK == 0 {
            client.consume(socket, len);
        }
        if !is_stream {
            return (if flags & MSG_TRUNC != 0 { unread.len() } else { len } as isize, len < unread.len());
        } else if flags & (MSG_WAITALL | MSG_PEEK) != MSG_WAITALL || done == room || len == 0 {
            return (done as isize, false);
        }
    }
}

pub unsafe fn read(arguments @ [fd, to, room, ..]: Arguments) -> isize {
    let Some(socket) = sockets::get(fd) else { return call_as_program(SYS_read, arguments) };
    receive((fd, socket), core::iter::once([to, room]), 0).0
}

pub unsafe fn readv(arguments @ [fd, list, count, ..]: Arguments) -> isize {
    let Some(socket) = sockets::get(fd) else { return call_as_program(SYS_readv, arguments) };
    receive((fd, socket), parts(list, count as u32 as usize), 0).0
}

pub unsafe fn recv([fd, to, room, flags, ..]: Arguments) -> isize {
    recvfrom([fd, to, room, flags, 0, 0])
}

pub unsafe fn recvfrom(arguments @ [fd, to, room, flags, sender, size]: Arguments) -> isize {
    let Some(socket) = sockets::get(fd) else { return call_as_program(SYS_recvfrom, arguments) };
    let (result, _) = receive((fd, socket), core::iter::once([to, room]), flags as c_int);
    if result >= 0 {
        store_sender(socket.endpoint, sender, size);
    }
    result
}

unsafe fn store_sender(endpoint: Endpoint, sender: usize, size: usize) {
    if !endpoint.has_connections() {
        endpoint.store_client(sender, size);
    } else if sender != 0 && size != 0 {
        store(size, 0 as socklen_t);
    }
}

pub unsafe fn recvmsg(arguments @ [fd, at, flags, ..]: Arguments) -> isize {
    let message = load::<msghdr>(at);
    let Some(socket) = sockets::get(fd) else {
        // Only control data can bring a descriptor, which a reset would have to undo.
        return match message.msg_controllen {
            0 => sys::call(SYS_recvmsg, arguments),
            _ => call_as_program(SYS_recvmsg, arguments),
        };
    };
    let (result, is_cut) =
        receive((fd, socket), parts(message.msg_iov as usize, message.msg_iovlen), flags as c_int);
    if result >= 0 {
        store_sender(socket.endpoint, message.msg_name as usize, at + offset_of!(msghdr, msg_namelen));
        store(at + offset_of!(msghdr, msg_controllen), store_destination(socket, &message));
        store(at + offset_of!(msghdr, msg_flags), if is_cut { MSG_TRUNC } else { 0 });
    }
    result
}

/// Gives the length of the control data.
unsafe fn store_destination(socket: Socket, message: &msghdr) -> usize {
    unsafe fn put<T>(message: &msghdr, cmsg_level: c_int, cmsg_type: c_int, data: T) -> usize {
        let (to, cmsg_len) = (message.msg_control as usize, size_of::<cmsghdr>() + size_of::<T>());
        if to == 0 || message.msg_controllen < cmsg_len {
            return 0;
        }
        store(to, cmsghdr { cmsg_len, cmsg_level, cmsg_type });
        store(to + size_of::<cmsghdr>(), data);
        cmsg_len.next_multiple_of(8).min(message.msg_controllen)
    }
    let host = socket.endpoint.host();
    match socket.endpoint.family {
        _ if !socket.tells_destination || socket.endpoint.has_connections() => 0,
        AF_INET => put(message, IPPROTO_IP, IP_PKTINFO, [LOOPBACK_INDEX, host as u32, host as u32]),
        _ => {
            let ipi6_addr = in6_addr { s6_addr: host.to_ne_bytes() };
            put(message, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo { ipi6_addr, ipi6_ifindex: LOOPBACK_INDEX })
        }
    }
}

/// Moves only the first message of a batch, as the kernel may.
unsafe fn first_of(number: i64, arguments: Arguments, one: unsafe fn(Arguments) -> isize) -> isize {
    let [fd, messages, count, flags, ..] = arguments;
    if sockets::get(fd).is_none() {
        return call_as_program(number, arguments);
    } else if count as u32 == 0 {
        return 0;
    }
    let result = one([fd, messages, flags, 0, 0, 0]);
    if result < 0 {
        return result;
    }
    store(messages + offset_of!(mmsghdr, msg_len), result as u32);
    1
}

pub unsafe fn recvmmsg(arguments: Arguments) -> isize {
    first_of(SYS_recvmmsg, arguments, recvmsg)
}

pub unsafe fn sendmmsg(arguments: Arguments) -> isize {
    first_of(SYS_sendmmsg, arguments, sendmsg)
}

/// Makes a call that writes to the descriptor in its first argument. For a socket of ours, `len` stands in.
unsafe fn transmit(number: i64, arguments: Arguments, len: impl FnOnce(Socket) -> usize) -> isize {
    let Some(socket) = sockets::get(arguments[0]) else {
        let result = call_as_program(number, arguments);
        wait::wake_all();
        return result;
    };
    if socket.role != Role::Connection && socket.endpoint.has_connections() {
        return error(ENOTCONN);
    }
    let (len, _guard) = (len(socket).min(MOST_BYTES), wait::lock());
    if socket.role == Role::Connection && len > 0 {
        wait::note_progress();
    }
    len as isize
}

pub unsafe fn write(arguments @ [_, _, len, ..]: Arguments) -> isize {
    transmit(SYS_write, arguments, |_| len)
}

pub unsafe fn writev(arguments @ [_, list, count, ..]: Arguments) -> isize {
    transmit(SYS_writev, arguments, |_| total(parts(list, count as u32 as usize)))
}

pub unsafe fn send([fd, from, len, flags, ..]: Arguments) -> isize {
    sendto([fd, from, len, flags, 0, 0])
}

pub unsafe fn sendto(arguments @ [_, _, len, _, address, size]: Arguments) -> isize {
    transmit(SYS_sendto, arguments, |socket| {
        sockets::note_destination(socket, address, size);
        len
    })
}

pub unsafe fn sendmsg(arguments @ [_, at, ..]: Arguments) -> isize {
    transmit(SYS_sendmsg, arguments, |socket| {
        let message = load::<msghdr>(at);
        sockets::note_destination(socket, message.msg_name as usize, message.msg_namelen as usize);
        total(parts(message.msg_iov as usize, message.msg_iovlen))
    })
}

pub unsafe fn sendfile(arguments @ [_, file, offset, most, ..]: Arguments) -> isize {
    transmit(SYS_sendfile, arguments, |_| {
        let mut status = MaybeUninit::<stat>::uninit();
        if sys::call(SYS_fstat, [file, status.as_mut_ptr() as usize]) != 0 {
            return 0;
        }
        let position = match offset {
            0 => sys::call(SYS_lseek, [file, 0, SEEK_CUR as usize]) as usize,
            _ => load(offset),
        };
        let len =
            (status.assume_init_ref().st_size as usize).saturating_sub(position).min(most.min(MOST_BYTES));
        match offset {
            0 => _ = call_as_program(SYS_lseek, [file, len, SEEK_CUR as usize, 0, 0, 0]),
            _ => store(offset, position + len),
        }
        len
    })
}
