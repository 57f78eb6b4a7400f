//! The runtime's own way into the kernel, which syscall user dispatch lets through.

use core::arch::{asm, global_asm};

global_asm!(
    ".globl __asiago_syscall, __asiago_sigreturn, __asiago_syscall_end",
    ".hidden __asiago_syscall, __asiago_sigreturn, __asiago_syscall_end",
    "__asiago_syscall:",
    "syscall",
    "ret",
    "__asiago_sigreturn:",
    // Unwinders know a signal's frame by just these two instructions.
    "mov rax, 15",
    "syscall",
    "ud2",
    "__asiago_syscall_end:",
);

unsafe extern "C" {
    pub fn __asiago_syscall();
    pub fn __asiago_sigreturn();
    pub fn __asiago_syscall_end();
}

/// Of the instruction that makes a system call.
pub const LENGTH: usize = 2;

/// Goes on with the registers that the kernel has saved for a signal's handler at `context`.
pub unsafe fn return_from_signal(context: usize) -> ! {
    // SAFETY: a handler that returns leaves the stack pointer just there; the rest is the caller's care.
    unsafe { asm!("mov rsp, {}", "jmp {}", in(reg) context, sym __asiago_sigreturn, options(noreturn)) }
}

/// Makes a system call, and gives its result or the negated error number. The crate only passes addresses
/// that the call may use.
#[inline(always)]
pub fn call<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    let argument = |index: usize| if index < N { arguments[index] } else { 0 };
    let result: isize;
    // SAFETY: the stub is `syscall; ret`, which changes the registers named here and no others.
    unsafe {
        asm!(
            "call {}", sym __asiago_syscall,
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result
}

/// As [`call`], past the sandbox's supervisor. For paths that cannot lead to a private temporary file.
pub fn call_unsupervised<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    let argument = |index: usize| if index < N { arguments[index] } else { 0 };
    let result: isize;
    // SAFETY: as in `call`. The sixth argument is cleared, so that no call of the program inherits it.
    unsafe {
        asm!(
            "call {}", "xor r9d, r9d", sym __asiago_syscall,
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), inout("r9") asiago_abi::UNSUPERVISED => _,
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result
}

/// Starts a task that calls `function` on the stack that ends at `top`, which nothing else may use.
pub unsafe fn clone<T>(
    flags: i32,
    top: usize,
    function: extern "C" fn(&mut T) -> !,
    argument: &mut T,
) -> isize {
    let task;
    // SAFETY: the new task has a stack of its own and never returns.
    unsafe {
        asm!(
            "syscall", "test rax, rax", "jnz 2f", "mov rdi, rdx", "call r12", "2:",
            inlateout("rax") libc::SYS_clone as isize => task,
            in("rdi") flags as usize, in("rsi") top, in("rdx") argument, in("r12") function,
            out("rcx") _, out("r11") _,
        );
    }
    task
}
