//! Blocks with pages of their own. A freed one gives its memory back at once and its addresses never, so a
//! use of it faults however late it comes.

use core::ops::Range;

use crate::arch::PAGE;
use crate::metadata::{self, Contents};
use crate::persistent::{Mode, PROCESS};
use crate::reset::unmapped;
use crate::tables::chunks::{self, Chunk, Family, State};
use crate::tables::slab::Slab;
use crate::{checkpoint, layout, sys};

/// The system calls and first page faults of one block, in units of work.
const WORK: u64 = 2000;

/// How many clearings without touching a page each new block earns. Layers of wrappers may clear it once each,
/// but a buffer that is filled and cleared over and over is better off keeping its pages.
const LAZY_CLEARINGS: u32 = 3;

pub struct Blocks {
    pub table: Slab<Chunk>,
    top: usize,
    /// Blocks below this are part of the snapshot.
    floor: usize,
    /// Those below this are set-up's, and the others of the snapshot a prelude's.
    set_up_top: usize,
    lazy_clearings: u32,
}

/// A block with a page of redzone on each side.
fn pages(block: Range<usize>) -> Range<usize> {
    block.start - PAGE..block.end.next_multiple_of(PAGE) + PAGE
}

impl Blocks {
    pub const fn new() -> Self {
        // SAFETY: the area is reserved at start-up for this table alone.
        let table = unsafe { Slab::new(layout::LARGE_CHUNKS) };
        let top = layout::LARGE_HEAP.start;
        Self { table, top, floor: top, set_up_top: top, lazy_clearings: 0 }
    }

    #[cold]
    pub fn allocate(
        &mut self,
        size: usize,
        alignment: usize,
        family: Family,
        contents: Contents,
    ) -> Option<&mut Chunk> {
        let chunk = Chunk::new((self.top + PAGE).next_multiple_of(alignment.max(PAGE)), size, family);
        let pages = pages(chunk.range());
        if pages.end > layout::LARGE_HEAP.end || !sys::protect(pages.clone(), sys::READ_WRITE) {
            return None;
        }
        (self.top, self.lazy_clearings) = (pages.end, self.lazy_clearings.saturating_add(LAZY_CLEARINGS));
        metadata::guard(pages, chunk.range(), contents);
        PROCESS.add_work(WORK);
        let index = self.table.push(chunk)?;
        Some(&mut self.table[index])
    }

    #[cold]
    pub fn free(&mut self, index: usize) {
        let comes_back = self.comes_back(self.table[index].block);
        let chunk = &mut self.table[index];
        chunk.state = State::Freed;
        if chunk.block < self.set_up_top || comes_back {
            if !(comes_back && unmapped::hide_block(pages(chunk.range()))) {
                metadata::freed(chunk.block, chunk.size);
            }
        } else {
            sys::remap(pages(chunk.range()), libc::PROT_NONE);
            metadata::forget(pages(chunk.range()));
        }
    }

    /// Gives the whole pages of `range` back, so that they read as zeros, if it lies in a live block of this run.
    pub fn try_discard(&mut self, range: &Range<usize>) -> Option<Range<usize>> {
        let chunk = &self.table[chunks::find(&self.table, range.start)?];
        if !chunk.is_live() || chunk.block < self.set_up_top || range.end > chunk.range().end {
            return None;
        }
        self.lazy_clearings = self.lazy_clearings.checked_sub(1)?;
        if self.comes_back(chunk.block) {
            checkpoint::note_clearing(range.len());
            return None;
        }
        let pages = range.start.next_multiple_of(PAGE)..range.end & !(PAGE - 1);
        // Locked pages are not given back.
        sys::discard(pages.clone()).then_some(pages)
    }

    /// The addresses of the prelude's blocks.
    pub fn prelude(&self) -> Range<usize> {
        self.set_up_top..self.floor
    }

    /// Whether the block is a prelude's, and the next run needs its pages as they are.
    fn comes_back(&self, block: usize) -> bool {
        self.prelude().contains(&block) && PROCESS.mode.get() == Mode::Snapshot
    }

    pub fn raise_floor(&mut self) {
        self.floor = self.top;
    }

    pub fn freeze(&mut self) {
        (self.set_up_top, self.lazy_clearings) = (self.top, 0);
    }

    #[inline(always)]
    pub fn rewind(&self) {
        if self.top > self.floor {
            sys::remap(self.floor..self.top, libc::PROT_NONE);
            metadata::rewind(self.floor..self.top);
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.top - layout::LARGE_HEAP.start > layout::LARGE_HEAP.len() / 8
    }
}
