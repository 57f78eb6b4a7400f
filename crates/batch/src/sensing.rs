//! What the trace and taint variants measure, for solving and exploiting: plain data.
//!
//! Blocks are the ids of the program's description, and are not checked against it here.

use std::sync::Arc;

pub use asiago_abi::{Bar, Check, CheckTag, MAX_ARMED, MAX_BARS, Span};

use crate::Operands;

/// One comparison, or one check with a margin. It is the same in the trace and the taint variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hook {
    pub block: u32,
    /// Which of the block's comparisons, or which of its checks. Comparisons are counted in their order, so
    /// the one that decides a conditional is usually the last.
    pub nth: u8,
}

/// An indirect or virtual call into a captured function. A run lists each pair once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub index: usize,
    pub block: u32,
    /// The entry block of the function that was called.
    pub callee: u32,
}

/// The one comparison to watch during a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub hook: Hook,
    /// Which of its executions in one run, from 0. A run with fewer has no reading.
    /// [`EVERY_OCCURRENCE`](crate::EVERY_OCCURRENCE) asks for all.
    pub occurrence: u32,
}

/// What a probe saw in one run. A run that did not reach the comparison has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub index: usize,
    /// A switch comes without its cases.
    pub operands: Operands,
}

/// Which margins a batch is to report.
#[derive(Clone, Debug)]
pub struct Bars {
    /// In the order of their keys, and at most [`MAX_BARS`].
    pub listed: Arc<Vec<Bar>>,
    /// The bar of all other checks.
    pub others: i64,
}

impl Bars {
    pub fn all() -> Self {
        Self { listed: Arc::default(), others: Bar::OPEN }
    }

    pub fn only(key: u64) -> Self {
        Self { listed: Arc::new(vec![Bar { key, low: Bar::OPEN, high: Bar::OPEN }]), others: Bar::CLOSED }
    }
}

/// How close one check came to failing in one run: the least over its executions, at each end apart,
/// since a loop that starts at an object's first byte would otherwise hide how close it gets to the last.
///
/// 0 is the last value that passes, and a negative one fails. An end that does not exist is `i64::MAX`.
/// Only executions that pass under a bar count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Margin {
    pub index: usize,
    pub hook: Hook,
    pub tag: CheckTag,
    pub check: Check,
    /// To the object's start, or to the least value allowed.
    pub low: i64,
    /// To the object's end, or to the greatest value allowed.
    pub high: i64,
}

/// Which bytes of one input went where.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Taint {
    pub index: usize,
    /// In the order of execution. Only those that depend on the input, and a bounded number per hook.
    pub comparisons: Vec<TaintedComparison>,
    pub calls: Vec<TaintedCall>,
    pub checks: Vec<TaintedCheck>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintedComparison {
    pub hook: Hook,
    /// For [`Probe::occurrence`].
    pub occurrence: u32,
    pub operands: Operands,
    /// Of a switch, its value.
    pub left: Sources,
    pub right: Sources,
}

/// An indirect call whose callee depends on the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintedCall {
    pub block: u32,
    /// The entry block of the function that was called.
    pub callee: u32,
    pub sources: Sources,
}

/// A check whose margin depends on the input. A hook may be listed for several of its executions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintedCheck {
    pub hook: Hook,
    pub check: Check,
    /// What drives the address, the size of the access or of its heap block, or the operands.
    pub sources: Sources,
}

/// The parts of the input that a value was computed from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sources {
    /// Ascending, and no two overlap.
    pub spans: Vec<Span>,
    /// Whether it depends on the input's length.
    pub length: bool,
}

impl Sources {
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty() && !self.length
    }

    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        self.spans.iter().flat_map(|span| span.start as usize..span.end() as usize)
    }
}

/// One that the program's own code asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// A hash of the call and its nearest callers.
    pub site: u64,
    pub size: u64,
}
