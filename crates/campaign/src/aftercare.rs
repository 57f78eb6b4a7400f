//! What is done for people and not for the search: studying findings, and surveying coverage.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use asiago_program::Program;
use asiago_store::{Finding, Input, State};
use asiago_triage::kind;
use asiago_variant::Variant;

use crate::lab::{Lab, Spare};
use crate::launch::Launcher;
use crate::ledger::Ledger;
use crate::recheck::{can_recheck, recheck};
use crate::study::{Step, Study};
use crate::survey::{Follower, Survey};
use crate::{Ending, Event};

/// Studying may take one part in this many of the time, and surveying one in that many.
const STUDY_SHARE: u32 = 20;
const SURVEY_SHARE: u32 = 100;
const SAMPLED_SEEDS: usize = 32;
const FIRST_SURVEY: Duration = Duration::from_secs(5);
/// How long a survey may hold up the search. The next goes on where it stopped.
const SURVEY_PAUSE: Duration = Duration::from_millis(300);

pub(crate) struct Aftercare {
    lab: Lab,
    study: Option<Study>,
    survey: Survey,
    survey_due: Duration,
    stop: Arc<AtomicBool>,
    timeout: Duration,
}

impl Aftercare {
    pub fn new(launcher: &Launcher, model: Arc<Program>, start_up: Duration) -> Result<Self> {
        Ok(Self {
            lab: Lab::new(launcher, start_up)?,
            study: None,
            survey: Survey::new(model, Spare::new(launcher.config(Variant::Trace))),
            survey_due: FIRST_SURVEY,
            stop: Arc::clone(&launcher.stop),
            timeout: launcher.settings.timeout,
        })
    }

    /// Call it if the taint variant is there.
    pub fn use_taint(&mut self, launcher: &Launcher) {
        self.survey.follower = Follower::new(launcher);
    }

    /// The seeds that `begin` wants.
    pub fn sample(seeds: &[Input]) -> Vec<Vec<u8>> {
        let spread = seeds.iter().step_by(seeds.len().div_ceil(SAMPLED_SEEDS).max(1));
        spread
            .filter(|seed| (1..1 << 20).contains(&seed.bytes.len()))
            .map(|seed| seed.bytes.clone())
            .collect()
    }

    /// Before the search: marks the findings of earlier builds as fixed or still open.
    pub fn begin(&mut self, seeds: Vec<Vec<u8>>, ledger: &mut Ledger) -> Result<()> {
        self.survey.seeds = seeds;
        let is_due = |finding: &&Finding| {
            finding.build != ledger.terms.build && can_recheck(finding, &ledger.status.sanitizers)
        };
        let findings: Vec<_> = ledger.findings.iter().filter(is_due).cloned().collect();
        let rechecked = recheck(&mut self.lab, &findings)?;
        for (finding, shown) in findings.iter().zip(rechecked.findings) {
            let now = ledger.restate(&finding.bug.id, shown)?;
            if now.state == State::Open || finding.state == State::Open {
                (ledger.events)(Event::Rechecked { finding: &now, was: finding.state });
            }
        }
        for (report, input) in rechecked.others {
            ledger.record(report, &input)?;
        }
        ledger.apply_policy()
    }

    /// Does what is due. Call it only when no suspect is.
    pub fn follow(&mut self, ledger: &mut Ledger) -> Result<()> {
        while !self.stop.load(Ordering::Relaxed)
            && let Some(allowance) = (ledger.elapsed() / STUDY_SHARE).checked_sub(ledger.spent.studying)
            && self.study(allowance >= self.timeout, ledger)?
        {}
        if ledger.elapsed() >= self.survey_due {
            let started = Instant::now();
            self.survey(SURVEY_PAUSE, SURVEY_PAUSE, ledger)?;
            self.survey_due = ledger.elapsed() + FIRST_SURVEY.max(started.elapsed() * SURVEY_SHARE);
        }
        Ok(())
    }

