//! Logs the comparisons, indirect calls and checks that depend on the input.
//!
//! Each hook is the trace variant's of that name, with the labels of its operands.

use core::cell::Cell;

use asiago_abi::{
    Check, Operation, RECORD_BYTES, RECORD_INTEGERS, RECORD_SWITCH, RECORD_TAINTED_CALL,
    RECORD_TAINTED_CHECK, RECORD_TAINTED_COMPARISON, Span, mix,
};

use super::{models, of_range, shadow, state, union};
use crate::lock;
use crate::sense::operands::{self, Bytes};
use crate::sense::trace::{call_edge, is_news, owes_cases};
use crate::sense::{block_of, is_logging, margin, objects, serial};
use crate::serve::records;
use crate::tables::labels::Label;

/// How many different executions of one site a run logs.
const PER_COMPARISON: u16 = 32;
const PER_BYTE_COMPARISON: u16 = 128;
const PER_CALL: u16 = 8;
const PER_CHECK: u16 = 4;
/// An access looks up its heap block this often at first, and then ever more rarely.
const BLOCK_LOOK_UPS: u32 = 8;

const SLOTS: usize = 1 << 19;
const PROBES: usize = 64;

/// What this run has seen of one site.
#[repr(C)]
pub struct Tally {
    run: Cell<u32>,
    block: Cell<u32>,
    /// Which of the block's sites.
    which: Cell<u16>,
    logged: Cell<u16>,
    executions: Cell<u32>,
}

pub type State = [Tally; SLOTS];

#[derive(Clone, Copy)]
enum Kind {
    Comparison,
    Check,
    Call,
}

/// Counts an execution, and gives the site's tally if it may log more.
#[inline(always)]
fn count(kind: Kind, block: u32, nth: u32, limit: u16) -> Option<&'static Tally> {
    if !is_logging() {
        return None;
    }
    // The hook of a check passes its whole tag.
    let nth = nth as u8;
    let (tallies, run, which) = (&state().log, serial() as u32, (kind as u16) << 8 | u16::from(nth));
    // Neighbouring blocks share pages, which a forked run pays for.
    let first = block as usize * 4 + kind as usize + 3 * usize::from(nth);
    let slot = (0..PROBES).map(|step| (first + step * step) % SLOTS).find(|&slot| {
        let tally = &tallies[slot];
        tally.run.get() != run || (tally.block.get(), tally.which.get()) == (block, which)
    })?;
    let tally = &tallies[slot];
    if tally.run.get() != run {
        tally.run.set(run);
        tally.block.set(block);
        tally.which.set(which);
        tally.logged.set(0);
        tally.executions.set(0);
    }
    tally.executions.set(tally.executions.get().wrapping_add(1));
    (tally.logged.get() < limit).then_some(tally)
}

fn sources(label: Label) -> impl Iterator<Item = u64> {
    let spans = state().labels.spans(label);
    [spans.clone().count() as u64 | u64::from(label.has_length()) << 32]
        .into_iter()
        .chain(spans.map(Span::to_word))
}

impl Tally {
    /// Writes a record unless there is no label, or this run has one with the same labels and `key`.
    #[inline(always)]
    fn log<B: IntoIterator<Item = u64>>(
        &self,
        tag: u8,
        labels: [Label; 2],
        key: u64,
        body: impl FnOnce() -> B,
    ) {
        if labels == [Label::NONE; 2] {
            return;
        }
        let _guard = lock::METADATA.hold();
        if is_news(
            self.block.get(),
            mix(mix(key, self.which.get().into()), u64::from(labels[0].0) << 32 | u64::from(labels[1].0)),
        ) {
            self.logged.update(|it| it + 1);
            records::append_at(tag, self.which.get().into(), body());
        }
    }

    /// Executions with the same labels and `key` count as one.
    fn comparison<B: IntoIterator<Item = u64>>(
        &self,
        tag: u8,
        labels: [Label; 2],
        key: u64,
        body: impl FnOnce() -> B,
    ) {
        let head = u64::from(tag) | u64::from(self.executions.get().wrapping_sub(1)) << 32;
        self.log(RECORD_TAINTED_COMPARISON, labels, key, || {
            [head].into_iter().chain(sources(labels[0])).chain(sources(labels[1])).chain(body())
        });
    }

