//! Signals that end a run: the program's faults, and the engine's interrupt.

use core::sync::atomic::Ordering;

use asiago_abi::{INTERRUPT_SIGNAL, Status};

use crate::arch::registers;
use crate::persistent::PROCESS;
use crate::{arch, run, shared, sys};

pub type Handler = extern "C" fn(i32, &libc::siginfo_t, &mut libc::ucontext_t);

/// `struct sigaction` as the kernel has it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: u64,
    pub restorer: usize,
    pub mask: u64,
}

const SA_RESTORER: u64 = 0x0400_0000;

pub const FAULTS: [i32; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGABRT];

/// A fault this close to address 0 or to the stack pointer has a plain cause.
pub const NEAR: usize = 1 << 16;

/// The handler leaves the signal mask alone, so that it can end the run without returning.
pub fn install(signal: i32, handler: Handler) {
    let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART;
    install_with(signal, handler, flags as u64, 0);
}

pub fn install_with(signal: i32, handler: Handler, flags: u64, mask: u64) {
    let restorer = arch::syscall::__asiago_sigreturn as *const () as usize;
    set_action(signal, &Action { handler: handler as usize, flags: flags | SA_RESTORER, restorer, mask });
}

pub fn action(signal: i32) -> Action {
    let mut action = Action::default();
    sys::call(libc::SYS_rt_sigaction, [signal as usize, 0, &raw mut action as usize, 8]);
    action
}

pub fn is_pending(signal: i32) -> bool {
    let mut pending = 0u64;
    sys::call(libc::SYS_rt_sigpending, [&raw mut pending as usize, 8]);
    pending & 1 << (signal - 1) != 0
}

/// Ends the process as the signal does by default.
pub fn die_of(signal: i32) {
    let set = 1u64 << (signal - 1);
    set_action(signal, &Action::default());
    sys::call(libc::SYS_rt_sigprocmask, [libc::SIG_UNBLOCK as usize, &raw const set as usize, 0, 8]);
    sys::call(libc::SYS_tkill, [sys::call(libc::SYS_gettid, []) as usize, signal as usize]);
}

pub fn is_stack_overflow(info: &libc::siginfo_t, context: &libc::ucontext_t) -> bool {
    // SAFETY: the field is an integer for any signal.
    let address = unsafe { info.si_addr() } as usize;
    info.si_signo == libc::SIGSEGV
        && info.si_code != libc::SI_KERNEL
        && address.wrapping_add(arch::PAGE).wrapping_sub(registers::STACK.get(context)) < NEAR
}

pub fn set_action(signal: i32, action: &Action) {
    sys::call(libc::SYS_rt_sigaction, [signal as usize, action as *const _ as usize, 0, 8]);
}

pub fn listen_to_engine() {
    install(INTERRUPT_SIGNAL, on_interrupt);
}

extern "C" fn on_interrupt(_: i32, _: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let meant =
        shared::interrupt_serial().load(Ordering::Acquire) == shared::serial().load(Ordering::Relaxed);
    if meant && PROCESS.running.get() {
        header!(interrupted).set(shared::interrupt().load(Ordering::Relaxed));
        PROCESS.abandoned_at.set(registers::STACK.get(context));
        run::abandon(Status::Fault);
    }
}
