//! The heap: redzones and a quarantine as in stock ASan, without allocation stacks.

mod c;
mod cxx;
mod large;

use core::ops::Range;

use asiago_abi::Sanitizer;

use crate::books::chunks::{self, ALIGNMENT, Chunk, Chunks, Family, State};
use crate::books::slab::Slab;
use crate::cell::Global;
use crate::metadata::{self, Contents};
use crate::sys::{self, PAGE};
use crate::{kept, layout, lock, options, raw, report, target};

/// From this size on a block has pages of its own, since clearing it would cost more than faulting in
/// the part that is used.
const LARGE: usize = 1 << 20;
/// Stock ASan calls anything from this size on `allocation-size-too-big`.
const MAX_SIZE: usize = 1 << 40;
/// Unused heap stays mapped and poisoned this far beyond the last chunk, and faults after that.
const HEADROOM: usize = 256 << 10;
/// What a reset leaves mapped above the snapshot's top.
const KEEP: usize = 64 << 20;
/// Stock ASan keeps size classes apart, so a block that is alone in its class has a wide redzone. The
/// first chunks of each run get extra room to match.
const SPACED_CHUNKS: usize = 48;
const SPACING: usize = 128;
/// The input is what is most often overrun, and by the most.
const INPUT_SPACING: usize = 1024;

pub struct Heap {
    pub small: Chunks,
    pub large: large::Blocks,
    live_bytes: usize,
    limit: usize,
    /// The limit for one block.
    largest: usize,
    /// A request for more than this fails, where one over a limit is always a bug.
    supported: usize,
    /// Numbers the runs of one process.
    pub epoch: u32,
    /// How many blocks of this epoch could be leaks.
    pub unfreed: usize,
    /// Positive between `__lsan_disable` and `__lsan_enable`.
    pub ignoring: isize,
    spaced_until: usize,
    /// The top and the number of chunks when set-up ended.
    floor: usize,
    pub floor_chunks: usize,
    /// Where a reset cuts the mapped heap back to.
    ceiling: usize,
}

/// How far the heap's pages reach. The kernel knows this too, so a reset must not rewind it.
pub struct Extent {
    mapped: usize,
    /// Memory from here on is still zero.
    used: usize,
    last_grown: usize,
    expected: usize,
}

pub static HEAP: Global<Heap> = Global::new(Heap {
    // SAFETY: the area is reserved at start-up for this table alone.
    small: Chunks::new(unsafe { Slab::new(layout::CHUNKS) }, layout::HEAP.start + PAGE, 256 << 20),
    large: large::Blocks::new(),
    live_bytes: 0,
    limit: usize::MAX,
    largest: usize::MAX,
    supported: MAX_SIZE - 1,
    epoch: 0,
    unfreed: 0,
    ignoring: 0,
    spaced_until: 0,
    floor: 0,
    floor_chunks: 0,
    ceiling: 0,
});

pub fn init() {
    sys::reserve(layout::HEAP, libc::PROT_NONE);
    sys::reserve(layout::LARGE_HEAP, libc::PROT_NONE);
    kept::get().heap =
        Extent { mapped: layout::HEAP.start, used: layout::HEAP.start, last_grown: 0, expected: 0 };
}

pub fn configure(limit: usize) {
    HEAP.get().limit = limit;
    if let megabytes @ 1.. = options::get().max_allocation_size_mb {
        HEAP.get().supported = megabytes.saturating_mul(1 << 20).min(MAX_SIZE - 1);
    }
    HEAP.get().small.set_quarantine_limit(options::get().quarantine_size_mb.saturating_mul(1 << 20));
}

pub fn limit_one_block(bytes: usize) {
    HEAP.get().largest = bytes;
}

/// Reports a request that cannot be met, or gives the null pointer if the options allow one.
#[cold]
fn refuse(kind: &str) -> usize {
    if !options::get().allocator_may_return_null {
        report::fatal(Sanitizer::Address, kind);
    }
    // SAFETY: every thread has an `errno`.
    unsafe { *libc::__errno_location() = libc::ENOMEM };
    0
}

