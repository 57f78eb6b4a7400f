//! Frames, and moving between stacks.

use core::arch::{asm, naked_asm};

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
    naked_asm!(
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
    naked_asm!(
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

/// Calls `function(argument)` on the stack that ends at `top`. An unwinder finds its way back to this one.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack<T>(argument: &mut T, top: usize, function: extern "C" fn(&mut T)) {
    naked_asm!(open_frame!(), "mov rsp, rsi", "call rdx", "leave", "ret", ".cfi_endproc")
}

/// Stores the registers in which callers may hold pointers.
#[inline(always)]
pub fn save_registers(to: &mut [usize; 6]) {
    // SAFETY: stores five registers into the array.
    unsafe {
        asm!(
            "mov [rdi], rbx", "mov [rdi + 8], r12", "mov [rdi + 16], r13", "mov [rdi + 24], r14", "mov [rdi + 32], r15",
            in("rdi") to.as_mut_ptr(),
        );
    }
}

/// The thread's control block, which libc puts at the top of the stack of each thread but the first.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the first word of the control block points to the block.
    unsafe { asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

/// The frame of the function that this is inlined into. The runtime is built with frame pointers.
#[inline(always)]
pub fn frame() -> usize {
    let frame;
    // SAFETY: only reads a register. Since it claims one that must be saved, the frame is set up before it,
    // even on a path that ends in a tail call.
    unsafe { asm!("mov {}, rbp", out(reg) frame, out("r12") _, options(nomem, preserves_flags)) };
    frame
}

/// The return address of the function that this is inlined into.
#[inline(always)]
pub fn caller() -> usize {
    // SAFETY: a frame holds the saved frame pointer and then the return address.
    unsafe { *((frame() + 8) as *const usize) }
}
