//! The heap from one run to the next: where set-up ends, and how a reset undoes the rest.

use core::ops::Range;

use super::{HEADROOM, HEAP, Heap, grow};
use crate::arch::PAGE;
use crate::persistent::PROCESS;
use crate::{flavor, layout, lock, metadata, sys};

/// What a reset leaves mapped above the snapshot's top.
const KEEP: usize = 64 << 20;
/// Stock ASan keeps size classes apart, so a block that is alone in its class has a wide redzone. The
/// first chunks of each run get extra room to match.
const SPACED_CHUNKS: usize = 48;

/// The small blocks from before a checkpoint. They are in the snapshot, and yet each run's own.
pub struct Prelude {
    small: Range<usize>,
    /// The number of small chunks at its end, and how many blocks were then unfreed.
    chunks: usize,
    unfreed: usize,
}

impl Prelude {
    pub const NONE: Self = Self { small: 0..0, chunks: 0, unfreed: 0 };
}

/// Blocks from now on are a new run's.
pub fn next_epoch() {
    let _guard = lock::HEAP.hold();
    let heap = &*HEAP;
    heap.epoch.set(heap.epoch.get().wrapping_add(1));
    heap.unfreed.set(0);
}

/// Ends set-up: all that is allocated so far is there at the start of every run.
pub fn freeze() {
    // SAFETY: there is one thread, and it is in no other function of the heap.
    let heap = unsafe { HEAP.get_mut() };
    heap.small.table.iter_mut().chain(heap.large.table.iter_mut()).for_each(|chunk| chunk.epoch = 0);
    heap.large.freeze();
    heap.floor_chunks = heap.small.table.len();
    heap.epoch.set(1);
    heap.unfreed.set(0);
    heap.spaced_until = heap.floor_chunks + SPACED_CHUNKS;
    raise_floor(heap);
}

/// At a checkpoint, in place of a second [`freeze`].
pub fn end_prelude() {
    // SAFETY: there is one thread, and it is in no other function of the heap.
    let heap = unsafe { HEAP.get_mut() };
    let start = heap.floor;
    raise_floor(heap);
    heap.prelude =
        Prelude { small: start..heap.floor, chunks: heap.small.table.len(), unfreed: heap.unfreed.get() };
}

/// The addresses of the prelude's small and large blocks.
#[inline(always)]
pub fn prelude() -> [Range<usize>; 2] {
    [HEAP.prelude.small.clone(), HEAP.large.prelude()]
}

/// Has the prelude's blocks count as set-up's, in a run that a guard has turned away.
pub fn disown_prelude() {
    // SAFETY: the harness has started no thread, and this one is in no other function of the heap.
    let heap = unsafe { HEAP.get_mut() };
    heap.floor_chunks = heap.prelude.chunks;
    heap.unfreed.update(|it| it.saturating_sub(heap.prelude.unfreed));
    let large = heap.large.prelude();
    heap.large
        .table
        .iter_mut()
        .filter(|chunk| large.contains(&chunk.block))
        .for_each(|chunk| chunk.epoch = 0);
}

/// Leaves all chunks so far to the snapshot.
fn raise_floor(heap: &mut Heap) {
    heap.small.retire_freed();
    heap.large.raise_floor();
    heap.small.top = heap.small.top.next_multiple_of(PAGE);
    heap.floor = heap.small.top;
    // A child of the fork server would have to grow the heap for each input anew.
    if heap.floor + 4 * HEADROOM > PROCESS.flavor.heap.mapped.get() {
        grow(heap.floor + 2 * HEADROOM);
    }
    // A snapshot holds the whole tree, and so its one redzone for the heap that is mapped now.
    heap.ceiling = PROCESS.flavor.heap.mapped.get() + if flavor::IS_TREE { 0 } else { KEEP };
}

/// How many bytes of chunks this run has added.
pub fn grown() -> usize {
    HEAP.small.top - HEAP.floor
}

/// Expects the next child of the fork server to use as much heap as both of the last two did.
pub fn expect(grown: usize) {
    let extent = &PROCESS.flavor.heap;
    extent.expected.set(grown.min(extent.last_grown.replace(grown)).min(KEEP));
    let top = HEAP.floor + extent.expected.get();
    // A snapshot may be taken up again after a few forks, and cannot go beyond its ceiling.
    if top + HEADROOM > extent.mapped.get() && top + KEEP / 2 < HEAP.ceiling {
        grow(top);
    }
}

/// Faults in, with one call each, the heap that this child is expected to use and its metadata.
pub fn prefault() {
    let (floor, extent) = (HEAP.floor, &PROCESS.flavor.heap);
    let expected = floor..(floor + extent.expected.get()).min(extent.mapped.get());
    metadata::storage(expected.clone()).into_iter().chain([expected]).for_each(sys::populate);
}

/// The small blocks of set-up, and the tables that describe all of its blocks.
pub fn frozen() -> (Range<usize>, [Range<usize>; 2]) {
    let heap = &*HEAP;
    (layout::HEAP.start..heap.small.top, [heap.small.table.span(), heap.large.table.span()])
}

/// Undoes what this run did above the floor. The snapshot then puts back the tables.
#[inline(always)]
pub fn rewind() {
    let heap = &*HEAP;
    if PROCESS.flavor.heap.mapped.get() > heap.ceiling {
        shrink(heap.ceiling);
    }
    metadata::rewind_heap(heap.floor..heap.small.top.min(heap.ceiling));
    heap.large.rewind();
}

#[cold]
fn shrink(end: usize) {
    let extent = &PROCESS.flavor.heap;
    sys::remap(end..extent.mapped.get(), libc::PROT_NONE);
    metadata::rewind(end..extent.mapped.get());
    extent.mapped.set(end);
    extent.used.set(extent.used.get().min(end));
}

/// Whether so much of the address space is gone that the process should make way for a fresh one.
pub fn is_exhausted() -> bool {
    HEAP.large.is_exhausted() || HEAP.small.top - layout::HEAP.start > 4 << 30
}
