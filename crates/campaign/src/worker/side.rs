//! Small searches for the bugs that the reset and the warm-up would hide.
//!
//! Each has an engine of its own, which counts as new only what the main search has not covered. So it spends
//! its share on code that needs earlier inputs, or a first call. It gives the main corpus nothing.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use asiago_engine::{Engine, Finder, Options, Part};
use asiago_exec::bucket;
use asiago_mutate::Rng;

use super::suspects::{Source, Suspects};
use crate::setup::{Launcher, SideRunner};
use crate::shared::Plan;

/// Each may take one part in this many of the counted work. It is work and not time, so that a campaign repeats.
/// Its share of the time is two or three times as large, since it starts processes and scans all memory for leaks.
const SHARE: u64 = 100;
/// What a short campaign may spend all the same: some tens of milliseconds.
const CREDIT: u64 = 10_000_000;
const RUN_SHARE: u64 = 64;
const RUN_CREDIT: u64 = 10_000;
/// So few runs are a check of the seeds and not a search.
const FIRST_RUNS: u64 = 1000;
/// Shallow bugs come first: the main search has about a second to itself. On Oniguruma, where many inputs end the
/// process, the first turn took five times as long as the first bug.
const HEAD_START_WORK: u64 = 200_000_000;
const HEAD_START_RUNS: u64 = 50_000;
/// An edge that only this search takes buys it so many more runs, within bounds, to get at what lies behind.
const REWARD_RUNS: u64 = 64;
/// How many corpus entries are at hand to open a sequence, and how many do.
const POOL: usize = 256;
const OPENING: usize = 32;
const LONGEST_POOLED: usize = 1 << 16;
/// How many of the main search's mutants make one turn of a sequence.
const SAMPLED: usize = 256;
/// How many waiting entries still get a first call once the search is over, whatever they cost.
const LAST_FIRST_CALLS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// Inputs run one after another with no reset, as under libFuzzer.
    Sequences,
    /// Each input is the first that its process sees. It is of use only while the main search is warmed up.
    FirstCalls,
}

pub(super) struct SideSearch {
    pub mode: Mode,
    runner: SideRunner,
    /// Made at its first turn, which a campaign that stops at a shallow bug never comes to.
    engine: Option<Engine>,
    plan: (Arc<asiago_program::Program>, Options),
    rng: Rng,
    /// Per edge, the buckets that either search has seen it in.
    buckets: Vec<u8>,
    /// The main search's part of that, as far as the engine and its executor have yet to be told.
    untold: Vec<(u32, u32)>,
    /// New corpus entries that have not run here. When more wait than the pool holds, the oldest goes.
    waiting: VecDeque<Vec<u8>>,
    pool: Vec<Vec<u8>>,
    mutants: Vec<Vec<u8>>,
    earned: u64,
    turns: u64,
    sequences: u64,
    /// The work at which the present sequence ends.
    sequence_end: u64,
}

impl SideSearch {
    pub fn new(mode: Mode, plan: &Plan, launcher: &Launcher, worker: usize, start_up: Duration) -> Self {
        let seed = !plan.options.seed.wrapping_add(worker as u64);
        let without = vec![Part::Guidance, Part::Taint, Part::DataCoverage];
        let options = Options { seed, without, aim: Default::default(), ..plan.options.clone() };
        Self {
            mode,
            runner: SideRunner::new(launcher, launcher.steady_config(), mode == Mode::Sequences, start_up),
            engine: None,
            plan: (Arc::clone(&plan.model), options),
            rng: Rng::new(seed),
            buckets: vec![0; plan.model.edges as usize],
            untold: Vec::new(),
            waiting: VecDeque::new(),
            pool: Vec::new(),
            mutants: Vec::new(),
            earned: CREDIT,
            turns: 0,
            sequences: 0,
            sequence_end: 0,
        }
    }

    /// The main search has covered this.
    pub fn note_covered(&mut self, hits: &[(u32, u32)]) {
        for &(edge, count) in hits {
            if let Some(seen) =
                self.buckets.get_mut(edge as usize).filter(|seen| bucket(count) & !**seen != 0)
            {
                *seen |= bucket(count);
                self.untold.push((edge, count));
            }
        }
    }

    /// A new corpus entry.
    pub fn offer(&mut self, entry: &[u8]) {
        if self.waiting.len() == POOL {
            self.waiting.pop_front();
        }
        self.waiting.push_back(entry.to_vec());
        if self.mode == Mode::Sequences && entry.len() <= LONGEST_POOLED {
            if self.pool.len() == POOL {
                self.pool.swap_remove(self.rng.below(POOL));
            }
            self.pool.push(entry.to_vec());
        }
    }

