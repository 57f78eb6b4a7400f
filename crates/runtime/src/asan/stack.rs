//! Redzones on the real stack, and their removal when frames are left without returning.

use super::fake_stack;
use crate::metadata::{self, GRANULE, SHADOW_OFFSET, granule_ceil, granule_floor, tag};
use crate::persistent::PROCESS;
use crate::{arch, layout, target};

const ALLOCA_REDZONE: usize = 32;
/// The most stack that is cleared where its end is not known exactly.
const MAX_CLEARED: usize = 64 << 20;

macro_rules! set_shadow {
    ($($name:ident $value:literal)*) => {
        export! {$(
            fn $name(shadow: usize, granules: usize) {
                let start = (shadow - SHADOW_OFFSET) * GRANULE;
                metadata::set(start..start + granules * GRANULE, $value);
            }
        )*}
    };
}

set_shadow! {
    __asan_set_shadow_00 0x00 __asan_set_shadow_01 0x01 __asan_set_shadow_02 0x02 __asan_set_shadow_03 0x03
    __asan_set_shadow_04 0x04 __asan_set_shadow_05 0x05 __asan_set_shadow_06 0x06 __asan_set_shadow_07 0x07
    __asan_set_shadow_f1 0xf1 __asan_set_shadow_f2 0xf2 __asan_set_shadow_f3 0xf3 __asan_set_shadow_f5 0xf5
    __asan_set_shadow_f8 0xf8
}

/// Clears the redzones of all frames on the current stack, as we cannot know which of them will stay.
fn abandon_frames() {
    if !target::has_address_checks() {
        return;
    }
    fake_stack::note_jump();
    let here = granule_floor(arch::frame());
    // Set-up has frames above those of runs.
    let first_stack = PROCESS.stack_bottom.get()..if PROCESS.running.get() {
        PROCESS.stack_end.get()
    } else {
        PROCESS.arguments.get().start
    };
    if first_stack.contains(&here) {
        return metadata::forget(here..first_stack.end);
    }
    let end = if layout::SIGNAL_STACK.contains(&here) {
        // A signal handler is jumping out, to a place on the stack that it interrupted.
        metadata::forget(first_stack);
        Some(layout::SIGNAL_STACK.end)
    } else if here >= layout::HEAP.start && layout::ARENA.contains(&here) {
        let _guard = crate::lock::HEAP.hold();
        crate::heap::HEAP.holding(here).map(|chunk| chunk.range().end)
    } else if layout::ARENA.contains(&here) {
        (here < layout::SERVER_STACK.end).then_some(layout::SERVER_STACK.end)
    } else if layout::executable().contains(&here) {
        None
    } else {
        layout::readable_end(here)
    };
    let end = end.filter(|&end| end > here && end - here < MAX_CLEARED);
    metadata::forget(here..granule_floor(end.unwrap_or_else(|| end_of_frames(here))));
}

/// On a coroutine's stack in memory that we know nothing of, goes up to the first redzone of another kind.
fn end_of_frames(here: usize) -> usize {
    let is_foreign =
        |&granule: &usize| matches!(metadata::get(granule), tag::GLOBAL_REDZONE | tag::HEAP_REDZONE);
    let limit = layout::readable_end(here).unwrap_or(here + (1 << 20)).min(here + MAX_CLEARED);
    (here..limit).step_by(GRANULE).find(is_foreign).map_or(limit, |redzone| (redzone - GRANULE).max(here))
}

/// A context that is made anew may reuse a stack whose frames never returned.
unsafe fn clear_stack_of(context: *const libc::ucontext_t) {
    // SAFETY: the caller passes a context.
    let stack = unsafe { (*context).uc_stack };
    if target::has_address_checks() {
        let start = stack.ss_sp as usize;
        metadata::forget(granule_ceil(start)..granule_floor(start + stack.ss_size).max(granule_ceil(start)));
    }
}

before_call! {
    makecontext(context): clear_stack_of(context as *const _);
    // These leave frames behind even when code without instrumentation calls them.
    longjmp | _longjmp | siglongjmp | __longjmp_chk | pthread_exit | _Unwind_RaiseException(): abandon_frames();
}

export! {
    fn __asan_handle_no_return() {
        abandon_frames();
    }

    fn __asan_alloca_poison(address: usize, size: usize) {
        let end = address + size;
        metadata::set(address - ALLOCA_REDZONE..address, tag::ALLOCA_LEFT);
        metadata::open(granule_floor(end), end % GRANULE);
        metadata::set(granule_ceil(end)..end.next_multiple_of(ALLOCA_REDZONE) + ALLOCA_REDZONE, tag::ALLOCA_RIGHT);
    }

    fn __asan_allocas_unpoison(low: usize, high: usize) {
        if low != 0 && low < high {
            metadata::set(granule_floor(low)..granule_floor(high), 0);
        }
    }

    fn __asan_poison_stack_memory(address: usize, size: usize) {
        metadata::set(address..granule_ceil(address + size), tag::OUT_OF_SCOPE);
    }

    fn __asan_unpoison_stack_memory(address: usize, size: usize) {
        metadata::open(address, size);
    }
}
