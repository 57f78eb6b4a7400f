//! Makes an input smaller while it shows the same bug.

use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_store::{Bug, Case, Kind};
use asiago_triage::{Report, Shrinker, same_bug, same_line};

use super::judge::Judge;
use super::mender::{Mender, Trials};

/// A candidate may do this much work, or four units for each nanosecond that the original took, so that
/// one that loops does not cost a whole time-out.
const LEAST_WORK_LIMIT: u64 = 5_000_000;
/// How long the candidates of one step should take together.
const STEP: Duration = Duration::from_millis(10);
const STEP_INPUTS: usize = 32;
const STEP_BYTES: usize = 1 << 20;

/// Tells whether inputs show a bug.
pub(crate) enum Oracle {
    /// Our runtime, which presumed this of the original.
    Quick { presumed: Box<Bug>, work_limit: u64, per_step: usize },
    /// A fresh process for each input.
    Stock,
}

impl Oracle {
    /// `None` if the campaign was stopped first.
    pub fn choose(judge: &mut Judge, bug: &Bug, case: &Case) -> Result<Option<Self>> {
        let input = &case.input;
        let is_hang = bug.kind == Kind::Timeout;
        // The first run may have to start the process, so the second is timed.
        judge.glance(bug.sanitizer, case, &[Vec::new()], Some(LEAST_WORK_LIMIT))?;
        let started = Instant::now();
        let Some(seen) = judge
            .glance(bug.sanitizer, case, std::slice::from_ref(input), is_hang.then_some(LEAST_WORK_LIMIT))?
            .pop()
        else {
            return Ok(None);
        };
        let took = started.elapsed().as_nanos().max(1);
        let is_fatal = |bug: &Bug| !bug.is_survivable();
        let is_akin = |seen: &&Bug| match is_hang {
            true => is_slow(seen),
            false => is_fatal(seen) && is_fatal(bug) && same_line(seen, bug),
        };
        let presumed = seen.iter().find(|seen| same_bug(seen, bug)).or(seen.iter().find(is_akin));
        Ok(Some(
            presumed.map_or(Self::Stock, |presumed| Self::Quick {
                presumed: Box::new(presumed.clone()),
                work_limit: LEAST_WORK_LIMIT.max(if is_hang { 0 } else { 4 * took as u64 }),
                per_step: ((STEP.as_nanos() / took) as usize)
                    .min(STEP_BYTES / input.len().max(1))
                    .clamp(1, STEP_INPUTS),
            }),
        ))
    }

    /// How many inputs one short step can try.
    pub fn per_step(&self) -> usize {
        match self {
            Self::Quick { per_step, .. } => *per_step,
            Self::Stock => 1,
        }
    }

    pub fn work_limit(&self) -> Option<u64> {
        if let Self::Quick { work_limit, .. } = self { Some(*work_limit) } else { None }
    }

    /// Each input takes the place of the last of the case. Has fewer answers than inputs if the campaign was stopped.
    pub fn ask(&self, judge: &mut Judge, bug: &Bug, case: &Case, inputs: &[Vec<u8>]) -> Result<Vec<bool>> {
        match self {
            Self::Quick { presumed, work_limit, .. } => {
                let is_it = |seen: &Bug| same_bug(seen, presumed) || (is_slow(seen) && is_slow(presumed));
                let seen = judge.glance(bug.sanitizer, case, inputs, Some(*work_limit))?;
                Ok(seen.iter().map(|seen| seen.iter().any(is_it)).collect())
            }
            Self::Stock => {
                let reports =
                    inputs.iter().map_while(|input| judge.look_for(bug, &case.ending_in(input)).transpose());
                reports.map(|reports| Ok(report_of(bug, reports?).is_some())).collect()
            }
        }
    }
}

fn is_slow(bug: &Bug) -> bool {
    bug.kind.is_slow()
}

/// A write must not be minimized to a read on the same line.
pub(super) fn report_of(bug: &Bug, reports: Vec<Report>) -> Option<Report> {
    reports.into_iter().find(|report| same_bug(&report.bug, bug) && report.bug.severity() >= bug.severity())
}

pub(crate) struct Minimizer {
    original: Case,
    pub oracle: Oracle,
    shrinker: Shrinker,
    /// Once it is spent, what has been gained so far is taken.
    budget: Duration,
    mending: Mending,
}

/// Plain cuts come first, since they are all that most inputs need. Cuts with repairs come once.
enum Mending {
    /// When no plain cut is left, or no more of the budget than this.
    Due(Duration),
    UnderWay(Box<Mender>),
    Over,
}

pub(crate) enum Shrunk {
    NotYet,
    /// A fresh process has confirmed the smaller input.
    To(Vec<u8>, Box<Report>),
    NotAtAll,
}

impl Minimizer {
    pub fn new(original: Case, oracle: Oracle, budget: Duration) -> Self {
        let shrinker = Shrinker::new(original.input.clone(), oracle.per_step() > 1);
        Self { original, oracle, shrinker, budget, mending: Mending::Due(budget * 3 / 4) }
    }

    /// Makes the next step take what has been gained.
    pub fn settle(&mut self) {
        self.budget = Duration::ZERO;
    }

    /// Takes a step with repairs if it is their turn, and returns whether more are to come.
    fn mend(&mut self, judge: &mut Judge, bug: &Bug) -> Result<bool> {
        if let Mending::Due(left) = self.mending
            && (self.budget <= left || self.shrinker.cuts(1).is_empty())
        {
            let mender = Mender::new(judge, bug, &self.original, self.shrinker.best());
            self.mending = mender.map_or(Mending::Over, |mender| Mending::UnderWay(Box::new(mender)));
        }
        let Mending::UnderWay(mender) = &mut self.mending else { return Ok(false) };
        let deadline = Instant::now() + self.budget;
        let mut trials = Trials { judge, oracle: &self.oracle, bug, case: &self.original, deadline };
        if !self.budget.is_zero()
            && let Some(took) = mender.step(&mut trials)?
        {
            self.budget = self.budget.saturating_sub(took);
            return Ok(true);
        }
        if mender.best().len() < self.shrinker.best().len() {
            self.shrinker = Shrinker::new(mender.best().to_vec(), false);
        }
        self.mending = Mending::Over;
        Ok(false)
    }

    pub fn step(&mut self, judge: &mut Judge, bug: &Bug) -> Result<Shrunk> {
        if self.mend(judge, bug)? {
            return Ok(Shrunk::NotYet);
        }
        let candidates = self.shrinker.candidates(self.oracle.per_step());
        if !candidates.is_empty() && !self.budget.is_zero() {
            let started = Instant::now();
            self.shrinker.learn(&self.oracle.ask(judge, bug, &self.original, &candidates)?);
            self.budget = self.budget.saturating_sub(started.elapsed());
            return Ok(Shrunk::NotYet);
        }
        let best = self.shrinker.best();
        if best.len() == self.original.input.len() {
            return Ok(Shrunk::NotAtAll);
        }
        let Some(reports) = judge.look_for(bug, &self.original.ending_in(best))? else {
            return Ok(Shrunk::NotYet);
        };
        Ok(match report_of(bug, reports) {
            Some(report) => Shrunk::To(best.to_vec(), Box::new(report)),
            // Our runtime took another bug for this one, so the stock sanitizer has to judge each cut.
            None if matches!(self.oracle, Oracle::Quick { .. }) => {
                *self = Self::new(std::mem::take(&mut self.original), Oracle::Stock, self.budget);
                Shrunk::NotYet
            }
            None => Shrunk::NotAtAll,
        })
    }
}
