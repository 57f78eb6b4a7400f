//! The hooks of the trace variant: the log of comparisons and calls, the probe, and margins.
//!
//! The run loop knows nothing of them. Their state lies outside the snapshot and holds the serial of the run
//! that it belongs to, and a result is a record that is improved in place, so it outlasts a crash.

pub mod gates;
pub mod margin;
pub mod objects;
pub mod operands;
pub mod prelude;
mod probe;
mod recursion;
pub mod trace;
mod watch;

use core::sync::atomic::Ordering;

use asiago_abi::Want;

use crate::persistent::PROCESS;
use crate::{layout, shared};

#[repr(C)]
struct State {
    probe: probe::State,
    watch: watch::State,
    objects: objects::State,
    recursion: recursion::State,
    margins: margin::State,
}

const _: () = assert!(size_of::<State>() <= layout::SENSORS.end - layout::SENSORS.start);

fn state() -> &'static State {
    // SAFETY: the area is reserved for it, and all zeros is a valid value.
    unsafe { &*(layout::SENSORS.start as *const State) }
}

/// Compiled code names a block by an address, which the link works out.
#[inline(always)]
pub fn block_of(site: usize) -> u32 {
    unsafe extern "C" {
        static __asiago_blocks: u8;
    }
    site.wrapping_sub(&raw const __asiago_blocks as usize) as u32
}

/// Tells this run from all others. It is never 0.
pub fn serial() -> u64 {
    shared::serial().load(Ordering::Relaxed)
}

#[inline(always)]
pub fn is_logging() -> bool {
    PROCESS.is_server.get() && header!(want).get() == Want::Comparisons as u32 && PROCESS.running.get()
}

#[inline(always)]
fn may_be_armed(site: usize) -> bool {
    PROCESS.is_server.get()
        && (shared::sensors().may_be_armed(block_of(site)) || crate::checkpoint::is_sought())
}

/// The block's place among the armed ones.
fn armed_place(site: usize) -> Option<usize> {
    shared::sensors().place_of(block_of(site)).filter(|_| PROCESS.running.get())
}
