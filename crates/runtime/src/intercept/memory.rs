//! Copying and filling memory.

use core::ffi::c_int;

use super::Address;
use crate::{check, raw};

#[inline(always)]
pub unsafe fn copy(to: Address, from: Address, len: usize) -> Address {
    check::copy(to, from, len);
    raw::copy(to, from, len);
    to
}

#[inline(always)]
pub unsafe fn copy_disjoint(to: Address, from: Address, len: usize) -> Address {
    // Compilers turn the assignment of a struct to itself into such a call.
    if to != from {
        check::overlap("memcpy-param-overlap", to, len, from, len);
    }
    copy(to, from, len)
}

#[inline(always)]
pub unsafe fn fill(to: Address, byte: c_int, len: usize) -> Address {
    if byte == 0 && crate::heap::clear_lazily(to, len) {
        return to;
    }
    check::write(to, len);
    raw::fill(to, byte as u8, len);
    to
}

export! {
    fn memcpy(to: Address, from: Address, len: usize) -> Address { copy_disjoint(to, from, len) }
    fn memmove(to: Address, from: Address, len: usize) -> Address { copy(to, from, len) }
    fn memset(to: Address, byte: c_int, len: usize) -> Address { fill(to, byte, len) }
    fn mempcpy(to: Address, from: Address, len: usize) -> Address { copy_disjoint(to, from, len) + len }
    fn bcopy(from: Address, to: Address, len: usize) { copy(to, from, len); }
    fn bzero(to: Address, len: usize) { fill(to, 0, len); }
    fn explicit_bzero(to: Address, len: usize) { fill(to, 0, len); }

    fn memccpy(to: Address, from: Address, last: c_int, limit: usize) -> Address {
        let found = real!(memchr: fn(Address, c_int, usize) -> Address)(from, last, limit);
        let len = if found == 0 { limit } else { found - from + 1 };
        copy(to, from, len);
        if found == 0 { 0 } else { to + len }
    }

    // libc moves the elements without their shadow, so they all count as written from the start.
    fn qsort(base: Address, count: usize, size: usize, compare: Address) {
        check::write(base, count.saturating_mul(size));
        real!(qsort: fn(Address, usize, usize, Address) -> ())(base, count, size, compare)
    }

    fn qsort_r(base: Address, count: usize, size: usize, compare: Address, context: Address) {
        check::write(base, count.saturating_mul(size));
        real!(qsort_r: fn(Address, usize, usize, Address, Address) -> ())(base, count, size, compare, context)
    }
}

alias!(__bzero => bzero);
alias!(memset_explicit => memset);

// What instrumented code calls in place of the three intrinsics.
alias!(__asan_memcpy => memcpy);
alias!(__asan_memmove __msan_memcpy __msan_memmove => memmove);
alias!(__asan_memset __msan_memset => memset);
