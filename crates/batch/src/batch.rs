//! A batch of inputs, and how their runs ended.

pub use asiago_abi::{Order, Predicate, Status, Want, bucket, to_ascii};

use asiago_abi::{Kind, Sanitizer};

use crate::History;

/// Inputs to run in order, stored end to end.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Batch {
    pub fn of(input: &[u8]) -> Self {
        Self::from_iter([input])
    }

    pub fn push(&mut self, input: &[u8]) {
        self.bytes.extend_from_slice(input);
        self.ends.push(self.bytes.len());
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The length of all inputs together.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.start(index)..self.ends[index]]
    }

    /// The bytes of as many inputs from `first` on as the limits allow, and where each ends in them.
    pub fn part(
        &self,
        first: usize,
        max_inputs: usize,
        max_bytes: usize,
    ) -> (&[u8], impl ExactSizeIterator<Item = usize>) {
        let start = self.start(first);
        let ends = &self.ends[first..self.len().min(first + max_inputs)];
        let ends = &ends[..ends.partition_point(|end| end - start <= max_bytes)];
        (&self.bytes[start..ends.last().copied().unwrap_or(start)], ends.iter().map(move |end| end - start))
    }

    /// At most `count` of the inputs, spread evenly.
    pub fn spread(&self, count: usize) -> Self {
        self.iter().step_by(self.len().div_ceil(count).max(1)).collect()
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Batch {
    fn from_iter<I: IntoIterator<Item = T>>(inputs: I) -> Self {
        let mut batch = Self::default();
        inputs.into_iter().for_each(|input| batch.push(input.as_ref()));
        batch
    }
}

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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    pub index: usize,
    /// Edge and count, by ascending edge.
    pub hits: Vec<(u32, u32)>,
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
