//! What the sensors would have learnt from the prelude, had the run not started at a checkpoint.

use core::cell::Cell;

use asiago_abi::mix;

use super::objects;
use crate::{checkpoint, layout};

const SLOTS: usize = 1 << 18;
const PROBES: usize = 64;

/// A comparison's key, or 0, and how often it ran.
type Slot = (Cell<u64>, Cell<u64>);

const _: () =
    assert!(SLOTS * size_of::<Slot>() <= layout::PRELUDE_SENSORS.end - layout::PRELUDE_SENSORS.start);

/// The comparison's slot, or the free one that it would get, with its key.
fn find(block: u32, nth: u32) -> Option<(&'static Slot, u64)> {
    // SAFETY: the area is reserved for this table, and all zeros is an empty one.
    let table = unsafe { &*(layout::PRELUDE_SENSORS.start as *const [Slot; SLOTS]) };
    let key = (u64::from(block) << 32 | u64::from(nth)) + 1;
    let mut slots = (0..PROBES).map(|step| &table[(mix(key, 0) as usize).wrapping_add(step) % SLOTS]);
    slots.find(|slot| [0, key].contains(&slot.0.get())).map(|slot| (slot, key))
}

pub fn count_execution(block: u32, nth: u32) {
    if let Some((slot, key)) = find(block, nth) {
        slot.0.set(key);
        slot.1.update(|it| it + 1);
    }
}

/// How many executions of a comparison this run has skipped. Taint, which names them, counts from the start.
pub fn skipped_executions(block: u32, nth: u32) -> u64 {
    if checkpoint::is_passed() { find(block, nth).map_or(0, |(slot, _)| slot.1.get()) } else { 0 }
}

/// Call it at the checkpoint.
pub fn end() {
    objects::keep_locals();
}
