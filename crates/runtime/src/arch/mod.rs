//! All that is particular to x86-64: assembly, registers, vector instructions and the page size.
#![allow(dead_code, unused_macros, reason = "no flavor needs all of it")]

#[macro_use]
pub mod stubs;
#[macro_use]
pub mod variadic;

pub mod coverage;
pub mod patch;
pub mod registers;
mod stack;
pub mod syscall;

use core::arch::asm;
use core::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_min_epu8, _mm_movemask_epi8, _mm_setzero_si128};

pub use self::stack::*;

pub const PAGE: usize = 4096;
/// What a function may use below the stack pointer.
pub const RED_ZONE: usize = 128;

/// The addresses of a process lie below this.
pub const MEMORY_END: usize = 1 << 47;
/// The bytes in a vector register.
pub const VECTOR: usize = size_of::<__m128i>();

/// Zeroes whole, aligned vectors. The stores are volatile so as not to become a `memset`.
#[inline(always)]
pub unsafe fn zero_vectors(to: usize, len: usize) {
    // SAFETY: the caller passes a writable range.
    (0..len / VECTOR)
        .for_each(|at| unsafe { (to as *mut __m128i).add(at).write_volatile(_mm_setzero_si128()) });
}

/// Copies whole, aligned vectors, likewise with no call.
#[inline(always)]
pub unsafe fn copy_vectors(to: usize, from: usize, len: usize) {
    for at in 0..len / VECTOR {
        // SAFETY: the caller passes two mapped ranges.
        unsafe { (to as *mut __m128i).add(at).write_volatile(*(from as *const __m128i).add(at)) };
    }
}

/// Copies between any two mapped ranges that are apart, with no call.
pub unsafe fn copy_bytes(to: usize, from: usize, len: usize) {
    // SAFETY: the caller's care.
    unsafe { asm!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") len => _) };
}

/// A bit for each byte of a vector at which two strings differ or end. Both vectors must be readable.
#[inline(always)]
pub unsafe fn string_stops(a: usize, b: usize) -> i32 {
    // SAFETY: the caller's care.
    unsafe {
        let [left, right] = [a, b].map(|at| (at as *const __m128i).read_unaligned());
        _mm_movemask_epi8(_mm_cmpeq_epi8(
            _mm_min_epu8(_mm_cmpeq_epi8(left, right), left),
            _mm_setzero_si128(),
        ))
    }
}
