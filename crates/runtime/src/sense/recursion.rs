//! Notices a function that is entered while it is already running, whose margin is the stack that is left.

use core::cell::Cell;

use super::{margin, objects, serial, state};

/// Deeper calls are compared with the last of these.
const MOST_CALLS: usize = 1 << 10;
/// A recursion through more functions goes unnoticed.
const LONGEST_CYCLE: usize = 32;

#[repr(C)]
pub struct State {
    serial: Cell<u64>,
    count: Cell<usize>,
    /// The frame and site of each function that is running, the outermost first.
    calls: [Cell<(usize, usize)>; MOST_CALLS],
}

#[inline(never)]
fn enter(site: usize, tag: u32, frame: usize) {
    let state = &state().recursion;
    let count = if state.serial.replace(serial()) == serial() { state.count.get() } else { 0 };
    // A function that has returned is known by its frame, which is no higher than this one.
    let running =
        state.calls[..count].iter().rposition(|call| call.get().0 > frame).map_or(0, |last| last + 1);
    let mut callers = state.calls[..running].iter().rev().take(LONGEST_CYCLE).map(|call| call.get().1);
    // Of the functions in a cycle, the one with the least site speaks for all.
    if callers.find(|&caller| caller <= site) == Some(site) {
        margin::stack(site, tag, frame);
    }
    state.calls.get(running).inspect(|call| call.set((frame, site)));
    state.count.set(MOST_CALLS.min(running + 1));
}

export! {
    fn __asiago_enter(site: usize, tag: u32, frame: usize) {
        if margin::is_measuring() && objects::is_on_stack(frame) {
            enter(site, tag, frame);
        }
    }
}
