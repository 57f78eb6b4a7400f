//! Comparing memory and strings. The results are those of clang's runtime, down to their magnitude, so
//! that a program takes the same path when a suspect is confirmed.

use core::ffi::c_int;

use super::text::{self, Unit};
use super::{Address, load};
use crate::arch::{self, PAGE, VECTOR};
use crate::{check, flavor};

/// The index of the first byte at which two strings differ or end, or at least `limit` if there is none
/// before it. libc's functions do not tell, and it is what has to be checked.
#[inline]
unsafe fn common_prefix(a: Address, b: Address, limit: usize) -> usize {
    let mut at = 0;
    while at < limit {
        // Reading past a string's end cannot fault within the page of a byte that must be read anyway.
        if (a + at) % PAGE <= PAGE - VECTOR && (b + at) % PAGE <= PAGE - VECTOR {
            let stops = arch::string_stops(a + at, b + at);
            if stops != 0 {
                return at + stops.trailing_zeros() as usize;
            }
            at += VECTOR;
        } else {
            let left = load::<u8>(a + at);
            if left == 0 || left != load(b + at) {
                return at;
            }
            at += 1;
        }
    }
    at
}

/// Checks the first `used` bytes of both strings, or all up to `limit` under `strict_string_checks`.
#[inline]
unsafe fn read_both(a: Address, b: Address, used: usize, limit: usize) {
    if flavor::options().strict_string_checks {
        text::read_up_to::<u8>(a, limit);
        text::read_up_to::<u8>(b, limit);
    } else {
        check::read(a, used);
        check::read(b, used);
    }
}

#[inline]
unsafe fn compare_strings(a: Address, b: Address, limit: usize) -> c_int {
    let at = common_prefix(a, b, limit);
    read_both(a, b, limit.min(at + 1), limit);
    if at < limit { load::<u8>(a + at).cmp(&load(b + at)) as c_int } else { 0 }
}

#[inline]
unsafe fn compare_ignoring_case(a: Address, b: Address, limit: usize) -> c_int {
    let lower = |at| c_int::from(load::<u8>(at).to_ascii_lowercase());
    let stop = (0..limit).find(|at| lower(a + at) == 0 || lower(a + at) != lower(b + at));
    read_both(a, b, stop.map_or(limit, |at| at + 1), limit);
    stop.map_or(0, |at| lower(a + at) - lower(b + at))
}

#[inline]
unsafe fn compare_memory(a: Address, b: Address, len: usize) -> c_int {
    if !flavor::options().strict_memcmp {
        return compare_up_to_difference(a, b, len);
    }
    check::read(a, len);
    check::read(b, len);
    real!(memcmp: fn(Address, Address, usize) -> c_int)(a, b, len)
}

#[cold]
unsafe fn compare_up_to_difference(a: Address, b: Address, len: usize) -> c_int {
    let difference = (0..len).find(|at| load::<u8>(a + at) != load(b + at));
    let used = difference.map_or(len, |at| at + 1);
    check::read(a, used);
    check::read(b, used);
    difference.map_or(0, |at| load::<u8>(a + at).cmp(&load(b + at)) as c_int)
}

export! {
    fn memcmp(a: Address, b: Address, len: usize) -> c_int { compare_memory(a, b, len) }
    fn bcmp(a: Address, b: Address, len: usize) -> c_int { compare_memory(a, b, len) }
    fn strcmp(a: Address, b: Address) -> c_int { compare_strings(a, b, usize::MAX) }
    fn strncmp(a: Address, b: Address, limit: usize) -> c_int { compare_strings(a, b, limit) }
    fn strcasecmp(a: Address, b: Address) -> c_int { compare_ignoring_case(a, b, usize::MAX) }
    fn strncasecmp(a: Address, b: Address, limit: usize) -> c_int { compare_ignoring_case(a, b, limit) }
}

/// Checks `strxfrm` or `wcsxfrm`, whose result is defined only if it fitted.
unsafe fn transformed<U: Unit>(to: Address, from: Address, room: usize, length: usize) {
    text::read::<U>(from);
    if length < room {
        check::write(to, text::bytes::<U>(length + 1));
    }
}

wrap! {
    fn strxfrm(to: Address, from: Address, room: usize) -> usize,
        |length| transformed::<u8>(to, from, room, length);
    fn wcsxfrm(to: Address, from: Address, room: usize) -> usize,
        |length| transformed::<text::Wide>(to, from, room, length);
    fn strxfrm_l | __strxfrm_l(to: Address, from: Address, room: usize, locale: Address) -> usize,
        |length| transformed::<u8>(to, from, room, length);
    fn wcsxfrm_l | __wcsxfrm_l(to: Address, from: Address, room: usize, locale: Address) -> usize,
        |length| transformed::<text::Wide>(to, from, room, length);
}