#[cold]
fn grow(top: usize) -> bool {
    let extent = &mut kept::get().heap;
    let more = extent.mapped..(top + 2 * HEADROOM + (top - layout::HEAP.start) / 8).next_multiple_of(PAGE);
    if more.end > layout::HEAP.end || !sys::protect(more.clone(), sys::READ_WRITE) {
        return false;
    }
    extent.mapped = more.end;
    metadata::vacant(more);
    true
}

#[derive(Clone, Copy)]
pub struct Request {
    pub size: usize,
    pub alignment: usize,
    pub family: Family,
    pub contents: Contents,
    pub site: usize,
}

impl Request {
    #[inline(always)]
    pub const fn malloc(size: usize, site: usize) -> Self {
        Self { size, alignment: ALIGNMENT, family: Family::MALLOC, contents: Contents::Undefined, site }
    }
}

/// Gives the new block, or 0.
#[inline(always)]
pub fn allocate(request: Request) -> usize {
    let Request { size, family, mut contents, site, .. } = request;
    // MSan does not see a library without instrumentation fill its own blocks, and so has to trust them.
    if cfg!(flavor = "memory") && contents == Contents::Undefined && !layout::executable().contains(&site) {
        contents = Contents::Zeros;
    }
    let alignment = request.alignment.max(ALIGNMENT);
    let _guard = lock::HEAP.hold();
    let (heap, kept, options) = (HEAP.get(), kept::get(), options::get());
    if size > heap.supported || alignment >= MAX_SIZE {
        return refuse("allocation-size-too-big");
    }
    if heap.live_bytes + size > heap.limit || size > heap.largest {
        report::fatal(Sanitizer::Address, "out-of-memory");
    }
    let (chunk, stale) = if size < LARGE && alignment < LARGE {
        if heap.small.table.len() < heap.spaced_until {
            heap.small.top += SPACING;
        }
        let Some(index) = heap.small.allocate(size, alignment, family) else {
            return refuse("out-of-memory");
        };
        if heap.small.top + HEADROOM > kept.heap.mapped && !grow(heap.small.top) {
            report::fatal(Sanitizer::Address, "out-of-memory");
        }
        let chunk = &mut heap.small.table[index];
        let stale = chunk.block < kept.heap.used;
        kept.heap.used = kept.heap.used.max(heap.small.top);
        // SAFETY: the word lies in the chunk's left redzone.
        unsafe { *(chunk.block as *mut u32).sub(1) = index as u32 };
        metadata::allocated(chunk.block, size, contents);
        (chunk, stale)
    } else {
        let Some(chunk) = heap.large.allocate(size, alignment, family, contents) else {
            return refuse("out-of-memory");
        };
        (chunk, false)
    };
    // As in a fresh process under stock ASan, a block starts with the fill byte and goes on with zeros.
    let filled = match contents {
        Contents::Undefined if target::has_address_checks() => size.min(options.max_malloc_fill_size),
        Contents::Undefined | Contents::Zeros => 0,
        Contents::Given => size,
    };
    // SAFETY: both ranges lie within the block.
    unsafe {
        if contents == Contents::Undefined {
            raw::fill(chunk.block, options.malloc_fill_byte, filled);
        }
        if stale && filled < size {
            raw::fill(chunk.block + filled, 0, size - filled);
        }
    }
    (chunk.site, chunk.epoch) =
        (if layout::executable().contains(&site) { site as u32 } else { 0 }, heap.epoch);
    if heap.ignoring > 0 || crate::leak::is_excused(site) {
        chunk.state = State::Ignored;
    } else {
        heap.unfreed += 1;
    }
    heap.live_bytes += size;
    kept.work += 8 + (size.min(LARGE) as u64 >> 6);
    chunk.block
}

impl Heap {
    /// The chunk whose block holds `address`.
    pub fn holding(&mut self, address: usize) -> Option<&mut Chunk> {
        let table = if address < layout::HEAP.end { &mut self.small.table } else { &mut self.large.table };
        chunks::find(table, address).map(|index| &mut table[index])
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
        let chunk = self.table_for(block)[index];
        if !chunk.is_live() {
            report::fatal(Sanitizer::Address, "double-free");
        }
        (index, chunk)
    }

    /// Takes a live block out of the leak check.
    pub fn ignore(&mut self, address: usize) {
        let epoch = self.epoch;
        if let Some(chunk) = self.holding(address).filter(|chunk| chunk.state == State::Live) {
            chunk.state = State::Ignored;
            self.unfreed -= usize::from(chunk.epoch == epoch);
        }
    }
}

