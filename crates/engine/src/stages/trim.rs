//! Removes from each new entry what does not affect its path.

use anyhow::Result;

use crate::bisection::Bisection;
use crate::{Edit, EntryQueue, Event, Ownership, Readiness, Runner, Search, Stage, edit};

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
        Some(Bisection::new(search, id, None, runs as usize))
    }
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
        if trimmed.len() < present.len() { search.shrink(runner, job.entry, &edits, work) } else { Ok(()) }
    }
}