    /// Inputs that the main search has just run clean. `are_entries` if they are its corpus, measured anew.
    pub fn sample<'a>(&mut self, inputs: impl Iterator<Item = &'a [u8]>, are_entries: bool) {
        if are_entries && self.mode == Mode::FirstCalls {
            return inputs.for_each(|entry| self.offer(entry));
        }
        let most = if self.mode == Mode::Sequences { SAMPLED } else { 1 };
        self.mutants.extend(inputs.take(most - self.mutants.len()).map(<[u8]>::to_vec));
    }

    fn work(&self) -> u64 {
        self.engine.as_ref().map_or(0, Engine::work) + self.runner.overhead()
    }

    /// Given the work and the runs of the main search.
    pub fn is_due(&self, work: u64, runs: u64) -> bool {
        (work >= HEAD_START_WORK || runs >= HEAD_START_RUNS) && self.is_owed(work, runs)
    }

    fn is_owed(&self, work: u64, runs: u64) -> bool {
        // With no reset system calls are not counted, so the runs have a bound of their own.
        let has_runs = runs >= FIRST_RUNS && self.runner.runs < runs / RUN_SHARE + RUN_CREDIT;
        has_runs && self.work() < work / SHARE + self.earned
    }

    /// Runs inputs of the main search and the engine's own in turn.
    pub fn turn(&mut self, main: &mut Engine, suspects: &mut Suspects) -> Result<()> {
        self.turns += 1;
        let is_adopting = self.turns.is_multiple_of(if self.waiting.is_empty() { 4 } else { 2 });
        let inputs = match self.mode {
            Mode::Sequences if self.work() >= self.sequence_end => self.open_sequence()?,
            Mode::Sequences if self.turns.is_multiple_of(2) => {
                self.waiting.drain(..).chain(self.mutants.drain(..)).collect()
            }
            Mode::FirstCalls if is_adopting => Vec::from_iter(self.waiting.pop_back().or(self.mutants.pop())),
            _ => Vec::new(),
        };
        self.run(inputs, main, suspects)
    }

    /// A campaign that ends within the head start still owes it its turns.
    pub fn finish(&mut self, main: &mut Engine, runs: u64, suspects: &mut Suspects) -> Result<()> {
        while self.is_owed(main.work(), runs) {
            self.turn(main, suspects)?;
        }
        let last: Vec<_> = self.waiting.drain(..).rev().take(LAST_FIRST_CALLS).collect();
        if self.mode == Mode::FirstCalls && !last.is_empty() {
            self.run(last, main, suspects)
        } else {
            Ok(())
        }
    }

    /// Starts a new process, and returns the corpus entries that it runs first.
    fn open_sequence(&mut self) -> Result<Vec<Vec<u8>>> {
        // Some bugs need a certain first input and others a long sequence, so each length gets as much work.
        self.sequences += 1;
        self.sequence_end =
            self.work() + ((2 * self.runner.process_work()) << self.sequences.trailing_zeros());
        if self.sequences > 1 {
            self.runner.checked.get()?.restart();
        }
        Ok((0..OPENING).filter_map(|_| self.rng.pick(&self.pool).cloned()).collect())
    }

    /// Without inputs, the engine takes a step of its own.
    fn run(&mut self, inputs: Vec<Vec<u8>>, main: &mut Engine, suspects: &mut Suspects) -> Result<()> {
        let untold = std::mem::take(&mut self.untold);
        self.runner.checked.get()?.mark_seen(&untold);
        let is_first = self.engine.is_none();
        let engine =
            self.engine.get_or_insert_with(|| Engine::new(Arc::clone(&self.plan.0), self.plan.1.clone()));
        engine.credit(&untold);
        if is_first {
            engine.load(&mut self.runner, Vec::new())?;
        }
        let are_entries = !inputs.is_empty();
        match are_entries {
            true => engine.adopt(&mut self.runner, inputs, Finder::Outsider)?,
            false => drop(engine.step(&mut self.runner)?),
        }
        for hits in std::mem::take(&mut self.runner.novel) {
            if are_entries && self.mode == Mode::FirstCalls {
                main.credit(&hits);
            }
            let is_new_edge = |&(edge, _): &(u32, u32)| self.buckets.get(edge as usize) == Some(&0);
            if hits.iter().any(is_new_edge) {
                let work: u64 = hits.iter().map(|&(_, count)| u64::from(count)).sum();
                self.earned += (REWARD_RUNS * work).clamp(CREDIT / 20, 5 * CREDIT);
            }
            self.note_covered(&hits);
        }
        let (sighted, executor) = (std::mem::take(&mut self.runner.sighted), self.runner.checked.get()?);
        for one in &sighted {
            suspects.admit_one(Source::Main, executor, &one.input, &one.suspect);
        }
        Ok(())
    }
}