/// Frees a block. `size` is what a sized `delete` takes it to be.
#[inline(always)]
pub fn free(block: usize, family: Family, size: Option<usize>) {
    if block == 0 {
        return;
    }
    let _guard = lock::HEAP.hold();
    let heap = HEAP.get();
    let (index, chunk) = heap.to_free(block);
    if chunk.family != family && chunk.family.unaligned() != family.unaligned() {
        mismatch("alloc-dealloc-mismatch", options::get().alloc_dealloc_mismatch);
    } else if chunk.family != family || size.is_some_and(|size| size != chunk.size) {
        mismatch("new-delete-type-mismatch", options::get().new_delete_type_mismatch);
    }
    heap.live_bytes -= chunk.size;
    heap.unfreed -= usize::from(chunk.state == State::Live && chunk.epoch == heap.epoch);
    kept::get().work += 6;
    if block < layout::HEAP.end {
        metadata::freed(block, chunk.size);
        heap.small.free(index, |expired| metadata::vacant(expired.range()));
    } else {
        heap.large.free(index);
    }
}

#[cold]
fn mismatch(kind: &str, wanted: bool) {
    if wanted && target::has_address_checks() {
        report::survivable(Sanitizer::Address, kind);
    }
}

/// Always moves the block, so that a pointer to the old one is caught.
pub fn reallocate(old: usize, size: usize, site: usize) -> usize {
    if old == 0 {
        return allocate(Request::malloc(size, site));
    }
    let _guard = lock::HEAP.hold();
    let kept_len = HEAP.get().to_free(old).1.size.min(size);
    let new = if size == 0 { 0 } else { allocate(Request::malloc(size, site)) };
    if new == 0 && size != 0 {
        return 0;
    }
    // SAFETY: both blocks are at least this long.
    unsafe { raw::copy(new, old, kept_len) };
    metadata::moved(new, old, kept_len);
    kept::get().work += kept_len as u64 >> 5;
    free(old, Family::MALLOC, None);
    new
}

/// Zeroes the range if it lies in a new large block, without touching its pages. Programs clear buffers whose size
/// the input gives, and then use little of them.
#[inline(always)]
pub fn clear_lazily(start: usize, len: usize) -> bool {
    #[cold]
    fn clear(range: Range<usize>) -> bool {
        let _guard = lock::HEAP.hold();
        if cfg!(flavor = "memory") || kept::get().kernel.poisoned {
            return false;
        }
        let Some(pages) = HEAP.get().large.try_discard(&range) else { return false };
        // SAFETY: both ends lie within the block.
        unsafe {
            raw::fill(range.start, 0, pages.start - range.start);
            raw::fill(pages.end, 0, range.end - pages.end);
        }
        true
    }
    len >= LARGE && clear(start..start.saturating_add(len))
}

/// A block of the input's exact size, which is no leak.
pub fn copy_input(input: &[u8]) -> usize {
    let _guard = lock::HEAP.hold();
    let heap = HEAP.get();
    // Without a reset the chunks are recycled, and spacing would only pile up.
    let spacing = if heap.epoch == 1 { INPUT_SPACING } else { 0 };
    heap.small.top += spacing;
    heap.ignoring += 1;
    let block = allocate(Request { contents: Contents::Given, ..Request::malloc(input.len(), 0) });
    let heap = HEAP.get();
    heap.ignoring -= 1;
    heap.small.top += spacing;
    if block == 0 {
        report::fatal(Sanitizer::Address, "out-of-memory");
    }
    // SAFETY: the block is new and of this length.
    unsafe { raw::copy(block, input.as_ptr() as usize, input.len()) };
    block
}

/// Blocks from now on are a new run's.
pub fn next_epoch() {
    let _guard = lock::HEAP.hold();
    let heap = HEAP.get();
    (heap.epoch, heap.unfreed) = (heap.epoch.wrapping_add(1), 0);
}

