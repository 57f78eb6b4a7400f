//! Runs cases apart from the search, to learn about a bug.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_exec::{Batch, Config, Executor, Reset, Suspect, Want};
use asiago_store::{Analysis, Bug, Case, Kind, Sanitizer};
use asiago_triage::{Report, Suspicion, Triage, Verdict};

use super::mender::Inspector;
use crate::setup::{Launcher, OnDemand, Sighted};

/// A report, and the case that gave it.
#[derive(Clone)]
pub(crate) struct Shown {
    pub report: Report,
    pub case: Case,
    /// How often it shows, if it took many tries.
    pub frequency: Option<Analysis>,
}

impl Shown {
    pub fn new(report: Report, case: &Case) -> Self {
        Self { report, case: case.clone(), frequency: None }
    }
}

/// What our runtime made of the last input of a case.
pub(super) struct Seen {
    pub suspects: Vec<Suspect>,
    pub executable: PathBuf,
    pub work: u64,
    /// Whether it was on the CPU for nearly a whole time-out.
    pub was_busy: bool,
}

/// The processes for one sanitizer.
struct Executors {
    /// `None` for the main ones, which serve every sanitizer that has none of its own.
    sanitizer: Option<Sanitizer>,
    single: OnDemand,
    sequences: OnDemand,
}

/// Its processes are its own, so nothing that it does can change the corpus.
pub(crate) struct Judge {
    triage_config: asiago_triage::Config,
    triage: Option<Triage>,
    /// The main ones are last.
    executors: Vec<Executors>,
    /// Whether one run past the time-out proves it, even if the program slept or was kept waiting.
    pub trusts_the_clock: bool,
    /// With one, minimizing repairs lengths and checksums.
    pub inspector: Option<Inspector>,
}

impl Judge {
    pub fn new(launcher: &Launcher, start_up: Duration) -> Result<Self> {
        let sides = launcher.side_configs().into_iter().map(|(one, config)| (Some(one), config));
        let executors = |(sanitizer, config): (_, Config)| Executors {
            sanitizer,
            sequences: OnDemand::new(Config { reset: Some(Reset::None), ..config.clone() }),
            single: OnDemand::new(Config { checkpoint: false, ..config }),
        };
        Ok(Self {
            triage_config: launcher.triage_config(start_up)?,
            triage: None,
            trusts_the_clock: false,
            inspector: None,
            executors: sides.chain([(None, launcher.steady_config())]).map(executors).collect(),
        })
    }

    /// For a command that has no campaign to take the program's start-up time from.
    pub fn start(launcher: &Launcher) -> Result<Self> {
        let (mut judge, started) = (Self::new(launcher, Duration::ZERO)?, Instant::now());
        judge.executors(Sanitizer::Address).single.started = Some(launcher.start(launcher.steady_config())?);
        judge.triage_config.start_up = started.elapsed();
        Ok(judge)
    }

    pub fn start_up(&self) -> Duration {
        self.triage_config.start_up
    }

    pub fn triage(&mut self) -> Result<&mut Triage> {
        Ok(match &mut self.triage {
            Some(triage) => triage,
            none => none.insert(Triage::new(self.triage_config.clone())?),
        })
    }

    /// A sanitizer for each variant that checks inputs.
    pub fn sanitizers(&self) -> Vec<Sanitizer> {
        self.executors.iter().rev().map(|one| one.sanitizer.unwrap_or(Sanitizer::Address)).collect()
    }

    fn executors(&mut self, sanitizer: Sanitizer) -> &mut Executors {
        let fitting = self.executors.iter_mut().find(|one| one.sanitizer.is_none_or(|own| own == sanitizer));
        fitting.expect("the main ones fit any")
    }

    /// It starts each input from the state that set-up left.
    pub fn executor(&mut self, sanitizer: Sanitizer) -> Result<&mut Executor> {
        self.executors(sanitizer).single.get()
    }

    /// A process that has run nothing, and will not be reset.
    pub fn fresh_process(&mut self, sanitizer: Sanitizer) -> Result<&mut Executor> {
        let executor = self.executors(sanitizer).sequences.get()?;
        if !executor.history().is_empty() {
            executor.restart();
        }
        Ok(executor)
    }

