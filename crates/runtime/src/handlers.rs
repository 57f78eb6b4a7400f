//! The program's own handlers for faults.
//!
//! Ours stays installed and calls the program's. A handler that returns or jumps out has dealt with the fault.
//! If it ends the process instead, the fault goes to the handler that was there first: ours or the stock
//! sanitizer's, which reports it as if the program had none.

use core::cell::{Cell, OnceCell};
use core::sync::atomic::{AtomicPtr, Ordering};

use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, siginfo_t, ucontext_t};

use crate::cell::Global;
use crate::interpose::Call;
use crate::persistent::{Mode, PROCESS};
use crate::signals::{self, Action, FAULTS, Handler};
use crate::{arch, flavor, sys};

/// More stack than a handler uses.
const HANDLER_STACK: usize = 1 << 20;

struct Actions {
    /// What was installed before the program first set any.
    first: [Action; FAULTS.len()],
    /// What the program takes to be installed.
    program: [Cell<Action>; FAULTS.len()],
}

static ACTIONS: Global<OnceCell<Actions>> = Global::new(OnceCell::new());

/// It lies in the frame of [`on_signal`].
struct Fault {
    /// Its own address, inverted, for as long as the frame has not been overwritten.
    check: usize,
    thread: usize,
    index: usize,
    info: *const siginfo_t,
    context: *mut ucontext_t,
}

/// The fault that a handler of the program is running for, or null.
static CURRENT: AtomicPtr<Fault> = AtomicPtr::new(core::ptr::null_mut());

fn actions() -> &'static Actions {
    if let Some(actions) = ACTIONS.get() {
        return actions;
    }
    let first = FAULTS.map(signals::action);
    let actions = ACTIONS.get_or_init(|| Actions { first, program: Default::default() });
    // A handler for one fault may end the process with another.
    (0..FAULTS.len()).filter(|&index| first[index].handler > SIG_IGN).for_each(install);
    actions
}

/// Installs [`on_signal`], with the mask and the flags that the program asked for.
fn install(index: usize) {
    let (signal, mut action) = (FAULTS[index], actions().program[index].get());
    if action.handler <= SIG_IGN {
        (action.flags, action.mask) = ((SA_ONSTACK | SA_NODEFER | libc::SA_RESTART) as u64, 0);
    } else if signal == libc::SIGSEGV && action.flags & SA_ONSTACK as u64 == 0 {
        // Otherwise a stack overflow would end the process with no report.
        action.flags |= SA_ONSTACK as u64;
        flavor::enlarge_signal_stack();
    }
    flavor::note_action(signal, &mut action);
    let flags = action.flags & !u64::from(SA_RESETHAND as u32) | SA_SIGINFO as u64;
    signals::install_with(signal, on_signal, flags, action.mask);
}

extern "C" fn on_signal(signal: i32, info: &siginfo_t, context: &mut ucontext_t) {
    let Some(index) = FAULTS.iter().position(|&fault| fault == signal) else { return };
    let (action, is_from_kernel) = (actions().program[index].get(), info.si_code > 0);
    if action.handler == SIG_IGN && !is_from_kernel {
        return;
    }
    let has_no_stack = action.flags & SA_ONSTACK as u64 == 0 && signals::is_stack_overflow(info, context);
    let mut fault = Fault { check: 0, thread: arch::thread_pointer(), index, info, context };
    if action.handler <= SIG_IGN || has_no_stack {
        return report(current().unwrap_or(&fault));
    }
    flavor::note_mask();
    if action.flags & u64::from(SA_RESETHAND as u32) != 0 {
        actions().program[index].update(|it| Action { handler: SIG_DFL, ..it });
    }
    let is_first_fault = (is_from_kernel || signal == libc::SIGABRT) && current().is_none();
    if is_first_fault {
        fault.check = !(&raw const fault as usize);
        CURRENT.store(&raw mut fault, Ordering::Release);
    }
    sys::mark_initialized(fault.info as usize, size_of::<siginfo_t>());
    // The kernel's context ends with one word of the mask.
    sys::mark_initialized(fault.context as usize, core::mem::offset_of!(ucontext_t, uc_sigmask) + 8);
    // SAFETY: the program installed the handler, and the kernel too passes all three arguments to any.
    unsafe {
        core::mem::transmute::<usize, Handler>(action.handler)(signal, &*fault.info, &mut *fault.context)
    };
    if is_first_fault {
        let _ = CURRENT.compare_exchange(
            &raw mut fault,
            core::ptr::null_mut(),
            Ordering::AcqRel,
            Ordering::Relaxed,
        );
        if actions().program[index].get().handler == SIG_DFL && signals::is_pending(signal) {
            report(&fault);
        }
    }
}

