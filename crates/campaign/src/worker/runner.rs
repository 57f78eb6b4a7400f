//! The engine's way to the world: it runs inputs, counts them, and queues what they turn up.

use std::sync::atomic::Ordering;
use std::sync::mpsc::Sender;
use std::time::Instant;

use anyhow::{Result, anyhow};
use asiago_engine::{Engine, Runner, Traced};
use asiago_exec::{
    Allocation, Bars, Batch, Comparison, Custom, Executor, Margin, Mutant, Outcome, Probe, Reading, Records,
    Reset, Sensors, Status, Taint, Want,
};
use asiago_store::Store;
use asiago_variant::Variant;

use super::background::Chore;
use super::cross_check::CrossCheck;
use super::lazy::{CostEstimate, Escalation, FirstPass, first_checks, starts_lazy};
use super::outbox::{Outbox, Task};
use super::record::Recorder;
use super::side::{Mode, SideSearch};
use super::suspects::Suspects;
use crate::findings::Judge;
use crate::settings::Sanitize;
use crate::setup::{Launcher, OnDemand, Sighted, Tainter, loss_note, trace, watch};
use crate::shared::{Plan, Shared};
use crate::stats::{Checking, Times};
use crate::turns::TurnTaker;

pub(super) struct MainRunner<'a> {
    shared: &'a Shared,
    store: Store,
    pub outbox: Outbox<'a>,
    pub turns: TurnTaker<'a>,
    pub main: Executor,
    pub tracer: OnDemand,
    /// For the tracer's runs.
    pub escalation: Escalation,
    /// `None` without taint, or once it is lost.
    tainter: Option<Tainter>,
    /// `None` while `main` runs every input.
    pub first_pass: Option<FirstPass>,
    /// Until `--sanitize auto` has decided.
    pub estimate: Option<CostEstimate>,
    pub checking: Checking,
    pub cross_checks: Vec<CrossCheck>,
    background: Sender<Chore>,
    pub sides: Vec<SideSearch>,
    pub suspects: Suspects,
    /// Set once the seeds are loaded.
    pub recorder: Option<Recorder>,
    pub times: Times,
    pub work_limit: Option<u64>,
    /// The latest offer, for an executor that starts late.
    pub warm_up: Batch,
    /// The first failure of the harness's own mutator, until the user is told.
    mutator_fault: Option<Sighted>,
    has_mutator_failed: bool,
    injects: bool,
    /// Of this worker in this call.
    runs: u64,
    input_bytes: u64,
}

impl<'a> MainRunner<'a> {
    pub fn start(
        plan: &Plan,
        launcher: &Launcher,
        shared: &'a Shared,
        index: usize,
        store: Store,
        main: Executor,
        background: Sender<Chore>,
    ) -> Result<Self> {
        let sanitize = plan.settings.sanitize;
        let start = |variant| launcher.start(launcher.config(variant));
        Ok(Self {
            shared,
            store,
            outbox: Outbox::new(shared, index),
            turns: TurnTaker::new(shared.turns.as_ref().map(|(turns, _)| &**turns), &shared.control, index),
            main,
            tracer: OnDemand::new(launcher.config(Variant::Trace)),
            escalation: Escalation::default(),
            tainter: plan.has_taint.then(|| Tainter::new(launcher)),
            first_pass: starts_lazy(launcher, sanitize)
                .then(|| start(Variant::Fast))
                .transpose()?
                .map(FirstPass::new),
            estimate: CostEstimate::new(launcher, &plan.model).filter(|_| sanitize == Sanitize::Auto),
            checking: first_checks(launcher, sanitize),
            cross_checks: CrossCheck::beside_main(launcher, sanitize)?,
            sides: Vec::new(),
            suspects: Suspects::new(launcher.settings.timeout, Some(background.clone())),
            background,
            recorder: None,
            times: Times::default(),
            work_limit: None,
            warm_up: Batch::default(),
            mutator_fault: None,
            has_mutator_failed: false,
            injects: launcher.settings.injects,
            runs: 0,
            input_bytes: 0,
        })
    }

    /// The seeds run before its variant is derived, so it starts with what they have covered.
    pub fn tracer(&mut self) -> Result<&mut Executor> {
        let is_new = self.tracer.started.is_none();
        let tracer = self.tracer.get()?;
        if is_new {
            tracer.mark_all_seen_by(&self.main);
        }
        Ok(tracer)
    }

    /// Has every other way of running inputs see this one.
    pub fn cross_check(&mut self, input: &[u8]) -> Result<()> {
        self.cross_checks.iter_mut().for_each(|check| check.offer(input));
        self.hand_over(Chore::Entry(input.to_vec()))
    }

    fn hand_over(&self, chore: Chore) -> Result<()> {
        self.background.send(chore).map_err(|_| anyhow!("the cross-check has ended"))
    }

