//! What the workers count, from which the campaign's status is derived.

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use asiago_engine::{Closest, StageId, Stats};
use asiago_exec::{Choice, Metadata, Reset};
use asiago_program::Sanitizer;

/// Of all workers together, over all resumes.
#[derive(Default)]
pub(crate) struct Counts {
    pub execs: AtomicU64,
    pub input_bytes: AtomicU64,
    pub corpus: AtomicUsize,
    /// Of this call alone.
    pub shared_runs: AtomicU64,
}

/// Where a worker's time has gone.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Times {
    pub stages: [Duration; StageId::ALL.len()],
    pub confirming: Duration,
    /// In the executors that check inputs a second time.
    pub cross_checking: Duration,
    /// In the searches without the reset and without the warm-up.
    pub side_searching: Duration,
    /// Running what others have found. It is part of the stages' time.
    pub sharing: Duration,
}

/// Of the costly work that all threads do beside the search.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TimesBeside {
    /// Slow suspects, and those of the stock cross-check.
    pub confirming: Duration,
    pub cross_checking: Duration,
    pub studying: Duration,
}

/// The sanitizers that check every input, those that check some, and why.
#[derive(Clone, Debug)]
pub(crate) struct Checking {
    pub always: Vec<Sanitizer>,
    pub lazy: Vec<Sanitizer>,
    pub why: String,
}

#[derive(Clone, Debug)]
pub(crate) struct WorkerStats {
    pub engine: Stats,
    pub closest: Vec<Closest>,
    pub times: Times,
    pub reset: Choice<Reset>,
    pub metadata: Choice<Metadata>,
    pub checking: Checking,
}
