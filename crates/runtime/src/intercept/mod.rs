//! Checks around libc's functions, whose own accesses no instrumentation sees.
//!
//! Which bytes count as read or written follows clang's runtime, since that is what confirms a suspect.
//! One set serves both sanitizers: `check::read` asks that bytes be addressable or initialized, and
//! `check::write` asks that they be addressable or marks them initialized. Where only the result tells how
//! much was written, the check comes after the call.
//!
//! # Safety
//!
//! Every function here has the contract of the libc function that it stands for or serves, and touches no
//! memory that libc's would not. Pointers are plain addresses, which the C ABI passes in the same way.
#![allow(unsafe_op_in_unsafe_fn)]

/// Exports functions that call libc's and then run their checks, given its result.
macro_rules! wrap {
    ($(fn $($name:ident)|+ ($($parameters:tt)*) -> $type:ty, |$result:pat_param| $checks:expr;)*) => {
        $(wrap!(@each [$($name)+] ($($parameters)*) $type, $result, $checks);)*
    };
    (@each [$($name:ident)+] $parameters:tt $type:ty, $result:pat_param, $checks:expr) => {
        $(wrap!(@one $name $parameters $type, $result, $checks);)+
    };
    (@one $name:ident ($($parameter:ident: $kind:ty),*) $type:ty, $result:pat_param, $checks:expr) => {
        export! {
            fn $name($($parameter: $kind),*) -> $type {
                use $crate::reset::unwatched;
                let result = unwatched::call::<{ unwatched::includes(stringify!($name)) }, _>(|| {
                    real!($name: fn($($kind),*) -> $type)($($parameter),*)
                });
                let $result = result;
                $checks;
                result
            }
        }
    };
}

mod bounded;
mod compare;
mod copy;
mod descriptor;
mod fortified;
mod input;
mod mapping;
mod memory;
mod number;
mod printf;
mod scanf;
mod search;
mod stream;
mod system;
mod table;
mod text;
mod time;
mod wide;

use crate::{check, flavor};

type Address = usize;

/// Checks an optional argument of type `T` that libc read.
#[inline]
unsafe fn read_value<T>(at: Address) {
    if at != 0 {
        check::read(at, size_of::<T>());
    }
}

/// Checks an optional result of type `T` that libc wrote.
#[inline]
unsafe fn wrote<T>(at: Address) {
    if at != 0 {
        check::write(at, size_of::<T>());
    }
}

/// The same, for a function that returns a negative status when it wrote nothing.
#[inline]
unsafe fn wrote_unless_failed<T>(status: core::ffi::c_int, at: Address) {
    if status >= 0 {
        wrote::<T>(at);
    }
}

/// The same as [`touch`] for an optional structure, which may have padding.
#[inline]
unsafe fn touch_value<T>(at: Address) {
    if at != 0 {
        touch(at, size_of::<T>());
    }
}

/// Checks bytes that libc reads, but whose values need not matter.
#[inline]
unsafe fn touch(at: Address, len: usize) {
    if !flavor::IS_MEMORY {
        check::read(at, len);
    }
}

/// The bytes that a call moved, given a result that is negative on failure.
#[inline]
fn moved(result: isize) -> usize {
    result.max(0) as usize
}

#[inline]
unsafe fn load<T: Copy>(at: Address) -> T {
    (at as *const T).read_unaligned()
}

#[inline]
unsafe fn store<T>(at: Address, value: T) {
    (at as *mut T).write_unaligned(value);
}
