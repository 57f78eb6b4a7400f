//! One run of one input, from its start to whichever way it ends.

use asiago_abi::{Sanitizer, Status, Want};

use crate::persistent::{Mode, PROCESS};
use crate::{arch, flavor, report, sys, target};

/// Runs the input. A program with `main` finds it in its file, and returns here only under a snapshot.
#[inline(always)]
pub fn input(input: &[u8]) {
    PROCESS.work.set(0);
    PROCESS.running.set(true);
    // SAFETY: the stack is mapped at start-up, and nothing else is running on it.
    unsafe {
        arch::enter(input.as_ptr() as usize, input.len(), call_program, stack(), PROCESS.resume.as_ptr())
    };
    PROCESS.running.set(false);
}

/// The `top` for [`arch::enter`]. A stock sanitizer must find the program on the stack that it knows.
#[inline(always)]
pub fn stack() -> usize {
    if flavor::IS_OWN { PROCESS.stack_top.get() } else { 0 }
}

#[inline(always)]
pub fn call_main() -> ! {
    let (arguments, main) = (PROCESS.arguments.get(), target::main());
    // SAFETY: this is what libc does with `main`.
    unsafe {
        libc::exit(main.map_or(0, |main| main(arguments.count, arguments.values, arguments.environment)))
    }
}

extern "C" fn call_program(input: usize, len: usize) {
    flavor::taint::begin_run(len);
    crate::odr::check();
    // SAFETY: `input` passed a slice.
    let input = unsafe { core::slice::from_raw_parts(input as *const u8, len) };
    crate::checkpoint::resume(input);
    let Some(harness) = target::harness() else {
        crate::network::begin_run(input.as_ptr() as usize, len);
        crate::deferred::resume(input.as_ptr() as usize, len);
        call_main()
    };
    if PROCESS.mode.get() == Mode::Loop && header!(want).get() == Want::Mutants as u32 {
        crate::custom::serve(input);
        return finish(Status::Clean);
    }
    let copy = flavor::copy_input(input);
    crate::flags::apply(copy, len);
    flavor::taint::label_arguments(harness as usize, copy, len);
    // SAFETY: the copy has this length.
    end_harness(harness, copy, input, unsafe { harness(copy as *const u8, len) });
}

/// The harness has returned `result` for this copy of the input.
#[inline(always)]
pub fn end_harness(harness: target::Harness, copy: usize, input: &[u8], result: i32) {
    // SAFETY: the copy has this length.
    if !crate::flags::is_copy(unsafe { core::slice::from_raw_parts(copy as *const u8, input.len()) }, input) {
        overwrote_input(harness);
    }
    flavor::release_input(copy);
    match PROCESS.mode.get() {
        Mode::ProgramChild => sys::exit(0),
        Mode::Standalone => {}
        _ => {
            check_leaks(None);
            finish(if result == -1 { Status::Rejected } else { Status::Clean });
        }
    }
}

/// Only the harness as a whole is known to be at fault.
#[cold]
fn overwrote_input(harness: target::Harness) -> ! {
    const KIND: &core::ffi::CStr = c"overwrites-const-input";
    flavor::report_standalone(KIND, c"the harness has written to its input", harness as usize);
    // Like a return address, it is to point past the start of its instruction.
    let stack = report::Stack::walk(harness as usize + 1, 1);
    report::fatal_at(Sanitizer::Address, KIND.to_bytes(), stack.place(), &stack)
}

/// `frame` is the lowest one that is still in use, if the program has any.
#[inline(always)]
fn check_leaks(frame: Option<usize>) {
    if PROCESS.detect_leaks.get() {
        flavor::check_leaks(frame);
    }
}

/// For a program that has not returned.
#[inline(always)]
pub fn check_leaks_from_here() {
    // A pointer that a caller keeps in a register is no leak.
    let mut registers = [0; 6];
    arch::save_registers(&mut registers);
    check_leaks(Some(registers.as_ptr() as usize));
    core::hint::black_box(&registers);
}

#[inline(always)]
fn finish(status: Status) {
    PROCESS.running.set(false);
    flavor::end_run();
    crate::coverage::take_extra_counters();
    header!(extra_work).set(PROCESS.work.get());
    header!(ending).set(status as u32);
}

/// Ends the run from wherever it is.
pub fn abandon(status: Status) -> ! {
    match PROCESS.mode.get() {
        Mode::Standalone | Mode::Idle | Mode::ProgramChild => sys::exit(1),
        Mode::Loop => {
            finish(status);
            crate::serve::conclude_and_exit()
        }
        Mode::Fork => {
            finish(status);
            end_child()
        }
        Mode::Snapshot => {
            finish(status);
            PROCESS.reporting_fault.store(0, core::sync::atomic::Ordering::Relaxed);
            if PROCESS.abandoned_at.get() == 0 {
                PROCESS.abandoned_at.set(arch::frame());
            }
            // SAFETY: under a snapshot there is one thread, and the reset makes up for the frames it skips.
            unsafe { arch::leave(PROCESS.resume.get()) }
        }
    }
}

/// Ends a child of the fork server whose run is over.
pub fn end_child() -> ! {
    flavor::before_child_exits();
    sys::exit(0)
}

/// The program has called `exit` or `_exit`.
pub fn exited() -> ! {
    if target::harness().is_some() {
        report::fatal(Sanitizer::Address, "exit");
    }
    abandon(Status::Clean)
}

/// Registered first, so it runs after all the program's exit handlers and destructors.
pub extern "C" fn at_exit() {
    crate::handlers::report_unhandled_fault();
    crate::checkpoint::note_exit();
    if PROCESS.mode.get() == Mode::Idle {
        crate::deferred::explain_early_exit();
    }
    if matches!(PROCESS.mode.get(), Mode::Idle | Mode::ProgramChild)
        || (PROCESS.mode.get() == Mode::Standalone && !flavor::IS_OWN)
    {
        return;
    }
    if PROCESS.mode.get() == Mode::Standalone || target::harness().is_none() {
        check_leaks_from_here();
    }
    if PROCESS.mode.get() == Mode::Standalone && PROCESS.printed.get() == 0 {
        return;
    }
    // SAFETY: `exit` would flush the streams next.
    unsafe { libc::fflush(core::ptr::null_mut()) };
    if PROCESS.mode.get() == Mode::Standalone {
        sys::exit(1);
    }
    exited()
}
