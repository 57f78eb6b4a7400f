//! The leak check at the end of a run: a block of this run that no root leads to is a leak.
//!
//! It costs nothing when the run freed all that it allocated, and stops as soon as every block is reached.

use core::cell::Cell;
use core::ops::Range;

use asiago_abi::{Sanitizer, Suspect, mix};

use crate::arch::registers::stack_and_thread;
use crate::cell::Global;
use crate::heap::HEAP;
use crate::persistent::{Mode, PROCESS};
use crate::report::{self, Stack};
use crate::reset::maps::{self, Mapping};
use crate::reset::{memory, unmapped};
use crate::tables::chunks::{Chunk, State};
use crate::tables::slab::Slab;
use crate::threads::{self, Thread};
use crate::{arch, checkpoint, flavor, layout, lock, sys};

const KIND: &[u8] = b"memory-leak";
const REACHED: u32 = 1;
/// The part of a thread's control block that has the values of `pthread_setspecific`.
const CONTROL_BLOCK: usize = 2048;

/// From `__lsan_register_root_region`.
static EXTRA_ROOTS: Global<[Cell<(usize, usize)>; 16]> = Global::new([const { Cell::new((0, 0)) }; 16]);

struct Marker {
    /// Blocks that are reached and not yet scanned.
    waiting: Slab<Range<usize>>,
    unreached: usize,
    /// No block of this run lies below.
    lowest: usize,
}

impl Marker {
    fn scan(&mut self, range: Range<usize>) {
        let heap = &*HEAP;
        let mut next = Some(range).filter(|range| !unmapped::is_hidden(range.start));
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
                let epoch = heap.epoch.get();
                if let Some(chunk) = heap.holding(word).filter(|chunk| is_unreached(chunk, epoch)) {
                    chunk.link.set(REACHED);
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
    chunk.state == State::Live && chunk.epoch == epoch && chunk.link.get() != REACHED
}

/// The chunks that may be this run's. After set-up has been frozen, those are the ones above it.
fn chunks() -> impl Iterator<Item = &'static Chunk> {
    let heap = &*HEAP;
    heap.small.table[heap.floor_chunks..].iter().chain(heap.large.table.iter())
}

fn leaks() -> impl Iterator<Item = (&'static Chunk, u64)> {
    let epoch = HEAP.epoch.get();
    // Blocks often come through one wrapper, so their size has to help tell the sites apart.
    let place = |chunk: &Chunk| mix(chunk.site.into(), (chunk.size / 16).max(1).ilog2().into());
    chunks()
        .filter(move |chunk| is_unreached(chunk, epoch))
        .map(move |chunk| (chunk, Suspect::site_of(KIND, place(chunk))))
}

/// `frame` is the lowest address in use on the program's stack, if it has not returned.
#[inline(always)]
pub fn check(frame: Option<usize>) {
    if HEAP.unfreed.get() > 0 && HEAP.ignoring.get() <= 0 {
        search(frame);
    }
}

/// Whether a block would leak if the program returned now.
pub fn is_any() -> bool {
    let mut marker = Marker::new();
    marker.scan_roots(None, &[]);
    forget_marks();
    marker.unreached > 0
}

fn forget_marks() {
    chunks()
        .filter(|chunk| chunk.is_live() && chunk.link.get() == REACHED)
        .for_each(|chunk| chunk.link.set(0));
}

impl Marker {
    fn new() -> Self {
        let heap = &*HEAP;
        // SAFETY: nothing else uses the area after a run.
        let waiting = unsafe { Slab::new(layout::SCRATCH) };
        let lowest =
            heap.small.table.get(heap.floor_chunks).map_or(layout::LARGE_HEAP.start, |chunk| chunk.block);
        Self { waiting, unreached: heap.unfreed.get(), lowest }
    }

    /// `stack` is the part that is in use of the calling thread's.
    fn scan_roots(&mut self, stack: Option<Range<usize>>, threads: &[Thread]) {
        let mut scan = |range| self.scan(range);
        if stack.is_some() || !threads.is_empty() {
            flavor::fake_stack::each_live_frame(&mut scan);
        }
        stack.into_iter().for_each(&mut scan);
        if !sys::single_threaded() {
            scan(arch::thread_pointer()..arch::thread_pointer() + CONTROL_BLOCK);
        }
        if !threads.is_empty() {
            let list = threads.as_ptr_range();
            scan(list.start as usize..list.end as usize);
            for mapping in maps::mappings() {
                threads.iter().filter_map(|thread| used_stack(thread, &mapping.range)).for_each(&mut scan);
            }
        }
        if PROCESS.deferred.paused.get() != 0 {
            // The frames of a paused `main` may hold the only pointer to a block.
            scan(PROCESS.stack_top.get()..PROCESS.stack_end.get());
            scan(flavor::fake_stack::frozen());
            flavor::fake_stack::each_live_frame(&mut scan);
        }
        EXTRA_ROOTS.iter().map(|root| root.get().0..root.get().1).for_each(&mut scan);
        match PROCESS.mode.get() {
            // Only memory that this run changed can point to its blocks.
            Mode::Snapshot => memory::each_hot_root(&mut scan),
            Mode::Fork if !checkpoint::has_mapped_roots() => memory::each_root(&mut scan),
            _ => maps::each_data_mapping(&mut |Mapping { range, .. }| {
                // The part of a stack that is not in use is full of stale pointers.
                let is_stack = |thread: &Thread| {
                    stack_and_thread(&thread.registers).iter().all(|at| range.contains(at))
                        && !layout::executable().contains(&range.start)
                };
                if !layout::ARENA.contains(&range.start) && !threads.iter().any(is_stack) {
                    scan(range);
                }
            }),
        }
        if checkpoint::is_sought() || (PROCESS.mode.get() == Mode::Fork && checkpoint::has_mapped_roots()) {
            let all = HEAP.small.table.iter().chain(HEAP.large.table.iter());
            all.filter(|chunk| chunk.is_live() && chunk.epoch == 0).for_each(|chunk| scan(chunk.range()));
        }
        self.scan_older_blocks();
    }

