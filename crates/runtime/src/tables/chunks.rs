//! Which addresses of a heap belong to which block.
//!
//! A chunk is a block with its redzones. Chunks are cut from the top of one dense area, so a short run
//! touches few pages and is undone by lowering the top. A freed chunk waits in the quarantine, and only
//! after that is it used again, for a block of the same size class.

use core::cell::Cell;
use core::ops::Range;

use super::slab::Slab;

/// The alignment of every block, and the smallest redzone.
pub const ALIGNMENT: usize = 16;
const CLASSES: usize = 128;
const NONE: u32 = u32::MAX;

/// The kind of function that a block came from, and above that the alignment that `new` was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family(u8);

impl Family {
    pub const MALLOC: Self = Self(0);
    pub const NEW: Self = Self(1);
    pub const NEW_ARRAY: Self = Self(2);

    /// Like stock ASan, it tells apart the alignments from 8 to 512, and takes a smaller one for none.
    pub const fn aligned(self, alignment: usize) -> Self {
        match alignment {
            0..8 => self,
            8..512 => Self(self.0 | (alignment.ilog2() as u8) << 2),
            _ => Self(self.0 | 9 << 2),
        }
    }

    /// The same, without regard to whether an alignment was asked for.
    pub const fn unaligned(self) -> Self {
        Self(self.0 & 3)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Live,
    /// Live, and never a leak.
    Ignored,
    Freed,
}

#[derive(Clone, Debug)]
#[repr(C)]
pub struct Chunk {
    pub block: usize,
    pub size: usize,
    /// The code that asked for it.
    pub site: u32,
    /// The run that asked for it.
    pub epoch: u32,
    /// While freed, the next in its list. While live, the leak check's mark.
    pub link: Cell<u32>,
    class: u8,
    /// The chunk starts `1 << left_shift` bytes before the block.
    left_shift: u8,
    pub family: Family,
    pub state: State,
}

impl Chunk {
    pub const fn new(block: usize, size: usize, family: Family) -> Self {
        Self {
            block,
            size,
            site: 0,
            epoch: 0,
            link: Cell::new(0),
            class: 0,
            left_shift: 0,
            family,
            state: State::Live,
        }
    }

    pub fn range(&self) -> Range<usize> {
        self.block..self.block + self.size
    }

    pub fn is_live(&self) -> bool {
        self.state != State::Freed
    }
}

/// The redzone on each side of a block: stock ASan's size for it, and 32 where that is 16.
#[inline(always)]
pub const fn redzone(size: usize) -> usize {
    match size {
        0..=96 => 32,
        97..=448 => 64,
        449..=3968 => 128,
        3969..=16128 => 256,
        16129..=32256 => 512,
        32257..=64512 => 1024,
        _ => 2048,
    }
}

/// The size class for `bytes`, and its size: steps of 16 up to 256, then four steps to each doubling.
#[inline(always)]
const fn class_of(bytes: usize) -> (usize, usize) {
    if bytes <= 256 {
        let steps = bytes.div_ceil(16);
        return (steps, steps * 16);
    }
    let shift = (bytes - 1).ilog2() as usize - 2;
    let steps = ((bytes - 1) >> shift) + 1;
    (4 * shift + steps - 12, steps << shift)
}

/// The chunk of an address-ordered table whose block holds `address`. An empty block holds its start.
pub fn find(table: &[Chunk], address: usize) -> Option<usize> {
    let index = table.partition_point(|chunk| chunk.block <= address).checked_sub(1)?;
    (address - table[index].block < table[index].size.max(1)).then_some(index)
}

pub struct Chunks {
    /// In the order of their addresses.
    pub table: Slab<Chunk>,
    /// The end of the last chunk.
    pub top: usize,
    quarantine_limit: usize,
    quarantine_bytes: usize,
    oldest: u32,
    newest: u32,
    any_free: bool,
    free_lists: [u32; CLASSES],
}

impl Chunks {
    pub const fn new(table: Slab<Chunk>, start: usize, quarantine_limit: usize) -> Self {
        Self {
            table,
            top: start,
            quarantine_limit,
            quarantine_bytes: 0,
            oldest: NONE,
            newest: NONE,
            any_free: false,
            free_lists: [NONE; CLASSES],
        }
    }

    pub fn set_quarantine_limit(&mut self, bytes: usize) {
        self.quarantine_limit = bytes;
    }

    /// Gives the index of a live chunk, or nothing when the table is full.
    #[inline(always)]
    pub fn allocate(&mut self, size: usize, alignment: usize, family: Family) -> Option<usize> {
        // The next chunk's left redzone completes this one's right redzone.
        let left = redzone(size);
        let (class, bytes) = class_of(left + size + (left - redzone(0)));
        let chunk = |block| Chunk {
            class: class as u8,
            left_shift: left.ilog2() as u8,
            ..Chunk::new(block, size, family)
        };
        if self.any_free && self.free_lists[class % CLASSES] != NONE {
            let index = self.free_lists[class] as usize;
            let old = &self.table[index];
            let block = old.block - (1 << old.left_shift) + left;
            if block.is_multiple_of(alignment) {
                self.free_lists[class] = old.link.get();
                self.table[index] = chunk(block);
                return Some(index);
            }
        }
        let block = (self.top + left + alignment - 1) & !(alignment - 1);
        let index = self.table.push(chunk(block))?;
        self.top = block - left + bytes;
        Some(index)
    }

