//! Removes from each new entry what is not needed for the coverage that it is the favourite of. A mutant would
//! otherwise carry all that its ancestors were kept for.

use anyhow::Result;
use asiago_batch::{Batch, Want};

use crate::bisection::Bisection;
use crate::{Edit, EntryQueue, Event, Ownership, Readiness, Round, Runner, Search, Stage, edit, mending};

/// Havoc shortens a shorter input soon enough.
const SHORTEST: usize = 8;

/// The runs that an entry gets: the fewest where trimming has gained nothing of late, as in formats with offsets.
const FEWEST_RUNS: f64 = 8.0;
const MOST_RUNS: f64 = 120.0;

pub struct Trim {
    queue: EntryQueue,
    job: Option<Bisection>,
    /// The share of recent entries that became clearly shorter.
    success: f64,
}

impl Trim {
    pub fn new() -> Self {
        Self { queue: EntryQueue::default(), job: None, success: 1.0 }
    }

    fn start(&mut self, search: &Search) -> Option<Bisection> {
        let id =
            std::iter::from_fn(|| self.queue.pop()).find(|&id| search.corpus[id].bytes.len() >= SHORTEST)?;
        let runs = FEWEST_RUNS + (MOST_RUNS - FEWEST_RUNS) * self.success;
        let (mut job, entry) = (Bisection::new(search, id, None, runs as usize), &search.corpus[id]);
        // A seed is well-formed, and the way to a chosen target is more than its coverage. These keep their paths.
        if entry.annotations.change.is_some() && search.directed().is_none() {
            job.features = search.coverage.favoured_by(id, entry).collect();
        }
        Some(job)
    }
}

/// Gives the entry the path that it takes after the edits, if it then covers all that it must.
fn reduce(search: &mut Search, runner: &mut dyn Runner, mut job: Bisection, edits: &[Edit]) -> Result<()> {
    let id = job.entry;
    let draft = mending::repaired(search, runner, id, edits)?;
    let rounds = &mut [Round::as_they_are(id, 0..1)];
    let outcome = search.run_for(runner, &Batch::of(&draft.bytes), Want::Coverage, rounds)?;
    job.features = search.coverage.favoured_by(id, &search.corpus[id]).collect();
    let Some(coverage) = outcome.coverage.first().filter(|coverage| job.is_kept_by(coverage)) else {
        return Ok(());
    };
    let run = outcome.runs[0];
    if search.corpus.with_path(run.path).is_some_and(|twin| twin != id) {
        return Ok(());
    }
    search.corpus.set_path(id, run.path);
    search.corpus[id].features = search.features(&coverage.hits).collect();
    search.replace(runner, id, edits, Some(draft), run.work)?;
    search.corpus[id].mutant_cost = search.corpus[id].cost();
    Ok(())
}

impl Stage for Trim {
    fn readiness(&self, _: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(self.job.is_some() || !self.queue.is_empty())
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        match *event {
            Event::Found { ticket, .. } if search.corpus[ticket.id].ownership == Ownership::Own => {
                self.queue.push(ticket)
            }
            Event::WarmUpChanged => self.job = None,
            _ => {}
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let Some(mut job) = self.job.take().or_else(|| self.start(search)) else { return Ok(()) };
        job.step(search, runner)?;
        if !job.is_done() {
            self.job = Some(job);
            return Ok(());
        }
        let (mut edits, work) = job.result().unwrap_or_default();
        let (trimmed, len) = (edit::apply(&edits, &job.original), job.original.len());
        self.success += (f64::from(len - trimmed.len() > len / 16) - self.success) / 16.0;
        // Havoc may have found a shorter one meanwhile.
        let present = &search.corpus[job.entry].bytes;
        if present.len() != len {
            edits = vec![Edit::between(present, &trimmed)];
        }
        match trimmed.len() < present.len() {
            true if job.features.is_empty() => search.shrink(runner, job.entry, &edits, work),
            true => reduce(search, runner, job, &edits),
            false => Ok(()),
        }
    }
}
