//! Input-to-state replacement: where an input holds one operand of a comparison, try the other in its place.
//!
//! Each new entry is traced once. If an operand occurs in too many places to try, the entry is colorized, which
//! fills it with noise wherever that keeps its path, and is traced again.

mod haystack;
mod patches;
mod wishes;

use anyhow::Result;
use asiago_exec::{Batch, Comparison, Want};
use asiago_mutate::Rng;

use self::patches::{Patch, Plan};
use self::wishes::Attempts;
use crate::corpus::EntryId;
use crate::search::Search;
use crate::sieve::{Edit, Sieve};
use crate::team::Duty;
use crate::{Runner, Stage, cost};

const COLORIZATION_RUNS: usize = 160;

/// Logging a comparison, handing it over and looking for its operands.
const WORK_PER_COMPARISON: u64 = 60;

enum Job {
    Patch { entry: EntryId, base: Vec<u8>, patches: std::vec::IntoIter<Patch>, then_colorize: bool },
    Colorize(Sieve),
}

#[derive(Default)]
pub struct Compare {
    job: Option<Job>,
    attempts: Attempts,
}

impl Compare {
    pub fn is_ready(&self, search: &Search) -> bool {
        self.job.is_some() || !search.untraced.is_empty()
    }

    pub fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        self.job = match self.job.take() {
            None => match search.untraced.pop() {
                Some(entry) => Some(self.plan(search, runner, entry, None)?),
                None => None,
            },
            Some(Job::Patch { entry, base, mut patches, then_colorize }) => {
                try_patches(search, runner, entry, &base, &mut patches)?;
                if patches.len() > 0 {
                    Some(Job::Patch { entry, base, patches, then_colorize })
                } else {
                    then_colorize.then(|| colorize(search, entry))
                }
            }
            Some(Job::Colorize(mut sieve)) if !sieve.is_done() => {
                sieve.step(search, runner)?;
                Some(Job::Colorize(sieve))
            }
            Some(Job::Colorize(sieve)) => match sieve.result() {
                Some((colored, _)) => Some(self.plan(search, runner, sieve.entry, Some(colored))?),
                None => None,
            },
        };
        Ok(())
    }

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
        let comparisons = trace(search, runner, id, &base)?;
        let wishes = wishes::select(&comparisons, search, &mut self.attempts);
        let entry = &search.corpus[id];
        let focus = entry.change.as_ref().map_or(0, |change| change.start);
        let most = 2 * entry.allowance();
        let plan = Plan::new(&base, focus, search.limits.max_len(), most, &wishes);
        for token in &plan.tokens {
            search.tokens.learn(token, &mut search.rng);
        }
        let entry = &mut search.corpus[id];
        if !is_colored {
            entry.operands = plan.operands;
        }
        if !is_colored || !plan.hints.is_empty() {
            entry.hints = plan.hints;
        }
        if entry.duty == Duty::None {
            // It was traced only for what havoc can use. Its finder tries the patches.
            return Ok(Job::Patch { entry: id, base, patches: Default::default(), then_colorize: false });
        }
        let then_colorize = !is_colored && plan.is_ambiguous && entry.has_new_edge;
        Ok(Job::Patch { entry: id, base, patches: plan.patches.into_iter(), then_colorize })
    }
}

fn trace(search: &mut Search, runner: &mut dyn Runner, id: EntryId, input: &[u8]) -> Result<Vec<Comparison>> {
    let mut outcome = runner.trace(&Batch::of(input))?;
    search.guide.iter_mut().for_each(|guide| guide.note_calls(&outcome.calls));
    let trace = outcome.traces.pop();
    let comparisons = trace.map(|trace| trace.comparisons).unwrap_or_default();
    let work = 2 * search.corpus[id].cost() + WORK_PER_COMPARISON * comparisons.len() as u64;
    search.ledger.charge(Stage::Compare, 0, work);
    Ok(comparisons)
}

fn try_patches(
    search: &mut Search,
    runner: &mut dyn Runner,
    entry: EntryId,
    base: &[u8],
    patches: impl Iterator<Item = Patch>,
) -> Result<()> {
    let mut batch = Batch::default();
    let mut input = Vec::new();
    for patch in patches.take(cost::runs_per_batch(search.corpus[entry].cost())) {
        patch.apply(base, &mut input);
        batch.push(&input);
    }
    if !batch.is_empty() {
        search.run_round(runner, &batch, Want::Novel, Stage::Compare, Some(entry))?;
    }
    Ok(())
}

fn colorize(search: &mut Search, entry: EntryId) -> Job {
    let noise = search.corpus[entry].bytes.iter().map(|&byte| noise_for(byte, &mut search.rng)).collect();
    Job::Colorize(Sieve::new(search, entry, Stage::Compare, Edit::Recolor(noise), COLORIZATION_RUNS))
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