    /// Returns whether the main executor has taken a new one.
    pub fn consider_warm_up(&mut self, inputs: Batch) -> Result<bool> {
        // After one, a run would count other allocations than a fresh process does.
        if self.injects {
            return Ok(false);
        }
        self.tracer()?.consider_warm_up(&inputs)?;
        self.first_pass.as_mut().map(|first| first.executor.consider_warm_up(&inputs)).transpose()?;
        self.cross_checks.iter_mut().try_for_each(|check| check.consider_warm_up(&inputs))?;
        self.warm_up = inputs;
        self.main.consider_warm_up(&self.warm_up)
    }

    pub fn has_lost_warm_up(&self) -> bool {
        !self.main.is_warm() || self.first_pass.as_ref().is_some_and(|first| first.executor.is_misled())
    }

    /// The engine's limits on work hold for all these executors, so they go without it together.
    pub fn drop_warm_up(&mut self) -> Result<()> {
        self.warm_up.clear();
        self.sides.retain(|side| side.mode != Mode::FirstCalls);
        let first_pass = self.first_pass.as_mut().map(|first| &mut first.executor);
        let others = first_pass.into_iter().chain(&mut self.tracer.started);
        others.chain([&mut self.main]).try_for_each(Executor::drop_warm_up)
    }

    pub fn search_on_the_side(&mut self, engine: &mut Engine) -> Result<()> {
        // A harness with threads is not reset in the first place.
        let keeps_state = self.main.keeps_state();
        self.sides.retain(|side| side.mode != Mode::Sequences || !keeps_state);
        for side in &mut self.sides {
            while side.is_due(engine.work(), self.runs) && self.shared.control.ending().is_none() {
                let started = Instant::now();
                side.turn(engine, &mut self.suspects)?;
                self.times.side_searching += started.elapsed();
            }
        }
        Ok(())
    }

    pub fn cross_check_what_is_due(&mut self) -> Result<()> {
        let (started, elapsed) = (Instant::now(), self.shared.elapsed());
        for check in self.cross_checks.iter_mut().filter(|check| elapsed >= check.due) {
            check.flush(&mut self.suspects, self.shared)?;
            self.times.cross_checking += started.elapsed();
        }
        Ok(())
    }

    pub fn check_what_waits(&mut self, engine: &mut Engine) -> Result<()> {
        self.sides.iter_mut().try_for_each(|side| side.finish(engine, self.runs, &mut self.suspects))?;
        self.cross_checks.iter_mut().try_for_each(|check| check.flush(&mut self.suspects, self.shared))
    }

    /// No input shows such a bug, so it is no finding.
    pub fn report_mutator_fault(&mut self, judge: &mut Judge) -> Result<()> {
        let Some(fault) = self.mutator_fault.take() else { return Ok(()) };
        let bug = judge.presume(&fault)?;
        let frames: String = bug.frames.iter().map(|frame| format!("\n    in {frame}")).collect();
        self.shared.note(format!(
            "the harness's custom mutator failed ({}), and starts afresh whenever it does{frames}",
            bug.kind
        ));
        Ok(())
    }

    fn count(&mut self, batch: &Batch, outcome: &Outcome, want: Want) {
        let (ran, counts) = (outcome.runs.len(), &self.shared.counts);
        if !self.outbox.task.counts_runs() {
            counts.shared_runs.fetch_add(ran as u64, Ordering::Relaxed);
            return;
        }
        let bytes =
            if ran == batch.len() { batch.size() } else { batch.iter().take(ran).map(<[u8]>::len).sum() };
        self.turns.count_runs(ran as u64);
        counts.execs.fetch_add(ran as u64, Ordering::Relaxed);
        counts.input_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
        (self.runs, self.input_bytes) = (self.runs + ran as u64, self.input_bytes + bytes as u64);
        self.suspects.mean_length = self.input_bytes.checked_div(self.runs);
        if let (Some(recorder), Want::Novel) = (&mut self.recorder, want) {
            batch.iter().take(ran).for_each(|input| recorder.see(input));
        }
    }

    fn run_with(&mut self, batch: &Batch, want: Want, sensors: Sensors) -> Result<(Outcome, Records)> {
        let (control, wanted) = (&self.shared.control, batch.len() as u64);
        // Loading is one step, however large the corpus.
        if matches!(self.outbox.task, Task::Load | Task::CatchUp) {
            self.turns.renew();
        }
        if control.ending().is_some() || self.turns.is_exhausted() {
            return Ok(Default::default());
        }
        let granted = match self.outbox.task.counts_runs() {
            true => control.take_runs(wanted.min(self.turns.runs_left())),
            false => wanted,
        };
        let shortened: Option<Batch> =
            (granted < wanted).then(|| batch.iter().take(granted as usize).collect());
        let batch = shortened.as_ref().unwrap_or(batch);

        let is_exploit = matches!(sensors, Sensors::Margins(_));
        let (outcome, records) = match sensors {
            Sensors::Off => (self.search(batch, want)?, Records::default()),
            sensors => self.measure(batch, sensors)?,
        };
        self.count(batch, &outcome, want);
        let is_new = want == Want::Novel || self.outbox.task == Task::Remeasure;
        for side in &mut self.sides {
            outcome.coverage.iter().filter(|_| is_new).for_each(|coverage| side.note_covered(&coverage.hits));
            let clean = batch.iter().zip(&outcome.runs).filter(|(_, run)| run.status == Status::Clean);
            side.sample(clean.map(|(input, _)| input), self.outbox.task == Task::Remeasure);
        }
        // The first input that starts a thread ends the reset in place.
        let is_idle =
            |check: &CrossCheck| check.needs_threads() && self.main.reset().value == Reset::Snapshot;
        for check in self.cross_checks.iter_mut().filter(|check| !is_idle(check)) {
            self.times.cross_checking +=
                check.sample(batch, &outcome, is_exploit, &mut self.suspects, self.shared)?;
        }
        Ok((outcome, records))
    }
}

