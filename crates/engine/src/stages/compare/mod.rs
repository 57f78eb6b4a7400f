//! Input-to-state replacement: where an input holds one operand of a comparison, try the other in its place.
//!
//! Each new entry is traced once. If an operand occurs in too many places to try, the entry is colorized, which
//! fills it with noise wherever that keeps its path, and is traced again.

mod approach;
mod candidates;
mod fresh;
mod goal;
mod haystack;
mod patches;

use anyhow::Result;
use asiago_batch::Batch;
use asiago_mutate::Rng;

pub use self::approach::Approach;
use self::candidates::Attempts;
pub use self::fresh::Fresh;
use self::patches::Plan;
use crate::bisection::Bisection;
use crate::{
    Edit, EntryId, EntryQueue, Event, Ownership, Readiness, Runner, Search, Stage, StageId, cost, edit,
};

const COLORIZATION_RUNS: usize = 160;

/// Logging a comparison, handing it over and looking for its operands.
const WORK_PER_COMPARISON: u64 = 60;

/// Where runs are dear the queue never drains. So beyond a credit for the start, an entry with a new edge is taken
/// only while the stage has had less than one part in so many of all work, and another only below a smaller part.
const CREDIT: u64 = 100 * cost::BATCH;
const EDGE_SHARE: u64 = 4;
const COUNT_SHARE: u64 = 8;

enum Job {
    Patch { entry: EntryId, base: Vec<u8>, patches: std::vec::IntoIter<Edit>, then_colorize: bool },
    Colorize(Bisection),
}

#[derive(Default)]
pub struct Compare {
    queue: EntryQueue,
    job: Option<Job>,
    attempts: Attempts,
}

impl Compare {
    /// Traces the entry, or a colorized copy of it, and works out what to try.
    fn plan(
        &mut self,
        search: &mut Search,
        runner: &mut dyn Runner,
        id: EntryId,
        colored: Option<Vec<u8>>,
    ) -> Result<Job> {
        let is_colored = colored.is_some();
        let base = colored.unwrap_or_else(|| search.corpus[id].bytes.clone());
        let comparisons = search.trace(runner, id, &base)?;
        search.charge(WORK_PER_COMPARISON * comparisons.len() as u64);
        let candidates = candidates::select(&comparisons, search, Some(&mut self.attempts));
        let entry = &search.corpus[id];
        let focus = entry.annotations.change.as_ref().map_or(0, |change| change.start);
        let most = 2 * entry.allowance();
        let plan = Plan::new(&base, focus, search.limits.max_len(), most, &candidates);
        for token in &plan.tokens {
            search.tokens.learn(token, &mut search.rng);
        }
        let entry = &mut search.corpus[id];
        if !is_colored {
            entry.operands = plan.operands;
        }
        if !is_colored || !plan.hints.is_empty() {
            entry.annotations.hints = plan.hints;
        }
        if entry.ownership == Ownership::Foreign {
            // It was traced only for what havoc can use. Its finder tries the patches.
            return Ok(Job::Patch { entry: id, base, patches: Default::default(), then_colorize: false });
        }
        let then_colorize = !is_colored && plan.is_ambiguous && entry.has_new_edge;
        Ok(Job::Patch { entry: id, base, patches: plan.patches.into_iter(), then_colorize })
    }
}

impl Stage for Compare {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        let share = if self.queue.has_progress() { EDGE_SHARE } else { COUNT_SHARE };
        let has_room = search.budget.work_of(StageId::Compare) < CREDIT + search.budget.now() / share;
        Readiness::when(self.job.is_some() || (has_room && !self.queue.is_empty()))
    }

    fn notice(&mut self, _: &mut Search, event: &Event) {
        if let Event::Found { ticket, is_worth_tracing: true } = *event {
            self.queue.push(ticket);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        self.job = match self.job.take() {
            None => self.queue.pop().map(|entry| self.plan(search, runner, entry, None)).transpose()?,
            Some(Job::Patch { entry, base, mut patches, then_colorize }) => {
                let next = patches.by_ref().take(cost::runs_per_batch(search.corpus[entry].cost()));
                let batch: Batch = next.map(|patch| edit::apply(&[patch], &base)).collect();
                if !batch.is_empty() {
                    search.run(runner, &batch, Some(entry))?;
                }
                if patches.len() > 0 {
                    Some(Job::Patch { entry, base, patches, then_colorize })
                } else {
                    then_colorize.then(|| colorize(search, entry))
                }
            }
            Some(Job::Colorize(mut job)) if !job.is_done() => {
                job.step(search, runner)?;
                Some(Job::Colorize(job))
            }
            Some(Job::Colorize(job)) => {
                let colored = job.result().map(|(edits, _)| edit::apply(&edits, &job.original));
                colored.map(|colored| self.plan(search, runner, job.entry, Some(colored))).transpose()?
            }
        };
        Ok(())
    }
}

fn colorize(search: &mut Search, entry: EntryId) -> Job {
    let noise = search.corpus[entry].bytes.iter().map(|&byte| noise_for(byte, &mut search.rng)).collect();
    Job::Colorize(Bisection::new(search, entry, Some(noise), COLORIZATION_RUNS))
}

/// A byte of the same class, which is the likeliest to keep the path.
fn noise_for(byte: u8, rng: &mut Rng) -> u8 {
    let (first, count) = match byte {
        b'0'..=b'9' => (b'0', 10),
        b'a'..=b'z' => (b'a', 26),
        b'A'..=b'Z' => (b'A', 26),
        _ => (0, 256),
    };
    first + ((usize::from(byte - first) + 1 + rng.below(count - 1)) % count) as u8
}
