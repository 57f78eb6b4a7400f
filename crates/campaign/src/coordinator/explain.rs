//! What is done for people and not for the search: minimizing and explaining findings, and surveying coverage.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_engine::Part;
use asiago_store::{Case, Finding, Input, Kind, Sanitizer, State, Store};

use crate::findings::{Inspector, Judge, Shown, Step, Study};
use crate::settings::Ending;
use crate::shared::{Plan, Shared, lock};
use crate::stats::TimesBeside;
use crate::survey::Survey;

/// Studying may take one part in this many of the time, and surveying one in that many.
const STUDY_SHARE: u32 = 20;
const SURVEY_SHARE: u32 = 100;
const SAMPLED_SEEDS: usize = 32;
const FIRST_SURVEY: Duration = Duration::from_secs(5);
/// How long a survey may keep the coordinator from its other tasks. The next goes on where it stopped.
const SURVEY_PAUSE: Duration = Duration::from_millis(300);

pub(super) struct Explainer<'a> {
    plan: &'a Plan<'a>,
    shared: &'a Shared,
    pub judge: Judge,
    /// With the input that its finding had when last looked at.
    study: Option<(Study, Vec<u8>)>,
    pub survey: Survey,
    survey_due: Duration,
    /// Whether the variants that tell which bytes matter are derived. They are not if the seeds end the campaign.
    pub can_trace: bool,
    /// The judge gets it once they are.
    inspector: Option<Inspector>,
    pub surveying: Duration,
}

/// The seeds that the survey looks at.
pub(crate) fn sample(seeds: &[Input]) -> Vec<Vec<u8>> {
    let spread = seeds.iter().step_by(seeds.len().div_ceil(SAMPLED_SEEDS).max(1));
    spread.filter(|seed| (1..1 << 20).contains(&seed.bytes.len())).map(|seed| seed.bytes.clone()).collect()
}

