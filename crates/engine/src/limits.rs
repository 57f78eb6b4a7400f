//! How long and how slow an input may be. Both limits start low and give way when progress stalls.

const DEFAULT_MAX_LEN: usize = 1 << 20;
/// What libFuzzer offers a custom mutator unless a seed is longer. Some mutators rely on it.
const CUSTOM_MAX_LEN: usize = 4096;
const FIRST_LENGTH_LIMIT: usize = 64;

/// The length limit grows by an eighth after this many runs per byte of it without a new edge.
const STALL_RUNS_PER_BYTE: u64 = 100;

/// The longest of the rare long mutants: at first, and then a byte for so much work. Every later step with such
/// an input is slow, which a young campaign can least afford.
const FIRST_FAR_LENGTH: usize = 1 << 17;
const WORK_PER_FAR_BYTE: u64 = 1 << 14;

/// The executor takes milliseconds to stop a run, so a lower limit would lose coverage and save nothing.
const LEAST_WORK_LIMIT: u64 = 400_000;

#[derive(Debug)]
pub struct Limits {
    /// The user's limit.
    fixed_max_len: Option<usize>,
    max_len: usize,
    longest_seed: usize,
    length: usize,
    /// The number of runs at the last new edge or growth.
    progress_at: u64,
}

impl Limits {
    pub fn new(fixed_max_len: Option<usize>) -> Self {
        let max_len = fixed_max_len.unwrap_or(DEFAULT_MAX_LEN);
        Self {
            fixed_max_len,
            max_len,
            longest_seed: 0,
            length: FIRST_LENGTH_LIMIT.min(max_len),
            progress_at: 0,
        }
    }

    /// Cuts a seed to the user's limit, or else raises ours to fit it.
    pub fn fit(&mut self, seed: &mut Vec<u8>) {
        self.longest_seed = self.longest_seed.max(seed.len());
        match self.fixed_max_len {
            Some(max_len) => seed.truncate(max_len),
            None => self.max_len = self.max_len.max(seed.len()),
        }
    }

    pub fn max_len(&self) -> usize {
        self.max_len
    }

    /// The size that the harness's own mutators are offered.
    pub fn custom_max_len(&self) -> usize {
        self.fixed_max_len.unwrap_or(self.longest_seed.max(CUSTOM_MAX_LEN))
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

    /// How long one of the rare long mutants may be, after so much work.
    pub fn far_length_for(&self, parent_len: usize, work: u64) -> usize {
        let growth = FIRST_FAR_LENGTH.max((work / WORK_PER_FAR_BYTE) as usize);
        self.length_for(parent_len.saturating_add(growth).min(self.max_len))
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

/// The work limit for a batch, given what nearly all favourites cost and what its dearest parent does.
///
/// One batch in 16 gets 4 times as much, one in 256 gets 16 times, and so on, so that slow code is still
/// reached, while the slow runs under each wider limit take a quarter of the time of those under the last.
pub fn work_limit(high_cost: u64, parent_work: u64, batch_number: u64) -> u64 {
    let widening = (batch_number.max(1).trailing_zeros() / 4).min(4);
    LEAST_WORK_LIMIT.max(10 * high_cost).max(2 * parent_work) << (2 * widening)
}
