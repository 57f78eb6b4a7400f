//! Has `fork` hand down the pages of code that runs use, which each child would otherwise fault in again.
//!
//! The kernel copies the page tables of a file's mapping only if that has a page of its own, and then pays
//! for every page that is present. So now and then a child tells which pages it has, and the server maps
//! only those.

use core::cell::Cell;
use core::ops::Range;

use asiago_abi::MAX_CODE_PAGES;

use super::maps::{self, Backing};
use super::memory::PRESENT;
use crate::arch::PAGE;
use crate::persistent::PROCESS;
use crate::{layout, sys};

const MOST_MAPPINGS: usize = 16;

pub struct State {
    /// The numbers of each mapping's first page and of the one after its last. The unused ones are empty.
    mappings: [Cell<[usize; 2]>; MOST_MAPPINGS],
    children: Cell<u64>,
}

/// Each mapping's pages, with their place in the shared list.
fn each_mapping(mut visit: impl FnMut(Range<usize>, &[Cell<u64>])) {
    let mut list = &shared!(code_pages).as_array_of_cells()[..];
    for [first, end] in PROCESS.flavor.code.mappings.iter().map(Cell::get).filter(|[first, end]| first < end)
    {
        let Some(entries) = list.split_off(..end - first) else { return };
        visit(first..end, entries);
    }
}

/// Ends set-up. The executable's constants count as code.
pub fn freeze() {
    let (mut slots, mut room) = (PROCESS.flavor.code.mappings.iter(), MAX_CODE_PAGES);
    for mapping in maps::mappings().filter(|mapping| mapping.backing == Backing::File) {
        let (range, protection) = (mapping.range, mapping.protection);
        let is_code = protection == libc::PROT_READ | libc::PROT_EXEC
            || (protection == libc::PROT_READ && layout::executable().contains(&range.start));
        if is_code
            && range.len() / PAGE <= room
            && let Some(slot) = slots.next()
            && sys::protect(range.clone(), protection | libc::PROT_WRITE)
        {
            sys::advise(&(range.start..range.start + PAGE), libc::MADV_POPULATE_WRITE);
            sys::protect(range.clone(), protection);
            slot.set([range.start / PAGE, range.end / PAGE]);
            room -= range.len() / PAGE;
        }
    }
}

/// Ever more rarely, so that code which few runs use is seldom taken in.
fn is_due() -> bool {
    (PROCESS.flavor.code.children.get() + 1).is_power_of_two()
}

/// In a child, once its run is over.
pub fn tell() {
    if is_due()
        && let Some(fd) = sys::open(c"/proc/self/pagemap", libc::O_RDONLY)
    {
        each_mapping(|pages, entries| {
            let list = entries.as_ptr() as usize;
            sys::call(libc::SYS_pread64, [fd, list, size_of_val(entries), pages.start * size_of::<u64>()]);
        });
    }
}

/// In the server, once a child has ended.
pub fn learn() {
    if is_due() {
        each_mapping(|pages, entries| {
            let mut start = pages.start * PAGE;
            for alike in entries.chunk_by(|a, b| (a.get() ^ b.get()) & PRESENT == 0) {
                if alike[0].get() & PRESENT != 0 {
                    sys::advise(&(start..start + alike.len() * PAGE), libc::MADV_POPULATE_READ);
                }
                start += alike.len() * PAGE;
            }
        });
    }
    PROCESS.flavor.code.children.update(|it| it + 1);
}
