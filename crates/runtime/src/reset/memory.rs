//! The snapshot of the program's memory.
//!
//! Inputs run in a child of the server, so the first write to any page is a page fault, and the kernel then
//! shows the page as the child's own. Such a page is *open*. A line of an open page that has been found to
//! differ from the snapshot is *hot*, and is copied back after every input.

use core::cell::Cell;
use core::ops::Range;

use super::foreign;
use super::kernel::PAGEMAP_FD;
use super::maps::Backing;
use crate::arch::PAGE;
use crate::cell::List;
use crate::persistent::PROCESS;
use crate::{arch, checkpoint, heap, layout, raw, sys};

pub const LINE: usize = 64;
/// A line stays hot even if one rare input made it so. All are therefore forgotten once copying them has cost
/// this many times what finding them did.
const COPYING_PER_FINDING: u64 = 8;
/// Finding a line, in units of work; copying one is about one unit.
const FINDING_WORK: u64 = 4;
/// Likewise a page stays open. The child makes way for a fresh one, with none, once comparing them has cost
/// this many times what a fork and their page faults do.
const COMPARING_PER_RENEWAL: u64 = 16;
const FORK_WORK: u64 = 1_000_000;
const PAGE_FAULT_WORK: u64 = 400;
const PAGE_COMPARISON_WORK: u64 = 64;
/// So much of each end of the frames at a checkpoint is always hot.
const PINNED_STACK: usize = 8 << 10;

pub const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const FILE: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A pointer in it keeps a block from being a leak.
    Root,
    Plain,
}

/// Some lines of memory, and where the snapshot has them.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    copy: usize,
    len: usize,
    role: Role,
}

#[derive(Clone, Copy)]
struct Region {
    span: Span,
    backing: Backing,
}

#[derive(Clone, Copy)]
struct Line {
    start: usize,
    /// The low bit is set for a root.
    copy: usize,
}

pub struct State {
    regions: List<Region, { layout::REGIONS.start }, { layout::REGIONS.end }>,
    copied_until: Cell<usize>,
    open: List<Span, { layout::OPEN_PAGES.start }, { layout::OPEN_PAGES.end }>,
    hot: List<Line, { layout::HOT_LINES.start }, { layout::HOT_LINES.end }>,
    /// The lines of roots that point to blocks of the prelude in the snapshot.
    prelude_roots: List<usize, { layout::PRELUDE_ROOTS.start }, { layout::PRELUDE_ROOTS.end }>,
    page_faults: Cell<u64>,
    comparing: Cell<u64>,
    /// The work spent since the hot lines were last forgotten.
    copying: Cell<u64>,
    finding: Cell<u64>,
}

