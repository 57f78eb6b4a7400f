//! Symbols and entry points that Rust cannot express.

/// Gives a function of ours more C names.
macro_rules! alias {
    ($($name:ident)+ => $function:path) => {$(
        core::arch::global_asm!(
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ", @function"),
            concat!(".set ", stringify!($name), ", {}"),
            sym $function,
        );
    )+};
}

/// The same for one name that is to win over a weak definition elsewhere.
macro_rules! strong_alias {
    ($name:expr => $function:path) => {
        core::arch::global_asm!(concat!(".globl ", $name), concat!(".set ", $name, ", {}"), sym $function);
    };
}

/// The same for one name that is put together.
macro_rules! weak_alias {
    ($name:expr => $function:path) => {
        core::arch::global_asm!(concat!(".weak ", $name), concat!(".set ", $name, ", {}"), sym $function);
    };
}

/// Reads a slot of the global offset table, which holds the symbol's address or 0.
macro_rules! weak_address {
    ($name:expr) => {{
        let address: usize;
        core::arch::asm!(
            concat!(".weak ", $name),
            concat!("mov {}, [rip + ", $name, "@GOTPCREL]"),
            out(reg) address,
            options(pure, nomem, nostack, preserves_flags),
        );
        address
    }};
}

/// The start of a function whose frame lets a report find the caller.
macro_rules! open_frame {
    () => {
        ".cfi_startproc; push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov rbp, rsp; .cfi_def_cfa_register rbp"
    };
}

/// Defines a function that gives its integer arguments to a hook, and acts on the hook's [`Decision`].
macro_rules! stub {
    ($name:ident, |$arguments:ident| $decision:expr) => {
        #[unsafe(naked)]
        #[allow(non_snake_case)]
        unsafe extern "C" fn $name() {
            #[allow(unsafe_op_in_unsafe_fn)]
            unsafe extern "C" fn hook($arguments: &mut [usize; 6]) -> $crate::arch::stubs::Decision {
                $decision
            }
            core::arch::naked_asm!("lea r11, [rip + {}]", "jmp {}", sym hook, sym $crate::arch::stubs::decide)
        }
    };
}

/// The function to go on to, or 0 and the result.
#[repr(C)]
pub struct Decision(pub usize, pub isize);

/// Where the call of a stub returns to. `arguments` must be those that its hook was given.
pub unsafe fn return_address(arguments: &[usize; 6]) -> usize {
    // SAFETY: above them `decide` has put `rax`, three words for the floats, and the frame pointer.
    unsafe {
        core::ptr::with_exposed_provenance::<usize>(arguments.as_ptr() as usize).add(11).read_volatile()
    }
}

/// Calls the hook at `r11`. The next function finds the other registers and the stack as they came.
#[unsafe(naked)]
pub unsafe extern "C" fn decide() {
    core::arch::naked_asm!(
        open_frame!(),
        "sub rsp, 24; movsd [rsp], xmm0; movsd [rsp + 8], xmm1",
        "push rax; push r9; push r8; push rcx; push rdx; push rsi; push rdi",
        "mov rdi, rsp",
        "call r11",
        "mov r11, rax; mov r10, rdx",
        "pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop rax",
        "movsd xmm0, [rsp]; movsd xmm1, [rsp + 8]",
        "leave; .cfi_def_cfa rsp, 8",
        "test r11, r11; jz 2f; jmp r11",
        "2: mov rax, r10; ret",
        ".cfi_endproc",
    )
}
