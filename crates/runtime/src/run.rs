//! One run of one input, from its start to whichever way it ends.

use asiago_abi::{Sanitizer, Status, Want};

use crate::kept::{self, Mode};
use crate::{report, sys, target};

/// Calls `function(input, len)` on the stack that ends at `top`, or on this one if that is 0. `*resume` lets
/// [`leave`] come back from any depth.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    input: usize,
    len: usize,
    function: extern "C" fn(usize, usize),
    top: usize,
    resume: *mut usize,
) {
    core::arch::naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined rip",
        "push rbp", "push rbx", "push r12", "push r13", "push r14", "push r15",
        "sub rsp, 8",
        "stmxcsr [rsp]",
        "fnstcw [rsp + 4]",
        "mov [r8], rsp",
        "mov rbx, rsp",
        "test rcx, rcx",
        "cmovnz rsp, rcx",
        "xor ebp, ebp",
        "call rdx",
        "mov rdi, rbx",
        "jmp {leave}",
        ".cfi_endproc",
        leave = sym leave,
    )
}

/// Returns from [`enter`], with the floating-point modes as they were.
#[unsafe(naked)]
pub unsafe extern "C" fn leave(resume: usize) -> ! {
    core::arch::naked_asm!(
        "mov rsp, rdi",
        "ldmxcsr [rsp]",
        "fldcw [rsp + 4]",
        "add rsp, 8",
        "pop r15",
        "pop r14",
        "pop r13",
        "pop r12",
        "pop rbx",
        "pop rbp",
        "ret",
    )
}

/// Runs the input. A program with `main` finds it in its file, and returns here only under a snapshot.
#[inline(always)]
pub fn input(input: &[u8]) {
    let kept = kept::get();
    kept.work = 0;
    kept.running = true;
    // SAFETY: the stack is mapped at start-up, and nothing else is running on it.
    unsafe { enter(input.as_ptr() as usize, input.len(), call_program, stack(), &raw mut kept.resume) };
    kept::get().running = false;
}

/// The `top` for [`enter`]. A stock sanitizer must find the program on the stack that it knows.
#[inline(always)]
pub fn stack() -> usize {
    if cfg!(own) { kept::get().stack_top } else { 0 }
}

#[inline(always)]
pub fn call_main() -> ! {
    let (arguments, main) = (kept::get().arguments, target::main());
    // SAFETY: this is what libc does with `main`.
    unsafe {
        libc::exit(main.map_or(0, |main| main(arguments.count, arguments.values, arguments.environment)))
    }
}

