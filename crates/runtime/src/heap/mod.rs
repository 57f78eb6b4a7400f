//! The heap: redzones and a quarantine as in stock ASan, without allocation stacks.

use core::cell::Cell;

mod allocate;
mod c;
mod cxx;
mod large;
mod runs;

use asiago_abi::Sanitizer;

pub use self::allocate::*;
pub use self::runs::*;
use crate::arch::PAGE;
use crate::cell::Global;
use crate::persistent::PROCESS;
use crate::tables::chunks::{self, Chunk, Chunks, State};
use crate::tables::slab::Slab;
use crate::{flavor, layout, lock, metadata, report, sys};

/// Stock ASan calls anything from this size on `allocation-size-too-big`.
const MAX_SIZE: usize = 1 << 40;
/// Unused heap stays mapped and poisoned this far beyond the last chunk, and faults after that.
const HEADROOM: usize = 256 << 10;

pub struct Heap {
    pub small: Chunks,
    pub large: large::Blocks,
    live_bytes: usize,
    limit: usize,
    /// The limit for one block.
    largest: Cell<usize>,
    /// A request for more than this fails, where one over a limit is always a bug.
    supported: usize,
    /// Numbers the runs of one process.
    pub epoch: Cell<u32>,
    /// How many blocks of this epoch could be leaks.
    pub unfreed: Cell<usize>,
    /// Positive between `__lsan_disable` and `__lsan_enable`.
    pub ignoring: Cell<isize>,
    spaced_until: usize,
    /// The top that runs start with.
    floor: usize,
    /// How many chunks are no run's own.
    pub floor_chunks: usize,
    prelude: Prelude,
    /// Where a reset cuts the mapped heap back to.
    ceiling: usize,
}

/// How far the heap's pages reach. The kernel knows this too, so a reset must not rewind it.
pub struct Extent {
    mapped: Cell<usize>,
    /// Memory from here on is still zero.
    used: Cell<usize>,
    last_grown: Cell<usize>,
    expected: Cell<usize>,
}

pub static HEAP: Global<Heap> = Global::new(Heap {
    // SAFETY: the area is reserved at start-up for this table alone.
    small: Chunks::new(unsafe { Slab::new(layout::CHUNKS) }, layout::HEAP.start + PAGE, 256 << 20),
    large: large::Blocks::new(),
    live_bytes: 0,
    limit: usize::MAX,
    largest: Cell::new(usize::MAX),
    supported: MAX_SIZE - 1,
    epoch: Cell::new(0),
    unfreed: Cell::new(0),
    ignoring: Cell::new(0),
    spaced_until: 0,
    floor: 0,
    floor_chunks: 0,
    prelude: Prelude::NONE,
    ceiling: 0,
});

pub fn init() {
    sys::reserve(layout::HEAP, libc::PROT_NONE);
    sys::reserve(layout::LARGE_HEAP, libc::PROT_NONE);
    PROCESS.flavor.heap.mapped.set(layout::HEAP.start);
    PROCESS.flavor.heap.used.set(layout::HEAP.start);
}

pub fn configure(limit: usize) {
    // SAFETY: there is one thread, and it is in no other function of the heap.
    let heap = unsafe { HEAP.get_mut() };
    heap.limit = limit;
    if let megabytes @ 1.. = flavor::options().max_allocation_size_mb {
        heap.supported = megabytes.saturating_mul(1 << 20).min(MAX_SIZE - 1);
    }
    heap.small.set_quarantine_limit(flavor::options().quarantine_size_mb.saturating_mul(1 << 20));
}

pub fn limit_one_block(bytes: usize) {
    HEAP.largest.set(bytes);
}

#[cold]
fn grow(top: usize) -> bool {
    let extent = &PROCESS.flavor.heap;
    let more =
        extent.mapped.get()..(top + 2 * HEADROOM + (top - layout::HEAP.start) / 8).next_multiple_of(PAGE);
    if more.end > layout::HEAP.end || !sys::protect(more.clone(), sys::READ_WRITE) {
        return false;
    }
    extent.mapped.set(more.end);
    metadata::vacant(more);
    true
}

impl Heap {
    /// The most that the live blocks may take together.
    pub fn limit(&self) -> usize {
        self.limit.min(MAX_SIZE)
    }

    pub fn room(&self) -> usize {
        self.limit().saturating_sub(self.live_bytes)
    }

    /// The chunk whose block holds `address`.
    pub fn holding(&self, address: usize) -> Option<&Chunk> {
        let table = self.table_for(address);
        chunks::find(table, address).map(|index| &table[index])
    }

    pub fn nearest(&self, address: usize) -> Option<&Chunk> {
        let table = self.table_for(address);
        let after = table.partition_point(|chunk| chunk.block <= address);
        let gap =
            |chunk: &&Chunk| chunk.block.saturating_sub(address) + address.saturating_sub(chunk.range().end);
        table[after.saturating_sub(1)..].iter().take(2).min_by_key(gap)
    }

    /// The index, in the table for its address, of the chunk whose block starts at `block`.
    #[inline(always)]
    fn index_of(&self, block: usize) -> Option<usize> {
        if (layout::HEAP.start + PAGE..self.small.top).contains(&block) {
            // SAFETY: the heap is mapped up to its top. The program may have overwritten the word, so it
            // is only a hint.
            let index = unsafe { (block as *const u32).sub(1).read_unaligned() } as usize;
            if self.small.table.get(index).is_some_and(|chunk| chunk.block == block) {
                return Some(index);
            }
        }
        let table = self.table_for(block);
        chunks::find(table, block).filter(|&index| table[index].block == block)
    }

    #[inline(always)]
    fn table_for(&self, address: usize) -> &[Chunk] {
        if address < layout::HEAP.end { &self.small.table } else { &self.large.table }
    }

    /// The live chunk that the program is about to free.
    #[inline(always)]
    fn to_free(&self, block: usize) -> (usize, Chunk) {
        let Some(index) = self.index_of(block) else { report::fatal(Sanitizer::Address, "bad-free") };
        let chunk = self.table_for(block)[index].clone();
        if !chunk.is_live() {
            report::fatal(Sanitizer::Address, "double-free");
        }
        (index, chunk)
    }

    /// Takes a live block out of the leak check.
    pub fn ignore(&mut self, address: usize) {
        let table = if address < layout::HEAP.end { &mut self.small.table } else { &mut self.large.table };
        let chunk = chunks::find(table, address).map(|index| &mut table[index]);
        if let Some(chunk) = chunk.filter(|chunk| chunk.state == State::Live) {
            chunk.state = State::Ignored;
            self.unfreed.update(|it| it - usize::from(chunk.epoch == self.epoch.get()));
        }
    }
}

/// Whether a fault at `address` is a use of a large block after its free.
pub fn is_freed(address: usize) -> bool {
    layout::LARGE_HEAP.contains(&address) && HEAP.holding(address).is_some_and(|chunk| !chunk.is_live())
}

/// The code that allocated the block nearest to `address`, or 0.
#[cold]
pub fn site_near(address: usize) -> usize {
    let _guard = lock::HEAP.hold();
    HEAP.nearest(address).filter(|_| layout::ARENA.contains(&address)).map_or(0, |chunk| chunk.site as usize)
}

pub fn readable_end(address: usize) -> Option<usize> {
    let mapped = layout::HEAP.start..PROCESS.flavor.heap.mapped.get();
    if mapped.contains(&address) {
        return Some(mapped.end);
    }
    let _guard = lock::HEAP.hold();
    HEAP.holding(address).filter(|chunk| chunk.is_live()).map(|chunk| chunk.range().end)
}
