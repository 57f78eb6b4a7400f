//! Logs the comparisons of the armed blocks alone, in order and with repeats. Checksums are repaired from that.

use core::cell::Cell;

use asiago_abi::Sense;

use super::{armed_place, serial, state};
use crate::serve::records;
use crate::{lock, shared};

const PER_RUN: u32 = 1024;

#[repr(C)]
pub struct State {
    serial: Cell<u64>,
    logged: Cell<u32>,
}

pub fn is_watched(site: usize) -> bool {
    shared::sensors().sense == Sense::Watch as u32 && armed_place(site).is_some()
}

pub fn log(tag: u8, nth: u32, body: impl IntoIterator<Item = u64>) {
    let _guard = lock::METADATA.hold();
    let watch = &state().watch;
    if watch.serial.replace(serial()) != serial() {
        watch.logged.set(0);
    }
    if watch.logged.get() < PER_RUN {
        watch.logged.update(|it| it + 1);
        records::append_at(tag, nth, body);
    }
}
