//! Byte-level taint: what the taint variant's code calls to move labels along with its values.

use core::cell::Cell;

mod log;
mod models;
pub mod shadow;
pub mod sources;

use asiago_abi::{CallLabels, LABELLED_ARGUMENTS, Status};

use crate::arch::variadic::{Arguments, FLOAT_REGISTERS_END};
use crate::persistent::PROCESS;
use crate::tables::labels::{Label, Labels};
use crate::tables::slab::Slab;
use crate::{layout, lock, run};

/// A run ends as slow after this many loads, with what it has logged so far. It is a count, not a time, so
/// that the log is the same on every machine.
const MAX_LOADS: usize = 1 << 24;

#[unsafe(no_mangle)]
static mut __asiago_call_labels: CallLabels = CallLabels {
    callee: 0,
    returner: 0,
    result: 0,
    variadic: 0,
    variadic_bytes: 0,
    arguments: [0; LABELLED_ARGUMENTS],
};

#[repr(C)]
struct State {
    loads: Cell<usize>,
    sources: sources::State,
    labels: crate::cell::Global<Labels>,
    log: log::State,
}

const _: () = assert!(size_of::<State>() <= layout::TAINT_STATE.end - layout::TAINT_STATE.start);

#[inline(always)]
fn state() -> &'static State {
    // SAFETY: the area is reserved for it, and all zeros is a valid value.
    unsafe { &*(layout::TAINT_STATE.start as *const State) }
}

/// Drops what an earlier run has left.
pub fn begin_run(input_len: usize) {
    shadow::clear_all();
    // SAFETY: the area is reserved for the sets, and no run is using them.
    unsafe { state().labels.get_mut().reset(Slab::new(layout::TAINT_SETS)) };
    state().loads.set(0);
    sources::begin_run(input_len);
}

/// Labels the arguments of the call of the harness that comes next.
pub fn label_arguments(harness: usize, data: usize, len: usize) {
    shadow::set(data, len, Label::of_byte);
    shadow::fill(data - 1, 1, Label::LENGTH);
    // SAFETY: only compiled code uses it otherwise, and none is running on this thread.
    unsafe {
        __asiago_call_labels.callee = harness as u64;
        __asiago_call_labels.arguments[0] = 0;
        __asiago_call_labels.arguments[1] = Label::LENGTH.0.into();
    }
}

#[inline(always)]
fn union(a: Label, b: Label) -> Label {
    #[inline(never)]
    fn of_sets(a: Label, b: Label) -> Label {
        let _guard = lock::METADATA.hold();
        // SAFETY: the lock is held, and the reference ends with the call.
        unsafe { state().labels.get_mut() }.union(a, b)
    }
    a.plain_union(b).unwrap_or_else(|| of_sets(a, b))
}

/// The label of all the bytes of a range.
fn of_range(address: usize, len: usize) -> Label {
    (0..len).fold(Label::NONE, |all, offset| union(all, shadow::get(address.wrapping_add(offset))))
}

/// The same for bytes that are loaded together, which may be a field of the input.
#[inline(never)]
fn of_load(address: usize, len: usize) -> Label {
    let in_order =
        |start: &u32| (1..len).all(|at| shadow::get(address + at).byte() == Some(start + at as u32));
    match shadow::get(address).byte().filter(|start| matches!(len, 2 | 4 | 8) && in_order(start)) {
        Some(start) => {
            let _guard = lock::METADATA.hold();
            // SAFETY: the lock is held, and the reference ends with the call.
            unsafe { state().labels.get_mut() }.field(start, len as u32)
        }
        None => of_range(address, len),
    }
}

#[cold]
fn out_of_loads() {
    state().loads.set(0);
    if PROCESS.is_server.get() && PROCESS.running.get() {
        run::abandon(Status::Slow);
    }
}

export! {
    fn __asiago_taint_union(a: Label, b: Label) -> Label {
        union(a, b)
    }

    /// What is looked up in a table depends on the index. The input's own bytes do not take on their
    /// pointer's label, or each would depend on all the lengths before it.
    fn __asiago_taint_load(address: usize, len: usize, pointer: Label) -> Label {
        state().loads.update(|it| it + 1);
        if state().loads.get() > MAX_LOADS {
            out_of_loads();
        }
        let label = match shadow::labels(address).map(|labels| labels.get(..len)) {
            None => Label::NONE,
            Some(Some([first, rest @ ..])) if rest.iter().all(|label| label == first) => first.get(),
            Some(_) => of_load(address, len),
        };
        if label == Label::NONE { pointer } else { label }
    }

    fn __asiago_taint_store(address: usize, len: usize, label: Label) {
        shadow::fill(address, len, label);
    }

    fn __asiago_taint_copy(to: usize, from: usize, len: usize) {
        shadow::copy(to, from, len);
    }

    fn __asiago_taint_va_start(list: *const Arguments, label: Label, stack_bytes: u32) {
        let Arguments { stack, registers, .. } = *list;
        shadow::fill(stack, stack_bytes as usize, label);
        shadow::fill(registers, FLOAT_REGISTERS_END as usize, label);
    }
}
