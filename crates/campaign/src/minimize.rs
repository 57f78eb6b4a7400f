//! Makes an input smaller while it shows the same bug.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use asiago_exec::Batch;
use asiago_store::{Bug, read_inputs};
use asiago_triage::{Report, Shrinker, kind, same_bug, same_line};
use asiago_variant::Captured;

use crate::lab::Lab;
use crate::launch::Launcher;
use crate::suspects::SLOW;
use crate::{Event, Events, RunSettings};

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
    pub fn choose(lab: &mut Lab, bug: &Bug, input: &[u8]) -> Result<Option<Self>> {
        let is_hang = bug.kind == kind::TIMEOUT;
        // The first run may have to start the process, so the second is timed.
        lab.glance(&bug.sanitizer, &Batch::of(&[]), Some(LEAST_WORK_LIMIT))?;
        let started = Instant::now();
        let Some(seen) =
            lab.glance(&bug.sanitizer, &Batch::of(input), is_hang.then_some(LEAST_WORK_LIMIT))?.pop()
        else {
            return Ok(None);
        };
        let took = started.elapsed().as_nanos().max(1);
        let is_fatal = |bug: &Bug| !kind::is_survivable(&bug.sanitizer, &bug.kind);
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

    /// Has fewer answers than inputs if the campaign was stopped.
    pub fn ask(&self, lab: &mut Lab, bug: &Bug, inputs: &[Vec<u8>]) -> Result<Vec<bool>> {
        match self {
            Self::Quick { presumed, work_limit, .. } => {
                let is_it = |seen: &Bug| same_bug(seen, presumed) || (is_slow(seen) && is_slow(presumed));
                let seen = lab.glance(&bug.sanitizer, &inputs.iter().collect(), Some(*work_limit))?;
                Ok(seen.iter().map(|seen| seen.iter().any(is_it)).collect())
            }
            Self::Stock => {
                let reports = inputs.iter().map_while(|input| lab.look_for(bug, input).transpose());
                reports.map(|reports| Ok(report_of(bug, reports?).is_some())).collect()
            }
        }
    }
}

fn is_slow(bug: &Bug) -> bool {
    bug.kind == SLOW || bug.kind == kind::TIMEOUT
}

pub(crate) fn report_of(bug: &Bug, reports: Vec<Report>) -> Option<Report> {
    reports.into_iter().find(|report| same_bug(&report.bug, bug))
}

pub(crate) struct Minimizer {
    original: Vec<u8>,
    pub oracle: Oracle,
    shrinker: Shrinker,
    /// Once it is spent, what has been gained so far is taken.
    budget: Duration,
}

pub(crate) enum Shrunk {
    NotYet,
    /// A fresh process has confirmed the smaller input.
    To(Vec<u8>, Box<Report>),
    NotAtAll,
}

impl Minimizer {
    pub fn new(original: Vec<u8>, oracle: Oracle, budget: Duration) -> Self {
        let shrinker = Shrinker::new(original.clone(), oracle.per_step() > 1);
        Self { original, oracle, shrinker, budget }
    }

    /// Makes the next step take what has been gained.
    pub fn settle(&mut self) {
        self.budget = Duration::ZERO;
    }

    pub fn step(&mut self, lab: &mut Lab, bug: &Bug) -> Result<Shrunk> {
        let candidates = self.shrinker.candidates(self.oracle.per_step());
        if !candidates.is_empty() && !self.budget.is_zero() {
            let started = Instant::now();
            self.shrinker.learn(&self.oracle.ask(lab, bug, &candidates)?);
            self.budget = self.budget.saturating_sub(started.elapsed());
            return Ok(Shrunk::NotYet);
        }
        let best = self.shrinker.best();
        if best.len() == self.original.len() {
            return Ok(Shrunk::NotAtAll);
        }
        let Some(reports) = lab.look_for(bug, best)? else { return Ok(Shrunk::NotYet) };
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

#[derive(Clone, Debug)]
pub struct Minimized {
    pub bug: Bug,
    pub original_size: usize,
    pub input: Vec<u8>,
}

/// Of several bugs that the input shows, it keeps the most severe.
pub fn minimize(
    program: &Captured,
    run: &RunSettings,
    path: &Path,
    time: Duration,
    events: &mut Events,
) -> Result<Minimized> {
    let launcher = Launcher::new(program, run, events)?;
    ensure!(
        !path.is_dir(),
        "{} is a folder; name one input, or use `asiago merge` on a corpus",
        path.display()
    );
    let original = read_inputs(path)?.remove(0).bytes;
    let variants = [launcher.checking_variants(), launcher.stock_variants()].concat();
    program.derive(&variants, &mut |progress| events(Event::Deriving(progress)))?;
    let mut lab = Lab::start(&launcher)?;

    let mut reports = lab.examine("address", &original)?.unwrap_or_default();
    for (sanitizer, _) in launcher.side_configs() {
        reports.extend(lab.examine(crate::sanitizer_name(sanitizer), &original)?.unwrap_or_default());
    }
    if reports.is_empty() {
        // The stock sanitizer checks a few things that our runtime does not.
        let any_crash = Bug { sanitizer: "address".into(), kind: "unknown-crash".into(), ..Bug::default() };
        reports = lab.look_for(&any_crash, &original)?.unwrap_or_default();
    }
    let Some(Report { bug, .. }) = reports.into_iter().max_by_key(|report| report.bug.severity()) else {
        bail!(
            "{} shows no bug in {}, so there is nothing to keep; give the --sanitizers, limits and arguments \
             that it was found with",
            path.display(),
            program.name()
        );
    };
    let oracle = Oracle::choose(&mut lab, &bug, &original)?.context("the input did not run")?;
    let (original_size, mut minimizer) = (original.len(), Minimizer::new(original.clone(), oracle, time));
    loop {
        match minimizer.step(&mut lab, &bug)? {
            Shrunk::NotYet => {}
            Shrunk::To(input, report) => return Ok(Minimized { bug: report.bug, original_size, input }),
            Shrunk::NotAtAll => return Ok(Minimized { bug, original_size, input: original }),
        }
    }
}
