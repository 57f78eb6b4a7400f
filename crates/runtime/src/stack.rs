//! Inputs run on the stack that the process started on, so all that libc and the kernel say of it is true.
//! The server moves to a stack of its own, which no reset touches.

use crate::arch::PAGE;
use crate::persistent::PROCESS;
use crate::reset::maps;
use crate::{layout, sys};

/// Runs start at a multiple of this, so that their addresses do not depend on the size of the environment.
const ALIGNMENT: usize = 64 << 10;
/// Room for the frames that lead to `main`, and for those of a run with no engine.
const FIRST_FRAMES: usize = 16 << 10;

pub fn init() {
    sys::reserve(layout::SERVER_STACK, sys::READ_WRITE);
    sys::reserve(layout::SIGNAL_STACK.start..layout::FAKE_STACK.end, sys::READ_WRITE);
    grow();
    let start = PROCESS.arguments.get().start - FIRST_FRAMES;
    let alignment =
        if start.saturating_sub(PROCESS.stack_bottom.get()) > 8 * ALIGNMENT { ALIGNMENT } else { PAGE };
    PROCESS.stack_end.set(start & !(alignment - 1));
    PROCESS.stack_top.set(PROCESS.stack_end.get());
    if PROCESS.stack_end.get() < PROCESS.stack_bottom.get() + FIRST_FRAMES {
        sys::die("the stack is too small; raise `ulimit -s`");
    }
}

/// Extends the stack's mapping as far as its limit allows, since a reset needs to know all of it.
pub fn grow() {
    let mut limit = [0usize; 2];
    sys::call(libc::SYS_getrlimit, [libc::RLIMIT_STACK as usize, limit.as_mut_ptr() as usize]);
    if PROCESS.stack_limit.replace(limit[0]) == limit[0] {
        return;
    }
    let (mut mappings, mut below) = (maps::mappings(), 0);
    let mapping = loop {
        match mappings.next() {
            Some(mapping) if mapping.range.contains(&PROCESS.arguments.get().start) => break mapping,
            Some(other) => below = other.range.end,
            None => sys::die("cannot find the stack in /proc/self/maps"),
        }
    };
    let end = mapping.range.end;
    let room = (end - below).min(layout::MAX_STACK);
    // Where the kernel cannot extend the stack, its own write fails and raises no signal.
    let extends =
        |&bottom: &usize| sys::call(libc::SYS_getrlimit, [libc::RLIMIT_STACK as usize, bottom]) == 0;
    let lowest = end - (limit[0].min(room) & !(PAGE - 1));
    let bottom = (lowest..mapping.range.start).step_by(ALIGNMENT).find(extends);
    bottom.inspect(|&bottom| _ = sys::discard(bottom..bottom + PAGE));
    PROCESS.stack_bottom.set(bottom.unwrap_or(mapping.range.start));
    if limit[0] > layout::MAX_STACK {
        sys::map(
            &(PROCESS.stack_bottom.get() - PAGE..PROCESS.stack_bottom.get()),
            libc::PROT_NONE,
            libc::MAP_FIXED_NOREPLACE,
        );
    }
    // Advice for a part would split the mapping, and libc would take the last part for the whole stack.
    sys::advise(&(PROCESS.stack_bottom.get()..end), libc::MADV_NOHUGEPAGE);
}