    /// Puts a live chunk in the quarantine. `expired` hears of each chunk that this pushes out of it.
    #[inline(always)]
    pub fn free(&mut self, index: usize, expired: impl FnMut(&Chunk)) {
        let chunk = &mut self.table[index];
        chunk.state = State::Freed;
        chunk.link.set(NONE);
        self.quarantine_bytes += chunk.size.max(ALIGNMENT);
        match self.table.get_mut(self.newest as usize) {
            Some(newest) => newest.link.set(index as u32),
            None => self.oldest = index as u32,
        }
        self.newest = index as u32;
        if self.quarantine_bytes > self.quarantine_limit {
            self.drain(expired);
        }
    }

    #[cold]
    fn drain(&mut self, mut expired: impl FnMut(&Chunk)) {
        while self.quarantine_bytes > self.quarantine_limit {
            let index = self.oldest;
            let chunk = &mut self.table[index as usize];
            expired(chunk);
            self.quarantine_bytes -= chunk.size.max(ALIGNMENT);
            self.oldest = chunk.link.replace(self.free_lists[usize::from(chunk.class)]);
            self.free_lists[usize::from(chunk.class)] = index;
            if self.oldest == NONE {
                self.newest = NONE;
            }
        }
        self.any_free = true;
    }

    /// Leaves the freed chunks poisoned for good, so that later runs write only above the top.
    pub fn retire_freed(&mut self) {
        (self.quarantine_bytes, self.oldest, self.newest) = (0, NONE, NONE);
        self.free_lists = [NONE; CLASSES];
        self.any_free = false;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tables::slab::room;

    const QUARANTINE: usize = 20_000;

    fn chunks(memory: &mut [u64]) -> Chunks {
        // SAFETY: each test keeps the memory, and leaves it alone.
        Chunks::new(unsafe { Slab::new(room(memory)) }, 1 << 20, QUARANTINE)
    }

    const fn size_of_class(class: usize) -> usize {
        if class <= 16 { class * 16 } else { (4 + class % 4) << (class / 4 + 2) }
    }

    #[test]
    fn a_class_has_one_size_that_is_large_enough() {
        for bytes in (1..70_000).chain([1 << 20, (1 << 21) - 1]) {
            let (class, size) = class_of(bytes);
            assert!(class < CLASSES && size >= bytes && size.is_multiple_of(ALIGNMENT));
            assert_eq!(size, size_of_class(class));
        }
    }

    #[test]
    fn memory_is_used_again_after_the_quarantine() {
        let mut memory = vec![0; 1 << 12];
        let mut heap = chunks(&mut memory);
        for _ in 0..100_000 {
            let index = heap.allocate(1000, ALIGNMENT, Family::MALLOC).unwrap();
            heap.free(index, |_| ());
        }
        assert!(heap.top - (1 << 20) < 2 * QUARANTINE);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn blocks_keep_their_redzones_and_their_quarantine(
            steps in prop::collection::vec((prop_oneof![0..130usize, 0..5000usize], 4..9u32, any::<Option<usize>>()), 300),
        ) {
            let mut memory = vec![0; 1 << 12];
            let mut heap = chunks(&mut memory);
            let (mut live, mut waiting) = (Vec::new(), VecDeque::<Range<usize>>::new());
            for (size, alignment_shift, victim) in steps {
                let index = heap.allocate(size, 1 << alignment_shift, Family::NEW).unwrap();
                let new = heap.table[index].clone();
                prop_assert!(new.block.is_multiple_of(1 << alignment_shift) && new.range().end <= heap.top);
                for other in live.iter().map(|&other: &usize| heap.table[other].range()).chain(waiting.clone()) {
                    let gap = redzone(size).max(redzone(other.len()));
                    prop_assert!(other.end + gap <= new.block || new.range().end + gap <= other.start);
                }
                prop_assert_eq!(find(&heap.table, new.block + size / 2), Some(index));
                prop_assert_eq!(find(&heap.table, new.block - 1), None);
                live.push(index);
                if let Some(victim) = victim {
                    let index = live.swap_remove(victim % live.len());
                    waiting.push_back(heap.table[index].range());
                    heap.free(index, |expired| {
                        assert!(waiting.iter().map(|range| range.len().max(ALIGNMENT)).sum::<usize>() > QUARANTINE);
                        assert_eq!(waiting.pop_front(), Some(expired.range()));
                    });
                }
            }
        }
    }
}
