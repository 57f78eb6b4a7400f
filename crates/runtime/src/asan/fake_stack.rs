//! Frames that outlive their function, poisoned, so that a use after return is caught.
//!
//! Each size class has a ring of frames, which are cut from one dense area as they are needed. A frame is
//! poisoned whenever it is not in use, so a stale pointer is missed only while its frame is taken again.

use core::cell::Cell;
use core::ops::Range;

use crate::arch::PAGE;
use crate::cell::Global;
use crate::metadata::{self, tag};
use crate::persistent::PROCESS;
use crate::{arch, layout, lock, raw, target};

const CLASSES: usize = 11;
/// As in stock ASan, frames beyond this many bytes of one class go on the real stack.
const CLASS_BYTES: usize = 1 << 20;

const fn frame_size(class: usize) -> usize {
    64 << class
}

/// How many frames a ring gets before any is used again.
const fn ring_len(class: usize) -> usize {
    if frame_size(class) <= 1024 { 16 } else { 3 }
}

/// Describes a frame. The frame's last word points to `in_use`, which compiled code clears on return.
#[repr(C)]
struct Slot {
    in_use: Cell<bool>,
    /// Whether the function ran on the main stack, and where.
    depth: u32,
    next: *mut Slot,
    frame: usize,
}

/// Slots are cut from the same area as frames, this many bytes at a time.
const SLOT_BATCH: usize = 1024;

#[derive(Clone, Copy)]
struct Ring {
    last: *mut Slot,
    len: usize,
}

struct FakeStack {
    rings: [Ring; CLASSES],
    top: usize,
    floor: usize,
    slots: Range<usize>,
    /// Frames may have been left by a jump.
    jumped: bool,
}

static FAKE: Global<FakeStack> = Global::new(FakeStack {
    rings: [Ring { last: core::ptr::null_mut(), len: 0 }; CLASSES],
    top: layout::FAKE_STACK.start,
    floor: layout::FAKE_STACK.start,
    slots: 0..0,
    jumped: false,
});

#[unsafe(no_mangle)]
static mut __asan_option_detect_stack_use_after_return: i32 = 0;

pub fn enable(on: bool) {
    // SAFETY: set before any compiled code runs.
    unsafe { __asan_option_detect_stack_use_after_return = on.into() };
}

/// How far below the top of the main stack the caller is, or 0 on any other stack.
#[inline(always)]
fn depth() -> u32 {
    let here = arch::frame();
    if here >= PROCESS.stack_bottom.get() { (PROCESS.arguments.get().start - here) as u32 } else { 0 }
}

impl FakeStack {
    fn cut(&mut self, size: usize) -> Option<usize> {
        let start = self.top.next_multiple_of(size.min(PAGE));
        (start + size <= layout::FAKE_STACK.end).then(|| {
            self.top = start + size;
            start
        })
    }

    /// Finds a frame when the ring is short or its next frame is taken.
    #[inline(never)]
    fn search(&mut self, class: usize) -> Option<*mut Slot> {
        let size = frame_size(class);
        if self.rings[class].len >= CLASS_BYTES / size {
            // Trying one more frame per call keeps deep recursion cheap.
            // SAFETY: a full ring has slots.
            self.rings[class].last = unsafe { (*self.rings[class].last).next };
            return None;
        }
        if self.slots.len() < size_of::<Slot>() {
            let start = self.cut(SLOT_BATCH)?;
            self.slots = start..start + SLOT_BATCH;
        }
        let (slot, frame) = (self.slots.start as *mut Slot, self.cut(size)?);
        self.slots.start += size_of::<Slot>();
        let ring = &mut self.rings[class];
        // SAFETY: the slot and the frame are new, and a ring's slots stay valid.
        unsafe {
            let next =
                if ring.last.is_null() { slot } else { core::mem::replace(&mut (*ring.last).next, slot) };
            slot.write(Slot { in_use: Cell::new(false), depth: 0, next, frame });
            *((frame + size) as *mut *mut Slot).sub(1) = slot;
        }
        ring.len += 1;
        Some(slot)
    }

    fn slots(&self, class: usize) -> impl Iterator<Item = &'static Slot> {
        let mut at = self.rings[class].last;
        (0..self.rings[class].len).map(move |_| {
            // SAFETY: a ring has `len` valid slots.
            let slot = unsafe { &*at };
            at = slot.next;
            slot
        })
    }

    /// Frees the frames of functions that ran deeper on the main stack than the caller does.
    #[cold]
    fn collect(&mut self, depth: u32) {
        if depth == 0 {
            return;
        }
        self.jumped = false;
        for class in 0..CLASSES {
            for slot in self.slots(class).filter(|slot| slot.in_use.get() && slot.depth > depth) {
                slot.in_use.set(false);
                metadata::set(slot.frame..slot.frame + frame_size(class), tag::RETURNED);
            }
        }
    }
}

