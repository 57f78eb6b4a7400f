//! What things cost, in the executor's unit of counted work, which stands in for time.

use asiago_batch::{Run, Status};

/// The work in one batch: enough to hide the hand-over, little enough to follow up a find at once.
pub const BATCH: u64 = 250_000;

/// Making an input, handing it over and resetting the process.
const RUN: u64 = 200;

/// Unwinding from a failed check, or replacing the process after a signal.
const FAULT: u64 = 30_000;

/// The cost of a run that counted this much work on an input of this length.
pub fn of(work: u64, len: usize) -> u64 {
    RUN + work + len as u64 / 8
}

/// A run that was cut short counts no work. A fault is taken to come after the `usual` amount, and a slow run to
/// be noticed well past the limit.
pub fn of_run(run: &Run, len: usize, usual: u64, limit: Option<u64>) -> u64 {
    match run.status {
        Status::Clean | Status::Rejected => of(run.work, len),
        Status::Fault => of(usual + FAULT, len),
        Status::Slow => of(2 * limit.unwrap_or(usual) + FAULT, len),
    }
}

/// Handing over a batch. It counts only for the small batches of a descent.
pub const HAND_OVER: u64 = 3_000;

/// The work that a descent gets on an input of this cost, at its first, second or later attempt.
pub fn effort(cost: u64, attempt: u32) -> u64 {
    BATCH.max(64 * cost) << (attempt.clamp(1, 3) - 1)
}

/// How many runs of this cost fill a batch.
pub fn runs_per_batch(cost: u64) -> usize {
    (BATCH / cost).max(1) as usize
}
