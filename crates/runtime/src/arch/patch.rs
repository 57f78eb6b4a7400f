//! Taking the place of a function of libc.

use core::arch::asm;

/// Code that goes on at `target` with the arguments as they came. The executable lies below 4 GB.
pub fn jump_to(target: u32) -> [u8; 7] {
    let [a, b, c, d] = target.to_le_bytes();
    // mov eax, target; jmp rax
    [0xb8, a, b, c, d, 0xff, 0xe0]
}

/// Makes a system call as libc would, so that a snapshot traps it and notes what there is to undo.
///
/// # Safety
/// The call must be one that the program asked for, or use no memory.
#[inline(always)]
pub unsafe fn call_as_program(number: i64, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result: isize;
    // SAFETY: the instruction changes the registers named here and no others.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result
}