/// Gives an addressable frame, or 0 to have the function use the real stack.
#[inline(always)]
fn allocate(class: usize, size: usize) -> usize {
    let _guard = lock::FAKE_STACK.hold();
    // SAFETY: the lock is held, and nothing that is called here reaches the fake stack.
    let (fake, depth) = (unsafe { FAKE.get_mut() }, depth());
    if fake.jumped {
        fake.collect(depth);
    }
    let ring = fake.rings[class];
    // SAFETY: a ring's slots stay valid, and one that is not short has some.
    unsafe {
        let slot = if ring.len >= ring_len(class) && !(*(*ring.last).next).in_use.get() {
            (*ring.last).next
        } else {
            let Some(slot) = fake.search(class) else { return 0 };
            slot
        };
        (*slot).in_use.set(true);
        (*slot).depth = depth;
        fake.rings[class].last = slot;
        let frame = (*slot).frame;
        metadata::set(frame..frame + if class <= 4 { frame_size(class) } else { size }, 0);
        frame
    }
}

/// Compiled code frees small frames by itself.
#[inline(always)]
fn free(class: usize, frame: usize, size: usize) {
    metadata::set(frame..frame + size, tag::RETURNED);
    // SAFETY: `search` put the slot's address there.
    unsafe { (**((frame + frame_size(class)) as *const *mut Slot).sub(1)).in_use.set(false) };
}

macro_rules! classes {
    ($($class:literal: $allocate:ident $always:ident $free:ident;)*) => {$(
        export! {
            fn $allocate(size: usize) -> usize { allocate($class, size) }
            fn $free(frame: usize, size: usize) { free($class, frame, size) }
        }
        alias!($always => $allocate);
    )*};
}

classes! {
    0: __asan_stack_malloc_0 __asan_stack_malloc_always_0 __asan_stack_free_0;
    1: __asan_stack_malloc_1 __asan_stack_malloc_always_1 __asan_stack_free_1;
    2: __asan_stack_malloc_2 __asan_stack_malloc_always_2 __asan_stack_free_2;
    3: __asan_stack_malloc_3 __asan_stack_malloc_always_3 __asan_stack_free_3;
    4: __asan_stack_malloc_4 __asan_stack_malloc_always_4 __asan_stack_free_4;
    5: __asan_stack_malloc_5 __asan_stack_malloc_always_5 __asan_stack_free_5;
    6: __asan_stack_malloc_6 __asan_stack_malloc_always_6 __asan_stack_free_6;
    7: __asan_stack_malloc_7 __asan_stack_malloc_always_7 __asan_stack_free_7;
    8: __asan_stack_malloc_8 __asan_stack_malloc_always_8 __asan_stack_free_8;
    9: __asan_stack_malloc_9 __asan_stack_malloc_always_9 __asan_stack_free_9;
    10: __asan_stack_malloc_10 __asan_stack_malloc_always_10 __asan_stack_free_10;
}

pub fn note_jump() {
    // SAFETY: the reference ends with the statement.
    unsafe { FAKE.get_mut() }.jumped = true;
}

/// Calls `visit` with each frame that is in use.
pub fn each_live_frame(mut visit: impl FnMut(Range<usize>)) {
    for class in 0..CLASSES {
        for slot in FAKE.slots(class).filter(|slot| slot.in_use.get()) {
            visit(slot.frame..slot.frame + frame_size(class));
        }
    }
}

/// Ends set-up. Its frames stay as they are, and runs start with empty rings above them.
pub fn freeze() -> Range<usize> {
    // SAFETY: there is one thread, and it is in no other function of this file.
    let fake = unsafe { FAKE.get_mut() };
    fake.rings = [Ring { last: core::ptr::null_mut(), len: 0 }; CLASSES];
    (fake.slots, fake.jumped) = (0..0, false);
    raise_floor()
}

/// Leaves the frames so far to the snapshot. At a checkpoint they stay in their rings, since runs return from them.
pub fn raise_floor() -> Range<usize> {
    // SAFETY: there is one thread, and no other reference is in use.
    let fake = unsafe { FAKE.get_mut() };
    fake.top = fake.top.next_multiple_of(PAGE);
    fake.floor = fake.top;
    frozen()
}

/// The frames of set-up.
pub fn frozen() -> Range<usize> {
    layout::FAKE_STACK.start..FAKE.floor
}

/// Wipes this run's frames. The snapshot then puts back the rings.
#[inline(always)]
pub fn rewind() {
    let used = FAKE.floor..FAKE.top;
    if !used.is_empty() && target::has_address_checks() {
        // SAFETY: the area is mapped, and no frame is in use after a run.
        unsafe { raw::fill(used.start, 0, used.len()) };
        metadata::rewind(used);
    }
}
