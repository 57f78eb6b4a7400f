//! The snapshot of the program's memory.
//!
//! Inputs run in a child of the server, so the first write to any page is a page fault, and the kernel then
//! shows the page as the child's own. Such a page is *open*. A line of an open page that has been found to
//! differ from the snapshot is *hot*, and is copied back after every input.

use core::arch::x86_64::__m128i;
use core::ops::Range;

use super::foreign;
use super::kernel::PAGEMAP_FD;
use super::maps::Backing;
use crate::books::slab::Slab;
use crate::sys::{self, PAGE};
use crate::{kept, layout, raw};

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

struct Region {
    span: Span,
    backing: Backing,
}

struct Line {
    start: usize,
    /// The low bit is set for a root.
    copy: usize,
}

pub struct State {
    regions: Slab<Region>,
    copied_until: usize,
    open: Slab<Span>,
    hot: Slab<Line>,
    page_faults: u64,
    comparing: u64,
    /// The work spent since the hot lines were last forgotten.
    copying: u64,
    finding: u64,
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

pub fn init() {
    // SAFETY: the areas are reserved for these lists.
    let (regions, open, hot) =
        unsafe { (Slab::new(layout::REGIONS), Slab::new(layout::OPEN_PAGES), Slab::new(layout::HOT_LINES)) };
    let copied_until = layout::SNAPSHOT.start;
    kept::get().memory =
        State { regions, copied_until, open, hot, page_faults: 0, comparing: 0, copying: 0, finding: 0 };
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
    let state = &mut kept::get().memory;
    let (start, end) = (range.start & !(LINE - 1), range.end.next_multiple_of(LINE));
    // The copy has the same offset in its page, so each page of a region has one page of the snapshot.
    let copy = state.copied_until + start % PAGE;
    state.copied_until = (copy + (end - start)).next_multiple_of(PAGE);
    state.regions.push(Region { span: Span { start, copy, len: end - start, role }, backing });
}

fn open_pagemap() {
    sys::close(PAGEMAP_FD);
    sys::open(c"/proc/self/pagemap", libc::O_RDONLY)
        .inspect(|&fd| sys::move_fd(fd, PAGEMAP_FD, libc::O_CLOEXEC));
}

/// Copies the regions, unless they are too large. From here on the server must change none of them.
pub fn take_snapshot() -> bool {
    let state = &kept::get().memory;
    if state.copied_until > layout::SNAPSHOT.end {
        return false;
    }
    open_pagemap();
    for region in state.regions.iter() {
        // A huge page could be made writable without a fault.
        let first_page = region.span.start & !(PAGE - 1);
        sys::call(
            libc::SYS_madvise,
            [first_page, region.span.range().end - first_page, libc::MADV_NOHUGEPAGE as usize],
        );
        region.span.each_page(|page, flags| {
            if region.backing == Backing::File || flags.is_none_or(|flags| flags & (PRESENT | SWAPPED) != 0) {
                // SAFETY: the page is mapped, and the snapshot has room for it.
                unsafe { raw::copy(page.copy, page.start, page.len) };
            }
        });
    }
    true
}

/// Has the snapshot hold zeros for these pages.
pub fn empty(range: Range<usize>) {
    for Region { span, .. } in kept::get().memory.regions.iter() {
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
    kept::get().memory.page_faults = u64::MAX;
}

#[inline(always)]
unsafe fn restore_line(start: usize, copy: usize) {
    for part in 0..LINE / 16 {
        // SAFETY: the caller passes two aligned lines. The stores are volatile so as not to become a call.
        unsafe { (start as *mut __m128i).add(part).write_volatile(*(copy as *const __m128i).add(part)) };
    }
}

#[inline(always)]
pub fn rewind() {
    for line in kept::get().memory.hot.iter() {
        // SAFETY: the line is part of a region, and the program cannot unmap those.
        unsafe { restore_line(line.start, line.copy & !1) };
    }
}

/// Opens the pages that were written since the last call.
fn find_open_pages() {
    let state = &mut kept::get().memory;
    let page_faults = sys::usage(libc::RUSAGE_THREAD).page_faults;
    if core::mem::replace(&mut state.page_faults, page_faults) == page_faults {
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
    let kept = kept::get();
    let state = &mut kept.memory;
    let before = state.hot.len();
    for page in state.open.iter() {
        if page.len == PAGE && !differs::<{ PAGE / 8 }>(page.start, page.copy) {
            continue;
        }
        for at in
            (0..page.len).step_by(LINE).filter(|at| differs::<{ LINE / 8 }>(page.start + at, page.copy + at))
        {
            // SAFETY: the line is part of an open page.
            unsafe { restore_line(page.start + at, page.copy + at) };
            state.hot.push(Line {
                start: page.start + at,
                copy: (page.copy + at) | usize::from(page.role == Role::Root),
            });
        }
    }
    let grew = state.hot.len() > before;

    state.copying += u64::from(runs) * before as u64;
    if grew {
        // The runs will be made again.
        state.finding += work + verification_work() + FINDING_WORK * (state.hot.len() - before) as u64;
    } else if state.copying > COPYING_PER_FINDING * state.finding {
        (state.copying, state.finding) = (0, 0);
        state.hot.clear();
    }
    let open = state.open.len() as u64;
    state.comparing += PAGE_COMPARISON_WORK * open;
    kept.spoilt |=
        state.comparing > COMPARING_PER_RENEWAL * (FORK_WORK + PAGE_FAULT_WORK * open + state.finding);
    grew
}

/// Roughly what [`verify`] costs, in units of work.
#[inline(always)]
pub fn verification_work() -> u64 {
    200 + PAGE_COMPARISON_WORK * kept::get().memory.open.len() as u64
}

pub fn each_hot_root(visit: &mut dyn FnMut(Range<usize>)) {
    visit(foreign::lines());
    kept::get()
        .memory
        .hot
        .iter()
        .filter(|line| line.copy & 1 != 0)
        .for_each(|line| visit(line.start..line.start + LINE));
}

pub fn each_written_root(visit: &mut dyn FnMut(Range<usize>)) {
    find_open_pages();
    kept::get()
        .memory
        .open
        .iter()
        .filter(|page| page.role == Role::Root)
        .for_each(|page| visit(page.range()));
}

pub fn each_root(visit: &mut dyn FnMut(Range<usize>)) {
    visit(foreign::lines());
    kept::get()
        .memory
        .regions
        .iter()
        .filter(|region| region.span.role == Role::Root)
        .for_each(|region| visit(region.span.range()));
}
