//! Blocks with pages of their own. A freed one gives its memory back at once and its addresses never, so a
//! use of it faults however late it comes.

use core::ops::Range;

use crate::books::chunks::{Chunk, Family, State};
use crate::books::slab::Slab;
use crate::metadata::{self, Contents};
use crate::sys::{self, PAGE};
use crate::{kept, layout};

/// The system calls and first page faults of one block, in units of work.
const WORK: u64 = 2000;

pub struct Blocks {
    pub table: Slab<Chunk>,
    top: usize,
    /// Blocks below this are part of the snapshot.
    floor: usize,
    /// The newest block, until it is first cleared.
    fresh: Range<usize>,
}

/// A block with a page of redzone on each side.
fn pages(block: Range<usize>) -> Range<usize> {
    block.start - PAGE..block.end.next_multiple_of(PAGE) + PAGE
}

impl Blocks {
    pub const fn new() -> Self {
        // SAFETY: the area is reserved at start-up for this table alone.
        let table = unsafe { Slab::new(layout::LARGE_CHUNKS) };
        Self { table, top: layout::LARGE_HEAP.start, floor: layout::LARGE_HEAP.start, fresh: 0..0 }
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
        (self.top, self.fresh) = (pages.end, chunk.range());
        metadata::guard(pages, chunk.range(), contents);
        kept::get().work += WORK;
        let index = self.table.push(chunk)?;
        Some(&mut self.table[index])
    }

    #[cold]
    pub fn free(&mut self, index: usize) {
        let chunk = &mut self.table[index];
        chunk.state = State::Freed;
        self.fresh = 0..0;
        if chunk.block < self.floor {
            metadata::freed(chunk.block, chunk.size);
        } else {
            sys::remap(pages(chunk.range()), libc::PROT_NONE);
            metadata::forget(pages(chunk.range()));
        }
    }

    /// Whether `range` lies in the newest block, which nothing has cleared yet. It then counts as cleared.
    pub fn take_fresh(&mut self, range: &Range<usize>) -> bool {
        let fresh = core::mem::take(&mut self.fresh);
        fresh.start <= range.start && range.end <= fresh.end
    }

    pub fn freeze(&mut self) {
        (self.floor, self.fresh) = (self.top, 0..0);
    }

    #[inline(always)]
    pub fn rewind(&self) {
        if self.top > self.floor {
            sys::remap(self.floor..self.top, libc::PROT_NONE);
            metadata::rewind(self.floor..self.top);
        }
    }

    pub fn is_worn(&self) -> bool {
        self.top - layout::LARGE_HEAP.start > layout::LARGE_HEAP.len() / 8
    }
}
