//! Removes from each new entry what does not affect its path.

use anyhow::Result;

use crate::search::Search;
use crate::sieve::{Edit, Sieve};
use crate::{Runner, Stage};

/// Havoc shortens a shorter input soon enough.
const SHORTEST: usize = 8;

/// The runs that an entry gets: the fewest where trimming has gained nothing of late, as in formats with offsets.
const FEWEST_RUNS: f64 = 8.0;
const MOST_RUNS: f64 = 120.0;

pub struct Trim {
    /// With the entry's length at the start.
    job: Option<(Sieve, usize)>,
    /// The share of recent entries that became clearly shorter.
    success: f64,
}

impl Trim {
    pub fn new() -> Self {
        Self { job: None, success: 1.0 }
    }

    pub fn is_ready(&self, search: &Search) -> bool {
        self.job.is_some() || !search.untrimmed.is_empty()
    }

    /// Drops the job at hand, whose path may no longer hold.
    pub fn abandon(&mut self) {
        self.job = None;
    }

    pub fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let Some((mut sieve, len)) = self.job.take().or_else(|| self.start(search)) else { return Ok(()) };
        sieve.step(search, runner)?;
        if !sieve.is_done() {
            self.job = Some((sieve, len));
            return Ok(());
        }
        let gained = sieve.edited_before(len) > len / 16;
        self.success += (f64::from(gained) - self.success) / 16.0;
        let entry = &search.corpus[sieve.entry];
        // Havoc may have found a shorter one meanwhile.
        if let Some((bytes, work)) = sieve.result().filter(|(bytes, _)| bytes.len() < entry.bytes.len()) {
            let moved = |at: usize| at - sieve.edited_before(at);
            let change = entry.change.as_ref().map(|change| moved(change.start)..moved(change.end));
            search.shrink(runner, sieve.entry, bytes, work)?;
            search.corpus[sieve.entry].change = change;
        }
        Ok(())
    }

    fn start(&self, search: &mut Search) -> Option<(Sieve, usize)> {
        let id = std::iter::from_fn(|| search.untrimmed.pop())
            .find(|&id| search.corpus[id].bytes.len() >= SHORTEST)?;
        let runs = FEWEST_RUNS + (MOST_RUNS - FEWEST_RUNS) * self.success;
        Some((
            Sieve::new(search, id, Stage::Trim, Edit::Remove, runs as usize),
            search.corpus[id].bytes.len(),
        ))
    }
}
