//! Runs new corpus entries without the warm-up, which hides what only a first input does.

use std::collections::VecDeque;

use asiago_exec::Run;

/// Cold runs may take one part in this many of the counted work. It is work and not time, because the
/// engine is told what they cover.
const SHARE: u64 = 20;
/// What a short campaign may spend all the same.
const CREDIT: u64 = 10_000_000;
/// What a process costs beyond its counted work: a few hundred microseconds, at a few nanoseconds a unit.
const PROCESS_WORK: u64 = 100_000;
/// When more wait, the oldest goes.
const CAPACITY: usize = 256;
/// How many still run once the search is over, whatever they cost.
const LAST_RUNS: usize = 8;

#[derive(Default)]
pub(crate) struct ColdRuns {
    waiting: VecDeque<Vec<u8>>,
    warm_work: u64,
    cold_work: u64,
    last_cost: u64,
}

impl ColdRuns {
    pub fn offer(&mut self, input: &[u8]) {
        if self.waiting.len() == CAPACITY {
            self.waiting.pop_front();
        }
        self.waiting.push_back(input.to_vec());
    }

    pub fn earn(&mut self, warm_runs: &[Run]) {
        self.warm_work = warm_runs.iter().fold(self.warm_work, |sum, run| sum.saturating_add(run.work));
    }

    pub fn pop_due(&mut self) -> Option<Vec<u8>> {
        (self.cold_work < self.warm_work / SHARE + CREDIT).then(|| self.waiting.pop_front())?
    }

    /// The newest of those that wait. The others are dropped.
    pub fn take_last(&mut self) -> Vec<Vec<u8>> {
        self.waiting.drain(..).rev().take(LAST_RUNS).collect()
    }

    /// A run that failed has no count, and is charged like the one before.
    pub fn charge(&mut self, work: u64) {
        if work > 0 {
            self.last_cost = work;
        }
        self.cold_work = self.cold_work.saturating_add(self.last_cost).saturating_add(PROCESS_WORK);
    }
}
