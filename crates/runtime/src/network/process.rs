//! Keeps a server in the one process that is being watched, although it forks, detaches and changes its user.

use core::cell::Cell;

use asiago_abi::{PROBE_DENIED, PROBE_FORKS, Status};
use libc::*;

use super::{Arguments, call_as_program, error, is_on, is_owner, network, service, tell};
use crate::interpose::Call;
use crate::persistent::{Mode, PROCESS};
use crate::signals::{self, Action};
use crate::{run, sys};

pub struct State {
    forks_in_set_up: Cell<u32>,
    /// Whether it takes itself for a child that it has forked, during set-up and since.
    is_daemon: Cell<bool>,
    is_handler: Cell<bool>,
    /// One more than the real and the effective user that it takes itself for, or 0.
    users: [Cell<u32>; 2],
}

fn state() -> &'static State {
    &network().process
}

/// A daemon's parent only exits, and a server's parent only waits for the next client. So no process is made,
/// and the caller goes on as the child. Any later fork of a run starts a helper, and is real.
pub fn fork(_: Call) -> Option<isize> {
    if !is_on() || PROCESS.identity.forks_runner.get() || !is_owner() {
        return None;
    }
    if network().client.is_met() {
        if state().is_handler.replace(true) {
            return None;
        }
        // What such a child does not free goes with it.
        optional!(__lsan_disable: extern "C" fn()).inspect(|disable| disable());
        return Some(0);
    }
    let number = state().forks_in_set_up.replace(state().forks_in_set_up.get() + 1);
    if service().real_forks.checked_shr(number).is_none_or(|bits| bits & 1 != 0) {
        return None;
    }
    tell(PROBE_FORKS, number);
    state().is_daemon.set(true);
    // It may tell its parent through a pipe that it is ready.
    signals::set_action(SIGPIPE, &Action { handler: SIG_IGN, ..Action::default() });
    Some(0)
}

pub unsafe fn daemon([keeps_folder, ..]: Arguments) -> isize {
    state().is_daemon.set(true);
    if keeps_folder as c_int == 0 {
        call_as_program(SYS_chdir, [c"/".as_ptr() as usize, 0, 0, 0, 0, 0]);
    }
    0
}

/// Another program in this process would be the end of it, and is not the one being fuzzed.
pub unsafe fn execve(arguments: Arguments) -> isize {
    match PROCESS.mode.get() {
        _ if !is_owner() => call_as_program(SYS_execve, arguments),
        _ if !network().client.is_met() => {
            sys::die("the program executes another before it waits for a client")
        }
        Mode::Standalone => sys::exit((PROCESS.printed.get() != 0).into()),
        _ => run::abandon(Status::Clean),
    }
}

/// A server looks for ended children whether or not it has any, which is no reason to give up the snapshot.
pub unsafe fn wait4(arguments: Arguments) -> isize {
    sys::call(SYS_wait4, arguments)
}

/// Its true parent and its true group are not the ones that it means.
pub unsafe fn kill(arguments @ [id, ..]: Arguments) -> isize {
    let (id, is_child) = (id as c_int, state().is_daemon.get() || state().is_handler.get());
    if id <= 0 || (is_child && id == getppid()) { 0 } else { call_as_program(SYS_kill, arguments) }
}

pub unsafe fn setsid(_: Arguments) -> isize {
    getpid() as isize
}

/// The runtime needs `/proc`, and to pretend would lay open the files that the program means to shut out.
pub unsafe fn chroot(_: Arguments) -> isize {
    tell(PROBE_DENIED, "chroot, which cannot be emulated");
    error(EPERM)
}

pub unsafe fn setuid([user, ..]: Arguments) -> isize {
    set_user([user, user, 0, 0, 0, 0])
}

pub unsafe fn seteuid([user, ..]: Arguments) -> isize {
    set_user([usize::MAX, user, 0, 0, 0, 0])
}

/// Another user could neither be reset nor write a report, so the program only seems to become one.
pub unsafe fn set_user([real, effective, ..]: Arguments) -> isize {
    let (users, own) = ([real as u32, effective as u32], sys::call(SYS_geteuid, []) as u32);
    if !service().is_confined && users.iter().any(|&user| user != u32::MAX && user != own) {
        tell(PROBE_DENIED, "a change of user, which is emulated only in the sandbox");
        return error(EPERM);
    }
    for (slot, user) in state().users.iter().zip(users).filter(|&(_, user)| user != u32::MAX) {
        slot.set(user + 1);
    }
    0
}

pub unsafe fn user<const INDEX: usize>(_: Arguments) -> isize {
    match state().users[INDEX].get() {
        0 => sys::call([SYS_getuid, SYS_geteuid][INDEX], []),
        user => user as isize - 1,
    }
}

/// For timers, which never fire, and for groups and capabilities, which stay as they are.
pub unsafe fn succeed(_: Arguments) -> isize {
    0
}
