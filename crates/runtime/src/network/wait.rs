//! What happens when the server waits: the client takes a step, a time-out passes at once, or the run ends.

use core::cell::Cell;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use asiago_abi::Status;
use libc::*;

use super::{Arguments, idle, load, network, sockets};
use crate::persistent::{Mode, PROCESS};
use crate::{flavor, run, sys};

/// A server that has asked this often and got nowhere is polling, which counts as waiting.
const POLLS: u32 = 8;
/// After so many, it is taken to have nothing more to do.
const MOST_POLLS: u32 = 256;
/// How many time-outs pass between two steps of the client if there are threads, one of which may be a clock.
const TIME_OUTS_BESIDE_THREADS: u32 = 4;
/// What an emulated call costs.
const WORK: u64 = 10;

pub struct State {
    is_locked: AtomicBool,
    /// Counts what may end another thread's wait, or make an edge-triggered event.
    changes: AtomicU32,
    /// These two count since the client or the server last moved any bytes.
    polls: Cell<u32>,
    time_outs: Cell<u32>,
    /// How many threads are about to have their time-out.
    sleepers: Cell<u32>,
    naps: Cell<u32>,
}

fn state() -> &'static State {
    &network().waits
}

pub struct Guard(bool);

/// It guards all that the emulation knows. Whoever waits for it stays runnable, and so counts as busy.
pub fn lock() -> Guard {
    let has_threads = has_threads();
    while has_threads && state().is_locked.swap(true, Ordering::Acquire) {
        sys::call(SYS_sched_yield, []);
    }
    PROCESS.work.update(|it| it + WORK);
    Guard(has_threads)
}

impl Drop for Guard {
    fn drop(&mut self) {
        if self.0 {
            state().is_locked.store(false, Ordering::Release);
        }
    }
}

fn is_helper() -> bool {
    PROCESS.mode.get() == Mode::ProgramChild
}

fn has_threads() -> bool {
    !sys::single_threaded() && !is_helper()
}

pub fn changes() -> u32 {
    state().changes.load(Ordering::Acquire)
}

pub fn wake_all() {
    state().changes.fetch_add(1, Ordering::Release);
    if has_threads() {
        let wake = FUTEX_WAKE | FUTEX_PRIVATE_FLAG;
        sys::call(SYS_futex, [state().changes.as_ptr() as usize, wake as usize, c_int::MAX as usize]);
    }
}

pub fn note_progress() {
    state().polls.set(0);
    state().time_outs.set(0);
}

/// Sleeps until something changes, or for about half a millisecond. The time varies, so that two threads do
/// not keep finding each other awake.
fn nap(guard: Guard, seen: u32) -> Guard {
    state().naps.update(|it| it.wrapping_add(1));
    let time =
        timespec { tv_sec: 0, tv_nsec: 50_000 * i64::from(1 + state().naps.get().wrapping_mul(7) % 16) };
    let (word, wait) = (state().changes.as_ptr() as usize, FUTEX_WAIT | FUTEX_PRIVATE_FLAG);
    drop(guard);
    sys::call(SYS_futex, [word, wait as usize, seen as usize, &raw const time as usize]);
    // Naps are no work of the program's, and their number is chance.
    let guard = lock();
    PROCESS.work.update(|it| it.wrapping_sub(WORK));
    guard
}

/// In milliseconds, or `None` for no limit.
pub type Timeout = Option<u64>;

/// From a `timeval` or a `timespec`, whose second field has so many units to the millisecond.
pub unsafe fn timeout_at(time: usize, units: u64) -> Timeout {
    let [seconds, rest] = (time != 0).then(|| load::<[u64; 2]>(time))?;
    Some(seconds.saturating_mul(1000).saturating_add(rest.div_ceil(units)))
}

/// One look at the descriptors that a call waits for.
#[derive(Default)]
pub struct Look {
    is_for_client: bool,
    is_for_kernel: bool,
}

impl Look {
    /// As `poll` answers.
    pub fn at(&mut self, fd: c_int, events: c_short) -> c_short {
        let Some(socket) = sockets::get(fd as usize) else {
            self.is_for_kernel |= fd >= 0;
            let mut entry = pollfd { fd, events, revents: 0 };
            sys::call(SYS_poll, [&raw mut entry as usize, 1, 0]);
            return entry.revents;
        };
        let client = &network().client;
        self.is_for_client |= events & (POLLIN | POLLRDNORM) != 0 && client.is_awaited_on(socket);
        let ready = client.events(socket);
        let also = |event, synonym| if ready & event != 0 { synonym } else { 0 };
        (ready | also(POLLIN, POLLRDNORM) | also(POLLOUT, POLLWRNORM)) & events
    }
}

