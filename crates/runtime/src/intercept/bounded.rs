//! `strlcpy` and its kin, narrow and wide. They are done here, since glibc has had them only since 2.38.

use super::fortified::fitting;
use super::text::{self, Unit, Wide, bytes};
use super::{Address, memory, store, touch};
use crate::check;

/// `strlcpy`. All of the source is read, to tell its length.
unsafe fn copy<U: Unit>(to: Address, from: Address, room: usize) -> usize {
    let length = text::read::<U>(from);
    if room > 0 {
        let len = bytes::<U>(length.min(room - 1));
        memory::copy(to, from, len);
        check::write(to + len, U::SIZE);
        store(to + len, U::default());
    }
    length
}

/// `strlcat`. A destination with no terminator within `room` is left as it is.
unsafe fn append<U: Unit>(to: Address, from: Address, room: usize) -> usize {
    let old = U::length_up_to(to, room);
    touch(to, bytes::<U>(room.min(old + 1)));
    old + copy::<U>(to + bytes::<U>(old), from, room - old)
}

export! {
    fn strlcpy(to: Address, from: Address, room: usize) -> usize { copy::<u8>(to, from, room) }
    fn strlcat(to: Address, from: Address, room: usize) -> usize { append::<u8>(to, from, room) }
    fn wcslcpy(to: Address, from: Address, room: usize) -> usize { copy::<Wide>(to, from, room) }
    fn wcslcat(to: Address, from: Address, room: usize) -> usize { append::<Wide>(to, from, room) }

    fn __strlcpy_chk(to: Address, from: Address, room: usize, size: usize) -> usize {
        copy::<u8>(to, from, fitting(room, size))
    }
    fn __strlcat_chk(to: Address, from: Address, room: usize, size: usize) -> usize {
        append::<u8>(to, from, fitting(room, size))
    }
    fn __wcslcpy_chk(to: Address, from: Address, room: usize, size: usize) -> usize {
        copy::<Wide>(to, from, fitting(room, size))
    }
    fn __wcslcat_chk(to: Address, from: Address, room: usize, size: usize) -> usize {
        append::<Wide>(to, from, fitting(room, size))
    }
}
