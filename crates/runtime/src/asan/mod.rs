//! The functions that code compiled with ASan calls, and those of `<sanitizer/asan_interface.h>`.

mod access;
pub mod fake_stack;
mod globals;
mod poison;
mod stack;

export! {
    /// Set-up is done before any constructor runs, and there is none to undo.
    fn __asan_init() {}
}

alias!(
    __asan_version_mismatch_check_v8 __asan_before_dynamic_init __asan_after_dynamic_init
    __asan_unregister_globals __asan_unregister_elf_globals __asan_describe_address
    __sanitizer_start_switch_fiber __sanitizer_finish_switch_fiber __sanitizer_print_stack_trace
    __sanitizer_set_death_callback __sanitizer_purge_allocator
    => __asan_init
);
