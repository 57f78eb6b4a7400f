//! `poll`, `select` and `epoll`. Signal masks are ignored, since no wait takes any time.

use core::cell::Cell;
use core::mem::offset_of;

use libc::*;

use super::wait::{self, Look, Timeout, timeout_at};
use super::{Arguments, error, load, network, store};
use crate::sys;

const MOST_WATCHES: usize = 1024;
const WORD: usize = u64::BITS as usize;

fn milliseconds(argument: usize) -> Timeout {
    u64::try_from(argument as c_int).ok()
}

pub unsafe fn poll([entries, count, timeout, ..]: Arguments) -> isize {
    poll_for(entries, count, milliseconds(timeout))
}

pub unsafe fn ppoll([entries, count, time, ..]: Arguments) -> isize {
    poll_for(entries, count, timeout_at(time, 1_000_000))
}

unsafe fn poll_for(entries: usize, count: usize, timeout: Timeout) -> isize {
    let mut count_ready = |look: &mut Look| {
        let is_ready = |&at: &usize| {
            let pollfd { fd, events, .. } = load(at);
            let ready = look.at(fd, events);
            store(at + offset_of!(pollfd, revents), ready);
            ready != 0
        };
        (entries..).step_by(size_of::<pollfd>()).take(count).filter(is_ready).count()
    };
    wait::until(timeout, &mut count_ready).0 as isize
}

/// `UNITS` of the time-out's second field make a millisecond.
pub unsafe fn select<const UNITS: u64>([end, reads, writes, others, time, _]: Arguments) -> isize {
    let Ok(end) = usize::try_from(end as c_int) else { return error(EINVAL) };
    let words = end.min(FD_SETSIZE).div_ceil(WORD);
    let sets = [(reads, POLLIN, POLLHUP | POLLERR), (writes, POLLOUT, POLLERR), (others, POLLPRI, 0)];
    let (mut answers, mut has_closed) = ([[0u64; FD_SETSIZE / WORD]; 3], false);
    let mut count_ready = |look: &mut Look| {
        let mut count = 0;
        for (&(set, events, also), answer) in sets.iter().zip(&mut answers).filter(|(set, _)| set.0 != 0) {
            for (index, ready) in answer[..words].iter_mut().enumerate() {
                let mut asked = load::<u64>(set + 8 * index);
                while asked != 0 {
                    let bit = asked.trailing_zeros() as usize;
                    let fd = index * WORD + bit;
                    let found = if fd < end { look.at(fd as c_int, events) } else { 0 };
                    has_closed |= found & POLLNVAL != 0;
                    if found & (events | also | POLLNVAL) != 0 {
                        (*ready, count) = (*ready | 1 << bit, count + 1);
                    }
                    asked &= asked - 1;
                }
            }
        }
        count
    };
    let (count, _) = wait::until(timeout_at(time, UNITS), &mut count_ready);
    if has_closed {
        return error(EBADF);
    }
    for ((set, ..), answer) in sets.iter().zip(&answers).filter(|(set, _)| set.0 != 0) {
        crate::arch::copy_bytes(*set, answer.as_ptr() as usize, 8 * words);
    }
    if count == 0 && time != 0 && UNITS == 1000 {
        // `select` alone tells how much time is left.
        store(time, [0u64; 2]);
    }
    count as isize
}

#[derive(Clone, Copy, Default)]
struct Watch {
    epoll: c_int,
    fd: c_int,
    events: u32,
    /// One more than the count of changes when it was last reported, or 0.
    reported: u32,
    data: u64,
}

/// What all `epoll` instances watch. The kernel's own lists would outlast a reset, and be shared across a fork.
pub struct Watches {
    len: Cell<usize>,
    list: [Cell<Watch>; MOST_WATCHES],
}

impl Watches {
    fn all(&self) -> &[Cell<Watch>] {
        &self.list[..self.len.get()]
    }

    fn position(&self, fd: usize) -> Option<usize> {
        self.all().iter().map(Cell::get).position(|it| it.fd == fd as c_int || it.epoll == fd as c_int)
    }

    pub fn mention(&self, fd: usize) -> bool {
        self.position(fd).is_some()
    }

    pub fn forget(&self, fd: usize) {
        while let Some(index) = self.position(fd) {
            self.remove(index);
        }
    }

    /// No copy of its data stays, which would hide a leak.
    fn remove(&self, index: usize) {
        self.len.update(|it| it - 1);
        self.list[index].set(Watch::default());
        self.list[index].swap(&self.list[self.len.get()]);
    }
}

pub unsafe fn epoll_ctl([epoll, operation, fd, event, ..]: Arguments) -> isize {
    if [epoll, fd].iter().any(|&fd| sys::call(SYS_fcntl, [fd, F_GETFD as usize]) < 0) {
        return error(EBADF);
    }
    let (_guard, watches, epoll, fd) = (wait::lock(), &network().watches, epoll as c_int, fd as c_int);
    let known = watches.all().iter().map(Cell::get).position(|it| it.epoll == epoll && it.fd == fd);
    let index = match (operation as c_int, known) {
        (EPOLL_CTL_DEL, Some(index)) => {
            watches.remove(index);
            return 0;
        }
        (EPOLL_CTL_DEL | EPOLL_CTL_MOD, None) => return error(ENOENT),
        (EPOLL_CTL_ADD, Some(_)) => return error(EEXIST),
        (EPOLL_CTL_ADD | EPOLL_CTL_MOD, _) if event == 0 => return error(EFAULT),
        (EPOLL_CTL_ADD, None) if watches.len.get() == MOST_WATCHES => return error(ENOSPC),
        (EPOLL_CTL_ADD, None) => watches.len.replace(watches.len.get() + 1),
        (EPOLL_CTL_MOD, Some(index)) => index,
        _ => return error(EINVAL),
    };
    let event = load::<epoll_event>(event);
    let events = event.events | (EPOLLERR | EPOLLHUP) as u32;
    watches.list[index].set(Watch { epoll, fd, events, reported: 0, data: event.u64 });
    wait::wake_all();
    0
}

pub unsafe fn epoll_wait([epoll, to, room, timeout, ..]: Arguments) -> isize {
    epoll_for(epoll as c_int, to, room as c_int, milliseconds(timeout))
}

pub unsafe fn epoll_pwait2([epoll, to, room, time, ..]: Arguments) -> isize {
    epoll_for(epoll as c_int, to, room as c_int, timeout_at(time, 1_000_000))
}

unsafe fn epoll_for(epoll: c_int, to: usize, room: c_int, timeout: Timeout) -> isize {
    if room <= 0 {
        return error(EINVAL);
    }
    let mut count_ready = |look: &mut Look| {
        let (mut count, now) = (0, wait::changes().wrapping_add(1));
        for slot in network().watches.all() {
            let watch = slot.get();
            if watch.epoll != epoll || watch.events == 0 || count == room as usize {
                continue;
            }
            // The events that both have are the same bits in `poll`.
            let ready = u32::from(look.at(watch.fd, watch.events as c_short) as u16) & watch.events;
            if ready != 0 && (watch.events & EPOLLET as u32 == 0 || watch.reported != now) {
                store(to + count * size_of::<epoll_event>(), epoll_event { events: ready, u64: watch.data });
                let events = if watch.events & EPOLLONESHOT as u32 != 0 { 0 } else { watch.events };
                slot.set(Watch { events, reported: now, ..watch });
                count += 1;
            }
        }
        count
    };
    wait::until(timeout, &mut count_ready).0 as isize
}
