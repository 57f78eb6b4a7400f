//! Which inputs a lazy sanitizer checks.

use asiago_exec::{Batch, Outcome, Status};

/// How many patterns are remembered. One that is pushed out is merely checked again.
const SLOTS: usize = 1 << 19;

/// Of the other inputs, one in so many is checked: the fewest after that has found something.
const SHORTEST_PERIOD: u64 = 4;
const LONGEST_PERIOD: u64 = 64;

/// After this many checks in vain, the period doubles.
const CHECKS_PER_PERIOD: u64 = 4096;

pub(super) struct Picker {
    patterns: Vec<u32>,
    until_sample: u64,
    /// Since the sample last found something.
    sampled: u64,
    /// The indices of the last picks that were only a sample.
    samples: Vec<usize>,
}

impl Picker {
    pub fn new() -> Self {
        Self { patterns: vec![0; SLOTS], until_sample: 0, sampled: 0, samples: Vec::new() }
    }

    /// The indices of the clean runs that took a new path for their class of length, and of a sample of the rest.
    pub fn pick(&mut self, batch: &Batch, outcome: &Outcome) -> Vec<usize> {
        self.samples.clear();
        let mut picks = Vec::new();
        for (index, run) in outcome.runs.iter().enumerate() {
            if !matches!(run.status, Status::Clean | Status::Rejected) {
                continue;
            }
            let (slot, tag) = pattern(run.path, batch.get(index));
            if std::mem::replace(&mut self.patterns[slot], tag) != tag {
                picks.push(index);
            } else if self.until_sample == 0 {
                let doublings = (self.sampled / CHECKS_PER_PERIOD).min(8);
                self.until_sample = (SHORTEST_PERIOD << doublings).min(LONGEST_PERIOD) - 1;
                self.sampled += 1;
                self.samples.push(index);
                picks.push(index);
            } else {
                self.until_sample -= 1;
            }
        }
        picks
    }

    /// Notes that the check of an input among the last picks gave a suspect.
    pub fn note_suspect(&mut self, index: usize) {
        if self.samples.binary_search(&index).is_ok() {
            self.sampled = 0;
        }
    }

    /// Has the next input like this one checked as well.
    pub fn forget(&mut self, path: u64, input: &[u8]) {
        self.patterns[pattern(path, input).0] = 0;
    }
}

fn pattern(path: u64, input: &[u8]) -> (usize, u32) {
    let hash = (path ^ u64::from(input.len().leading_zeros())).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> 45) as usize % SLOTS, hash as u32 | 1 << 31)
}

#[cfg(test)]
mod tests {
    use asiago_exec::Run;

    use super::*;

    fn pick(picker: &mut Picker, runs: &[(u64, usize)]) -> Vec<usize> {
        let batch = runs.iter().map(|&(_, len)| vec![0; len]).collect();
        let runs = runs.iter().map(|&(path, _)| Run { status: Status::Clean, work: 1, path }).collect();
        picker.pick(&batch, &Outcome { runs, ..Outcome::default() })
    }

    #[test]
    fn new_paths_and_lengths_are_picked_and_the_sample_adapts() {
        let mut picker = Picker::new();
        assert_eq!(pick(&mut picker, &[(1, 4), (1, 4), (1, 5), (2, 4), (1, 40), (2, 4)]), [0, 1, 3, 4]);
        pick(&mut picker, &[(1, 4); 300_000]);
        let rare = pick(&mut picker, &[(1, 4); 6400]);
        assert_eq!(rare.len(), 100);
        picker.note_suspect(rare[0]);
        assert!(pick(&mut picker, &[(1, 4); 6400]).len() > 1500);
    }
}
