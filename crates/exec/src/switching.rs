//! FuZZan's switching: samples what inputs ask of the metadata, and picks the cheaper structure.
//!
//! The choice matters only under fork, where min-shadow pays a page fault for each page of shadow that an
//! input touches. The tree touches fewer pages and pays on every access.

use asiago_abi::Sample;

use crate::{Choice, Metadata, Outcome};

pub const SAMPLED_INPUTS: usize = 4;
/// The tree is cheaper below this many searches per input: `python3 -m bench threshold` has the two about
/// level there.
const THRESHOLD: u64 = 3000;
/// An insert or a delete costs about this many searches.
const UPDATE_COST: u64 = 8;
/// The heap's shadow costs min-shadow about one search per this many bytes of heap.
const HEAP_BYTES_PER_SEARCH: u64 = 256;
/// With this much counted work per input the tree cannot win by a margin that matters, so it is neither
/// derived nor sampled.
const HOPELESS_WORK: u64 = 12 * THRESHOLD;
const FIRST_INTERVAL: u64 = 250;
const LONGEST_INTERVAL: u64 = 256 * FIRST_INTERVAL;

#[derive(Default)]
pub struct Schedule {
    runs_until_due: u64,
    interval: u64,
    /// Since the last sample.
    runs: u64,
    work: u64,
}

impl Schedule {
    pub fn is_due(&self) -> bool {
        self.runs_until_due == 0
    }

    /// Each new corpus entry brings the next sample much closer.
    pub fn count(&mut self, outcome: &Outcome) {
        let progress = outcome.runs.len() as u64 + outcome.coverage.len() as u64 * FIRST_INTERVAL / 4;
        self.runs += outcome.runs.len() as u64;
        self.work = self.work.saturating_add(work_of(outcome));
        self.runs_until_due = self.runs_until_due.saturating_sub(progress);
    }

    /// Of the runs since the last sample, if there were any.
    pub fn mean_work(&self) -> Option<u64> {
        self.work.checked_div(self.runs)
    }

    /// Backs off for as long as the choice stays the same.
    pub fn sampled(&mut self, switched: bool) {
        self.interval = if switched {
            FIRST_INTERVAL
        } else {
            (self.interval * 2).clamp(FIRST_INTERVAL, LONGEST_INTERVAL)
        };
        (self.runs_until_due, self.runs, self.work) = (self.interval, 0, 0);
    }
}

pub fn work_of(outcome: &Outcome) -> u64 {
    outcome.runs.iter().map(|run| run.work).fold(0, u64::saturating_add)
}

/// The choice, if the mean work of a run alone decides it.
pub fn by_work(work: u64) -> Option<Choice<Metadata>> {
    (work > HOPELESS_WORK).then(|| Choice {
        value: Metadata::MinShadow,
        why: format!("an input takes about {work} steps, far too many for the tree"),
    })
}

/// A few dear inputs can make most of the cost, and a sample seldom holds one. So its counts are scaled up to
/// the mean work of all runs.
pub fn by_sample(sample: Sample, sampled: &Outcome, mean_work: u64) -> Choice<Metadata> {
    let scale =
        (mean_work as f64 / work_of(sampled).max(1) as f64).max(1.0 / sampled.runs.len().max(1) as f64);
    let [inserts, deletes, searches, heap_bytes] =
        [sample.inserts, sample.deletes, sample.searches, sample.heap_bytes]
            .map(|total| ((total as f64 * scale) as u64).min(1 << 48));
    let is_cheap =
        searches + UPDATE_COST * (inserts + deletes) < THRESHOLD + heap_bytes / HEAP_BYTES_PER_SEARCH;
    let (value, verdict) =
        if is_cheap { (Metadata::Tree, "few enough") } else { (Metadata::MinShadow, "too many") };
    let why = format!(
        "an input makes about {searches} searches, {inserts} inserts and {deletes} deletes over {} KB of heap, {verdict} for the tree",
        heap_bytes / 1024
    );
    Choice { value, why }
}
