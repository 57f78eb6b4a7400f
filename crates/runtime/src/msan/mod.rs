//! The functions and variables that code compiled with MSan uses, and those of
//! `<sanitizer/msan_interface.h>`.

mod callbacks;
mod results;

use core::sync::atomic::{AtomicUsize, Ordering};

use crate::metadata;

// Compiled code passes the shadow of arguments and results in these. LLVM fixes their sizes.
core::arch::global_asm!(
    ".pushsection .tbss.msan, \"awT\", @nobits",
    ".macro msan_variable name, size",
    ".globl \\name",
    ".type \\name, @tls_object",
    ".size \\name, \\size",
    ".balign 16",
    "\\name: .zero \\size",
    ".endm",
    "msan_variable __msan_param_tls, 800",
    "msan_variable __msan_retval_tls, 800",
    "msan_variable __msan_va_arg_tls, 800",
    "msan_variable __msan_va_arg_overflow_size_tls, 8",
    ".popsection",
);

/// How many scopes, in all threads, have asked that libc's arguments go unchecked.
static UNCHECKED_SCOPES: AtomicUsize = AtomicUsize::new(0);

pub fn checks_libc_calls() -> bool {
    UNCHECKED_SCOPES.load(Ordering::Relaxed) == 0
}

#[inline(always)]
fn require(initialized: bool) {
    if !initialized {
        metadata::uninitialized_use();
    }
}

export! {
    /// Set-up is done before any constructor runs.
    fn __msan_init() {}

    fn __msan_warning() { metadata::uninitialized_use() }

    // A very large function passes the shadow here instead of testing it inline.
    fn __msan_maybe_warning_1(shadow: u8) { require(shadow == 0) }
    fn __msan_maybe_warning_2(shadow: u16) { require(shadow == 0) }
    fn __msan_maybe_warning_4(shadow: u32) { require(shadow == 0) }
    fn __msan_maybe_warning_8(shadow: u64) { require(shadow == 0) }
    fn __msan_maybe_warning_N(shadow: *const u8, size: usize) {
        require(core::slice::from_raw_parts(shadow, size).iter().all(|&byte| byte == 0))
    }

    fn __msan_poison(address: usize, size: usize) { metadata::poison(address, size) }
    fn __msan_unpoison(address: usize, size: usize) { metadata::unpoison(address, size) }
    fn __msan_copy_shadow(to: usize, from: usize, size: usize) { metadata::check_copy(to, from, size) }

    fn __msan_unpoison_string(string: usize) {
        metadata::unpoison(string, real!(strlen: fn(usize) -> usize)(string) + 1)
    }

    fn __msan_test_shadow(address: usize, size: usize) -> isize {
        metadata::first_uninitialized(address, size).map_or(-1, |offset| offset as isize)
    }

    fn __msan_check_mem_is_initialized(address: usize, size: usize) {
        require(metadata::first_uninitialized(address, size).is_none())
    }

    fn __msan_scoped_disable_interceptor_checks() { UNCHECKED_SCOPES.fetch_add(1, Ordering::Relaxed); }
    fn __msan_scoped_enable_interceptor_checks() { UNCHECKED_SCOPES.fetch_sub(1, Ordering::Relaxed); }
}

alias!(__msan_warning_noreturn => __msan_warning);
alias!(
    __msan_allocated_memory __msan_poison_stack
    __sanitizer_dtor_callback __sanitizer_dtor_callback_fields
    => __msan_poison
);
alias!(__sanitizer_dtor_callback_vptr => poison_pointer);

extern "C" fn poison_pointer(address: usize) {
    metadata::poison(address, size_of::<usize>());
}

alias!(
    __sanitizer_print_stack_trace __sanitizer_set_death_callback __sanitizer_purge_allocator
    => __msan_init
);
