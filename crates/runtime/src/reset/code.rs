//! Has `fork` hand down the pages of code that runs use, which each child would otherwise fault in again.
//!
//! The kernel copies the page tables of a file's mapping only if that has a page of its own, and then pays
//! for every page that is present. So now and then a child tells which pages it has, and the server maps
//! only those.

use core::ops::Range;

use asiago_abi::MAX_CODE_PAGES;

use super::maps::{self, Backing};
use super::memory::PRESENT;
use crate::sys::{self, PAGE};
use crate::{kept, layout};

const MOST_MAPPINGS: usize = 16;

pub struct State {
    /// The numbers of each mapping's first page and of the one after its last. The unused ones are empty.
    mappings: [[usize; 2]; MOST_MAPPINGS],
    children: u64,
}

/// Each mapping's pages, with their place in the shared list.
fn each_mapping(mut visit: impl FnMut(Range<usize>, &mut [u64])) {
    let mut list = &mut kept::shared().code_pages[..];
    for [first, end] in kept::get().code.mappings.into_iter().filter(|[first, end]| first < end) {
        let Some(entries) = list.split_off_mut(..end - first) else { return };
        visit(first..end, entries);
    }
}

/// Ends set-up. The executable's constants count as code.
pub fn freeze() {
    let (mut slots, mut room) = (kept::get().code.mappings.iter_mut(), MAX_CODE_PAGES);
    for mapping in maps::mappings().filter(|mapping| mapping.backing == Backing::File) {
        let (range, protection) = (mapping.range, mapping.protection);
        let is_code = protection == libc::PROT_READ | libc::PROT_EXEC
            || (protection == libc::PROT_READ && layout::executable().contains(&range.start));
        if is_code
            && range.len() / PAGE <= room
            && let Some(slot) = slots.next()
            && sys::protect(range.clone(), protection | libc::PROT_WRITE)
        {
            sys::call(libc::SYS_madvise, [range.start, PAGE, libc::MADV_POPULATE_WRITE as usize]);
            sys::protect(range.clone(), protection);
            (*slot, room) = ([range.start / PAGE, range.end / PAGE], room - range.len() / PAGE);
        }
    }
}

/// Ever more rarely, so that code which few runs use is seldom taken in.
fn is_due() -> bool {
    (kept::get().code.children + 1).is_power_of_two()
}

/// In a child, once its run is over.
pub fn tell() {
    if is_due()
        && let Some(fd) = sys::open(c"/proc/self/pagemap", libc::O_RDONLY)
    {
        each_mapping(|pages, entries| {
            let list = entries.as_mut_ptr() as usize;
            sys::call(libc::SYS_pread64, [fd, list, size_of_val(entries), pages.start * size_of::<u64>()]);
        });
    }
}

/// In the server, once a child has ended.
pub fn learn() {
    if is_due() {
        each_mapping(|pages, entries| {
            let mut start = pages.start * PAGE;
            for alike in entries.chunk_by(|a, b| (a ^ b) & PRESENT == 0) {
                if alike[0] & PRESENT != 0 {
                    sys::call(
                        libc::SYS_madvise,
                        [start, alike.len() * PAGE, libc::MADV_POPULATE_READ as usize],
                    );
                }
                start += alike.len() * PAGE;
            }
        });
    }
    kept::get().code.children += 1;
}