impl Span {
    fn range(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// Visits the part of the span in each page, with the kernel's flags for that page if it tells them.
    fn each_page(&self, mut visit: impl FnMut(Span, Option<u64>)) {
        let mut entries = core::mem::MaybeUninit::<[u64; 512]>::uninit();
        let pages = self.start / PAGE..self.range().end.div_ceil(PAGE);
        for first in pages.clone().step_by(512) {
            let count = (pages.end - first).min(512);
            let read = sys::call(
                libc::SYS_pread64,
                [PAGEMAP_FD, entries.as_mut_ptr() as usize, count * 8, first * 8],
            );
            for at in 0..count {
                let start = ((first + at) * PAGE).max(self.start);
                let len = ((first + at + 1) * PAGE).min(self.range().end) - start;
                // SAFETY: the kernel has filled in this many entries.
                let flags = (read == count as isize * 8)
                    .then(|| unsafe { entries.as_ptr().cast::<u64>().add(at).read() });
                visit(Span { start, len, copy: self.copy + (start - self.start), role: self.role }, flags);
            }
        }
    }
}

pub fn add(range: Range<usize>, role: Role, backing: Backing) {
    let left_out = foreign::lines();
    add_whole(range.start..range.end.min(left_out.start), role, backing);
    add_whole(range.start.max(left_out.end)..range.end, role, backing);
}

fn add_whole(range: Range<usize>, role: Role, backing: Backing) {
    if range.is_empty() {
        return;
    }
    let state = &PROCESS.flavor.memory;
    let (start, end) = (range.start & !(LINE - 1), range.end.next_multiple_of(LINE));
    // The copy has the same offset in its page, so each page of a region has one page of the snapshot.
    let copy = state.copied_until.get().max(layout::SNAPSHOT.start) + start % PAGE;
    state.copied_until.set((copy + (end - start)).next_multiple_of(PAGE));
    state.regions.push(Region { span: Span { start, copy, len: end - start, role }, backing });
}

fn open_pagemap() {
    sys::close(PAGEMAP_FD);
    sys::open(c"/proc/self/pagemap", libc::O_RDONLY)
        .inspect(|&fd| sys::move_fd(fd, PAGEMAP_FD, libc::O_CLOEXEC));
}

/// Copies the regions, unless they are too large. From here on the server must change none of them.
pub fn take_snapshot() -> bool {
    let state = &PROCESS.flavor.memory;
    if state.copied_until.get() > layout::SNAPSHOT.end {
        return false;
    }
    open_pagemap();
    for region in state.regions.iter() {
        // A huge page could be made writable without a fault.
        let first_page = region.span.start & !(PAGE - 1);
        sys::advise(&(first_page..region.span.range().end), libc::MADV_NOHUGEPAGE);
        region.span.each_page(|page, flags| {
            if region.backing == Backing::File || flags.is_none_or(|flags| flags & (PRESENT | SWAPPED) != 0) {
                // SAFETY: the page is mapped, and the snapshot has room for it.
                unsafe { raw::copy(page.copy, page.start, page.len) };
                if page.role == Role::Root && checkpoint::is_taken() {
                    page.range()
                        .step_by(LINE)
                        .filter(points_to_prelude)
                        .for_each(|line| state.prelude_roots.push(line));
                }
            }
        });
    }
    true
}

fn points_to_prelude(line: &usize) -> bool {
    let blocks = heap::prelude();
    // SAFETY: the line is part of a region.
    let words = unsafe { &*(*line as *const [usize; LINE / 8]) };
    words.iter().any(|word| blocks.iter().any(|range| range.contains(word)))
}

/// Runs overwrite the frames that they return from, and a return address cannot wait for a verification.
fn pin_paused_frames() {
    let (state, frames) = (&PROCESS.flavor.memory, PROCESS.stack_top.get()..PROCESS.stack_end.get());
    let stack =
        state.regions.iter().map(|region| region.span).find(|span| span.range().contains(&frames.start));
    let Some(stack) = stack.filter(|_| checkpoint::is_taken()) else { return };
    let is_at_end = |at: &usize| at - frames.start < PINNED_STACK || frames.end - at <= PINNED_STACK;
    for start in frames.clone().step_by(LINE).filter(is_at_end) {
        state.hot.push(Line { start, copy: stack.copy + (start - stack.start) });
    }
}

/// Has the snapshot hold zeros for these pages.
pub fn empty(range: Range<usize>) {
    for Region { span, .. } in PROCESS.flavor.memory.regions.iter() {
        let (start, end) = (range.start.max(span.start), range.end.min(span.range().end));
        if start < end {
            let copy = span.copy + (start - span.start);
            // A page of the snapshot holds a part of one page, and of one region.
            sys::discard(copy & !(PAGE - 1)..copy + (end - start));
        }
    }
}

pub fn arm() {
    open_pagemap();
    PROCESS.flavor.memory.page_faults.set(u64::MAX);
    pin_paused_frames();
}

#[inline(always)]
pub fn rewind() {
    for line in PROCESS.flavor.memory.hot.iter() {
        // SAFETY: the line is part of a region, and the program cannot unmap those.
        unsafe { arch::copy_vectors(line.start, line.copy & !1, LINE) };
    }
}

/// Opens the pages that were written since the last call.
fn find_open_pages() {
    let state = &PROCESS.flavor.memory;
    let page_faults = sys::usage(libc::RUSAGE_THREAD).page_faults;
    if state.page_faults.replace(page_faults) == page_faults {
        return;
    }
    for region in state.regions.iter() {
        region.span.each_page(|page, flags| {
            if flags.is_none_or(|flags| {
                flags & SWAPPED != 0 || flags & (PRESENT | FILE | EXCLUSIVE) == PRESENT | EXCLUSIVE
            }) {
                // SAFETY: the area has a byte for each page of the snapshot.
                let is_open = unsafe {
                    &mut *(layout::OPEN_FLAGS.start as *mut bool)
                        .add((page.copy - layout::SNAPSHOT.start) / PAGE)
                };
                if !core::mem::replace(is_open, true) {
                    state.open.push(page);
                }
            }
        });
    }
}

#[inline(always)]
fn differs<const WORDS: usize>(start: usize, copy: usize) -> bool {
    // SAFETY: callers pass parts of an open page and of its copy.
    let (now, then) = unsafe { (&*(start as *const [u64; WORDS]), &*(copy as *const [u64; WORDS])) };
    now.iter().zip(then).fold(0, |any, (now, then)| any | (now ^ then)) != 0
}

/// After a rewind, puts back whatever still differs and makes it hot. Tells whether anything did.
/// `runs` and `work` are those since the last verification.
pub fn verify(runs: u32, work: u64) -> bool {
    find_open_pages();
    let state = &PROCESS.flavor.memory;
    let before = state.hot.len();
    for page in state.open.iter() {
        if page.len == PAGE && !differs::<{ PAGE / 8 }>(page.start, page.copy) {
            continue;
        }
        for at in
            (0..page.len).step_by(LINE).filter(|at| differs::<{ LINE / 8 }>(page.start + at, page.copy + at))
        {
            // SAFETY: the line is part of an open page.
            unsafe { arch::copy_vectors(page.start + at, page.copy + at, LINE) };
            state.hot.push(Line {
                start: page.start + at,
                copy: (page.copy + at) | usize::from(page.role == Role::Root),
            });
        }
    }
    let grew = state.hot.len() > before;

    state.copying.update(|it| it + u64::from(runs) * before as u64);
    if grew {
        // The runs will be made again.
        state
            .finding
            .update(|it| it + work + verification_work() + FINDING_WORK * (state.hot.len() - before) as u64);
    } else if state.copying.get() > COPYING_PER_FINDING * state.finding.get() {
        state.copying.set(0);
        state.finding.set(0);
        state.hot.clear();
        pin_paused_frames();
    }
    let open = state.open.len() as u64;
    state.comparing.update(|it| it + PAGE_COMPARISON_WORK * open);
    PROCESS.must_restart.update(|it| {
        it | (state.comparing.get()
            > COMPARING_PER_RENEWAL * (FORK_WORK + PAGE_FAULT_WORK * open + state.finding.get()))
    });
    grew
}

/// Whether no hot line has been found since all were last forgotten.
pub fn has_forgotten() -> bool {
    PROCESS.flavor.memory.finding.get() == 0
}

/// Roughly what [`verify`] costs, in units of work.
#[inline(always)]
pub fn verification_work() -> u64 {
    200 + PAGE_COMPARISON_WORK * PROCESS.flavor.memory.open.len() as u64
}

pub fn each_hot_root(visit: &mut dyn FnMut(Range<usize>)) {
    visit(foreign::lines());
    PROCESS.flavor.memory.prelude_roots.iter().for_each(|line| visit(line..line + LINE));
    PROCESS
        .flavor
        .memory
        .hot
        .iter()
        .filter(|line| line.copy & 1 != 0)
        .for_each(|line| visit(line.start..line.start + LINE));
}

pub fn each_written_root(visit: &mut dyn FnMut(Range<usize>)) {
    find_open_pages();
    PROCESS
        .flavor
        .memory
        .open
        .iter()
        .filter(|page| page.role == Role::Root)
        .for_each(|page| visit(page.range()));
}

pub fn each_root(visit: &mut dyn FnMut(Range<usize>)) {
    visit(foreign::lines());
    PROCESS
        .flavor
        .memory
        .regions
        .iter()
        .filter(|region| region.span.role == Role::Root)
        .for_each(|region| visit(region.span.range()));
}
