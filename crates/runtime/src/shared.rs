//! The memory that a server shares with the engine. Only a server maps it, and any bits are valid in it.

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, AtomicU64};

use asiago_abi::{MAX_BATCH, MAX_BATCH_BYTES, Muted, Sensors, Shared, Suspect};

pub const SHARED: *mut Shared = crate::layout::SHARED as *mut Shared;

/// A field that the runtime may write, as a cell.
macro_rules! shared {
    ($($field:tt).+) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the field is mapped, and is only ever reached as a cell.
        unsafe { $crate::shared::as_cell(&raw mut (*$crate::shared::SHARED).$($field).+) }
    }};
}

/// The same for a field of the header.
macro_rules! header {
    ($field:ident) => {
        shared!(header.$field)
    };
}

#[inline(always)]
pub unsafe fn as_cell<T>(field: *mut T) -> &'static Cell<T> {
    // SAFETY: a cell has the layout of its value; the rest is the caller's care.
    unsafe { &*field.cast() }
}

/// Defines a function for each field that is atomic, or that the runtime only reads.
macro_rules! fields {
    ($($name:ident: $type:ty = $($field:ident).+;)*) => {$(
        #[inline(always)]
        pub fn $name() -> &'static $type {
            // SAFETY: the field is mapped, and the engine writes a plain one only between batches.
            unsafe { &(*SHARED).$($field).+ }
        }
    )*};
}

fields! {
    inputs: [u8; MAX_BATCH_BYTES] = inputs;
    ends: [u32; MAX_BATCH] = ends;
    muted: Muted = muted;
    sensors: Sensors = sensors;
    input_path: [u8] = header.input_path;
    target_edges: [u32] = header.target_edges;
    serial: AtomicU64 = header.serial;
    stop: AtomicU32 = header.stop;
    runner: AtomicU32 = header.runner;
    interrupt: AtomicU32 = header.interrupt;
    interrupt_serial: AtomicU64 = header.interrupt_serial;
}

/// The suspects of the run in progress.
#[inline(always)]
pub fn pending() -> impl Iterator<Item = &'static Cell<Suspect>> {
    header!(pending).as_array_of_cells().iter().take(header!(pending_count).get() as usize)
}
