//! Copying, joining and duplicating strings, narrow or wide.

use super::text::{Unit, Wide, bytes};
use super::{Address, memory, store};
use crate::{check, raw};

/// `strcpy`. Returns the address of the new terminator.
#[inline]
pub unsafe fn copy<U: Unit>(overlap: &'static str, to: Address, from: Address) -> Address {
    let len = bytes::<U>(U::length(from) + 1);
    check::overlap(overlap, to, len, from, len);
    memory::copy(to, from, len) + len - U::SIZE
}

/// `strncpy`. Returns the address at which the padding starts.
#[inline]
pub unsafe fn copy_padded<U: Unit>(
    overlap: &'static str,
    to: Address,
    from: Address,
    room: usize,
) -> Address {
    let length = U::length_up_to(from, room);
    let len = bytes::<U>(room.min(length + 1));
    check::overlap(overlap, to, len, from, len);
    memory::copy(to, from, len);
    memory::fill(to + len, 0, bytes::<U>(room) - len);
    to + bytes::<U>(length)
}

/// `strncat`, and `strcat` if there is no limit.
#[inline]
pub unsafe fn append<U: Unit>(overlap: &'static str, to: Address, from: Address, limit: usize) -> Address {
    let (old, added) = (bytes::<U>(U::length(to)), bytes::<U>(U::length_up_to(from, limit)));
    let read = bytes::<U>(limit).min(added + U::SIZE);
    super::touch(from, read);
    super::touch(to, old);
    check::write(to + old, added + U::SIZE);
    if added > 0 {
        check::overlap(overlap, to, old + added + U::SIZE, from, read);
    }
    memory::copy(to + old, from, added);
    store(to + old + added, U::default());
    to
}

/// `strndup`, and `strdup` if there is no limit.
#[inline]
unsafe fn duplicate<U: Unit>(from: Address, limit: usize) -> Address {
    let len = bytes::<U>(U::length_up_to(from, limit));
    super::touch(from, bytes::<U>(limit).min(len + U::SIZE));
    // By its name, so that a program with a `malloc` of its own can free the copy.
    let to = libc::malloc(len + U::SIZE) as Address;
    if to != 0 {
        check::copy(to, from, len);
        raw::copy(to, from, len);
        check::write(to + len, U::SIZE);
        store(to + len, U::default());
    }
    to
}

pub const STRCPY: &str = "strcpy-param-overlap";
pub const STRNCPY: &str = "strncpy-param-overlap";
pub const STRCAT: &str = "strcat-param-overlap";
pub const STRNCAT: &str = "strncat-param-overlap";
pub const WCSCPY: &str = "wcscpy-param-overlap";
pub const WCSNCPY: &str = "wcsncpy-param-overlap";
pub const WCSCAT: &str = "wcscat-param-overlap";
pub const WCSNCAT: &str = "wcsncat-param-overlap";
pub const NO_LIMIT: usize = usize::MAX;

export! {
    fn strcpy(to: Address, from: Address) -> Address { copy::<u8>(STRCPY, to, from); to }
    fn stpcpy(to: Address, from: Address) -> Address { copy::<u8>(STRCPY, to, from) }
    fn wcscpy(to: Address, from: Address) -> Address { copy::<Wide>(WCSCPY, to, from); to }
    fn wcpcpy(to: Address, from: Address) -> Address { copy::<Wide>(WCSCPY, to, from) }

    fn strncpy(to: Address, from: Address, room: usize) -> Address {
        copy_padded::<u8>(STRNCPY, to, from, room);
        to
    }
    fn stpncpy(to: Address, from: Address, room: usize) -> Address {
        copy_padded::<u8>(STRNCPY, to, from, room)
    }
    fn wcsncpy(to: Address, from: Address, room: usize) -> Address {
        copy_padded::<Wide>(WCSNCPY, to, from, room);
        to
    }
    fn wcpncpy(to: Address, from: Address, room: usize) -> Address {
        copy_padded::<Wide>(WCSNCPY, to, from, room)
    }

    fn strcat(to: Address, from: Address) -> Address { append::<u8>(STRCAT, to, from, NO_LIMIT) }
    fn strncat(to: Address, from: Address, limit: usize) -> Address { append::<u8>(STRNCAT, to, from, limit) }
    fn wcscat(to: Address, from: Address) -> Address { append::<Wide>(WCSCAT, to, from, NO_LIMIT) }
    fn wcsncat(to: Address, from: Address, limit: usize) -> Address {
        append::<Wide>(WCSNCAT, to, from, limit)
    }

    fn strdup(from: Address) -> Address { duplicate::<u8>(from, NO_LIMIT) }
    fn __strdup(from: Address) -> Address { duplicate::<u8>(from, NO_LIMIT) }
    fn strndup(from: Address, limit: usize) -> Address { duplicate::<u8>(from, limit) }
    fn __strndup(from: Address, limit: usize) -> Address { duplicate::<u8>(from, limit) }
    fn wcsdup(from: Address) -> Address { duplicate::<Wide>(from, NO_LIMIT) }
}
