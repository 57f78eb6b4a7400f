//! Min-shadow: LLVM's default mapping, kept cheap by a dense heap and stack that touch few of its pages.

use core::ops::Range;

pub use self::forget as rewind;
pub use super::vacant as rewind_heap;
use super::{GRANULE, SHADOW_OFFSET, granule_ceil, granule_floor};
use crate::arch::MEMORY_END;
use crate::arch::PAGE;
use crate::{raw, sys, target};

const LOW_MEMORY: Range<usize> = 0..SHADOW_OFFSET;
const HIGH_MEMORY: Range<usize> = shadow(MEMORY_END)..MEMORY_END;

#[inline(always)]
const fn shadow(address: usize) -> usize {
    address / GRANULE + SHADOW_OFFSET
}

pub fn init() {
    if target::has_address_checks() {
        sys::reserve(shadow(LOW_MEMORY.start)..shadow(LOW_MEMORY.end), sys::READ_WRITE);
        // The shadow's own shadow faults, and with it every checked access to the shadow.
        sys::reserve(shadow(LOW_MEMORY.end)..shadow(HIGH_MEMORY.start), libc::PROT_NONE);
        sys::reserve(shadow(HIGH_MEMORY.start)..shadow(HIGH_MEMORY.end), sys::READ_WRITE);
    }
}

/// Whether `address` is the runtime's, not the program's.
pub fn owns(address: usize) -> bool {
    (LOW_MEMORY.end..HIGH_MEMORY.start).contains(&address)
}

/// Gives every granule of the aligned `range` the same value.
#[inline(always)]
pub fn set(range: Range<usize>, value: u8) {
    // SAFETY: all of the program's memory has a shadow.
    unsafe { raw::fill(shadow(range.start), value, (range.end - range.start) / GRANULE) }
}

#[inline(always)]
pub fn get(address: usize) -> u8 {
    // SAFETY: for an address that has no shadow this faults, as the access itself would.
    unsafe { (shadow(address) as *const u8).read_volatile() }
}

/// Decides short ranges, which most are, with one load of the shadow.
#[inline(always)]
pub fn surely_good(address: usize, len: usize) -> bool {
    if len.wrapping_sub(1) >= 7 * GRANULE {
        return len == 0;
    }
    let last = address % GRANULE + len - 1;
    // SAFETY: as for `get`. The load reaches at most 7 bytes beyond the range's shadow.
    let values = unsafe { (shadow(address) as *const u64).read_unaligned() };
    let whole_bits = granule_floor(last);
    let last_value = (values >> whole_bits) as i8;
    values & ((1 << whole_bits) - 1) == 0 && (last_value == 0 || last_value > (last % GRANULE) as i8)
}

pub fn first_bad(range: Range<usize>) -> Option<usize> {
    if range.is_empty() {
        return None;
    }
    // A huge length fails at the first redzone in stock ASan too, but we need not scan terabytes for one.
    if range.end > MEMORY_END {
        return Some(range.end.min(MEMORY_END) - 2 * GRANULE);
    }
    let (mut at, last) = (shadow(range.start), shadow(range.end - 1));
    // SAFETY: as for `get`.
    unsafe {
        while at + 32 <= last
            && (at as *const [u64; 4]).read_unaligned().iter().fold(0, |all, word| all | word) == 0
        {
            at += 32;
        }
        while at + 8 <= last && (at as *const u64).read_unaligned() == 0 {
            at += 8;
        }
        while at < last && *(at as *const u8) == 0 {
            at += 1;
        }
    }
    let granule = (at - SHADOW_OFFSET) * GRANULE;
    let bad = match get(granule) {
        0 => return None,
        valid @ 1..8 => granule + usize::from(valid),
        _ => granule,
    };
    (bad < range.end).then_some(bad.max(range.start))
}

pub fn forget(range: Range<usize>) {
    let Some(bytes) = storage(granule_floor(range.start)..granule_ceil(range.end)) else { return };
    let pages = bytes.start.next_multiple_of(PAGE)..bytes.end & !(PAGE - 1);
    // SAFETY: all of these lie within the range's shadow.
    unsafe {
        if pages.len() < 16 * PAGE {
            return raw::fill(bytes.start, 0, bytes.len());
        }
        raw::fill(bytes.start, 0, pages.start - bytes.start);
        raw::fill(pages.end, 0, bytes.end - pages.end);
    }
    sys::discard(pages);
}

pub fn storage(range: Range<usize>) -> Option<Range<usize>> {
    target::has_address_checks().then(|| shadow(range.start)..shadow(range.end))
}

pub fn restore() {}

pub fn end_run() {}

pub fn begin_runs() {}
