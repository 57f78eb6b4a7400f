//! Lets the commonest calls of libc make their system calls directly.
//!
//! A trap costs ten times what an `lseek` does, and programs make dozens of those for each input. The
//! functions named here read, write, seek or ask, and so leave nothing to undo but a file's offset.

use crate::persistent::PROCESS;

#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "read", "write", "pread", "pread64", "pwrite", "pwrite64", "lseek", "lseek64", "stat", "stat64",
    "fstat", "fstat64", "fread", "fread_unlocked", "fwrite", "fwrite_unlocked", "fgets", "fputs", "fflush",
    "fseek", "fseeko", "fseeko64", "ftell", "ftello", "ftello64", "getline",
];

pub const fn includes(name: &str) -> bool {
    let mut index = 0;
    while index < FUNCTIONS.len() && !FUNCTIONS[index].eq_ignore_ascii_case(name) {
        index += 1;
    }
    index < FUNCTIONS.len()
}

/// Calls a function of libc, unwatched if `UNWATCHED` says that [`includes`] holds for it.
#[inline(always)]
pub fn call<const UNWATCHED: bool, T>(function: impl FnOnce() -> T) -> T {
    if !UNWATCHED || PROCESS.flavor.kernel.has_own_streams.get() {
        return function();
    }
    PROCESS.flavor.kernel.watch(false);
    let result = function();
    PROCESS.flavor.kernel.watch(true);
    result
}

/// Exports functions that need no check, only to call them unwatched. None takes more than three integers.
macro_rules! forward {
    ($($name:ident)*) => {
        export! {$(
            fn $name(first: usize, second: usize, third: usize) -> usize {
                call::<{ includes(stringify!($name)) }, _>(|| {
                    real!($name: fn(usize, usize, usize) -> usize)(first, second, third)
                })
            }
        )*}
    };
}

forward!(lseek lseek64 fflush fseek fseeko fseeko64 ftell ftello ftello64);

export! {
    /// Such a stream calls back into the program, which may then do anything.
    fn fopencookie(cookie: usize, mode: usize, functions: Functions) -> usize {
        PROCESS.flavor.kernel.has_own_streams.set(true);
        real!(fopencookie: fn(usize, usize, Functions) -> usize)(cookie, mode, functions)
    }
}

#[repr(C)]
pub struct Functions([usize; 4]);