    /// `None` if the campaign was stopped first. The limit is on the last input alone.
    pub(super) fn run(
        &mut self,
        sanitizer: Sanitizer,
        case: &Case,
        work_limit: Option<u64>,
    ) -> Result<Option<Seen>> {
        let busy = self.triage_config.timeout.mul_f32(0.8);
        let is_single = case.earlier.is_empty();
        let executor = if is_single { self.executor(sanitizer)? } else { self.fresh_process(sanitizer)? };
        if !is_single {
            executor.run(&case.earlier.iter().collect(), Want::Digest)?;
        }
        let before = executor.usage().cpu;
        executor.set_work_limit(work_limit);
        let outcome = match is_single {
            true => executor.run_cold(&case.input, Want::Digest),
            false => executor.run(&Batch::of(&case.input), Want::Digest),
        };
        executor.set_work_limit(None);
        let mut outcome = outcome?;
        // A fault among the earlier inputs has started a new process.
        outcome.suspects.retain(|suspect| suspect.earlier.len() == case.earlier.len());
        Ok(outcome.runs.first().map(|run| Seen {
            suspects: outcome.suspects,
            executable: executor.executable().into(),
            work: run.work,
            was_busy: executor.usage().cpu.saturating_sub(before) >= busy,
        }))
    }

    /// The bug that a suspect would be, going by its own stack.
    pub fn presume(&mut self, Sighted { suspect, executable, .. }: &Sighted) -> Result<Bug> {
        Ok(self.triage()?.presume(&suspicion(&Case::default(), suspect, executable, false)))
    }

    /// What our runtime presumes of each of `inputs` that ran, as the last of the case.
    pub fn glance(
        &mut self,
        sanitizer: Sanitizer,
        case: &Case,
        inputs: &[Vec<u8>],
        work_limit: Option<u64>,
    ) -> Result<Vec<Vec<Bug>>> {
        let mut suspects = Vec::new();
        let executable = self.executor(sanitizer)?.executable().to_owned();
        if case.earlier.is_empty() {
            let executor = self.executor(sanitizer)?;
            executor.set_work_limit(work_limit);
            let outcome = executor.run(&inputs.iter().collect(), Want::Digest);
            executor.set_work_limit(None);
            let outcome = outcome?;
            suspects.resize(outcome.runs.len(), Vec::new());
            outcome.suspects.into_iter().for_each(|suspect| suspects[suspect.index].push(suspect));
        } else {
            for input in inputs {
                let Some(seen) = self.run(sanitizer, &case.ending_in(input), work_limit)? else { break };
                suspects.push(seen.suspects);
            }
        }
        let triage = self.triage()?;
        let mut presume = |suspect: &Suspect| triage.presume(&suspicion(case, suspect, &executable, false));
        Ok(suspects.iter().map(|suspects| suspects.iter().map(&mut presume).collect()).collect())
    }

    /// Looks for a known bug in a fresh process, and returns all that was confirmed on the way; `None` if
    /// the campaign was stopped first.
    pub fn look_for(&mut self, bug: &Bug, case: &Case) -> Result<Option<Vec<Report>>> {
        if bug.kind.is_limit() {
            return self.examine(bug.sanitizer, case);
        }
        let executable = self.executor(bug.sanitizer)?.executable().to_owned();
        let (sanitizer, kind) = (bug.sanitizer, &bug.kind);
        let suspicion =
            Suspicion { case, sanitizer, kind, executable: &executable, stack: &[], repeated: false };
        Ok(Some(self.triage()?.look_for(&suspicion, bug.clone())?.confirmed))
    }

    /// Confirms what our runtime suspects of a case, the error that ends the run first.
    pub fn examine(&mut self, sanitizer: Sanitizer, case: &Case) -> Result<Option<Vec<Report>>> {
        let Some(mut seen) = self.run(sanitizer, case, None)? else { return Ok(None) };
        seen.suspects.sort_by_key(|suspect| (!suspect.fatal, suspect.sanitizer != Sanitizer::Address));
        let mut reports: Vec<Report> = Vec::new();
        for suspect in &seen.suspects {
            if reports.iter().all(|report| report.bug.kind != suspect.kind) {
                let repeated = suspect.kind != Kind::Timeout || seen.was_busy || self.trusts_the_clock;
                let Verdict { mut confirmed, .. } =
                    self.triage()?.confirm(&suspicion(case, suspect, &seen.executable, repeated))?;
                confirmed.retain(|new| reports.iter().all(|old| old.bug.id != new.bug.id));
                reports.extend(confirmed);
            }
        }
        Ok(Some(reports))
    }

    /// The same under every sanitizer.
    pub fn examine_with_all(&mut self, case: &Case) -> Result<Vec<Report>> {
        let mut reports = Vec::new();
        for sanitizer in self.sanitizers() {
            reports.extend(self.examine(sanitizer, case)?.unwrap_or_default());
        }
        Ok(reports)
    }
}

pub(super) fn suspicion<'a>(
    case: &'a Case,
    suspect: &'a Suspect,
    executable: &'a std::path::Path,
    repeated: bool,
) -> Suspicion<'a> {
    let Suspect { sanitizer, kind, stack, .. } = suspect;
    Suspicion { case, sanitizer: *sanitizer, kind, executable, stack, repeated }
}
