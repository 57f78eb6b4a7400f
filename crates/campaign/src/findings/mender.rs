//! Cuts an input whose lengths and checksums must stay right: whole records first, then bytes.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_exec::{Batch, Comparison};
use asiago_store::{Bug, Case};
use asiago_structure::{Checksums, Clues, Draft, Format, Scope, Subject, Watch};
use asiago_triage::Shrinker;
use asiago_variant::Variant;

use super::judge::Judge;
use super::minimizer::Oracle;
use crate::setup::{Launcher, OnDemand, Tainter, watch};

/// Outside of these lengths, an input has no room for a structure or is too dear to follow.
const LENGTHS: Range<usize> = 8..1 << 18;
/// A length that had slack shows only once the slack is cut, so what has shrunk is studied again.
const MOST_STUDIES: u32 = 4;
/// How many steps' worth of runs a study may take.
const STEPS_PER_STUDY: usize = 16;

/// The variants that show an input's structure. If one fails, minimizing goes on without them.
pub(crate) struct Inspector {
    tracer: OnDemand,
    tainter: Tainter,
}

impl Inspector {
    pub fn new(launcher: &Launcher) -> Self {
        Self { tracer: OnDemand::new(launcher.config(Variant::Trace)), tainter: Tainter::new(launcher) }
    }
}

/// The program, where all that counts of a run is whether it shows the bug.
pub(super) struct Trials<'a> {
    pub judge: &'a mut Judge,
    pub oracle: &'a Oracle,
    pub bug: &'a Bug,
    pub case: &'a Case,
    pub deadline: Instant,
}

impl Trials<'_> {
    fn inspect<T>(&mut self, job: impl FnOnce(&mut Inspector) -> Result<T>) -> Option<T> {
        let result = job(self.judge.inspector.as_mut()?);
        result.inspect_err(|_| self.judge.inspector = None).ok()
    }

    fn shows(&mut self, batch: &Batch) -> Result<Vec<bool>> {
        if Instant::now() >= self.deadline {
            return Ok(Vec::new());
        }
        self.oracle.ask(
            self.judge,
            self.bug,
            self.case,
            &batch.iter().map(<[u8]>::to_vec).collect::<Vec<_>>(),
        )
    }
}

impl Watch for Trials<'_> {
    fn watch(&mut self, batch: &Batch, blocks: &[u32]) -> Result<Vec<Vec<Comparison>>> {
        let work_limit = self.oracle.work_limit();
        if Instant::now() >= self.deadline {
            return Ok(Vec::new());
        }
        let seen = self.inspect(|inspector| watch(inspector.tracer.get()?, batch, blocks, work_limit));
        Ok(seen.unwrap_or_default().1)
    }
}

impl Subject for Trials<'_> {
    fn losses(&mut self, batch: &Batch) -> Result<Vec<usize>> {
        Ok(self.shows(batch)?.into_iter().map(|shows| usize::from(!shows)).collect())
    }
}

enum Phase {
    Follow,
    Study(Clues),
    /// Those that are left to try, the last first.
    Records(Vec<Range<usize>>),
    Bytes(Shrinker<()>),
}

pub(super) struct Mender {
    /// It shows the bug.
    best: Draft,
    format: Format,
    phase: Phase,
    studies: u32,
    /// The length at the last study.
    studied: usize,
}

impl Mender {
    /// `None` if it could not help.
    pub fn new(judge: &Judge, bug: &Bug, case: &Case, input: &[u8]) -> Option<Self> {
        let is_quick = case.earlier.is_empty() && !bug.kind.is_limit();
        (judge.inspector.is_some() && is_quick && LENGTHS.contains(&input.len())).then(|| Self {
            best: Draft { bytes: input.to_vec(), ..Draft::default() },
            format: Format::default(),
            phase: Phase::Follow,
            studies: 0,
            studied: usize::MAX,
        })
    }

    pub fn best(&self) -> &[u8] {
        &self.best.bytes
    }

    /// Returns the time that counts against minimizing, or `None` once nothing is left to try.
    pub fn step(&mut self, trials: &mut Trials) -> Result<Option<Duration>> {
        let (started, per_step) = (Instant::now(), trials.oracle.per_step());
        match std::mem::replace(&mut self.phase, Phase::Follow) {
            Phase::Follow => {
                let input = &self.best.bytes;
                if self.studies == MOST_STUDIES
                    || input.len() == self.studied
                    || !LENGTHS.contains(&input.len())
                {
                    return Ok(None);
                }
                (self.studies, self.studied) = (self.studies + 1, input.len());
                let Some(taint) = trials.inspect(|inspector| inspector.tainter.follow(input)) else {
                    return Ok(None);
                };
                self.phase = Phase::Study(self.format.clues(&taint, input));
                // It may have had to derive the variant.
                return Ok(Some(Duration::ZERO));
            }
            Phase::Study(clues) => {
                let mut draft = self.best.clone();
                self.format.study(trials, &mut draft, &clues, STEPS_PER_STUDY * per_step)?;
                // The bug may need a wrong checksum.
                if draft.layout.is_empty() || trials.shows(&Batch::of(&draft.bytes))? != [true] {
                    return Ok(None);
                }
                self.best = draft;
                self.phase = Phase::Records(self.records_before(usize::MAX));
            }
            Phase::Records(records) if records.is_empty() => {
                self.phase = Phase::Bytes(Shrinker::new(vec![(); self.best.bytes.len()], per_step > 1));
            }
            Phase::Records(mut records) => {
                let cuts: Vec<_> = records.iter().rev().take(per_step).cloned().collect();
                let shows = self.try_cuts(trials, &cuts)?;
                records.truncate(records.len() - shows.len());
                let cut = shows.iter().position(|&shows| shows).map(|index| cuts[index].start);
                self.phase = Phase::Records(cut.map_or(records, |start| self.records_before(start)));
            }
            Phase::Bytes(mut shrinker) => {
                let cuts = shrinker.cuts(per_step);
                if !cuts.is_empty() {
                    shrinker.learn(&self.try_cuts(trials, &cuts)?);
                    self.phase = Phase::Bytes(shrinker);
                }
            }
        }
        Ok(Some(started.elapsed()))
    }

    fn records_before(&self, end: usize) -> Vec<Range<usize>> {
        let ranges = self.best.layout.records().into_iter().map(|record| record.range);
        ranges.filter(|range| range.start < end).collect()
    }

    /// Returns which cuts keep the bug, and makes the first of those.
    fn try_cuts(&mut self, trials: &mut Trials, cuts: &[Range<usize>]) -> Result<Vec<bool>> {
        let cut = |range: &Range<usize>| {
            let mut draft = self.best.clone();
            draft.replace(range.clone(), &[]);
            draft.repair();
            draft
        };
        let mut drafts: Vec<_> = cuts.iter().map(cut).collect();
        let checksums = self.best.layout.checksums();
        let is_in_doubt = |draft: &Draft| {
            draft.layout.checksums() < checksums
                || Checksums::stale_site(&draft.layout, &draft.bytes).is_some()
        };
        if drafts.iter().any(is_in_doubt) {
            self.format.checksums.mend(trials, &mut drafts, Scope::Anywhere)?;
        }
        let shows = trials.shows(&drafts.iter().collect())?;
        if let Some(index) = shows.iter().position(|&shows| shows) {
            self.best = drafts.swap_remove(index);
            self.best.layout.settle(&self.best.bytes);
        }
        Ok(shows)
    }
}