/// Waits until `count_ready` finds anything, and gives that count; or 0 after the time-out.
pub fn until(timeout: Timeout, count_ready: &mut dyn FnMut(&mut Look) -> usize) -> (usize, Guard) {
    let (state, client, mut guard) = (state(), &network().client, lock());
    state.polls.update(|it| it.saturating_add(1));
    let mut naps = 0;
    loop {
        let (mut look, seen) = (Look::default(), changes());
        let count = count_ready(&mut look);
        let is_spent = client.is_met() && state.polls.get() > MOST_POLLS;
        if count > 0 || timeout == Some(0) {
            let is_polling = look.is_for_client && state.polls.get() > POLLS && !is_helper();
            if is_polling && !client.step() && is_spent && (!has_threads() || idle::are_others_idle()) {
                end_run();
            }
            return (count, guard);
        }
        if has_threads() {
            let may_time_out = state.time_outs.get() < TIME_OUTS_BESIDE_THREADS;
            let is_sleeper = may_time_out && timeout.is_some() && !look.is_for_client;
            let yields = may_time_out && !is_sleeper && state.sleepers.get() > 0;
            if !yields && idle::are_others_idle() && changes() == seen {
                if !is_sleeper && client.step() {
                    continue;
                } else if is_sleeper || (timeout.is_some() && !client.is_met()) {
                    state.time_outs.update(|it| it.saturating_add(1));
                    return (0, guard);
                } else if client.is_met() {
                    end_run();
                }
            }
            state.sleepers.update(|it| it + u32::from(is_sleeper));
            guard = nap(guard, seen);
            state.sleepers.update(|it| it - u32::from(is_sleeper));
        } else if is_helper() || (!look.is_for_client && look.is_for_kernel && idle::has_children()) {
            // Another process is at work, so this time is real.
            if timeout.is_some_and(|limit| naps / 2 >= limit) {
                return (0, guard);
            }
            (guard, naps) = (nap(guard, seen), naps + 1);
        } else if look.is_for_client {
            if !client.step() {
                end_run();
            }
        } else if timeout.is_some() && !is_spent {
            return (0, guard);
        } else {
            end_run();
        }
    }
}

/// Waits as a call on this socket with these flags does. Nothing, if that is to fail with `EAGAIN`.
pub fn readable(fd: usize, flags: c_int) -> Option<Guard> {
    let is_ready = |socket| network().client.events(socket) & POLLIN != 0;
    let guard = lock();
    if sockets::get(fd).is_some_and(is_ready) {
        return Some(guard);
    }
    drop(guard);
    let blocks =
        flags & MSG_DONTWAIT == 0 && sys::call(SYS_fcntl, [fd, F_GETFL as usize]) as c_int & O_NONBLOCK == 0;
    let mut count_ready = |look: &mut Look| usize::from(look.at(fd as c_int, POLLIN) != 0);
    let (count, guard) = until((!blocks).then_some(0), &mut count_ready);
    (count > 0).then_some(guard)
}

/// `clock_nanosleep`, which all of libc's ways to sleep lead to.
pub unsafe fn sleep(arguments @ [_, _, time, ..]: Arguments) -> isize {
    if is_helper() {
        return -sys::call(SYS_clock_nanosleep, arguments);
    }
    until(timeout_at(time, 1_000_000).or(Some(0)), &mut |_| 0);
    0
}

/// The server is alive, so its frames are roots and its exit handlers do not run.
fn end_run() -> ! {
    if !network().client.is_met() {
        sys::die("the program waits for something other than a client");
    }
    if !flavor::IS_OWN
        && let Some(register) = optional!(__lsan_register_root_region: extern "C" fn(usize, usize))
    {
        // The only pointer to a block may be the one that `epoll_ctl` was given.
        register(super::memory().start, super::memory().len());
    }
    let is_standalone = PROCESS.mode.get() == Mode::Standalone;
    if is_standalone && !flavor::IS_OWN {
        optional!(__lsan_do_leak_check: extern "C" fn()).inspect(|check| check());
    } else {
        run::check_leaks_from_here();
    }
    if is_standalone {
        sys::exit((PROCESS.printed.get() != 0).into());
    }
    run::abandon(Status::Clean)
}
