//! The leak check at the end of a run: a block of this run that no root leads to is a leak.
//!
//! It costs nothing when the run freed all that it allocated, and stops as soon as every block is reached.

use core::ops::Range;

use asiago_abi::{Sanitizer, Suspect, mix};

use crate::books::chunks::{Chunk, State};
use crate::books::slab::Slab;
use crate::cell::Global;
use crate::heap::{self, HEAP};
use crate::kept::{self, Mode};
use crate::report::{self, Stack};
use crate::reset::{maps, memory};
use crate::{layout, lock, sys};

const KIND: &[u8] = b"memory-leak";
const REACHED: u32 = 1;

/// From `__lsan_register_root_region`.
static EXTRA_ROOTS: Global<[Range<usize>; 16]> = Global::new([const { 0..0 }; 16]);

struct Marker {
    /// Blocks that are reached and not yet scanned.
    waiting: Slab<Range<usize>>,
    unreached: usize,
    /// No block of this run lies below.
    lowest: usize,
}

impl Marker {
    fn scan(&mut self, range: Range<usize>) {
        let heap = HEAP.get();
        let mut next = Some(range);
        while let Some(range) = next.filter(|_| self.unreached > 0) {
            for at in (range.start.next_multiple_of(8)..range.end & !7).step_by(8) {
                // SAFETY: roots and live blocks are mapped.
                let word = unsafe { *(at as *const usize) };
                if word < self.lowest
                    || word >= layout::LARGE_HEAP.end
                    || layout::runtime_data().contains(&at)
                {
                    continue;
                }
                let epoch = heap.epoch;
                if let Some(chunk) = heap.holding(word).filter(|chunk| is_unreached(chunk, epoch)) {
                    chunk.link = REACHED;
                    self.unreached -= 1;
                    self.waiting.push(chunk.range());
                }
            }
            next = self.waiting.pop();
        }
    }
}

/// The dynamic linker's blocks for a thread outlive it, in stacks that libc keeps for reuse.
pub fn is_excused(site: usize) -> bool {
    /// More than the linker's code.
    const LINKER_SIZE: usize = 1 << 18;
    // SAFETY: it only reads what the kernel passed.
    !sys::single_threaded()
        && site.wrapping_sub(unsafe { libc::getauxval(libc::AT_BASE) } as usize) < LINKER_SIZE
}

fn is_unreached(chunk: &Chunk, epoch: u32) -> bool {
    chunk.state == State::Live && chunk.epoch == epoch && chunk.link != REACHED
}

/// The chunks that may be this run's. After set-up has been frozen, those are the ones above it.
fn chunks() -> impl Iterator<Item = &'static Chunk> {
    let heap = HEAP.get();
    heap.small.table[heap.floor_chunks..].iter().chain(heap.large.table.iter())
}

fn leaks() -> impl Iterator<Item = (&'static Chunk, u64)> {
    let epoch = HEAP.get().epoch;
    // Blocks often come through one wrapper, so their size has to help tell the sites apart.
    let place = |chunk: &Chunk| mix(chunk.site.into(), (chunk.size / 16).max(1).ilog2().into());
    chunks()
        .filter(move |chunk| is_unreached(chunk, epoch))
        .map(move |chunk| (chunk, Suspect::site_of(KIND, place(chunk))))
}

/// `frame` is the lowest address in use on the program's stack, if it has not returned.
#[inline(always)]
pub fn check(frame: Option<usize>) {
    if HEAP.get().unfreed > 0 && HEAP.get().ignoring <= 0 {
        search(frame);
    }
}

#[inline(never)]
fn search(frame: Option<usize>) {
    // The stacks and registers of other threads are out of our sight.
    if !sys::single_threaded() && sys::threads() != Some(1) {
        return;
    }
    if optional!(__lsan_is_turned_off: extern "C" fn() -> i32).is_some_and(|is_off| is_off() != 0) {
        return;
    }
    let heap = HEAP.get();
    // SAFETY: nothing else uses the area after a run.
    let waiting = unsafe { Slab::new(layout::SCRATCH) };
    let lowest =
        heap.small.table.get(heap.floor_chunks).map_or(layout::LARGE_HEAP.start, |chunk| chunk.block);
    let mut marker = Marker { waiting, unreached: heap.unfreed, lowest };
    let mut scan = |range| marker.scan(range);

    if let Some(frame) = frame {
        scan(frame..layout::readable_end(frame).unwrap_or(frame));
        #[cfg(any(flavor = "shadow", flavor = "tree"))]
        crate::asan::fake_stack::each_live_frame(&mut scan);
    }
    crate::deferred::each_root(&mut scan);
    EXTRA_ROOTS.get().iter().cloned().for_each(&mut scan);
    match kept::get().mode {
        // Only memory that this run changed can point to its blocks.
        Mode::Snapshot => memory::each_hot_root(&mut scan),
        Mode::Fork => memory::each_root(&mut scan),
        _ => maps::each_data_mapping(&mut |mapping| {
            if !layout::ARENA.contains(&mapping.range.start) {
                scan(mapping.range);
            }
        }),
    }
    if marker.unreached == 0 {
        return;
    }
    let is_root =
        |chunk: &&Chunk| chunk.state == State::Ignored || (chunk.is_live() && chunk.epoch != heap.epoch);
    let is_in_snapshot =
        |chunk: &&Chunk| chunk.epoch == 0 && matches!(kept::get().mode, Mode::Snapshot | Mode::Fork);
    chunks()
        .filter(is_root)
        .filter(|chunk| !is_in_snapshot(chunk))
        .for_each(|chunk| marker.scan(chunk.range()));
    if kept::get().mode == Mode::Snapshot && leaks().any(|(_, site)| !report::is_known(site)) {
        memory::each_written_root(&mut |range| marker.scan(range));
    }
    for (chunk, site) in leaks() {
        let mut stack = Stack::default();
        stack.0[0] = chunk.site.into();
        report::record(Sanitizer::Leak, KIND, site, false, &stack);
        // What hangs on this block is not a bug of its own.
        marker.scan(chunk.range());
    }
}

export! {
    fn __lsan_disable() {
        let _guard = lock::HEAP.hold();
        HEAP.get().ignoring += 1;
    }

    fn __lsan_enable() {
        let _guard = lock::HEAP.hold();
        HEAP.get().ignoring -= 1;
    }

    fn __lsan_ignore_object(address: usize) {
        let _guard = lock::HEAP.hold();
        heap::HEAP.get().ignore(address);
    }

    fn __lsan_register_root_region(start: usize, size: usize) {
        match EXTRA_ROOTS.get().iter_mut().find(|root| root.end == 0) {
            Some(root) => *root = start..start + size,
            // A root that we cannot hold would make false leaks.
            None => __lsan_disable(),
        }
    }

    fn __lsan_unregister_root_region(start: usize, size: usize) {
        EXTRA_ROOTS.get().iter_mut().filter(|root| **root == (start..start + size)).for_each(|root| *root = 0..0);
    }

    /// The check comes at the end of the run anyway.
    fn __lsan_do_recoverable_leak_check() -> i32 {
        0
    }
}

alias!(__lsan_do_leak_check => __lsan_do_recoverable_leak_check);