/// The fault whose handler this thread is in.
fn current() -> Option<&'static Fault> {
    let address = CURRENT.load(Ordering::Acquire);
    if (address as usize).wrapping_sub(arch::frame()) >= HANDLER_STACK {
        return None;
    }
    // SAFETY: it lies a little above this frame, in a stack that is in use.
    let fault = unsafe { address.as_ref() }?;
    (fault.check == !(address as usize) && fault.thread == arch::thread_pointer()).then_some(fault)
}

fn report(fault: &Fault) {
    CURRENT.store(core::ptr::null_mut(), Ordering::Release);
    let (signal, first) = (FAULTS[fault.index], actions().first[fault.index]);
    if first.handler <= SIG_IGN {
        return signals::die_of(signal);
    }
    // SAFETY: it was installed as a handler that takes details, and the signal's frame is still on the stack.
    let mut handle = || unsafe {
        core::mem::transmute::<usize, Handler>(first.handler)(signal, &*fault.info, &mut *fault.context)
    };
    flavor::on_large_stack(&mut handle);
}

/// Call it when the program is ending the process.
pub fn report_unhandled_fault() {
    if let Some(fault) = current().filter(|_| PROCESS.mode.get() != Mode::ProgramChild) {
        report(fault);
    }
}

pub fn exits(_: Call) -> Option<isize> {
    report_unhandled_fault();
    None
}

pub fn jumps(_: Call) -> Option<isize> {
    if current().is_some() {
        CURRENT.store(core::ptr::null_mut(), Ordering::Release);
    }
    None
}

/// Gives the old action.
fn replace(index: usize, new: Action) -> Action {
    let old = actions().program[index].replace(new);
    install(index);
    old
}

fn index_of(call: &Call) -> Option<usize> {
    FAULTS.iter().position(|&fault| fault == call.arguments[0] as i32)
}

pub fn sigaction(call: Call) -> Option<isize> {
    let (index, [_, new, old, ..]) = (index_of(&call)?, *call.arguments);
    // SAFETY: the program passes null or a `struct sigaction`, whose set starts with the kernel's word.
    unsafe {
        let before = match (new as *const libc::sigaction).as_ref() {
            Some(new) => {
                let (flags, mask) = (u64::from(new.sa_flags as u32), *(&raw const new.sa_mask).cast::<u64>());
                replace(index, Action { handler: new.sa_sigaction, flags, restorer: 0, mask })
            }
            None => ACTIONS.get().map_or_else(Action::default, |actions| actions.program[index].get()),
        };
        if let Some(old) = (old as *mut libc::sigaction).as_mut() {
            *old = core::mem::zeroed();
            (old.sa_sigaction, old.sa_flags) = (before.handler, before.flags as i32);
            *(&raw mut old.sa_mask).cast::<u64>() = before.mask;
            sys::mark_initialized(old as *mut _ as usize, size_of::<libc::sigaction>());
        }
    }
    Some(0)
}

pub fn signal<const FLAGS: i32>(call: Call) -> Option<isize> {
    let (index, handler) = (index_of(&call)?, call.arguments[1]);
    let new = Action { handler, flags: u64::from(FLAGS as u32), ..Action::default() };
    (handler != libc::SIG_ERR).then(|| replace(index, new).handler as isize)
}
