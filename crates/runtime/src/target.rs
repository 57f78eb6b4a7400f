//! What the compiler and the program define for the runtime.

use core::cell::Cell;
use core::ffi::c_char;

use crate::persistent::PROCESS;

pub type Harness = unsafe extern "C" fn(*const u8, usize) -> i32;
pub type Main = unsafe extern "C" fn(i32, *mut *mut c_char, *mut *mut c_char) -> i32;

/// What `main` was called with.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub count: i32,
    pub values: *mut *mut c_char,
    pub environment: *mut *mut c_char,
    /// Where the kernel put `values`, which a harness may replace.
    pub start: usize,
}

unsafe extern "C" {
    static mut __asiago_counters: u32;
    safe static __asiago_edges: u32;
    safe static __asiago_tables_end: u32;
    safe static __asiago_hooks: u32;
    safe static __asiago_variant: u32;
}

pub fn counters() -> usize {
    &raw mut __asiago_counters as usize
}

pub fn edges() -> usize {
    __asiago_edges as usize
}

/// The counter after the last slot of a table.
pub fn tables_end() -> usize {
    __asiago_tables_end as usize
}

/// The counters that a harness keeps for libFuzzer.
#[inline(always)]
pub fn extra_counters() -> &'static [Cell<u8>] {
    // SAFETY: the linker puts these symbols at the ends of the section, if there is one.
    unsafe {
        let start = weak_address!("__start___libfuzzer_extra_counters");
        let end = weak_address!("__stop___libfuzzer_extra_counters");
        if start == 0 { &[] } else { core::slice::from_raw_parts(start as *const Cell<u8>, end - start) }
    }
}

#[inline(always)]
pub fn has_address_checks() -> bool {
    __asiago_variant & 1 != 0
}

/// Whether uninitialized memory is to hold the pattern of [`fill`](crate::fill).
#[inline(always)]
pub fn fills_memory() -> bool {
    __asiago_variant & 8 != 0
}

/// Whether the program calls any of these hooks.
#[inline(always)]
pub fn calls(hooks: u32) -> bool {
    __asiago_hooks & hooks != 0
}

pub fn main() -> Option<Main> {
    optional!(__real_main: Main)
}

/// A program with a `main` of its own is no harness, unless that has called `LLVMFuzzerRunDriver`.
#[inline(always)]
pub fn harness() -> Option<Harness> {
    if main().is_none() {
        optional!(LLVMFuzzerTestOneInput: Harness)
    } else {
        PROCESS.deferred.callback.get()
    }
}

pub fn initialize_harness(arguments: &mut Arguments) {
    type Initialize = unsafe extern "C" fn(*mut i32, *mut *mut *mut c_char) -> i32;
    if let Some(initialize) = optional!(LLVMFuzzerInitialize: Initialize) {
        // SAFETY: this is how libFuzzer calls it.
        unsafe { initialize(&mut arguments.count, &mut arguments.values) };
    }
}
