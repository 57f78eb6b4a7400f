//! Poisoning by hand: memory pools, containers and array cookies. It rounds as stock ASan does.

use core::ops::Range;

use crate::metadata::{self, GRANULE, granule_ceil, granule_floor, tag};
use crate::persistent::PROCESS;
use crate::{flavor, target};

/// How many bytes of the granule at `granule` are addressable.
fn addressable(granule: usize) -> usize {
    match metadata::get(granule) {
        0 => GRANULE,
        valid @ 1..8 => valid.into(),
        _ => 0,
    }
}

fn set_addressable(granule: usize, bytes: usize, tag: u8) {
    metadata::set(granule..granule + GRANULE, if bytes == 0 { tag } else { (bytes % GRANULE) as u8 });
}

/// Only the end of a granule can be poisoned, so one that has valid bytes after the range stays as it is.
fn poison(range: Range<usize>, tag: u8) {
    if range.is_empty() {
        return;
    }
    // This is the only way for the program's own mappings to get metadata.
    PROCESS.flavor.kernel.poisoned.set(true);
    let last = granule_floor(range.end);
    let end = if addressable(last) <= range.end - last { granule_ceil(range.end) } else { last };
    let first = granule_floor(range.start);
    if first < end {
        set_addressable(first, addressable(first).min(range.start - first), tag);
        metadata::set(first + GRANULE..end, tag);
    }
}

fn unpoison(range: Range<usize>) {
    if range.is_empty() {
        return;
    }
    let last = granule_floor(range.end);
    metadata::set(granule_floor(range.start)..last, 0);
    if range.end > last {
        set_addressable(last, addressable(last).max(range.end - last), 0);
    }
}

/// Of a container's `storage`, `new` is now in use where `old` was.
fn annotate(storage: Range<usize>, old: Range<usize>, new: Range<usize>) {
    if !target::has_address_checks() || !flavor::options().detect_container_overflow {
        return;
    }
    // Whole granules are poisoned where they can be, but never beyond the storage.
    let close = |range: Range<usize>| {
        poison(range.start.max(storage.start)..range.end.min(storage.end), tag::CONTAINER)
    };
    let outer = granule_floor(old.start)..granule_ceil(old.end);
    if new.is_empty() {
        return close(outer);
    }
    close(outer.start..outer.end.min(new.start));
    close(outer.start.max(new.end)..outer.end);
    if old.is_empty() {
        return unpoison(new);
    }
    unpoison(new.start..new.end.min(old.start));
    unpoison(new.start.max(old.end)..new.end);
}

fn by_hand() -> bool {
    target::has_address_checks() && flavor::options().allow_user_poisoning
}

export! {
    fn __asan_poison_memory_region(address: usize, size: usize) {
        if by_hand() {
            poison(address..address + size, tag::USER);
        }
    }

    fn __asan_unpoison_memory_region(address: usize, size: usize) {
        if by_hand() {
            unpoison(address..address + size);
        }
    }

    fn __asan_region_is_poisoned(address: usize, size: usize) -> usize {
        let range = address..address.saturating_add(size);
        target::has_address_checks().then(|| metadata::first_bad(range)).flatten().unwrap_or(0)
    }

    fn __asan_address_is_poisoned(address: usize) -> i32 {
        (__asan_region_is_poisoned(address, 1) != 0).into()
    }

    fn __sanitizer_annotate_contiguous_container(start: usize, end: usize, old_end: usize, new_end: usize) {
        annotate(start..end, start..old_end, start..new_end);
    }

    fn __sanitizer_annotate_double_ended_contiguous_container(
        start: usize, end: usize, old_start: usize, old_end: usize, new_start: usize, new_end: usize,
    ) {
        annotate(start..end, old_start..old_end, new_start..new_end);
    }

    /// A container has moved its elements to other storage as plain bytes.
    fn __sanitizer_copy_contiguous_container_annotations(from: usize, from_end: usize, to: usize, to_end: usize) {
        if target::has_address_checks() && flavor::options().detect_container_overflow {
            let used = metadata::first_bad(from..from_end).unwrap_or(from_end) - from;
            unpoison(to..to_end);
            // With its first bytes unused it is double-ended, and is left open.
            if metadata::first_bad(from + used..from_end).is_some() && metadata::get(from_end - 1) != 0 && used != 0 {
                poison(to + used..to_end, tag::CONTAINER);
            }
        }
    }

    fn __asan_poison_cxx_array_cookie(cookie: usize) {
        if target::has_address_checks() {
            metadata::set(cookie..cookie + GRANULE, tag::ARRAY_COOKIE);
        }
    }

    /// After a free there are no elements to destroy, and the second free is then reported.
    fn __asan_load_cxx_array_cookie(cookie: *const usize) -> usize {
        if target::has_address_checks() && metadata::get(cookie as usize) == tag::FREED { 0 } else { *cookie }
    }
}