    fn check(&self, check: Check, label: Label) {
        let head = u64::from(self.block.get()) | (check as u64) << 32;
        self.log(RECORD_TAINTED_CHECK, [label, Label::NONE], 0, || [head].into_iter().chain(sources(label)));
    }
}

/// `label` is what drives the address and the length.
fn access(site: usize, nth: u32, base: usize, label: impl FnOnce() -> Label) {
    let Some(tally) = count(Kind::Check, block_of(site), nth, PER_CHECK) else { return };
    let label = label();
    if label != Label::NONE
        || tally.executions.get() <= BLOCK_LOOK_UPS
        || tally.executions.get().is_power_of_two()
    {
        let size = objects::heap_block(base).map_or(Label::NONE, |block| shadow::get(block.start - 1));
        tally.check(Check::Access, union(label, size));
    }
}

export! {
    fn __asiago_taint_compare(site: usize, left: u64, right: u64, info: u32, nth: u32, a: Label, b: Label) {
        let block = block_of(site);
        if let Some(tally) = count(Kind::Comparison, block, nth, PER_COMPARISON) {
            tally.comparison(RECORD_INTEGERS, [a, b], mix(mix(left, 0), right), || operands::integers(block, left, right, info));
        }
    }

    fn __asiago_taint_switch(site: usize, value: u64, width: u32, cases: *const u64, len: u32, nth: u32, label: Label) {
        let block = block_of(site);
        if let Some(tally) = count(Kind::Comparison, block, nth, PER_COMPARISON) {
            tally.comparison(RECORD_SWITCH, [label, Label::NONE], value, || {
                operands::switch(block, value, width, cases, if owes_cases(block, cases) { len } else { 0 })
            });
        }
    }

    fn __asiago_taint_compare_bytes(site: usize, left: usize, right: usize, limit: usize, flags: u32, nth: u32) {
        let block = block_of(site);
        let Some(tally) = count(Kind::Comparison, block, nth, PER_BYTE_COMPARISON) else { return };
        let sides = [left, right].map(|address| (address, Bytes::read(address, limit, flags)));
        // A string's terminator is compared too.
        let labels = sides.each_ref().map(|(address, bytes)| of_range(*address, limit.min(bytes.len + 1)));
        let body = || sides[0].1.with(&sides[1].1, block);
        tally.comparison(RECORD_BYTES, labels, body().fold(0, mix), body);
    }

    fn __asiago_taint_call(site: usize, callee: usize, label: Label) {
        let Some(edge) = call_edge(site, callee) else { return };
        // Each callee has a tally of its own, but for collisions.
        if let Some(tally) = count(Kind::Call, edge as u32, mix(edge, 0) as u32 & 0xff, PER_CALL) {
            tally.log(RECORD_TAINTED_CALL, [label, Label::NONE], edge, || [edge].into_iter().chain(sources(label)));
        }
    }

    fn __asiago_taint_access(site: usize, nth: u32, base: usize, _address: usize, _len: usize, a: Label, b: Label) {
        access(site, nth, base, || union(a, b));
    }

    fn __asiago_taint_access_string(
        site: usize, nth: u32, base: usize, _address: usize, from: usize, limit: usize, _appends: u32, a: Label, b: Label,
    ) {
        let length = || real!(strnlen: fn(usize, usize) -> usize)(from, limit);
        access(site, nth, base, || union(union(a, b), models::of_length(from, length())));
    }

    fn __asiago_taint_operation(site: usize, nth: u32, _left: i64, _right: i64, info: u32, a: Label, b: Label) {
        let (site, nth) = margin::or_caller(site, nth);
        let tally = count(Kind::Check, block_of(site), nth, PER_CHECK).filter(|_| site != 0);
        if let Some((tally, operation)) = tally.zip(Operation::from_wire(info & 0xff)) {
            tally.check(operation.check(), if operation == Operation::Divide { b } else { union(a, b) });
        }
    }
}
