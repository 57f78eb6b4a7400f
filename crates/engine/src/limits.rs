//! How long and how slow an input may be. Both limits start low and give way when progress stalls.

use crate::cost;

const DEFAULT_MAX_LEN: usize = 1 << 20;
const FIRST_LENGTH_LIMIT: usize = 64;

/// The length limit grows by an eighth after this many runs per byte of it without a new edge.
const STALL_RUNS_PER_BYTE: u64 = 100;

/// About a millisecond's worth.
const USUAL_WORK_LIMIT: u64 = 500_000;

/// The share of the time that may go to runs which hit the work limit before it is lowered.
const MOST_WASTE: f64 = 0.1;

#[derive(Debug)]
pub struct Limits {
    /// The user's limit.
    fixed_max_len: Option<usize>,
    max_len: usize,
    length: usize,
    /// The number of runs at the last new edge or growth.
    progress_at: u64,
}

impl Limits {
    pub fn new(fixed_max_len: Option<usize>) -> Self {
        let max_len = fixed_max_len.unwrap_or(DEFAULT_MAX_LEN);
        Self { fixed_max_len, max_len, length: FIRST_LENGTH_LIMIT.min(max_len), progress_at: 0 }
    }

    /// Cuts a seed to the user's limit, or else raises ours to fit it.
    pub fn fit(&mut self, seed: &mut Vec<u8>) {
        match self.fixed_max_len {
            Some(max_len) => seed.truncate(max_len),
            None => self.max_len = self.max_len.max(seed.len()),
        }
    }

    pub fn max_len(&self) -> usize {
        self.max_len
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// Starts the length limit at the usual length of the seeds.
    pub fn start_at(&mut self, len: usize) {
        self.length = self.length.max(len).min(self.max_len);
    }

    /// How long a mutant may be. An input beyond the limit may still grow a little.
    pub fn length_for(&self, parent_len: usize) -> usize {
        self.length.max(parent_len + parent_len / 8 + 32).min(self.max_len)
    }

    pub fn note_new_edge(&mut self, runs: u64) {
        self.progress_at = runs;
    }

    pub fn grow_if_stalled(&mut self, runs: u64) {
        if runs - self.progress_at > STALL_RUNS_PER_BYTE * self.length as u64 {
            self.length = (self.length + self.length / 8 + 1).min(self.max_len);
            self.progress_at = runs;
        }
    }
}

/// Decides how much work a run may do.
#[derive(Debug)]
pub struct WorkLimit {
    /// Below 1 while runs that hit the limit take too much of the time.
    slack: f64,
    batches: u64,
}

impl WorkLimit {
    pub fn new() -> Self {
        Self { slack: 1.0, batches: 0 }
    }

    /// The limit for the next batch, given what nearly all favourites cost and what its dearest parent does.
    ///
    /// One batch in 16 gets 4 times as much, one in 256 gets 16 times, and so on, so that slow code is still
    /// reached, while the slow runs under each wider limit take a quarter of the time of those under the last.
    pub fn next(&mut self, high_cost: u64, parent_work: u64) -> u64 {
        self.batches += 1;
        let widening = (self.batches.trailing_zeros() / 4).min(4);
        let usual = (USUAL_WORK_LIMIT.max(10 * high_cost) as f64 * self.slack) as u64;
        usual.max(2 * parent_work) << (2 * widening)
    }

    /// Notes a batch's work, and the part of it that went to runs which hit the limit.
    pub fn note(&mut self, work: u64, wasted: u64) {
        let spare = (MOST_WASTE * work as f64 - wasted as f64) / cost::BATCH as f64;
        self.slack = (self.slack * (1.0 + spare.clamp(-16.0, 16.0) / 32.0)).clamp(1.0 / 32.0, 1.0);
    }
}
