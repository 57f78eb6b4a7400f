//! Messages, vectors of buffers, and waiting on descriptors.

use core::ffi::c_long;
use core::mem::offset_of;

use libc::{mmsghdr, pollfd, sigset_t, timespec};

use super::*;
use crate::intercept::descriptor::{gathered, received_message, scattered, sent_message};

/// Gives `check` each message of a batch and the number of its bytes that were moved.
unsafe fn each_message(messages: Address, count: usize, check: unsafe fn(Address, usize)) {
    for at in (messages..).step_by(size_of::<mmsghdr>()).take(count) {
        let len = at + offset_of!(mmsghdr, msg_len);
        wrote::<u32>(len);
        check(at, load::<u32>(len) as usize);
    }
}

unsafe fn polled(entries: Address, count: usize) {
    for at in (entries..).step_by(size_of::<pollfd>()).take(if entries == 0 { 0 } else { count }) {
        bytes(at, offset_of!(pollfd, revents));
        wrote::<i16>(at + offset_of!(pollfd, revents));
    }
}

table! {
    recvmmsg(_, messages, _, _, timeout): value::<timespec>(timeout)
        => count(done): each_message(messages, done, received_message);
    sendmmsg(_, messages) => count(done): each_message(messages, done, sent_message);
    msgsnd(_, message, len): bytes(message, len.saturating_add(size_of::<c_long>()));
    msgrcv(_, message) => size(len): wrote_bytes(message, len + size_of::<c_long>());

    preadv2 | preadv64v2 | process_vm_readv(_, parts, count)
        => size(done): scattered(parts, int(count), done as isize);
    pwritev2 | pwritev64v2 | process_vm_writev(_, parts, count)
        => size(done): gathered(parts, int(count), done as isize);

    poll | __poll_chk(entries, count) => always: polled(entries, count);
    ppoll | __ppoll_chk(entries, count, timeout, mask): value::<timespec>(timeout), value::<sigset_t>(mask)
        => always: polled(entries, count);
    eventfd_read(_, out) => zero: wrote::<u64>(out);
}
