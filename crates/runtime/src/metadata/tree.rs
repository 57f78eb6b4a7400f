//! The red-black tree as metadata. It touches no page of shadow, and pays for that on every access.
//!
//! It also counts what is asked of it, which makes it FuZZan's sampling mode.

use core::cell::Cell;
use core::ops::Range;

use asiago_abi::Sample;

use super::{GRANULE, granule_ceil, granule_floor};
use crate::arch::PAGE;
use crate::cell::Global;
use crate::tables::redzones::Redzones;
use crate::tables::slab::Slab;
use crate::{layout, lock, raw};

const SAVED: usize = layout::TREE_NODES.start.midpoint(layout::TREE_NODES.end);

// SAFETY: the area is reserved at start-up for these nodes alone.
static TREE: Global<Redzones> =
    Global::new(Redzones::new(unsafe { Slab::new(layout::TREE_NODES.start..SAVED - PAGE) }));
static SAMPLE: Global<Cell<Sample>> =
    Global::new(Cell::new(Sample { inserts: 0, deletes: 0, searches: 0, heap_bytes: 0 }));

/// The tag of the bad end of a granule that is partly addressable.
const PARTIAL: u8 = 1;

pub fn init() {}

pub fn owns(_: usize) -> bool {
    false
}

pub fn set(range: Range<usize>, value: u8) {
    let _guard = lock::METADATA.hold();
    // SAFETY: the lock is held, and the tree calls nothing that reaches it.
    let tree = unsafe { TREE.get_mut() };
    match value {
        0 => {
            SAMPLE.update(|it| Sample { deletes: it.deletes + 1, ..it });
            tree.remove(range);
        }
        1..8 => {
            for granule in range.step_by(GRANULE) {
                SAMPLE.update(|it| Sample { inserts: it.inserts + 1, ..it });
                tree.remove(granule..granule + usize::from(value));
                tree.insert(granule + usize::from(value)..granule + GRANULE, PARTIAL);
            }
        }
        _ => {
            SAMPLE.update(|it| Sample { inserts: it.inserts + 1, ..it });
            tree.insert(range, value);
        }
    }
}

#[inline(always)]
fn search(range: Range<usize>) -> Option<(usize, u8)> {
    let _guard = lock::METADATA.hold();
    SAMPLE.update(|it| Sample { searches: it.searches + 1, ..it });
    // SAFETY: as in `set`.
    unsafe { TREE.get_mut() }.search(range)
}

pub fn get(address: usize) -> u8 {
    let granule = granule_floor(address);
    match search(granule..granule.saturating_add(GRANULE)) {
        None => 0,
        Some((bad, PARTIAL)) => (bad - granule) as u8,
        Some((_, tag)) => tag,
    }
}

#[inline(always)]
pub fn surely_good(address: usize, len: usize) -> bool {
    address.checked_add(len).is_some_and(|end| search(address..end).is_none())
}

pub fn first_bad(range: Range<usize>) -> Option<usize> {
    search(range).map(|(bad, _)| bad)
}

pub fn forget(range: Range<usize>) {
    set(granule_floor(range.start)..granule_ceil(range.end), 0);
}

pub fn storage(_: Range<usize>) -> Option<Range<usize>> {
    None
}

/// The tree as set-up left it: its head, and then its nodes.
fn saved() -> [(usize, Range<usize>); 2] {
    let head = &*TREE as *const Redzones as usize;
    // SAFETY: `begin_runs` copies the head there before it asks for the nodes.
    let nodes = unsafe { &*(SAVED as *const Redzones) }.nodes.span();
    [(SAVED, head..head + size_of::<Redzones>()), (SAVED + PAGE, nodes)]
}

/// The snapshot puts back some lines now and the rest later. That would leave a tree with cycles, so it
/// has a copy of its own.
pub fn restore() {
    for (copy, part) in saved() {
        // SAFETY: both are mapped, and the nodes go back to where the head's pointers lead.
        unsafe { raw::copy(part.start, copy, part.len()) };
    }
}

/// `restore` leaves nothing more to put back.
pub fn rewind_heap(_: Range<usize>) {}

pub fn rewind(_: Range<usize>) {}

pub fn begin_runs() {
    SAMPLE.take();
    // SAFETY: the area from `SAVED` on is for these copies, and as large as that of the nodes.
    unsafe {
        raw::copy(SAVED, &*TREE as *const Redzones as usize, size_of::<Redzones>());
        let [_, (copy, nodes)] = saved();
        raw::copy(copy, nodes.start, nodes.len());
    }
}

pub fn end_run() {
    let (run, mut sum) = (SAMPLE.take(), header!(sample).get());
    sum.inserts += run.inserts;
    sum.deletes += run.deletes;
    sum.searches += run.searches;
    sum.heap_bytes += crate::heap::grown() as u64;
    header!(sample).set(sum);
}
