//! The two flags of libFuzzer that only the runtime can honour. They are among a harness's arguments.

use core::ffi::CStr;

use crate::flavor;
use crate::persistent::PROCESS;

/// The value of the last `-name=N` among the arguments, or 0.
fn value(name: &[u8]) -> usize {
    let arguments = PROCESS.arguments.get();
    // SAFETY: there are this many C strings.
    let word = |index| unsafe { CStr::from_ptr(*arguments.values.add(index)) }.to_bytes();
    let digits = (1..arguments.count as usize).rev().find_map(|index| word(index).strip_prefix(name));
    digits.and_then(|digits| core::str::from_utf8(digits).ok()?.parse().ok()).unwrap_or(0)
}

/// Call it when a harness's set-up is over.
pub fn read() {
    PROCESS.only_ascii.set(value(b"-only_ascii=") != 0);
    if let megabytes @ 1.. = value(b"-malloc_limit_mb=") {
        flavor::limit_one_block(megabytes.saturating_mul(1 << 20) - 1);
    }
}

/// For the copy of the input that the harness is about to get.
#[inline(always)]
pub fn apply(start: usize, len: usize) {
    if PROCESS.only_ascii.get() {
        // SAFETY: the copy is new, and of this length.
        let copy = unsafe { core::slice::from_raw_parts_mut(start as *mut u8, len) };
        copy.iter_mut().for_each(|byte| *byte = asiago_abi::to_ascii(*byte));
    }
}

/// Whether the copy is still as [`apply`] left it. It makes no call of `memcmp`, which is intercepted.
#[inline(always)]
pub fn is_copy(copy: &[u8], input: &[u8]) -> bool {
    if PROCESS.only_ascii.get() {
        return copy.iter().zip(input).all(|(&now, &given)| now == asiago_abi::to_ascii(given));
    }
    let differs = |now: &[u8; 16], given: &[u8; 16]| u128::from_ne_bytes(*now) ^ u128::from_ne_bytes(*given);
    match (copy.last_chunk(), input.last_chunk()) {
        (Some(now), Some(given)) => {
            let chunks = copy.as_chunks().0.iter().zip(input.as_chunks().0);
            chunks.fold(differs(now, given), |any, (now, given)| any | differs(now, given)) == 0
        }
        _ => copy.iter().zip(input).fold(0, |any, (now, given)| any | (now ^ given)) == 0,
    }
}
