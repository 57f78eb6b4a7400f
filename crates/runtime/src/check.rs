//! What an interceptor says about the memory that a libc function uses. A failed check ends the run.

use asiago_abi::Sanitizer;

use crate::persistent::PROCESS;
use crate::{metadata, report};

/// A call into libc costs about as much as two edges, and then one more per 32 bytes.
#[inline(always)]
fn count(len: usize) {
    PROCESS.add_work(2 + (len as u64 >> 5));
}

/// The function reads the range: it must be addressable and, for MSan, initialized.
#[inline(always)]
pub fn read(address: usize, len: usize) {
    metadata::check_read(address, len);
    count(len);
}

/// The function writes the range: it must be addressable and, for MSan, is initialized afterwards.
#[inline(always)]
pub fn write(address: usize, len: usize) {
    metadata::check_write(address, len);
    count(len);
}

/// The function copies the range without looking at it.
#[inline(always)]
pub fn copy(to: usize, from: usize, len: usize) {
    metadata::check_copy(to, from, len);
    count(len);
}

/// The two ranges must be apart.
#[inline(always)]
pub fn overlap(kind: &str, a: usize, a_len: usize, b: usize, b_len: usize) {
    let meet = a < b.wrapping_add(b_len) && b < a.wrapping_add(a_len) && a_len != 0 && b_len != 0;
    if meet && crate::target::has_address_checks() {
        // Our `memcpy` moves, so the run can go on. A string function may not come to an end.
        if kind != "memcpy-param-overlap" {
            report::fatal(Sanitizer::Address, kind);
        }
        report::survivable(Sanitizer::Address, kind);
    }
}
