//! Watches one comparison, and keeps the operands of one of its executions, or of all.

use core::cell::Cell;

use asiago_abi::{
    EVERY_OCCURRENCE, Predicate, RECORD_BYTES, RECORD_INTEGERS, RECORD_READING, RECORD_SWITCH, Sense,
};

use super::operands::{self, Bytes};
use super::{armed_place, block_of, prelude, serial, state, watch};
use crate::serve::records;
use crate::{lock, shared};

/// Of one run, if every execution is asked for.
const MOST_READINGS: u64 = 512;

#[repr(C)]
pub struct State {
    serial: Cell<u64>,
    executions: Cell<u64>,
}

/// Counts an execution of the watched comparison, and says whether it is one to record.
fn is_wanted(site: usize, nth: u32) -> bool {
    if crate::checkpoint::is_sought() {
        prelude::count_execution(block_of(site), nth);
        return false;
    }
    let sensors = shared::sensors();
    if sensors.sense != Sense::Probe as u32 || sensors.nth != nth || armed_place(site).is_none() {
        return false;
    }
    let _guard = lock::METADATA.hold();
    let probe = &state().probe;
    if probe.serial.get() != serial() {
        probe.serial.set(serial());
        probe.executions.set(0);
    }
    probe.executions.update(|it| it + 1);
    let before = probe.executions.get() - 1;
    before + prelude::skipped_executions(block_of(site), nth) == sensors.occurrence
        || (sensors.occurrence == EVERY_OCCURRENCE.into() && before < MOST_READINGS)
}

fn record(tag: u8, body: impl IntoIterator<Item = u64>) {
    let _guard = lock::METADATA.hold();
    records::append_at(RECORD_READING, 0, [tag.into()].into_iter().chain(body));
}

#[inline(never)]
pub fn integers(site: usize, left: u64, right: u64, info: u32, nth: u32) {
    if Predicate::from_wire(info >> 16).is_none() {
        return;
    }
    if is_wanted(site, nth) {
        record(RECORD_INTEGERS, operands::integers(block_of(site), left, right, info));
    } else if watch::is_watched(site) {
        watch::log(RECORD_INTEGERS, nth, operands::integers(block_of(site), left, right, info));
    }
}

#[inline(never)]
pub fn switch(site: usize, value: u64, width: u32, nth: u32) {
    if is_wanted(site, nth) {
        // SAFETY: it reads no cases.
        record(RECORD_SWITCH, unsafe {
            operands::switch(block_of(site), value, width, core::ptr::null(), 0)
        });
    }
}

pub fn bytes(site: usize, nth: u32, read: impl FnOnce() -> (Bytes, Bytes)) {
    if is_wanted(site, nth) {
        let (left, right) = read();
        record(RECORD_BYTES, left.with(&right, block_of(site)));
    } else if watch::is_watched(site) {
        let (left, right) = read();
        watch::log(RECORD_BYTES, nth, left.with(&right, block_of(site)));
    }
}
