//! Catches faults, aborts and exits, which a stock sanitizer does by itself.

use core::sync::atomic::Ordering;

use asiago_abi::Sanitizer;

use crate::arch::registers;
use crate::persistent::{Mode, PROCESS};
use crate::report::{self, Stack};
use crate::signals::{self, FAULTS, NEAR, install, is_stack_overflow};
use crate::{arch, heap, layout, run, sys, target};

pub fn catch() {
    sys::set_signal_stack(layout::SIGNAL_STACK);
    FAULTS.into_iter().for_each(|signal| install(signal, on_fault));
}

extern "C" fn on_fault(signal: i32, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    // A fault between runs, or in reporting one, is the runtime's own state giving way.
    let is_second =
        PROCESS.reporting_fault.swap(arch::thread_pointer(), Ordering::SeqCst) == arch::thread_pointer();
    if is_second || (PROCESS.is_server.get() && !PROCESS.running.get() && PROCESS.mode.get() != Mode::Idle) {
        signals::die_of(signal);
    }
    // SAFETY: the field is an integer for any signal.
    let (address, stack_pointer) = (unsafe { info.si_addr() } as usize, registers::STACK.get(context));
    // Like the return addresses after it, it is to point past the start of its instruction.
    let stack = Stack::walk(registers::INSTRUCTION.get(context) + 1, registers::FRAME.get(context));
    let (kind, place) = match signal {
        _ if is_stack_overflow(info, context) => ("stack-overflow", stack.place_of_recursion()),
        libc::SIGSEGV if target::has_address_checks() && heap::is_freed(address) => {
            ("heap-use-after-free", asiago_abi::mix(stack.place(), heap::site_near(address) as u64))
        }
        libc::SIGSEGV => {
            // Other writes through the same wild pointer may have landed anywhere.
            PROCESS.must_restart.update(|it| it | (address >= NEAR && registers::is_write_fault(context)));
            ("SEGV", stack.place())
        }
        libc::SIGBUS => ("BUS", stack.place()),
        libc::SIGFPE => ("FPE", stack.place()),
        libc::SIGILL => ("ILL", stack.place()),
        libc::SIGTRAP => ("TRAP", stack.place()),
        _ => ("abort", stack.place()),
    };
    PROCESS.abandoned_at.set(stack_pointer);
    report::fatal_at(Sanitizer::Address, kind.as_bytes(), place, &stack);
}

export! {
    /// libc keeps no frame pointers, so in an exit handler the way back to the caller would be lost.
    fn exit(status: i32) {
        crate::handlers::report_unhandled_fault();
        let is_served = !matches!(PROCESS.mode.get(), Mode::Idle | Mode::ProgramChild | Mode::Standalone);
        if is_served && PROCESS.running.get() && target::harness().is_some() {
            run::exited();
        }
        real!(exit: fn(i32))(status)
    }

    /// libc keeps no frame pointers, so from its `abort` the way back to the caller would be lost.
    fn abort() {
        crate::handlers::report_unhandled_fault();
        report::fatal(Sanitizer::Address, "abort")
    }
}

alias!(__assert_fail __assert_perror_fail __stack_chk_fail => abort);
