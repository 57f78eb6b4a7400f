//! How the runs of a batch ended.

pub use asiago_abi::{
    EVERY_OCCURRENCE, ORDERED_CALLS, Order, Predicate, Status, UNNUMBERED, Want, bucket, to_ascii,
};

use asiago_abi::{Kind, Sanitizer};

use crate::{Batch, History};

/// What a batch did. The lists are ordered by `index`, the input's place in the batch.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// One per input. Fewer only when the executor was told to stop.
    pub runs: Vec<Run>,
    pub coverage: Vec<Coverage>,
    pub suspects: Vec<Suspect>,
}

impl Outcome {
    /// The inputs of `batch` that ran clean.
    pub fn clean(&self, batch: &Batch) -> Batch {
        batch
            .iter()
            .zip(&self.runs)
            .filter(|(_, run)| run.status == Status::Clean)
            .map(|(input, _)| input)
            .collect()
    }

    /// How each run ended and which way it went.
    pub fn paths(&self) -> Vec<(Status, u64)> {
        self.runs.iter().map(|run| (run.status, run.path)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub status: Status,
    /// Counted work: edges taken, plus a weight for bytes moved, allocations and system calls. One unit
    /// takes a few nanoseconds. Like `path`, it is 0 unless the status is `Clean` or `Rejected`.
    pub work: u64,
    /// A hash of the edges taken and their [`bucket`]s.
    pub path: u64,
}

/// The edges that one clean run took.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub index: usize,
    /// Edge and count, by ascending edge.
    pub hits: Vec<(u32, u32)>,
    /// The same for the counters of data, which follow the edges. Under [`Want::Novel`], only those that are new.
    pub data: Vec<(u32, u32)>,
    /// Under [`Want::Novel`], whether nothing but its data is new.
    pub is_only_data: bool,
}

impl Coverage {
    /// Whether it has each of these counters of data, with a count of the same class.
    pub fn has_data(&self, wanted: &[(u32, u32)]) -> bool {
        wanted.iter().all(|&(counter, count)| {
            let found = self.data.binary_search_by_key(&counter, |&(counter, _)| counter);
            found.is_ok_and(|at| bucket(self.data[at].1) == bucket(count))
        })
    }
}

/// Something that went wrong in a run, not yet confirmed. A run can have several that it survived.
#[derive(Clone, Debug, Default)]
pub struct Suspect {
    pub index: usize,
    pub sanitizer: Sanitizer,
    pub kind: Kind,
    /// A hash of the kind and the innermost return addresses, stable for one executable.
    pub site: u64,
    /// Whether it ended the run.
    pub fatal: bool,
    /// Return addresses in the executable that ran, innermost first. It is not position-independent.
    pub stack: Vec<u64>,
    /// The inputs whose state it met: a warm-up, or all since the start of a process that is not reset.
    pub earlier: History,
}

/// The comparisons of one run in the order of their first execution, without repeats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub index: usize,
    pub comparisons: Vec<Comparison>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub block: u32,
    /// As in [`Hook`](crate::Hook).
    pub nth: u8,
    pub operands: Operands,
}

/// Integers are zero-extended from `width` bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operands {
    /// If one side is a constant, it is `right`.
    Integers { width: u8, predicate: Predicate, left: u64, right: u64, constant: bool },
    /// `cases` is given with the first value of each switch only, and is empty after that.
    Switch { width: u8, value: u64, cases: Vec<u64> },
    /// The start of two buffers or strings; a string comes without its terminator.
    Bytes { left: Vec<u8>, right: Vec<u8> },
}
