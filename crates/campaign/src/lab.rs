//! Runs inputs apart from the search, to learn about a bug.

use std::time::Duration;

use anyhow::Result;
use asiago_exec::{Batch, Config, Executor, Outcome, Suspect, Want};
use asiago_store::Bug;
use asiago_triage::{Report, Suspicion, Triage, Verdict, kind};
use asiago_variant::{Entry, Variant};

use crate::launch::{Launcher, executable};
use crate::sanitizer_name;

impl Launcher<'_> {
    /// The variants that confirm a suspect.
    pub fn stock_variants(&self) -> Vec<Variant> {
        let sanitizers = &self.sanitizers;
        [sanitizers.stock(), sanitizers.stock_memory(), sanitizers.stock_type()]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn triage_config(&self, start_up: Duration) -> Result<asiago_triage::Config> {
        let path =
            |variant: Option<Variant>| variant.map(|variant| executable(self.program, variant)).transpose();
        Ok(asiago_triage::Config {
            entry: match self.program.entry() {
                Entry::Harness => asiago_triage::Entry::Harness,
                Entry::Main => asiago_triage::Entry::Main,
            },
            invoked_as: self.program.invoked_as().into(),
            args: self.settings.args.clone(),
            stock: path(self.sanitizers.stock())?,
            stock_memory: path(self.sanitizers.stock_memory())?,
            stock_type: path(self.sanitizers.stock_type())?,
            timeout: self.settings.timeout,
            start_up,
            memory_limit: self.settings.memory_limit,
            sandbox: self.sandbox.clone(),
        })
    }
}

/// An executor that starts when it is first needed.
pub(crate) struct Spare {
    config: Config,
    executor: Option<Executor>,
}

impl Spare {
    pub fn new(config: Config) -> Self {
        Self { config, executor: None }
    }

    pub fn get(&mut self) -> Result<&mut Executor> {
        Ok(match &mut self.executor {
            Some(executor) => executor,
            none => none.insert(Executor::start(self.config.clone())?),
        })
    }
}

/// Its processes are its own, so nothing that it does can change the corpus.
pub(crate) struct Lab {
    triage_config: asiago_triage::Config,
    triage: Option<Triage>,
    pub main: Spare,
    /// By the name of their sanitizer.
    sides: Vec<(&'static str, Spare)>,
}

impl Lab {
    pub fn new(launcher: &Launcher, start_up: Duration) -> Result<Self> {
        Ok(Self {
            triage_config: launcher.triage_config(start_up)?,
            triage: None,
            main: Spare::new(launcher.steady_config()),
            sides: launcher
                .side_configs()
                .into_iter()
                .map(|(one, config)| (sanitizer_name(one), Spare::new(config)))
                .collect(),
        })
    }

    /// For a command that has no campaign to take the program's start-up time from.
    pub fn start(launcher: &Launcher) -> Result<Self> {
        let mut lab = Self::new(launcher, Duration::ZERO)?;
        let started = std::time::Instant::now();
        lab.main.executor = Some(launcher.start(launcher.steady_config())?);
        lab.triage_config.start_up = started.elapsed();
        Ok(lab)
    }

    pub fn triage(&mut self) -> Result<&mut Triage> {
        Ok(match &mut self.triage {
            Some(triage) => triage,
            none => none.insert(Triage::new(self.triage_config.clone())?),
        })
    }

    fn executor(&mut self, sanitizer: &str) -> Result<&mut Executor> {
        let side = self.sides.iter_mut().find(|(name, _)| *name == sanitizer);
        side.map_or(&mut self.main, |(_, spare)| spare).get()
    }

    /// What our runtime presumes of each input that ran, at the speed of the search.
    pub fn glance(
        &mut self,
        sanitizer: &str,
        batch: &Batch,
        work_limit: Option<u64>,
    ) -> Result<Vec<Vec<Bug>>> {
        let executor = self.executor(sanitizer)?;
        executor.set_work_limit(work_limit);
        let outcome = executor.run(batch, Want::Digest);
        executor.set_work_limit(None);
        let (outcome, executable) = (outcome?, executor.executable().to_owned());
        let mut bugs = vec![Vec::new(); outcome.runs.len()];
        for Suspect { index, sanitizer, kind, stack, .. } in &outcome.suspects {
            let suspicion =
                Suspicion { input: &[], sanitizer, kind, executable: &executable, stack, repeated: false };
            bugs[*index].push(self.triage()?.presume(&suspicion)?);
        }
        Ok(bugs)
    }

    /// Looks for a known bug in a fresh process, and returns all that was confirmed on the way; `None` if
    /// the campaign was stopped first.
    pub fn look_for(&mut self, bug: &Bug, input: &[u8]) -> Result<Option<Vec<Report>>> {
        if kind::needs_executor(&bug.kind) {
            return self.examine(&bug.sanitizer, input);
        }
        let executable = self.executor(&bug.sanitizer)?.executable().to_owned();
        let (sanitizer, kind) = (&bug.sanitizer, &bug.kind);
        let suspicion =
            Suspicion { input, sanitizer, kind, executable: &executable, stack: &[], repeated: false };
        Ok(Some(self.triage()?.look_for(&suspicion, bug.clone())?.confirmed))
    }

    /// Confirms what our runtime suspects of an input, the error that ends the run first.
    pub fn examine(&mut self, sanitizer: &str, input: &[u8]) -> Result<Option<Vec<Report>>> {
        let busy = self.triage_config.timeout.mul_f32(0.8);
        let executor = self.executor(sanitizer)?;
        let before = executor.usage().cpu;
        let Outcome { runs, mut suspects, .. } = executor.run_cold(input, Want::Digest)?;
        let was_busy = executor.usage().cpu.saturating_sub(before) >= busy;
        let executable = executor.executable().to_owned();
        suspects.sort_by_key(|suspect| (!suspect.fatal, suspect.sanitizer != "address"));

        let mut reports: Vec<Report> = Vec::new();
        for Suspect { sanitizer, kind, stack, .. } in &suspects {
            if reports.iter().all(|report| report.bug.kind != *kind) {
                let repeated = kind != kind::TIMEOUT || was_busy;
                let suspicion =
                    Suspicion { input, sanitizer, kind, executable: &executable, stack, repeated };
                let Verdict { mut confirmed, .. } = self.triage()?.confirm(&suspicion)?;
                confirmed.retain(|new| reports.iter().all(|old| old.bug.id != new.bug.id));
                reports.extend(confirmed);
            }
        }
        Ok((!runs.is_empty()).then_some(reports))
    }
}
