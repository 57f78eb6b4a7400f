//! Watches one comparison, and keeps the operands of one of its executions.

use asiago_abi::{Predicate, RECORD_BYTES, RECORD_INTEGERS, RECORD_READING, RECORD_SWITCH, Sense};

use super::operands::{self, Bytes};
use super::{armed_place, block_of, serial, state};
use crate::books::distance;
use crate::serve::records;
use crate::{kept, lock};

#[repr(C)]
pub struct State {
    serial: u64,
    executions: u64,
    /// Where the record's body is, or 0, and its distance.
    body: usize,
    distance: u64,
}

fn is_probed(site: usize, nth: u32) -> bool {
    kept::shared().sensors.nth == nth && armed_place(site).is_some()
}

/// `words` is the most that a body of this comparison can take.
fn offer(tag: u8, words: usize, body: impl IntoIterator<Item = u64>, distance_to: impl FnOnce(u64) -> u64) {
    let _guard = lock::METADATA.hold();
    let (probe, sensors) = (&mut state().probe, &kept::shared().sensors);
    if probe.serial != serial() {
        *probe = State { serial: serial(), executions: 0, body: 0, distance: 0 };
    }
    probe.executions += 1;
    let distance = match Sense::from_wire(sensors.sense) {
        Some(Sense::Occurrence) if probe.executions - 1 == sensors.goal => 0,
        Some(Sense::Closest) => distance_to(sensors.goal),
        _ => return,
    };
    let body = [tag.into()].into_iter().chain(body).chain(core::iter::repeat(0)).take(1 + words);
    if probe.body == 0 {
        (probe.body, probe.distance) = (records::append_at(RECORD_READING, 0, body), distance);
    } else if distance < probe.distance {
        records::body(probe.body, 1 + words).iter_mut().zip(body).for_each(|(slot, word)| *slot = word);
        probe.distance = distance;
    }
}

#[inline(never)]
pub fn integers(site: usize, left: u64, right: u64, info: u32, nth: u32) {
    if let Some(predicate) = Predicate::from_wire(info >> 16).filter(|_| is_probed(site, nth)) {
        let body = operands::integers(block_of(site), left, right, info);
        offer(RECORD_INTEGERS, body.len(), body, |truth| {
            distance::to_truth(predicate, info & 0xff, left, right, truth != 0)
        });
    }
}

#[inline(never)]
pub fn switch(site: usize, value: u64, width: u32, nth: u32) {
    if is_probed(site, nth) {
        // SAFETY: it reads no cases.
        let body = unsafe { operands::switch(block_of(site), value, width, core::ptr::null(), 0) };
        offer(RECORD_SWITCH, 2, body, |case| value.abs_diff(case));
    }
}

pub fn bytes(site: usize, nth: u32, read: impl FnOnce() -> (Bytes, Bytes)) {
    if is_probed(site, nth) {
        let (left, right) = read();
        offer(RECORD_BYTES, Bytes::PAIR_WORDS, left.with(&right, block_of(site)), |_| left.distance(&right));
    }
}