impl<'a> Explainer<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        shared: &'a Shared,
        seeds: Vec<Vec<u8>>,
        start_up: Duration,
    ) -> Result<Self> {
        let has_structure = plan.has_taint && !plan.options.without.contains(&Part::Structure);
        Ok(Self {
            plan,
            shared,
            judge: Judge::new(plan.launcher, start_up)?,
            inspector: has_structure.then(|| Inspector::new(plan.launcher)),
            study: None,
            survey: Survey::new(plan.launcher, Arc::clone(&plan.model), plan.has_taint, seeds),
            survey_due: FIRST_SURVEY,
            can_trace: false,
            surveying: Duration::ZERO,
        })
    }

    /// Does what is due.
    pub fn follow(&mut self, store: &Store) -> Result<()> {
        let (shared, timeout) = (self.shared, self.plan.settings.run.timeout);
        while shared.control.ending().is_none()
            && shared.has_time_beside()
            && let TimesBeside { studying, .. } = { *lock(&shared.beside) }
            && let Some(allowance) = (shared.elapsed() / STUDY_SHARE).checked_sub(studying)
            && self.study(allowance >= timeout)?
        {}
        if shared.elapsed() >= self.survey_due {
            let started = Instant::now();
            self.survey(SURVEY_PAUSE, SURVEY_PAUSE, store)?;
            self.survey_due = shared.elapsed() + FIRST_SURVEY.max(started.elapsed() * SURVEY_SHARE);
        }
        Ok(())
    }

    /// After the search. What does not fit in the time goes on at a resume.
    pub fn finish(&mut self, ending: Ending, store: &Store) -> Result<()> {
        let time = Duration::from_secs(match ending {
            Ending::Runs => 10,
            Ending::Time | Ending::Finding => 2,
            Ending::Interrupt => 1,
        });
        let interrupt = &self.plan.settings.interrupt;
        let is_interrupted = || ending != Ending::Interrupt && interrupt.load(Ordering::Relaxed);
        let deadline = Instant::now() + time;
        while Instant::now() < deadline && !is_interrupted() && self.study(true)? {}
        if let Some((study, _)) = &mut self.study {
            let step = study.settle(&mut self.judge)?;
            self.take(step)?;
        }
        match ending {
            // The blockers' bytes would fill any time, and keep a short campaign running long past its limit.
            Ending::Time => {
                self.survey(3 * time, (self.shared.elapsed() / SURVEY_SHARE).max(time / 2), store)
            }
            _ => self.survey(time, time, store),
        }
    }

    fn survey(&mut self, time: Duration, most_for_bytes: Duration, store: &Store) -> Result<()> {
        let (started, findings) = (Instant::now(), self.shared.registry().findings().to_vec());
        let (executor, now) = (self.judge.executor(Sanitizer::Address)?, self.shared.now());
        let most_for_bytes = self.can_trace.then_some(most_for_bytes);
        let closest =
            self.shared.stats.iter().filter_map(|stats| Some(lock(stats).as_ref()?.closest.clone()));
        self.survey.closest = closest.flatten().collect();
        self.survey.update(executor, started + time, most_for_bytes, store, &findings, now.seconds)?;
        self.surveying += started.elapsed();
        Ok(())
    }

    /// Takes one step. Returns whether there was one to take. The first on a time-out lasts as long as one.
    fn study(&mut self, has_time_for_time_out: bool) -> Result<bool> {
        let started = Instant::now();
        if let Some(inspector) = self.inspector.take_if(|_| self.can_trace) {
            self.judge.inspector = Some(inspector);
        }
        if self.study.is_none() {
            let registry = self.shared.registry();
            let waiting = registry.findings().iter().filter(|finding| {
                finding.analysis.is_none()
                    && finding.state == State::Open
                    && finding.unjudged.is_none()
                    && !finding.suppressed
                    && finding.build == registry.stamp.build
                    && (has_time_for_time_out || finding.bug.kind != Kind::Timeout)
            });
            let Some(finding) = waiting.rev().max_by_key(|finding| (finding.confirmed, finding.severity))
            else {
                return Ok(false);
            };
            let case = Case::read(&finding.input)?;
            let original_size = fs::metadata(finding.original.as_ref().unwrap_or(&finding.input))?.len();
            let input = case.input.clone();
            self.study = Some((Study::new(finding.bug.clone(), case, original_size as usize), input));
        }
        if let Some((study, _)) = &mut self.study {
            let step = study.step(&mut self.judge)?;
            self.take(step)?;
        }
        lock(&self.shared.beside).studying += started.elapsed();
        Ok(true)
    }

    fn take(&mut self, step: Step) -> Result<()> {
        let Some((study, stored)) = &mut self.study else { return Ok(()) };
        let (id, shared) = (study.bug.id.clone(), self.shared);
        let mut analysis = study.analysis.clone();
        // A wild address differs from run to run with the layout of memory.
        if let (Step::Done, "SEGV", [], Some(top)) =
            (&step, study.bug.kind.word(), &analysis.driving.0[..], study.bug.frames.first())
        {
            analysis.driving = self.survey.bytes_at(top, &study.case.input);
        }
        // Meanwhile a worker may have withdrawn the finding, or given it another case.
        let is_as_before = |finding: &Finding| {
            finding.bug.id == id && fs::read(&finding.input).is_ok_and(|now| now == *stored)
        };
        let mut registry = shared.registry();
        match step {
            Step::Taken => {}
            _ if !registry.findings().iter().any(is_as_before) => self.study = None,
            Step::Confirmed(report) => {
                drop(registry);
                // It stays unconfirmed, and goes, if it has turned out to be another finding's bug.
                shared.record(vec![Shown::new(*report, &study.case)])?;
                shared.registry().withdraw(study.bug.key())?;
            }
            Step::Shrunk(report) => {
                registry.shrink(&id, *report, &study.case.input)?;
                stored.clone_from(&study.case.input);
            }
            Step::Done => {
                registry.change(&id, |finding| finding.analysis = Some(analysis))?;
                self.study = None;
            }
        }
        Ok(())
    }
}
