//! MSan's metadata on min-shadow: one bit of shadow per bit of memory, set while that is uninitialized.
//!
//! The mapping is LLVM's default, kept cheap by the dense heap and stack. There are no origins: the stock
//! sanitizer finds them when it confirms a suspect.

use core::cell::Cell;
use core::ops::Range;

use asiago_abi::Sanitizer;

pub use self::check_copy as moved;
pub use self::forget as rewind;
use crate::arch::PAGE;
use crate::cell::Global;
use crate::fill::{self, SHADOW_MASK};
use crate::metadata::Contents;
use crate::{raw, report, sys, target};

const TERABYTE: usize = 1 << 40;
/// The shadow of all that lies above the second, and that of the executable's first terabyte.
const SHADOWS: [Range<usize>; 2] = [TERABYTE..0x4000_0000_0000, SHADOW_MASK..SHADOW_MASK + TERABYTE];

/// A private mapping of a file full of poison, between the shadows. It exists once set-up has ended.
const POISON: Range<usize> = SHADOWS[0].end..SHADOWS[0].end + (4 << 20);

const INITIALIZED: u8 = 0;
const UNINITIALIZED: u8 = 0xff;

static CAN_MAP_POISON: Global<Cell<bool>> = Global::new(Cell::new(false));

#[inline(always)]
const fn shadow(address: usize) -> usize {
    address ^ SHADOW_MASK
}

pub fn init() {
    for range in SHADOWS {
        sys::reserve(range, sys::READ_WRITE);
    }
}

/// Whether `address` is the runtime's, not the program's.
#[inline(always)]
pub fn owns(address: usize) -> bool {
    (SHADOWS[0].start..SHADOWS[1].end).contains(&address)
}

#[inline(always)]
pub fn poison(address: usize, len: usize) {
    // SAFETY: all of the program's memory has a shadow. For other addresses this faults, as their use would.
    unsafe { raw::fill(shadow(address), UNINITIALIZED, len) }
}

#[inline(always)]
pub fn unpoison(address: usize, len: usize) {
    // SAFETY: as for `poison`.
    unsafe { raw::fill(shadow(address), INITIALIZED, len) }
}

/// The offset of the first byte of the range that is not wholly initialized.
#[inline(always)]
fn first_poisoned(address: usize, len: usize) -> Option<usize> {
    let (start, mut offset) = (shadow(address), 0);
    // SAFETY: as for `poison`.
    unsafe {
        while len - offset >= 32
            && ((start + offset) as *const [u64; 4]).read_unaligned().iter().fold(0, |all, word| all | word)
                == 0
        {
            offset += 32;
        }
        while offset < len {
            // This may reach 7 bytes past the range, where there is always more shadow.
            let word = ((start + offset) as *const u64).read_unaligned();
            if word != 0 {
                return Some(offset + word.trailing_zeros() as usize / 8).filter(|&found| found < len);
            }
            offset += 8;
        }
    }
    None
}

/// The same, less what the C++ library has written.
#[inline(always)]
pub fn first_uninitialized(address: usize, len: usize) -> Option<usize> {
    let first = first_poisoned(address, len)?;
    if !target::fills_memory() {
        return Some(first);
    }
    // SAFETY: the program is about to read the range.
    unsafe { fill::notice_writes(address, len) };
    first_poisoned(address, len)
}

#[cold]
#[inline(never)]
pub fn uninitialized_use() -> ! {
    report::fatal(Sanitizer::Memory, "use-of-uninitialized-value")
}

#[inline(always)]
pub fn check_read(address: usize, len: usize) {
    if first_uninitialized(address, len).is_some() && crate::msan::checks_libc_calls() {
        uninitialized_use();
    }
}

/// Compiled code calls `memset` and `memcpy` on the shadow too, and the shadow's shadow is the memory itself.
#[inline(always)]
pub fn check_write(address: usize, len: usize) {
    if !owns(address) {
        unpoison(address, len);
    }
}

#[inline(always)]
pub fn check_copy(to: usize, from: usize, len: usize) {
    if !owns(to) && !owns(from) {
        // SAFETY: as for `poison`.
        unsafe { raw::copy(shadow(to), shadow(from), len) }
    }
}

/// Redzones mean nothing to this sanitizer.
pub fn vacant(_: Range<usize>) {}

#[inline(always)]
pub fn allocated(block: usize, size: usize, contents: Contents) {
    if contents == Contents::Undefined { poison(block, size) } else { unpoison(block, size) }
}

#[inline(always)]
pub fn freed(block: usize, size: usize) {
    poison(block, size);
}

/// The shadow of fresh pages says "initialized" without being touched.
pub fn guard(_pages: Range<usize>, block: Range<usize>, contents: Contents) {
    if contents == Contents::Undefined {
        let mapped = map_poison(block.start, block.len() & !(PAGE - 1));
        poison(block.start + mapped, block.len() - mapped);
    }
}

/// Gives whole pages copies of [`POISON`] as their shadow, so that a large buffer costs only the part that
/// is used. Returns how many bytes got one: none during set-up, or before Linux 5.13.
fn map_poison(start: usize, len: usize) -> usize {
    let flags = (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP) as usize;
    let mut done = 0;
    while done < len && CAN_MAP_POISON.get() {
        let (part, to) = ((len - done).min(POISON.len()), shadow(start + done));
        if sys::call(libc::SYS_mremap, [POISON.start, part, part, flags, to]) as usize != to {
            // The kernel may have unmapped the destination before it failed.
            clear_pages(start + done..start + done + part);
            break;
        }
        done += part;
    }
    done
}

/// Replaces the shadow of whole pages. Merely discarding it would bring mapped poison back.
fn clear_pages(pages: Range<usize>) {
    let start = shadow(pages.start);
    sys::remap(start..start + pages.len(), sys::READ_WRITE);
    sys::advise(&(start..start + pages.len()), libc::MADV_NOHUGEPAGE);
}

pub fn forget(range: Range<usize>) {
    let pages = range.start.next_multiple_of(PAGE)..range.end & !(PAGE - 1);
    if pages.len() < 64 * PAGE {
        return unpoison(range.start, range.len());
    }
    unpoison(range.start, pages.start - range.start);
    unpoison(pages.end, range.end - pages.end);
    clear_pages(pages);
}

pub fn storage(range: Range<usize>) -> Option<Range<usize>> {
    Some(shadow(range.start)..shadow(range.start) + range.len())
}

pub fn restore() {}

/// Without this, what a read out of bounds finds would depend on earlier inputs.
#[inline(always)]
pub fn rewind_heap(range: Range<usize>) {
    unpoison(range.start, range.len());
}

pub fn end_run() {}

/// Blocks of set-up get no mapped poison, as a snapshot takes an untouched page of shadow for zeros.
pub fn begin_runs() {
    let name = c"asiago-poison".as_ptr() as usize;
    let Ok(fd) = usize::try_from(sys::call(libc::SYS_memfd_create, [name, 0])) else { return };
    static PAGE_OF_POISON: [u8; PAGE] = [UNINITIALIZED; PAGE];
    let flags = (libc::MAP_PRIVATE | libc::MAP_FIXED_NOREPLACE | libc::MAP_NORESERVE) as usize;
    let mapping = [POISON.start, POISON.len(), sys::READ_WRITE as usize, flags, fd, 0];
    CAN_MAP_POISON.set(
        POISON.step_by(PAGE).all(|_| sys::write_all(fd, &PAGE_OF_POISON))
            && sys::call(libc::SYS_mmap, mapping) as usize == POISON.start,
    );
    sys::close(fd);
}
