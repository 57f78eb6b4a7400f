//! Puts the process back to how it was when set-up ended.

pub mod batch;
pub mod code;
pub mod foreign;
pub mod kernel;
pub mod maps;
pub mod memory;
pub mod syscalls;
pub mod unmapped;
pub mod unwatched;

use asiago_abi::OBSTACLE_TOO_LARGE;

use self::memory::Role;
use crate::persistent::PROCESS;
use crate::{arch, checkpoint, flavor, heap, metadata};

/// The stack is wiped downwards until this many bytes in a row are zero. The snapshot covers the rest.
const STACK_GAP: usize = 1024;

/// Ends set-up, in the server. Under fork the regions serve only as the leak check's roots.
pub fn freeze() {
    // Set-up or a warm-up may have raised its limit.
    crate::stack::grow();
    let stack = PROCESS.stack_bottom.get()..PROCESS.arguments.get().start & !(memory::LINE - 1);
    // A warm-up has run on it.
    crate::sys::discard(unused_stack());
    let frames = if checkpoint::is_taken() {
        heap::end_prelude();
        flavor::fake_stack::raise_floor()
    } else {
        heap::freeze();
        flavor::fake_stack::freeze()
    };
    code::freeze();
    kernel::freeze();
    let add = |range: core::ops::Range<usize>, role, backing| {
        memory::add(range.clone(), role, backing);
        metadata::storage(range)
            .into_iter()
            .for_each(|shadow| memory::add(shadow, Role::Plain, maps::Backing::Anonymous));
    };
    if flavor::IS_ADDRESS {
        add(frames, Role::Plain, maps::Backing::Anonymous);
    }
    metadata::begin_runs();
    // A block of the prelude is no root, since it can leak.
    let add_roots = |range: core::ops::Range<usize>, prelude: &core::ops::Range<usize>, backing| {
        let [start, end] = [prelude.start, prelude.end].map(|at| at.clamp(range.start, range.end));
        add(range.start..start, Role::Root, backing);
        add(start..end, Role::Plain, backing);
        add(end..range.end, Role::Root, backing);
    };
    let ((blocks, tables), [small, large]) = (heap::frozen(), heap::prelude());
    maps::each_data_mapping(&mut |mapping| add_roots(mapping.range, &large, mapping.backing));
    add_roots(blocks, &small, maps::Backing::Anonymous);
    add(stack, Role::Plain, maps::Backing::Anonymous);
    tables.into_iter().for_each(|table| memory::add(table, Role::Plain, maps::Backing::Anonymous));
    foreign::freeze();
}

/// In the server, at any time after [`freeze`].
pub fn take_snapshot() {
    kernel::back_up();
    if memory::take_snapshot() {
        foreign::adjust_snapshot();
    } else {
        header!(obstacle).set(OBSTACLE_TOO_LARGE);
    }
}

/// The whole pages of the stack that runs use.
fn unused_stack() -> core::ops::Range<usize> {
    PROCESS.stack_bottom.get()..PROCESS.stack_top.get() & !(arch::PAGE - 1)
}

/// Starts watching, in the server's child.
pub fn arm() {
    memory::arm();
    kernel::arm();
}

#[inline(always)]
pub fn rewind() {
    kernel::rewind();
    heap::rewind();
    flavor::fake_stack::rewind();
    wipe_stack();
    memory::rewind();
    foreign::rewind();
    metadata::restore();
}

/// Leaves no byte of this input on the stack, where a later one could read it by mistake.
#[inline(always)]
fn wipe_stack() {
    let top = PROCESS.stack_top.get();
    let mut floor = top - STACK_GAP;
    if PROCESS.abandoned_at.get() != 0 {
        // The frames that did not return have left their redzones too.
        let from = PROCESS.abandoned_at.take();
        let from = if from < PROCESS.stack_end.get() && from > PROCESS.stack_bottom.get() {
            from.min(top) & !63
        } else {
            PROCESS.stack_bottom.get()
        };
        metadata::rewind(from..top);
        floor = from - STACK_GAP;
        if top - from > 1 << 18 {
            crate::sys::discard(unused_stack());
            floor = unused_stack().end;
        }
    }
    let mut at = top;
    while at > floor.max(PROCESS.stack_bottom.get()) {
        at -= 128;
        // SAFETY: the stack is mapped down to its bottom, and is not in use.
        unsafe {
            if (*(at as *const [u64; 16])).iter().fold(0, |any, word| any | word) != 0 {
                arch::zero_vectors(at, 128);
                floor = floor.min(at - STACK_GAP);
            }
        }
    }
}
