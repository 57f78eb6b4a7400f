//! Closes the gates of the hooks that the coming command has no use for.

use asiago_abi::{Command, GATE_SLOTS, Gate, Sense, Want};

use super::block_of;
use crate::persistent::PROCESS;
use crate::shared;

pub fn set_gates(command: Command) {
    let (gates, sensors) = (&PROCESS.gates, shared::sensors());
    let open = |slot: usize, gate: Gate| gates[slot % GATE_SLOTS].update(|it| it & !(gate as u8));
    let open_block = |block: u32, gate| open(block.wrapping_sub(block_of(0)) as usize, gate);
    let is_measuring = sensors.sense == Sense::Margins as u32;
    let only_checks = sensors.only_checks().filter(|_| is_measuring);
    let everywhere = [
        (Gate::Comparisons, header!(want).get() == Want::Comparisons as u32),
        (Gate::Checks, is_measuring && only_checks.is_none()),
        (Gate::Entries, is_measuring),
    ];
    // The search for a checkpoint listens to the prelude's hooks.
    let closed = everywhere.into_iter().filter(|&(_, is_open)| !is_open && command != Command::Checkpoint);
    let closed = closed.fold(0, |closed, (gate, _)| closed | gate as u8);
    gates.iter().for_each(|slot| slot.set(closed));
    sensors.armed().for_each(|block| open_block(block, Gate::Comparisons));
    if let Some(blocks) = only_checks {
        blocks.for_each(|block| open_block(block, Gate::Checks));
        // The C++ library's glue passes no site.
        open(0, Gate::Checks);
    }
}
