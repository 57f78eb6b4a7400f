//! Measures how close the checks of the armed blocks come to failing.

use core::cell::Cell;

use asiago_abi::{Check, MAX_ARMED, Operation, RECORD_MARGIN, Sense};

use super::{armed_place, block_of, may_be_armed, objects, serial, state};
use crate::serve::records;
use crate::tables::distance::Margin;
use crate::{lock, shared};

/// For each check of each armed block: the serial of the last run that reached it, and its record there.
pub type State = [[(Cell<u64>, Cell<usize>); 1 << u8::BITS]; MAX_ARMED];

fn measure(site: usize, nth: u32, check: Check, margin: impl FnOnce() -> Option<Margin>) {
    let wanted = shared::sensors().sense == Sense::Margins as u32;
    let Some(place) = armed_place(site).filter(|_| wanted) else { return };
    let Some(Margin { low, high }) = margin() else { return };
    let _guard = lock::METADATA.hold();
    let (run, body) = &state().margins[place][usize::from(nth as u8)];
    if run.get() != serial() {
        let head = u64::from(block_of(site)) | (check as u64) << 32;
        run.set(serial());
        body.set(records::append_at(RECORD_MARGIN, nth, [head, low as u64, high as u64]));
    } else if let [_, least_low, least_high] = records::body(body.get(), 3) {
        least_low.set(low.min(least_low.get() as i64) as u64);
        least_high.set(high.min(least_high.get() as i64) as u64);
    }
}

#[inline(never)]
fn access(site: usize, nth: u32, base: usize, address: usize, len: usize) {
    if len != 0 {
        measure(site, nth, Check::Access, || Some(Margin::of_access(address, len, objects::around(base)?)));
    }
}

#[inline(never)]
fn operation(site: usize, nth: u32, left: i64, right: i64, info: u32) {
    if let Some(operation) = Operation::from_wire(info & 0xff) {
        measure(site, nth, operation.check(), || {
            Some(Margin::of_operation(operation, info >> 8, left, right))
        });
    }
}

export! {
    /// `base` is the pointer that `address` was computed from, and so tells which object is meant.
    fn __asiago_access(site: usize, nth: u32, base: usize, address: usize, len: usize) {
        if may_be_armed(site) {
            access(site, nth, base, address, len);
        }
    }

    /// Up to `limit` characters of `from` and a terminator go to `address`, or to the end of the string there.
    fn __asiago_access_string(
        site: usize, nth: u32, base: usize, address: usize, from: usize, limit: usize, appends: u32,
    ) {
        if may_be_armed(site) {
            let length = real!(strnlen: fn(usize, usize) -> usize);
            let present = if appends != 0 { length(address, usize::MAX) } else { 0 };
            access(site, nth, base, address, present + length(from, limit) + 1);
        }
    }

    /// `info` is an `Operation`, and above it the width in bits.
    fn __asiago_operation(site: usize, nth: u32, left: i64, right: i64, info: u32) {
        if may_be_armed(site) {
            operation(site, nth, left, right, info);
        }
    }
}