    fn scan_older_blocks(&mut self) {
        if self.unreached == 0 {
            return;
        }
        let epoch = HEAP.epoch.get();
        let is_root =
            |chunk: &&Chunk| chunk.state == State::Ignored || (chunk.is_live() && chunk.epoch != epoch);
        let is_in_snapshot =
            |chunk: &&Chunk| chunk.epoch == 0 && matches!(PROCESS.mode.get(), Mode::Snapshot | Mode::Fork);
        chunks()
            .filter(is_root)
            .filter(|chunk| !is_in_snapshot(chunk))
            .for_each(|chunk| self.scan(chunk.range()));
    }
}

/// The frames of a thread, if they lie in this mapping. Above them libc keeps its thread-locals.
fn used_stack(thread: &Thread, mapping: &Range<usize>) -> Option<Range<usize>> {
    let pointer = Some(stack_and_thread(&thread.registers)[0]).filter(|pointer| mapping.contains(pointer))?;
    let end = HEAP.holding(pointer).map_or(mapping.end, |block| block.range().end);
    Some((pointer - arch::RED_ZONE).max(mapping.start)..end)
}

fn has_new_leak() -> bool {
    leaks().any(|(_, site)| !report::is_known(site))
}

/// Gives nothing if no leak is certain.
#[cold]
fn mark_beside_threads(stack: Option<Range<usize>>) -> Option<Marker> {
    // Stopping threads is slow. These roots stay mapped while they run, and lead to most blocks.
    let mut marker = Marker::new();
    marker.scan(layout::executable_data());
    marker.scan_older_blocks();
    if marker.unreached == 0 || !has_new_leak() {
        return None;
    }
    // A thread may have moved a pointer into a block that is scanned already.
    forget_marks();
    let (mut marker, _guard) = (Marker::new(), lock::FAKE_STACK.hold());
    threads::while_stopped(&mut |threads| marker.scan_roots(stack.clone(), threads)).then_some(marker)
}

#[inline(never)]
fn search(frame: Option<usize>) {
    if optional!(__lsan_is_turned_off: extern "C" fn() -> i32).is_some_and(|is_off| is_off() != 0) {
        return;
    }
    let _guard = lock::HEAP.hold();
    let stack = frame.map(|frame| frame..layout::readable_end(frame).unwrap_or(frame));
    let mut marker = if sys::single_threaded() || sys::threads() == Some(1) {
        let mut marker = Marker::new();
        marker.scan_roots(stack, &[]);
        marker
    } else {
        let Some(marker) = mark_beside_threads(stack) else { return };
        marker
    };
    if marker.unreached == 0 {
        return;
    }
    if PROCESS.mode.get() == Mode::Snapshot && has_new_leak() {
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
        HEAP.ignoring.update(|it| it + 1);
    }

    fn __lsan_enable() {
        let _guard = lock::HEAP.hold();
        HEAP.ignoring.update(|it| it - 1);
    }

    fn __lsan_ignore_object(address: usize) {
        let _guard = lock::HEAP.hold();
        HEAP.get_mut().ignore(address);
    }

    fn __lsan_register_root_region(start: usize, size: usize) {
        match EXTRA_ROOTS.iter().find(|root| root.get().1 == 0) {
            Some(root) => root.set((start, start + size)),
            // A root that we cannot hold would make false leaks.
            None => __lsan_disable(),
        }
    }

    fn __lsan_unregister_root_region(start: usize, size: usize) {
        EXTRA_ROOTS.iter().filter(|root| root.get() == (start, start + size)).for_each(|root| root.set((0, 0)));
    }

    /// The check comes at the end of the run anyway.
    fn __lsan_do_recoverable_leak_check() -> i32 {
        0
    }
}

alias!(__lsan_do_leak_check => __lsan_do_recoverable_leak_check);
