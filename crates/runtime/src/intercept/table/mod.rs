//! The long tail of libc, as tables of what each function reads and writes.
//!
//! A row names functions and their parameters. The checks after `:` come before the call, and those after
//! `=> outcome(result):` follow a call whose result is of that kind:
//!
//! ```text
//! listxattr | llistxattr(path, to, room): string(path) => size(len): wrote_bytes(to, len.min(room));
//! ```
//!
//! Every parameter is one word, of which an `int` fills only the lower half. A null pointer is never checked.

/// Exports the functions of a table. They take at most eight integers or pointers, and return one. A table of
/// functions that are not in libc starts by naming their library.
macro_rules! table {
    (in $library:expr; $($rows:tt)*) => { table!(@rows [late, $library] $($rows)*); };
    (@rows $source:tt $(
        $first:ident $(| $name:ident)* ($($parameter:pat),*)
        $(: $($before:expr),+)? $(=> $outcome:ident $(($result:pat))?: $($after:expr),+)*;
    )*) => {$(
        mod $first {
            use super::*;

            #[inline(never)]
            unsafe fn checked(real: Function, arguments: &Arguments) -> usize {
                let [$($parameter,)* ..] = *arguments;
                $($($before;)+)?
                let result = forward(real, arguments);
                $(if let Some(_value) = outcome::$outcome(result) {
                    $(let $result = _value;)?
                    $($after;)+
                })*
                result
            }

            table!(@export $source $first);
            $(table!(@export $source $name);)*
        }
    )*};
    (@export $source:tt $name:ident) => {
        export! {
            fn $name(
                a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize,
            ) -> usize {
                checked(table!(@find $source $name), &[a, b, c, d, e, f, g, h])
            }
        }
    };
    (@find [libc] $name:ident) => { real!($name: fn()) };
    (@find [late, $library:expr] $name:ident) => { late!($name in $library) };
    ($($rows:tt)*) => { table!(@rows [libc] $($rows)*); };
}

mod files;
mod fortified;
mod mathematics;
mod names;
mod network;
mod processes;
mod threads;
mod users;
mod xdr;

use core::ffi::c_int;

use super::text::{self, Unit};
use super::{Address, load, touch_value};
use crate::{check, flavor};

type Function = unsafe extern "C" fn();
type Arguments = [usize; 8];

/// A function with fewer parameters ignores the rest, which are whatever the caller left in their places.
#[inline(always)]
unsafe fn forward(real: Function, &[a, b, c, d, e, f, g, h]: &Arguments) -> usize {
    type Widest = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> usize;
    core::mem::transmute::<Function, Widest>(real)(a, b, c, d, e, f, g, h)
}

/// The kinds of result after which a function has written something.
mod outcome {
    use core::ffi::c_int;

    pub fn always(result: usize) -> Option<usize> {
        Some(result)
    }

    /// An `int` that is 0.
    pub fn zero(result: usize) -> Option<usize> {
        (result as c_int == 0).then_some(0)
    }

    /// An `int` that is not negative.
    pub fn count(result: usize) -> Option<usize> {
        usize::try_from(result as c_int).ok()
    }

    /// A `ssize_t` that is not negative.
    pub fn size(result: usize) -> Option<usize> {
        usize::try_from(result as isize).ok()
    }

    /// A pointer that is not null.
    pub fn found(result: usize) -> Option<usize> {
        (result != 0).then_some(result)
    }
}

/// An `int` parameter that counts something.
fn int(word: usize) -> usize {
    (word as c_int).max(0) as usize
}

// These stay out of line, since the tables would otherwise double the size of the runtime.

#[inline(never)]
unsafe fn bytes(at: Address, len: usize) {
    if at != 0 {
        check::read(at, len);
    }
}

#[inline(never)]
unsafe fn wrote_bytes(at: Address, len: usize) {
    if at != 0 {
        check::write(at, len);
    }
}

#[inline(never)]
unsafe fn string(at: Address) {
    text::read_optional(at);
}

#[inline(never)]
unsafe fn wrote_string(at: Address) {
    text::wrote::<u8>(at);
}

unsafe fn value<T>(at: Address) {
    bytes(at, size_of::<T>());
}

unsafe fn wrote<T>(at: Address) {
    wrote_bytes(at, size_of::<T>());
}

unsafe fn wrote_array<T>(at: Address, count: usize) {
    wrote_bytes(at, count.saturating_mul(size_of::<T>()));
}

/// Gives `each` the entries of a list that ends in a null pointer, and `slot` the address of every pointer.
unsafe fn walk(list: Address, slot: unsafe fn(Address), each: impl Fn(Address)) {
    if list == 0 {
        return;
    }
    for at in (list..).step_by(size_of::<Address>()) {
        slot(at);
        match load(at) {
            0 => break,
            entry => each(entry),
        }
    }
}

#[inline(never)]
unsafe fn strings(list: Address) {
    walk(list, value::<Address>, |entry| string(entry));
}

#[inline(never)]
unsafe fn wrote_strings(list: Address) {
    walk(list, wrote::<Address>, |entry| wrote_string(entry));
}

/// The working buffer of a reentrant function. Only the part that the result points to has to be addressable,
/// but a name service module may pass any of it to the string functions, which must find it initialized.
unsafe fn scratch(at: Address, room: usize) {
    if !flavor::IS_ADDRESS {
        wrote_bytes(at, room);
    }
}

/// A reentrant function leaves in `*out` the address of what it filled, or a null pointer.
unsafe fn wrote_entry(status: usize, out: Address, entry: unsafe fn(Address)) {
    wrote::<Address>(out);
    if status as c_int == 0 && out != 0 && load::<Address>(out) != 0 {
        entry(load(out));
    }
}
