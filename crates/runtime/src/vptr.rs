//! UBSan's `vptr` check: whether an object is of the class that it is used as.
//!
//! It reads the descriptions of classes that the Itanium C++ ABI lays down. Code built with `-fno-rtti` has
//! none, and clang's handler reports every object of such a class. So this decides in a stock variant too,
//! and leaves only the report to that handler.

use core::ffi::{c_int, c_void};
use core::num::NonZeroUsize;

use crate::layout;

pub const CACHE_SLOTS: usize = 128;
const WORD: usize = size_of::<usize>();
/// Bounds the search in a damaged description.
const DEEPEST_HIERARCHY: u32 = 256;

/// What the compiler says about a check.
#[repr(C)]
pub struct Check {
    location_and_type: [usize; 3],
    /// The description of the class that is expected, or 0 if the program has none.
    class: usize,
}

/// `object` must be readable, as it is when the program has just hashed its first word.
pub unsafe extern "C" fn is_wrong(check: &Check, object: usize, hash: usize) -> bool {
    // SAFETY: the caller has read the same word.
    let table = unsafe { (object as *const usize).read_unaligned() };
    if check.class == 0 || fits(table, check.class) == Some(true) {
        if let Some(cache) = optional!(__ubsan_vptr_type_cache: core::ptr::NonNull<usize>) {
            // SAFETY: the cache has this many slots.
            unsafe { cache.add(hash % CACHE_SLOTS).write_volatile(hash) };
        }
        return false;
    }
    // The use of a freed object is ASan's to report, and would otherwise be two findings.
    optional!(__asan_address_is_poisoned: extern "C" fn(usize) -> c_int)
        .is_none_or(|is_it| is_it(object) == 0)
}

/// Whether an object with this virtual table may be of the class. None if that is no virtual table.
fn fits(table: usize, class: usize) -> Option<bool> {
    let (to_top, actual) = (word(table.wrapping_sub(2 * WORD))?, word(table.wrapping_sub(WORD))?);
    has_base(actual, class, (to_top as isize).wrapping_neg(), DEEPEST_HIERARCHY)
}

/// Whether `derived` may have `base` at this offset. What has no description may have any base.
fn has_base(derived: usize, base: usize, offset: isize, depth: u32) -> Option<bool> {
    const IS_VIRTUAL: usize = 1;
    const OFFSET_SHIFT: u32 = 8;
    if derived == 0 {
        return Some(true);
    }
    if derived == base || same_text(word(derived.wrapping_add(WORD))?, word(base + WORD)?)? {
        return Some(offset == 0);
    }
    let (kind, depth) = (NonZeroUsize::new(word(derived)?.wrapping_sub(2 * WORD)), depth.checked_sub(1)?);
    if kind == optional!(_ZTVN10__cxxabiv117__class_type_infoE: NonZeroUsize) {
        Some(false)
    } else if kind == optional!(_ZTVN10__cxxabiv120__si_class_type_infoE: NonZeroUsize) {
        has_base(word(derived + 2 * WORD)?, base, offset, depth)
    } else if kind == optional!(_ZTVN10__cxxabiv121__vmi_class_type_infoE: NonZeroUsize) {
        let count = word(derived + 2 * WORD)? >> 32;
        for entry in (0..count).map(|index| derived + (3 + 2 * index) * WORD) {
            let place = word(entry + WORD)?;
            // As for clang's handler, an object with a virtual base passes.
            let rest = offset.wrapping_sub(place as isize >> OFFSET_SHIFT);
            if place & IS_VIRTUAL != 0 || has_base(word(entry)?, base, rest, depth)? {
                return Some(true);
            }
        }
        Some(false)
    } else {
        // Another copy of the C++ library described it, if it is a description at all.
        word(word(derived)?).map(|_| true)
    }
}

/// Each module may have its own description of a class, so the names decide.
fn same_text(left: usize, right: usize) -> Option<bool> {
    let room = (image_end(left)? - left).min(image_end(right)? - right);
    // SAFETY: both have this much room. The reads are volatile lest they become a call that is intercepted.
    let bytes = |at: usize| [left, right].map(|text| unsafe { ((text + at) as *const u8).read_volatile() });
    (0..room).map(bytes).find(|&[a, b]| a != b || a == 0).map(|[a, b]| a == b)
}

/// Virtual tables and descriptions lie in loaded files, so no other memory is read.
fn word(address: usize) -> Option<usize> {
    let is_there = address.is_multiple_of(WORD) && image_end(address)? - address >= WORD;
    // SAFETY: it is aligned and within a readable segment.
    is_there.then(|| unsafe { *(address as *const usize) })
}

/// The end of the readable segment of a loaded file that holds the address.
fn image_end(address: usize) -> Option<usize> {
    unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader describes a file, and `found` is the pair below.
        unsafe {
            let (file, found) = (&*file, &mut *found.cast::<(usize, Option<usize>)>());
            let segments = core::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
            found.1 = segment_end(segments, file.dlpi_addr as usize, found.0);
            found.1.is_some().into()
        }
    }
    let executable = layout::executable();
    if executable.contains(&address) {
        // SAFETY: the executable starts with its ELF header, and the program headers are loaded with it.
        let segments = unsafe {
            let header = &*(executable.start as *const libc::Elf64_Ehdr);
            let first = (executable.start + header.e_phoff as usize) as *const libc::Elf64_Phdr;
            core::slice::from_raw_parts(first, header.e_phnum.into())
        };
        return segment_end(segments, 0, address);
    }
    let mut found = (address, None);
    // SAFETY: `visit` takes this pair.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found.1
}

fn segment_end(segments: &[libc::Elf64_Phdr], base: usize, address: usize) -> Option<usize> {
    let readable = segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_R != 0);
    let mut ranges = readable.map(|it| base + it.p_vaddr as usize..base + (it.p_vaddr + it.p_memsz) as usize);
    ranges.find(|range| range.contains(&address)).map(|range| range.end)
}
