//! Measures how close checks come to failing, and reports those that pass under their bars.

use core::cell::Cell;

use asiago_abi::{Bar, Check, CheckTag, Operation, RECORD_MARGIN, Sense};

use super::{block_of, objects, serial, state};
use crate::heap::HEAP;
use crate::persistent::PROCESS;
use crate::serve::records;
use crate::tables::chunks;
use crate::tables::distance::Margin;
use crate::{layout, lock, shared};

/// A check that finds none of its slots free goes unmeasured in that batch.
const SLOTS: usize = 1 << 15;
const PROBES: usize = 16;

/// What is known of one check in one batch.
#[repr(C)]
struct Slot {
    key: Cell<u64>,
    version: Cell<u64>,
    bars: Cell<(i64, i64)>,
    /// The run that the rest is about.
    run: Cell<u64>,
    record: Cell<usize>,
    /// The start and end of the object that it last accessed; of a pointer, one more than the chunk's index.
    last: Cell<(usize, usize)>,
}

#[repr(C)]
pub struct State {
    slots: [Slot; SLOTS],
    /// The last call of the C++ library's glue that may allocate.
    caller: Cell<(usize, u32)>,
}

#[inline(always)]
pub fn is_measuring() -> bool {
    PROCESS.is_server.get() && shared::sensors().sense == Sense::Margins as u32
}

/// The glue has no blocks, so its hooks pass no site, and count for the block that called it.
pub fn or_caller(site: usize, tag: u32) -> (usize, u32) {
    if site == 0 { state().margins.caller.get() } else { (site, tag) }
}

/// The check's slot, unless nothing that it could measure is wanted.
#[inline(always)]
fn open_slot(key: u64) -> Option<&'static Slot> {
    let (sensors, tag) = (shared::sensors(), CheckTag(key as u32));
    // Neighbouring blocks share pages, which a forked run pays for.
    let first = (key >> 32) as usize * 2 + usize::from(tag.nth()) * 5 + tag.caller() as usize;
    let mut slots = (0..PROBES).map(|step| &state().margins.slots[(first + step * step) % SLOTS]);
    let slot = slots.find(|slot| slot.key.get() == key || slot.version.get() != sensors.version)?;
    if slot.version.get() != sensors.version {
        let bar = sensors.bar(key);
        slot.key.set(key);
        slot.version.set(sensors.version);
        slot.bars.set((bar.low, bar.high));
        slot.run.set(0);
    }
    if slot.bars.get() == (Bar::CLOSED, Bar::CLOSED) || !PROCESS.running.get() {
        return None;
    }
    if slot.run.replace(serial()) != serial() {
        slot.record.set(0);
        slot.last.set((0, 0));
    }
    Some(slot)
}

#[inline(always)]
fn measure(key: u64, check: Check, margin: impl FnOnce(&Slot) -> Option<Margin>) {
    let _guard = lock::HEAP.hold();
    let Some(slot) = open_slot(key) else { return };
    let Some(margin) = margin(slot) else { return };
    let (low, high) = slot.bars.get();
    if margin.low < low || margin.high < high {
        record(slot, check, margin);
    }
}

#[inline(never)]
fn record(slot: &Slot, check: Check, Margin { low, high }: Margin) {
    if let [_, _, least_low, least_high] = records::body(slot.record.get(), 4) {
        least_low.set(low.min(least_low.get() as i64) as u64);
        least_high.set(high.min(least_high.get() as i64) as u64);
    } else {
        let _guard = lock::METADATA.hold();
        let (block, tag) = (slot.key.get() >> 32, slot.key.get() as u32);
        let body = [block | (check as u64) << 32, tag.into(), low as u64, high as u64];
        slot.record.set(records::append_at(RECORD_MARGIN, tag, body));
    }
}

#[inline(always)]
fn key(site: usize, tag: u32) -> u64 {
    CheckTag(tag).key(block_of(site))
}

#[inline(never)]
fn access(site: usize, tag: u32, base: usize, address: usize, len: impl FnOnce() -> usize) {
    measure(key(site, tag), Check::Access, |slot| {
        let mut object = slot.last.get().0..slot.last.get().1;
        if !object.contains(&base) {
            object = objects::around(base)?;
            // Another frame may have another array in the same place.
            if !objects::is_on_stack(base) {
                slot.last.set((object.start, object.end));
            }
        }
        Some(len()).filter(|&len| len != 0).map(|len| Margin::of_access(address, len, object))
    });
}

#[inline(never)]
fn operation(site: usize, tag: u32, left: i64, right: i64, info: u32) {
    let (site, tag) = or_caller(site, tag);
    let Some(operation) = Operation::from_wire(info & 0xff).filter(|_| site != 0) else { return };
    let of = |limit| Margin::of_size(left as u64, right as u64, limit);
    measure(key(site, tag), operation.check(), |_| match operation {
        Operation::Allocate => Some(of(HEAP.limit())),
        _ => Some(Margin::of_operation(operation, info >> 8, left, right)),
    });
    if operation == Operation::Allocate {
        measure(CheckTag::HEAP.key(0), Check::Heap, |_| Some(of(HEAP.room())));
    }
}

pub fn stack(site: usize, tag: u32, frame: usize) {
    // Unlike the stack's bottom, its limit does not depend on the size of the environment.
    let room =
        PROCESS.stack_limit.get().min(layout::MAX_STACK).saturating_sub(PROCESS.stack().end - frame) as i64;
    measure(key(site, tag), Check::Stack, |_| Some(Margin { low: i64::MAX, high: room }));
}

#[inline(never)]
fn pointer(site: usize, tag: u32, pointer: usize) {
    measure(key(site, tag), Check::Lifetime, |slot| {
        let table = &HEAP.small.table;
        let before = table.get(slot.last.get().0.wrapping_sub(1));
        let chunk = match before.filter(|chunk| chunk.range().contains(&pointer)) {
            Some(chunk) => chunk,
            None => {
                let index = chunks::find(table, pointer)?;
                slot.last.set((index + 1, 0));
                &table[index]
            }
        };
        let steps = if chunk.is_live() { before.filter(|before| !before.is_live()).map(|_| 1)? } else { 0 };
        Some(Margin { low: i64::MAX, high: steps })
    });
}

export! {
    /// `base` is the pointer that `address` was computed from, and so tells which object is meant.
    fn __asiago_access(site: usize, tag: u32, base: usize, address: usize, len: usize) {
        if is_measuring() {
            access(site, tag, base, address, move || len);
        }
    }

    /// Up to `limit` characters of `from` and a terminator go to `address`, or to the end of the string there.
    fn __asiago_access_string(
        site: usize, tag: u32, base: usize, address: usize, from: usize, limit: usize, appends: u32,
    ) {
        if is_measuring() {
            access(site, tag, base, address, move || {
                let length = real!(strnlen: fn(usize, usize) -> usize);
                let present = if appends != 0 { length(address, usize::MAX) } else { 0 };
                present + length(from, limit) + 1
            });
        }
    }

    /// `info` is an `Operation`, and above it the width in bits.
    fn __asiago_operation(site: usize, tag: u32, left: i64, right: i64, info: u32) {
        if is_measuring() {
            operation(site, tag, left, right, info);
        }
    }

    fn __asiago_caller(site: usize, tag: u32) {
        state().margins.caller.set((site, tag));
    }

    /// The program has taken this pointer out of memory, and may use it.
    fn __asiago_pointer(site: usize, tag: u32, address: usize) {
        if layout::HEAP.contains(&address) && is_measuring() {
            pointer(site, tag, address);
        }
    }
}