extern "C" fn call_program(input: usize, len: usize) {
    #[cfg(flavor = "taint")]
    crate::taint::begin_run(len);
    crate::odr::check();
    let Some(harness) = target::harness() else {
        crate::deferred::resume(input, len);
        call_main()
    };
    // SAFETY: `input` passed a slice.
    let input = unsafe { core::slice::from_raw_parts(input as *const u8, len) };
    if kept::get().mode == Mode::Loop && kept::header().want == Want::Mutants as u32 {
        crate::custom::serve(input);
        return finish(Status::Clean);
    }
    let copy = Copy::of(input);
    crate::flags::apply(copy.0, len);
    #[cfg(flavor = "taint")]
    crate::taint::label_arguments(harness as usize, copy.0, len);
    // SAFETY: the copy has this length.
    let result = unsafe { harness(copy.0 as *const u8, len) };
    // SAFETY: the copy has this length.
    if !crate::flags::is_copy(unsafe { core::slice::from_raw_parts(copy.0 as *const u8, len) }, input) {
        overwrote_input(harness);
    }
    copy.release();
    match kept::get().mode {
        Mode::Stray => sys::exit(0),
        Mode::Alone => {}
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
    #[cfg(not(own))]
    crate::stock::report_alone(KIND, c"the harness has written to its input", harness as usize);
    // Like a return address, it is to point past the start of its instruction.
    let stack = report::Stack::walk(harness as usize + 1, 1);
    report::fatal_at(Sanitizer::Address, KIND.to_bytes(), stack.place(), &stack)
}

/// The input on the heap, at its exact size.
struct Copy(usize);

impl Copy {
    #[cfg(own)]
    #[inline(always)]
    fn of(input: &[u8]) -> Self {
        Self(crate::heap::copy_input(input))
    }

    #[cfg(own)]
    #[inline(always)]
    fn release(self) {
        if matches!(kept::get().mode, Mode::Alone | Mode::Loop) {
            crate::heap::free(self.0, crate::books::chunks::Family::MALLOC, None);
        }
    }

    #[cfg(not(own))]
    fn of(input: &[u8]) -> Self {
        crate::stock::begin_run();
        // SAFETY: the sanitizer's `malloc` ends the process when it fails.
        unsafe {
            let block = core::hint::black_box(libc::malloc(input.len()));
            libc::memcpy(block, input.as_ptr().cast(), input.len());
            sys::mark_initialized(block as usize, input.len());
            Self(block as usize)
        }
    }

    #[cfg(not(own))]
    fn release(self) {
        // SAFETY: `of` allocated it.
        unsafe { libc::free(self.0 as *mut libc::c_void) }
    }
}

/// `frame` is the lowest one that is still in use, if the program has any.
#[inline(always)]
fn check_leaks(frame: Option<usize>) {
    if kept::get().detect_leaks {
        #[cfg(own)]
        crate::leak::check(frame);
        #[cfg(not(own))]
        crate::stock::check_leaks(frame.is_some());
    }
}

/// For a program that has not returned.
#[inline(always)]
pub fn check_leaks_from_here() {
    // A pointer that a caller keeps in a register is no leak.
    let mut registers = [0usize; 6];
    // SAFETY: stores five registers into the array.
    unsafe {
        core::arch::asm!(
            "mov [rdi], rbx", "mov [rdi + 8], r12", "mov [rdi + 16], r13", "mov [rdi + 24], r14", "mov [rdi + 32], r15",
            in("rdi") registers.as_mut_ptr(),
        );
    }
    check_leaks(Some(registers.as_ptr() as usize));
    core::hint::black_box(&registers);
}

#[inline(always)]
fn finish(status: Status) {
    kept::get().running = false;
    #[cfg(own)]
    {
        crate::metadata::end_run();
        kept::header().heap_grown = crate::heap::grown() as u64;
    }
    let header = kept::header();
    header.extra_work = kept::get().work;
    header.ending = status as u32;
}

/// Ends the run from wherever it is.
pub fn abandon(status: Status) -> ! {
    let kept = kept::get();
    match kept.mode {
        Mode::Alone | Mode::Idle | Mode::Stray => sys::exit(1),
        Mode::Loop => {
            finish(status);
            crate::serve::conclude_and_exit()
        }
        Mode::Fork => {
            finish(status);
            end_child()
        }
        #[cfg(own)]
        Mode::Snapshot => {
            finish(status);
            *kept.reporting_fault.get_mut() = 0;
            if kept.abandoned_at == 0 {
                kept.abandoned_at = sys::frame();
            }
            // SAFETY: under a snapshot there is one thread, and the reset makes up for the frames it skips.
            unsafe { leave(kept.resume) }
        }
    }
}

/// Ends a child of the fork server whose run is over.
pub fn end_child() -> ! {
    #[cfg(own)]
    crate::reset::code::tell();
    sys::exit(0)
}

/// The program has called `exit` or `_exit`.
pub fn exited() -> ! {
    if target::harness().is_some() {
        report::fatal(Sanitizer::Address, "exit");
    }
    abandon(Status::Clean)
}

#[cfg(own)]
export! {
    /// libc keeps no frame pointers, so in an exit handler the way back to the caller would be lost.
    fn exit(status: i32) {
        crate::handlers::report_unhandled_fault();
        let is_served = !matches!(kept::get().mode, Mode::Idle | Mode::Stray | Mode::Alone);
        if is_served && kept::get().running && target::harness().is_some() {
            exited();
        }
        real!(exit: fn(i32))(status)
    }
}

/// Registered first, so it runs after all the program's exit handlers and destructors.
pub extern "C" fn at_exit() {
    crate::handlers::report_unhandled_fault();
    let kept = kept::get();
    if kept.mode == Mode::Idle {
        crate::deferred::explain_early_exit();
    }
    if matches!(kept.mode, Mode::Idle | Mode::Stray) || (kept.mode == Mode::Alone && !cfg!(own)) {
        return;
    }
    if kept.mode == Mode::Alone || target::harness().is_none() {
        check_leaks_from_here();
    }
    if kept.mode == Mode::Alone && kept::get().printed == 0 {
        return;
    }
    // SAFETY: `exit` would flush the streams next.
    unsafe { libc::fflush(core::ptr::null_mut()) };
    if kept.mode == Mode::Alone {
        sys::exit(1);
    }
    exited()
}
