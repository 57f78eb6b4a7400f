//! Finds the object that a pointer means: a heap block, an array on the stack, or a global.

use core::cell::Cell;
use core::num::NonZeroUsize;
use core::ops::Range;

use asiago_abi::STACK_PADDING;

use super::{margin, serial, state};
use crate::heap::HEAP;
use crate::persistent::PROCESS;
use crate::tables::chunks;
use crate::{layout, lock};

/// Arrays beyond these have no margin.
const MAX_LOCALS: usize = 1 << 10;
/// How many look-ups among the globals are remembered.
const REMEMBERED: usize = 1 << 12;

#[derive(Clone, Copy)]
#[repr(C)]
struct Local {
    frame: usize,
    start: usize,
    size: usize,
}

#[repr(C)]
pub struct State {
    /// Look-ups among the globals: the addresses that each holds for, and whether they are an object.
    globals: [Cell<(usize, usize, bool)>; REMEMBERED],
    serial: Cell<u64>,
    count: Cell<usize>,
    locals: [Cell<Local>; MAX_LOCALS],
    /// Those of the frames at the checkpoint, which each run starts with.
    paused_count: Cell<usize>,
    paused: [Cell<Local>; MAX_LOCALS],
}

pub fn around(pointer: usize) -> Option<Range<usize>> {
    if is_on_stack(pointer) {
        let locals = locals();
        let holds = |local: &Local| pointer.wrapping_sub(local.start) < local.size + STACK_PADDING;
        locals.locals[..locals.count.get()]
            .iter()
            .map(Cell::get)
            .rev()
            .find(holds)
            .map(|local| local.start..local.start + local.size)
    } else if layout::executable().contains(&pointer) {
        global(pointer)
    } else {
        heap_block(pointer)
    }
}

/// A pointer in a redzone means the nearer block.
pub fn heap_block(pointer: usize) -> Option<Range<usize>> {
    let _guard = lock::HEAP.hold();
    let is_in_heap = layout::HEAP.contains(&pointer) || layout::LARGE_HEAP.contains(&pointer);
    is_in_heap.then(|| HEAP.nearest(pointer))?.map(chunks::Chunk::range)
}

fn global(pointer: usize) -> Option<Range<usize>> {
    let _guard = lock::METADATA.hold();
    let remembered = &state().objects.globals[pointer / 16 % REMEMBERED];
    let mut known = remembered.get();
    if !(known.0..known.1).contains(&pointer) {
        let first = optional!(__start_asiago_globals: NonZeroUsize)?.get();
        let end = optional!(__stop_asiago_globals: NonZeroUsize)?.get();
        // SAFETY: the linker makes one array of the units' pairs of address and size.
        let globals = unsafe { core::slice::from_raw_parts(first as *const [usize; 2], (end - first) / 16) };
        known = (0, usize::MAX, false);
        for &[start, size] in globals {
            if start > pointer {
                known.1 = known.1.min(start);
            } else if start + size <= pointer {
                known.0 = known.0.max(start + size);
            } else {
                known = (start, start + size, true);
                break;
            }
        }
        remembered.set(known);
    }
    known.2.then_some(known.0..known.1)
}

/// Only the thread that runs the input has its arrays listed.
pub fn is_on_stack(address: usize) -> bool {
    PROCESS.stack().contains(&address)
}

fn locals() -> &'static State {
    let state = &state().objects;
    if state.serial.get() != serial() {
        state.serial.set(serial());
        state.count.set(state.paused_count.get());
        state.locals.iter().zip(&state.paused[..state.count.get()]).for_each(|(to, from)| to.set(from.get()));
    }
    state
}

/// Has later runs start with the arrays that are listed now.
pub fn keep_locals() {
    let state = locals();
    state.paused_count.set(state.count.get());
    state.paused.iter().zip(&state.locals[..state.count.get()]).for_each(|(to, from)| to.set(from.get()));
}

#[inline(always)]
fn lists_locals(frame: usize) -> bool {
    (margin::is_measuring() || (PROCESS.is_server.get() && crate::checkpoint::is_sought()))
        && is_on_stack(frame)
}

impl State {
    fn pop_while(&self, is_dead: impl Fn(&Local) -> bool) {
        self.count.set(
            self.locals[..self.count.get()]
                .iter()
                .rposition(|local| !is_dead(&local.get()))
                .map_or(0, |last| last + 1),
        );
    }
}

export! {
    fn __asiago_local(frame: usize, start: usize, size: usize) {
        if lists_locals(frame) {
            let state = locals();
            // An exception leaves frames without a word, and an array in a loop ends with each round.
            state.pop_while(|local| local.frame < frame || (local.start < start + size && start < local.start + local.size));
            if let Some(slot) = state.locals.get(state.count.get()) {
                slot.set(Local { frame, start, size });
                state.count.update(|it| it + 1);
            }
        }
    }

    fn __asiago_leave(frame: usize) {
        if lists_locals(frame) {
            locals().pop_while(|local| local.frame <= frame);
        }
    }
}