/// Ends set-up: all that is allocated so far is there at the start of every run.
pub fn freeze() {
    let heap = HEAP.get();
    heap.small.retire_freed();
    heap.small.table.iter_mut().chain(heap.large.table.iter_mut()).for_each(|chunk| chunk.epoch = 0);
    heap.large.freeze();
    heap.small.top = heap.small.top.next_multiple_of(PAGE);
    (heap.floor, heap.floor_chunks) = (heap.small.top, heap.small.table.len());
    (heap.epoch, heap.unfreed, heap.spaced_until) = (1, 0, heap.floor_chunks + SPACED_CHUNKS);
    // A child of the fork server would have to grow the heap for each input anew.
    if heap.floor + 4 * HEADROOM > kept::get().heap.mapped {
        grow(heap.floor + 2 * HEADROOM);
    }
    // A snapshot holds the whole tree, and so its one redzone for the heap that is mapped now.
    heap.ceiling = kept::get().heap.mapped + if cfg!(flavor = "tree") { 0 } else { KEEP };
}

/// How many bytes of chunks this run has added.
pub fn grown() -> usize {
    HEAP.get().small.top - HEAP.get().floor
}

/// Expects the next child of the fork server to use as much heap as both of the last two did.
pub fn expect(grown: usize) {
    let extent = &mut kept::get().heap;
    extent.expected = grown.min(core::mem::replace(&mut extent.last_grown, grown)).min(KEEP);
    let top = HEAP.get().floor + extent.expected;
    // A snapshot may be taken up again after a few forks, and cannot go beyond its ceiling.
    if top + HEADROOM > extent.mapped && top + KEEP / 2 < HEAP.get().ceiling {
        grow(top);
    }
}

/// Faults in, with one call each, the heap that this child is expected to use and its metadata.
pub fn prefault() {
    let (floor, extent) = (HEAP.get().floor, &kept::get().heap);
    let expected = floor..(floor + extent.expected).min(extent.mapped);
    metadata::storage(expected.clone()).into_iter().chain([expected]).for_each(sys::populate);
}

/// The small blocks of set-up, and the tables that describe all of its blocks.
pub fn frozen() -> (Range<usize>, [Range<usize>; 2]) {
    let heap = HEAP.get();
    (layout::HEAP.start..heap.small.top, [heap.small.table.span(), heap.large.table.span()])
}

/// Undoes what this run did above the floor. The snapshot then puts back the books.
#[inline(always)]
pub fn rewind() {
    let heap = HEAP.get();
    if kept::get().heap.mapped > heap.ceiling {
        shrink(heap.ceiling);
    }
    metadata::rewind_heap(heap.floor..heap.small.top.min(heap.ceiling));
    heap.large.rewind();
}

#[cold]
fn shrink(end: usize) {
    let extent = &mut kept::get().heap;
    sys::remap(end..extent.mapped, libc::PROT_NONE);
    metadata::rewind(end..extent.mapped);
    (extent.mapped, extent.used) = (end, extent.used.min(end));
}

/// Whether so much of the address space is gone that the process should make way for a fresh one.
pub fn is_worn() -> bool {
    HEAP.get().large.is_worn() || HEAP.get().small.top - layout::HEAP.start > 4 << 30
}

/// Whether a fault at `address` is a use of a large block after its free.
pub fn is_freed(address: usize) -> bool {
    layout::LARGE_HEAP.contains(&address) && HEAP.get().holding(address).is_some_and(|chunk| !chunk.is_live())
}

/// The code that allocated the block nearest to `address`, or 0.
#[cold]
pub fn site_near(address: usize) -> usize {
    let _guard = lock::HEAP.hold();
    let table = HEAP.get().table_for(address);
    let after = table.partition_point(|chunk| chunk.block <= address);
    let distance =
        |chunk: &&Chunk| chunk.block.saturating_sub(address).max(address.saturating_sub(chunk.range().end));
    let nearest = table[after.saturating_sub(1)..].iter().take(2).min_by_key(distance);
    nearest.filter(|_| layout::ARENA.contains(&address)).map_or(0, |chunk| chunk.site as usize)
}

pub fn readable_end(address: usize) -> Option<usize> {
    let mapped = layout::HEAP.start..kept::get().heap.mapped;
    if mapped.contains(&address) {
        return Some(mapped.end);
    }
    let _guard = lock::HEAP.hold();
    HEAP.get().holding(address).filter(|chunk| chunk.is_live()).map(|chunk| chunk.range().end)
}
