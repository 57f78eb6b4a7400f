//! Allocating and freeing blocks.

use core::ops::Range;

use asiago_abi::Sanitizer;

use super::{HEADROOM, HEAP, MAX_SIZE, grow};
use crate::metadata::{self, Contents};
use crate::persistent::PROCESS;
use crate::tables::chunks::{ALIGNMENT, Family, State};
use crate::{flavor, layout, lock, raw, report, target};

/// From this size on a block has pages of its own, since clearing it would cost more than faulting in
/// the part that is used.
const LARGE: usize = 1 << 20;
/// The extra room for each of the first chunks of a run.
const SPACING: usize = 128;
/// The input is what is most often overrun, and by the most.
const INPUT_SPACING: usize = 1024;

/// Reports a request that cannot be met, or gives the null pointer if the options allow one.
#[cold]
pub fn refuse(kind: &str) -> usize {
    if !flavor::options().allocator_may_return_null {
        report::fatal(Sanitizer::Address, kind);
    }
    // SAFETY: every thread has an `errno`.
    unsafe { *libc::__errno_location() = libc::ENOMEM };
    0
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
    // MSan does not see a library without instrumentation fill its own blocks, and so has to trust them,
    // unless the fill pattern tells.
    let is_trusted = flavor::IS_MEMORY && !target::fills_memory() && !layout::executable().contains(&site);
    if is_trusted && contents == Contents::Undefined {
        contents = Contents::Zeros;
    }
    let alignment = request.alignment.max(ALIGNMENT);
    let _guard = lock::HEAP.hold();
    // SAFETY: the lock is held, and nothing that is called while this is in use reaches the heap.
    let heap = unsafe { HEAP.get_mut() };
    let options = flavor::options();
    if size > heap.supported || alignment >= MAX_SIZE {
        return refuse("allocation-size-too-big");
    }
    if heap.live_bytes + size > heap.limit || size > heap.largest.get() {
        report::fatal(Sanitizer::Address, "out-of-memory");
    }
    let (chunk, stale) = if size < LARGE && alignment < LARGE {
        if heap.small.table.len() < heap.spaced_until {
            heap.small.top += SPACING;
        }
        let Some(index) = heap.small.allocate(size, alignment, family) else {
            return refuse("out-of-memory");
        };
        if heap.small.top + HEADROOM > PROCESS.flavor.heap.mapped.get() && !grow(heap.small.top) {
            report::fatal(Sanitizer::Address, "out-of-memory");
        }
        let chunk = &mut heap.small.table[index];
        let stale = chunk.block < PROCESS.flavor.heap.used.get();
        PROCESS.flavor.heap.used.set(PROCESS.flavor.heap.used.get().max(heap.small.top));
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
        if flavor::IS_MEMORY && contents == Contents::Undefined && target::fills_memory() {
            crate::fill::fill(chunk.block, size);
        }
    }
    (chunk.site, chunk.epoch) =
        (if layout::executable().contains(&site) { site as u32 } else { 0 }, heap.epoch.get());
    if heap.ignoring.get() > 0 || crate::leak::is_excused(site) {
        chunk.state = State::Ignored;
    } else {
        heap.unfreed.update(|it| it + 1);
    }
    heap.live_bytes += size;
    PROCESS.add_work(8 + (size.min(LARGE) as u64 >> 6));
    chunk.block
}

/// Frees a block. `size` is what a sized `delete` takes it to be.
#[inline(always)]
pub fn free(block: usize, family: Family, size: Option<usize>) {
    if block == 0 {
        return;
    }
    let _guard = lock::HEAP.hold();
    let (index, chunk) = HEAP.to_free(block);
    if chunk.family != family && chunk.family.unaligned() != family.unaligned() {
        mismatch("alloc-dealloc-mismatch", flavor::options().alloc_dealloc_mismatch);
    } else if chunk.family != family || size.is_some_and(|size| size != chunk.size) {
        mismatch("new-delete-type-mismatch", flavor::options().new_delete_type_mismatch);
    }
    // SAFETY: the lock is held, and nothing that is called while this is in use reaches the heap.
    let heap = unsafe { HEAP.get_mut() };
    heap.live_bytes -= chunk.size;
    heap.unfreed.update(|it| it - usize::from(chunk.state == State::Live && chunk.epoch == heap.epoch.get()));
    PROCESS.add_work(6);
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
    let common_len = HEAP.to_free(old).1.size.min(size);
    let new = if size == 0 { 0 } else { allocate(Request::malloc(size, site)) };
    if new == 0 && size != 0 {
        return 0;
    }
    // SAFETY: both blocks are at least this long.
    unsafe { raw::copy(new, old, common_len) };
    metadata::moved(new, old, common_len);
    PROCESS.add_work(common_len as u64 >> 5);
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
        if flavor::IS_MEMORY || PROCESS.flavor.kernel.poisoned.get() {
            return false;
        }
        // SAFETY: the lock is held, and the reference ends with the call.
        let Some(pages) = unsafe { HEAP.get_mut() }.large.try_discard(&range) else { return false };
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
    // Without a reset the chunks are recycled, and spacing would only pile up.
    let spacing = if HEAP.epoch.get() == 1 { INPUT_SPACING } else { 0 };
    // SAFETY: the lock is held, and the reference ends with the statement.
    let add_spacing = || unsafe { HEAP.get_mut() }.small.top += spacing;
    add_spacing();
    HEAP.ignoring.update(|it| it + 1);
    let block = allocate(Request { contents: Contents::Given, ..Request::malloc(input.len(), 0) });
    HEAP.ignoring.update(|it| it - 1);
    add_spacing();
    if block == 0 {
        report::fatal(Sanitizer::Address, "out-of-memory");
    }
    // SAFETY: the block is new and of this length.
    unsafe { raw::copy(block, input.as_ptr() as usize, input.len()) };
    block
}
