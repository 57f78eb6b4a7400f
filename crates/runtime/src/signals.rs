//! Signals that end a run: the program's faults, and the engine's interrupt.

use core::sync::atomic::Ordering;

use asiago_abi::{INTERRUPT_SIGNAL, Status};

use crate::{kept, run, sys};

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
const NEAR: usize = 1 << 16;

/// The handler leaves the signal mask alone, so that it can end the run without returning.
pub fn install(signal: i32, handler: Handler) {
    let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART;
    install_with(signal, handler, flags as u64, 0);
}

pub fn install_with(signal: i32, handler: Handler, flags: u64, mask: u64) {
    let restorer = sys::__asiago_sigreturn as *const () as usize;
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
        && address.wrapping_add(sys::PAGE).wrapping_sub(register(context, libc::REG_RSP)) < NEAR
}

pub fn set_action(signal: i32, action: &Action) {
    sys::call(libc::SYS_rt_sigaction, [signal as usize, action as *const _ as usize, 0, 8]);
}

pub fn listen_to_engine() {
    install(INTERRUPT_SIGNAL, on_interrupt);
}

extern "C" fn on_interrupt(_: i32, _: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let header = kept::header();
    let meant = header.interrupt_serial.load(Ordering::Acquire) == header.serial.load(Ordering::Relaxed);
    if meant && kept::get().running {
        header.interrupted = header.interrupt.load(Ordering::Relaxed);
        kept::get().abandoned_at = register(context, libc::REG_RSP);
        run::abandon(Status::Fault);
    }
}

pub fn register(context: &libc::ucontext_t, which: i32) -> usize {
    context.uc_mcontext.gregs[which as usize] as usize
}

/// The stock sanitizers catch faults themselves.
#[cfg(own)]
pub mod faults {
    use core::sync::atomic::Ordering;

    use asiago_abi::Sanitizer;

    use super::{FAULTS, NEAR, install, is_stack_overflow, register};
    use crate::report::{self, Stack};
    use crate::{heap, kept, layout, sys, target};

    const WRITE_FAULT: usize = 2;

    pub fn catch() {
        let stack = libc::stack_t {
            ss_sp: layout::SIGNAL_STACK.start as *mut libc::c_void,
            ss_flags: 0,
            ss_size: layout::SIGNAL_STACK.len(),
        };
        sys::call(libc::SYS_sigaltstack, [&raw const stack as usize, 0]);
        FAULTS.into_iter().for_each(|signal| install(signal, on_fault));
    }

    extern "C" fn on_fault(signal: i32, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
        let kept = kept::get();
        // A fault between runs, or in reporting one, is the runtime's own state giving way.
        let is_second =
            kept.reporting_fault.swap(sys::thread_pointer(), Ordering::SeqCst) == sys::thread_pointer();
        if is_second || (kept.is_server && !kept.running && kept.mode != kept::Mode::Idle) {
            super::die_of(signal);
        }
        // SAFETY: the field is an integer for any signal.
        let (address, stack_pointer) = (unsafe { info.si_addr() } as usize, register(context, libc::REG_RSP));
        // Like the return addresses after it, it is to point past the start of its instruction.
        let stack = Stack::walk(register(context, libc::REG_RIP) + 1, register(context, libc::REG_RBP));
        let (kind, place) = match signal {
            _ if is_stack_overflow(info, context) => ("stack-overflow", stack.place_of_recursion()),
            libc::SIGSEGV if target::has_address_checks() && heap::is_freed(address) => {
                ("heap-use-after-free", asiago_abi::mix(stack.place(), heap::site_near(address) as u64))
            }
            libc::SIGSEGV => {
                // Other writes through the same wild pointer may have landed anywhere.
                kept.spoilt |= address >= NEAR && register(context, libc::REG_ERR) & WRITE_FAULT != 0;
                ("SEGV", stack.place())
            }
            libc::SIGBUS => ("BUS", stack.place()),
            libc::SIGFPE => ("FPE", stack.place()),
            libc::SIGILL => ("ILL", stack.place()),
            libc::SIGTRAP => ("TRAP", stack.place()),
            _ => ("abort", stack.place()),
        };
        kept.abandoned_at = stack_pointer;
        report::fatal_at(Sanitizer::Address, kind.as_bytes(), place, &stack);
    }

    export! {
        /// libc keeps no frame pointers, so from its `abort` the way back to the caller would be lost.
        fn abort() {
            crate::handlers::report_unhandled_fault();
            report::fatal(Sanitizer::Address, "abort")
        }
    }

    alias!(__assert_fail __assert_perror_fail __stack_chk_fail => abort);
}
