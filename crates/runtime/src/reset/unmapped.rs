//! Mappings and large blocks from before a checkpoint, which a run may well give back. They only become
//! inaccessible for that run.

use core::cell::Cell;
use core::ops::Range;

use super::maps;
use crate::persistent::PROCESS;
use crate::{checkpoint, layout, sys};

const MAX_MAPPINGS: usize = 32;

#[derive(Clone, Copy)]
struct Mapping {
    start: usize,
    end: usize,
    protection: i32,
}

pub struct State {
    /// Those that some run has unmapped.
    known: [Cell<Mapping>; MAX_MAPPINGS],
    len: Cell<usize>,
    /// A bit for each that this run has unmapped.
    hidden: Cell<u32>,
}

fn hidden() -> impl Iterator<Item = Mapping> {
    let state = &PROCESS.flavor.unmapped;
    (0..state.len.get())
        .filter(|index| state.hidden.get() >> index & 1 != 0)
        .map(|index| state.known[index].get())
}

/// In place of `munmap`. False if a reset could not bring the pages back.
pub fn hide(range: Range<usize>) -> bool {
    let holds = |it: &maps::Mapping| it.range.start <= range.start && range.end <= it.range.end;
    checkpoint::is_taken()
        && !layout::ARENA.contains(&range.start)
        && !PROCESS.flavor.kernel.owns_part(&range)
        && hide_as(range.clone(), || Some(maps::mappings().find(holds)?.protection))
}

/// The same for the pages of a large block.
pub fn hide_block(pages: Range<usize>) -> bool {
    PROCESS.flavor.kernel.called.set(true);
    hide_as(pages, || Some(sys::READ_WRITE))
}

/// `protection` is asked for only the first time.
fn hide_as(range: Range<usize>, protection: impl FnOnce() -> Option<i32>) -> bool {
    let state = &PROCESS.flavor.unmapped;
    let is_same = |known: &Cell<Mapping>| (known.get().start..known.get().end) == range;
    let learn = || {
        let mapping = Mapping { start: range.start, end: range.end, protection: protection()? };
        state.known.get(state.len.get())?.set(mapping);
        Some(state.len.replace(state.len.get() + 1))
    };
    let Some(index) = state.known[..state.len.get()].iter().position(is_same).or_else(learn) else {
        return false;
    };
    state.hidden.update(|it| it | 1 << index);
    sys::protect(range, libc::PROT_NONE)
}

#[inline(always)]
pub fn is_hidden(address: usize) -> bool {
    PROCESS.flavor.unmapped.hidden.get() != 0 && hidden().any(|it| (it.start..it.end).contains(&address))
}

pub fn undo() {
    hidden().for_each(|it| _ = sys::protect(it.start..it.end, it.protection));
    PROCESS.flavor.unmapped.hidden.set(0);
}
