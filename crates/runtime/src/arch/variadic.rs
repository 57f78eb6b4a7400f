//! C's variable arguments, which stable Rust cannot receive by itself.

const INTEGER_REGISTERS_END: u32 = 6 * 8;
/// The size of what `va_start` saves of the registers.
pub const FLOAT_REGISTERS_END: u32 = INTEGER_REGISTERS_END + 8 * 16;

/// What a `va_list` points to. A copy reads the same arguments again, as after `va_copy`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments {
    next_integer: u32,
    next_float: u32,
    pub stack: usize,
    pub registers: usize,
}

impl Arguments {
    /// Takes an integer or a pointer.
    pub unsafe fn word(&mut self) -> usize {
        let at = if self.next_integer < INTEGER_REGISTERS_END {
            self.next_integer += 8;
            self.registers + self.next_integer as usize - 8
        } else {
            self.stack += 8;
            self.stack - 8
        };
        // SAFETY: the caller passed another argument.
        unsafe { (at as *const usize).read_unaligned() }
    }

    pub fn skip_double(&mut self) {
        if self.next_float < FLOAT_REGISTERS_END {
            self.next_float += 16;
        } else {
            self.stack += 8;
        }
    }

    pub fn skip_long_double(&mut self) {
        self.stack = self.stack.next_multiple_of(16) + 16;
    }
}

/// Exports `body(fixed…, *mut Arguments)` both as `name(fixed…, ...)` and as `list_name(fixed…, va_list)`.
/// The fixed parameters, at most five, must be integers or pointers.
macro_rules! variadic {
    ($($name:ident, $list_name:ident ($fixed:tt) => $body:path;)*) => {$(
        core::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ",\"ax\",@progbits"),
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ",@function"),
            concat!(stringify!($name), ":"),
            open_frame!(),
            // The saved registers, and at 176 the `Arguments`.
            "sub rsp, 208",
            "mov [rsp + 8], rsi",
            "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8",
            "mov [rsp + 40], r9",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "movaps [rsp + 48 + 16 * \\n], xmm\\n",
            ".endr",
            concat!("mov dword ptr [rsp + 176], 8 * ", $fixed),
            "mov dword ptr [rsp + 180], 48",
            "lea rax, [rbp + 16]",
            "mov [rsp + 184], rax",
            "mov [rsp + 192], rsp",
            concat!("lea ", variadic!(@register_after $fixed), ", [rsp + 176]"),
            "call {body}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            concat!(".size ", stringify!($name), ", . - ", stringify!($name)),
            concat!(".weak ", stringify!($list_name)),
            concat!(".type ", stringify!($list_name), ",@function"),
            concat!(stringify!($list_name), ": jmp {body}"),
            ".popsection",
            body = sym $body,
        );
    )*};
    (@register_after 1) => { "rsi" };
    (@register_after 2) => { "rdx" };
    (@register_after 3) => { "rcx" };
    (@register_after 4) => { "r8" };
    (@register_after 5) => { "r9" };
}