    /// After the search. What does not fit in the time goes on at a resume.
    pub fn finish(&mut self, ending: Ending, interrupt: &AtomicBool, ledger: &mut Ledger) -> Result<()> {
        let time = Duration::from_secs(match ending {
            Ending::Runs => 10,
            Ending::Time | Ending::Finding => 2,
            Ending::Interrupt => 1,
        });
        let is_interrupted = || ending != Ending::Interrupt && interrupt.load(Ordering::Relaxed);
        let deadline = Instant::now() + time;
        while Instant::now() < deadline && !is_interrupted() && self.study(true, ledger)? {}
        if let Some(study) = &mut self.study {
            let step = study.settle(&mut self.lab)?;
            self.take(step, ledger)?;
        }
        match ending {
            // The blockers' bytes would fill any time, and keep a short campaign running long past its limit.
            Ending::Time => self.survey(3 * time, (ledger.elapsed() / STUDY_SHARE).max(time / 2), ledger),
            _ => self.survey(time, time, ledger),
        }?;
        ledger.save_status()?;
        (ledger.events)(Event::Stopped(&ledger.status));
        Ok(())
    }

    fn survey(&mut self, time: Duration, most_for_bytes: Duration, ledger: &mut Ledger) -> Result<()> {
        let started = Instant::now();
        self.survey.update(self.lab.main.get()?, started + time, most_for_bytes, ledger)?;
        ledger.spent.surveying += started.elapsed();
        Ok(())
    }

    /// Takes one step. Returns whether there was one to take. The first on a time-out lasts as long as one.
    fn study(&mut self, has_time_for_time_out: bool, ledger: &mut Ledger) -> Result<bool> {
        let started = Instant::now();
        let waits = |finding: &&Finding| {
            finding.analysis.is_none()
                && finding.state == State::Open
                && finding.build == ledger.terms.build
                && (has_time_for_time_out || finding.bug.kind != kind::TIMEOUT)
        };
        // While it was studied, a finding may have been withdrawn, or confirmed by another input.
        self.study.take_if(|study| {
            let finding = ledger.findings.iter().find(|finding| finding.bug.id == study.bug.id);
            finding.is_none_or(|finding| finding.confirmed != study.bug.confirmed_by.is_some())
        });
        let study = match &mut self.study {
            Some(study) => study,
            none => {
                let gravest = ledger
                    .findings
                    .iter()
                    .filter(waits)
                    .rev()
                    .max_by_key(|finding| (finding.confirmed, finding.severity));
                let Some(finding) = gravest else { return Ok(false) };
                let read = |path: &std::path::PathBuf| {
                    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
                };
                let original = read(finding.original.as_ref().unwrap_or(&finding.input))?;
                none.insert(Study::new(finding.bug.clone(), read(&finding.input)?, original.len()))
            }
        };
        let step = study.step(&mut self.lab)?;
        self.take(step, ledger)?;
        ledger.spent.studying += started.elapsed();
        Ok(true)
    }

    fn take(&mut self, step: Step, ledger: &mut Ledger) -> Result<()> {
        let Some(study) = &self.study else { return Ok(()) };
        match step {
            Step::Taken => Ok(()),
            Step::Confirmed(report) => {
                // It stays unconfirmed, and goes, if it has turned out to be another finding's bug.
                ledger.record(*report, &study.input)?;
                ledger.withdraw(study.bug.key())
            }
            Step::Shrunk(report) => ledger.shrink(&study.bug.id, *report, &study.input),
            Step::Done => {
                let mut analysis = study.analysis.clone();
                // A wild address differs from run to run with the layout of memory.
                if let ("SEGV", [], Some(top)) =
                    (study.bug.kind.as_str(), &analysis.driving.0[..], study.bug.frames.first())
                {
                    analysis.driving = self.survey.bytes_at(top, &study.input);
                }
                ledger.change(&study.bug.id, |finding| finding.analysis = Some(analysis))?;
                self.study = None;
                Ok(())
            }
        }
    }
}