impl Runner for MainRunner<'_> {
    fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        Ok(self.run_with(batch, want, Sensors::Off)?.0)
    }

    fn probe(&mut self, batch: &Batch, probe: Probe) -> Result<(Outcome, Vec<Reading>)> {
        let (outcome, records) = self.run_with(batch, Want::Novel, Sensors::Probe(probe))?;
        Ok((outcome, records.readings))
    }

    fn calls(&mut self, batch: &Batch) -> Result<(Outcome, Vec<asiago_exec::Call>)> {
        let (outcome, records) = self.run_with(batch, Want::Novel, Sensors::Calls)?;
        Ok((outcome, records.calls))
    }

    fn margins(&mut self, batch: &Batch, bars: Bars) -> Result<(Outcome, Vec<Margin>)> {
        let (outcome, records) = self.run_with(batch, Want::Novel, Sensors::Margins(bars))?;
        Ok((outcome, records.margins))
    }

    fn watch(&mut self, batch: &Batch, blocks: &[u32]) -> Result<(Outcome, Vec<Vec<Comparison>>)> {
        if self.shared.control.ending().is_some() {
            return Ok(Default::default());
        }
        let work_limit = self.work_limit;
        watch(self.tracer()?, batch, blocks, work_limit)
    }

    fn trace_margins(&mut self, batch: &Batch, bars: Bars) -> Result<Vec<Margin>> {
        if self.shared.control.ending().is_some() {
            return Ok(Vec::new());
        }
        Ok(self.tracer()?.sense(batch, Want::Digest, Sensors::Margins(bars))?.1.margins)
    }

    fn taint(&mut self, input: &[u8]) -> Result<Option<Taint>> {
        let taint = self.tainter.as_mut().map(|tainter| tainter.follow(input)).transpose();
        Ok(taint.unwrap_or_else(|error| {
            self.tainter = None;
            if self.shared.control.ending().is_none() {
                self.shared.note(loss_note(&error));
            }
            None
        }))
    }

    fn trace(&mut self, input: &[u8]) -> Result<Traced> {
        if self.shared.control.ending().is_some() {
            return Ok(Traced::default());
        }
        let traced = trace(self.tracer()?, input)?;
        self.outbox.saw_calls(&traced.calls);
        Ok(traced)
    }

    fn injects(&self) -> bool {
        self.injects
    }

    fn allocations(&mut self, input: &[u8]) -> Result<Vec<Allocation>> {
        self.main.allocations(input)
    }

    fn custom(&self) -> Custom {
        self.main.custom()
    }

    fn mutate(&mut self, orders: &Batch) -> Result<(Outcome, Vec<Mutant>)> {
        let (outcome, mutants) = self.main.mutate(orders)?;
        if let Some(fault) = outcome.suspects.iter().find(|suspect| suspect.fatal)
            && !std::mem::replace(&mut self.has_mutator_failed, true)
        {
            let executable = self.main.executable().into();
            self.mutator_fault = Some(Sighted { input: Vec::new(), suspect: fault.clone(), executable });
        }
        Ok((outcome, mutants))
    }

    fn set_work_limit(&mut self, limit: Option<u64>) {
        self.work_limit = limit;
        self.main.set_work_limit(limit);
        self.first_pass.iter_mut().for_each(|first| first.executor.set_work_limit(limit));
    }

    fn set_target_edges(&mut self, edges: &[u32]) {
        self.main.set_target_edges(edges);
        self.first_pass.iter_mut().for_each(|first| first.executor.set_target_edges(edges));
    }

    fn store(&mut self, input: &[u8]) -> Result<()> {
        if self.outbox.task != Task::CatchUp {
            let is_new = self.store.add_input(input)?;
            self.shared.counts.corpus.fetch_add(is_new.into(), Ordering::Relaxed);
            self.outbox.stored(input, is_new);
            self.cross_check(input)?;
            self.suspects.offer_entry(input);
        }
        self.sides.iter_mut().for_each(|side| side.offer(input));
        Ok(())
    }

    fn discard(&mut self, input: &[u8]) -> Result<()> {
        self.outbox.shortened();
        self.shared.counts.corpus.fetch_sub(self.store.remove_input(input)?.into(), Ordering::Relaxed);
        self.hand_over(Chore::Discarded(input.to_vec()))
    }
}
