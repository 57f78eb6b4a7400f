//! Measuring and checking terminated strings, narrow or wide.

use super::Address;
use crate::{check, flavor};

/// A string's element: `u8` or [`Wide`]. Lengths count these, and leave out the terminator.
pub trait Unit: Copy + Default + TryInto<u8> {
    const SIZE: usize = size_of::<Self>();
    unsafe fn length(string: Address) -> usize;
    unsafe fn length_up_to(string: Address, limit: usize) -> usize;
}

pub type Wide = libc::wchar_t;

impl Unit for u8 {
    #[inline]
    unsafe fn length(string: Address) -> usize {
        real!(strlen: fn(Address) -> usize)(string)
    }

    #[inline]
    unsafe fn length_up_to(string: Address, limit: usize) -> usize {
        real!(strnlen: fn(Address, usize) -> usize)(string, limit)
    }
}

impl Unit for Wide {
    #[inline]
    unsafe fn length(string: Address) -> usize {
        real!(wcslen: fn(Address) -> usize)(string)
    }

    #[inline]
    unsafe fn length_up_to(string: Address, limit: usize) -> usize {
        real!(wcsnlen: fn(Address, usize) -> usize)(string, limit)
    }
}

/// The bytes in `count` units. A count too large to convert stays too large.
#[inline]
pub fn bytes<U: Unit>(count: usize) -> usize {
    count.saturating_mul(U::SIZE)
}

/// Checks a whole string, and returns its length.
#[inline]
pub unsafe fn read<U: Unit>(string: Address) -> usize {
    let length = U::length(string);
    check::read(string, bytes::<U>(length + 1));
    length
}

/// Checks a string that needs no terminator if it is `limit` long, and returns its length.
#[inline]
pub unsafe fn read_up_to<U: Unit>(string: Address, limit: usize) -> usize {
    let length = U::length_up_to(string, limit);
    check::read(string, bytes::<U>(limit.min(length + 1)));
    length
}

/// Checks the first `used` bytes of a narrow string, or all of it under `strict_string_checks`.
#[inline]
pub unsafe fn read_start(string: Address, used: usize) {
    let used = if flavor::options().strict_string_checks { u8::length(string) + 1 } else { used };
    check::read(string, used);
}

/// Checks a narrow string that may be null.
#[inline]
pub unsafe fn read_optional(string: Address) {
    if string != 0 {
        read::<u8>(string);
    }
}

/// Checks a string that libc wrote, unless it is null.
#[inline]
pub unsafe fn wrote<U: Unit>(string: Address) {
    if string != 0 {
        check::write(string, bytes::<U>(U::length(string) + 1));
    }
}

/// The checked units of a string.
pub unsafe fn as_units<'a, U: Unit>(string: Address) -> &'a [U] {
    core::slice::from_raw_parts(string as *const U, read::<U>(string))
}
