//! The engine's way to the world: it runs inputs, counts them, and sees to what they turn up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_engine::{Engine, Runner, Sensor, Stage};
use asiago_exec::{Batch, Custom, Executor, Outcome, Reset, Taint, Want};

use crate::afl_sync::AflSync;
use crate::aftercare::Aftercare;
use crate::backlog::Lane;
use crate::cold::ColdRuns;
use crate::crew::Mate;
use crate::launch::{metadata_name, reset_name};
use crate::lazy::{Relay, Scout, Trial};
use crate::ledger::Ledger;
use crate::net::Net;
use crate::record::Recorder;
use crate::suspects::{Source, Suspects};
use crate::tainter::{Tainter, loss_note};
use crate::{Ending, Event, FuzzSettings};

const STATUS_PERIOD: Duration = Duration::from_secs(1);
/// How long suspects that waited for their turn are still examined once the search is over.
const GRACE: Duration = Duration::from_secs(10);

pub(crate) struct Worker<'a> {
    pub settings: &'a FuzzSettings,
    pub main: Executor,
    pub tracer: Executor,
    /// `None` without taint, or once it is lost.
    pub tainter: Option<Tainter>,
    /// `None` while `main` runs every input.
    pub scout: Option<Scout>,
    /// Until `--sanitize auto` has decided.
    pub trial: Option<Trial>,
    pub nets: Vec<Net>,
    pub afl: Option<AflSync>,
    pub suspects: Suspects,
    pub aftercare: Aftercare,
    pub ledger: Ledger<'a>,
    /// The executors' flag, which the clock or an interrupt sets.
    pub stop: Arc<AtomicBool>,
    pub state: State,
}

#[derive(Default)]
pub(crate) struct State {
    /// Set once the seeds are loaded.
    pub recorder: Option<Recorder>,
    pub work_limit: Option<u64>,
    /// For the tracer's runs.
    pub relay: Relay,
    /// The latest offer, for an executor that starts late.
    pub warm_up: Batch,
    pub cold: ColdRuns,
    mutator_failed: bool,
    /// Of this call.
    runs: u64,
    status_due: Duration,
}

impl Worker<'_> {
    /// Why the search is over, if it is.
    pub fn ending(&self) -> Option<Ending> {
        if let Some(mate) = &self.ledger.mate {
            mate.ending()
        } else if self.settings.stop_on_finding && self.ledger.newly_failing > 0 {
            Some(Ending::Finding)
        } else if self.settings.interrupt.load(Ordering::Relaxed) {
            Some(Ending::Interrupt)
        } else if self.stop.load(Ordering::Relaxed) {
            Some(Ending::Time)
        } else {
            self.settings.runs.is_some_and(|runs| self.state.runs >= runs).then_some(Ending::Runs)
        }
    }

    pub fn step(&mut self, engine: &mut Engine) -> Result<()> {
        if let Some(inputs) = engine.warm_up_offer() {
            self.state.warm_up.clone_from(&inputs);
            self.tracer.consider_warm_up(&inputs)?;
            self.scout.as_mut().map(|scout| scout.executor.consider_warm_up(&inputs)).transpose()?;
            self.nets.iter_mut().try_for_each(|net| net.consider_warm_up(&inputs))?;
            if self.main.consider_warm_up(&inputs)? {
                engine.remeasure(self)?;
            }
        }
        if let Some(afl) = self.afl.as_mut().filter(|afl| afl.is_due()) {
            let inputs = afl.exchange(self.ledger.store.folder())?;
            engine.load(self, inputs)?;
        }
        self.time(|worker| engine.step(worker))?;
        while self.ending().is_none()
            && self.main.is_warm()
            && let Some(input) = self.state.cold.pop_due()
        {
            let outcome = self.run_cold(&input)?;
            self.state.cold.charge(outcome.runs.first().map_or(0, |run| run.work));
            outcome.coverage.iter().for_each(|coverage| engine.credit(&coverage.hits));
        }
        self.note_stats(engine);
        Ok(())
    }

    /// Books the time of some searching to the stage that it names.
    pub fn time(&mut self, search: impl FnOnce(&mut Self) -> Result<Stage>) -> Result<()> {
        let (started, beside) = (Instant::now(), self.ledger.spent.total_beside_search());
        let stage = search(self)?;
        let spent = &mut self.ledger.spent;
        spent.stages[stage as usize] +=
            started.elapsed().saturating_sub(spent.total_beside_search() - beside);
        Ok(())
    }

    fn run_cold(&mut self, input: &[u8]) -> Result<Outcome> {
        let outcome = self.main.run_cold(input, Want::Coverage)?;
        self.suspects.admit(Source::Main, &mut self.main, &Batch::of(input), &outcome.suspects);
        Ok(outcome)
    }

    /// A resumed campaign keeps its figures while it loads its corpus, unless the program has changed.
    pub fn note_stats(&mut self, engine: &Engine) {
        let (stats, status) = (engine.stats(), &mut self.ledger.status);
        if (status.edges_total, status.targets_total) != (stats.edges_total, stats.targets_total) {
            (status.edges_total, status.targets_total) = (stats.edges_total, stats.targets_total);
            (status.edges_covered, status.targets_reached) = (0, 0);
        }
        status.edges_covered = status.edges_covered.max(stats.edges_covered);
        status.targets_reached = status.targets_reached.max(stats.targets_reached);
        (status.targets_pruned, status.indirect_edges) = (stats.targets_pruned, stats.indirect_edges);
        status.stages.resize_with(stats.stages.len(), Default::default);
        for (shown, stage) in status.stages.iter_mut().zip(&stats.stages) {
            stage.stage.name().clone_into(&mut shown.name);
            (shown.runs, shown.work, shown.finds) = (stage.runs, stage.work, stage.finds);
        }
    }

    /// Writes the status, and tells of a fall-back to fork.
    pub fn save_status(&mut self) -> Result<()> {
        let (reset, metadata) = (self.main.reset(), self.main.metadata());
        let is_fall_back = reset.value == Reset::Fork && self.settings.run.reset != Some(Reset::Fork);
        if is_fall_back && self.ledger.status.reset != reset_name(reset.value) {
            self.ledger
                .note(&format!("each input runs in a process of its own, which is slower: {}", reset.why));
        }
        let status = &mut self.ledger.status;
        (status.reset, status.reset_why) = (reset_name(reset.value).into(), reset.why);
        (status.metadata, status.metadata_why) = (metadata_name(metadata.value).into(), metadata.why);
        self.ledger.save_status()
    }

    /// Sees to what still waits, now that the search is over and the executors may run again.
    pub fn finish(&mut self, ending: Ending) -> Result<()> {
        self.stop.store(false, Ordering::Relaxed);
        // Whoever stops early wants no delay, and a resume gives the net every entry again.
        if matches!(ending, Ending::Runs | Ending::Time) {
            for input in self.state.cold.take_last() {
                self.run_cold(&input)?;
            }
            self.nets.iter_mut().try_for_each(|net| net.flush(&mut self.suspects, &mut self.ledger))?;
        }
        let lanes: &[Lane] = match ending {
            Ending::Runs => &[Lane::First, Lane::Leak, Lane::Retry, Lane::FirstSlow, Lane::LongSlow],
            Ending::Time | Ending::Interrupt => &[Lane::First, Lane::Leak],
            Ending::Finding => &[],
        };
        let deadline = self.ledger.elapsed() + GRACE;
        loop {
            let lanes = if self.ledger.elapsed() < deadline { lanes } else { &lanes[..lanes.len().min(1)] };
            if !self.suspects.drain_next(lanes, &mut self.ledger)? {
                break;
            }
        }
        self.afl.iter_mut().try_for_each(|afl| afl.export(self.ledger.store.folder()))?;
        self.state.recorder.as_ref().map_or(Ok(()), Recorder::save)?;
        self.save_status()
    }

    fn count(&mut self, batch: &Batch, outcome: &Outcome, want: Want) {
        let ran = outcome.runs.len();
        if self.ledger.mate.as_ref().is_some_and(|mate| !mate.counts_runs()) {
            self.ledger.status.shared_runs += ran as u64;
            return;
        }
        let bytes =
            if ran == batch.len() { batch.size() } else { batch.iter().take(ran).map(<[u8]>::len).sum() };
        self.state.runs += ran as u64;
        self.ledger.status.execs += ran as u64;
        self.ledger.status.input_bytes += bytes as u64;
        self.suspects.mean_length = self.ledger.status.input_bytes.checked_div(self.ledger.status.execs);
        self.state.cold.earn(&outcome.runs);
        if let (Some(recorder), Want::Novel) = (&mut self.state.recorder, want) {
            batch.iter().take(ran).for_each(|input| recorder.see(input));
        }
    }

    fn run_with(&mut self, batch: &Batch, want: Want, sensor: Option<Sensor>) -> Result<Outcome> {
        if self.ending().is_some() {
            return Ok(Outcome::default());
        }
        let left = match &self.ledger.mate {
            Some(mate) => mate.take_runs(batch.len() as u64),
            None => self.settings.runs.map_or(u64::MAX, |runs| runs - self.state.runs),
        };
        let shortened: Option<Batch> =
            (batch.len() as u64 > left).then(|| batch.iter().take(left as usize).collect());
        let batch = shortened.as_ref().unwrap_or(batch);

        let outcome = match sensor {
            Some(sensor) => self.measure(batch, sensor)?,
            None => self.search(batch, want)?,
        };
        self.count(batch, &outcome, want);
        let is_exploit = matches!(sensor, Some(Sensor::Margins(_)));
        for net in &mut self.nets {
            net.follow(batch, &outcome, is_exploit, &mut self.suspects, &mut self.ledger)?;
        }
        while self.ending() != Some(Ending::Finding) && self.suspects.examine_next(&mut self.ledger)? {}
        if self.ending().is_none() && self.settings.aftercare && self.ledger.mate.is_none() {
            self.aftercare.follow(&mut self.ledger)?;
        }

        if self.ledger.elapsed() >= self.state.status_due {
            self.state.status_due = self.ledger.elapsed() + STATUS_PERIOD;
            self.save_status()?;
            (self.ledger.events)(Event::Status(&self.ledger.status));
        }
        Ok(outcome)
    }
}

impl Runner for Worker<'_> {
    fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        self.run_with(batch, want, None)
    }

    fn sense(&mut self, batch: &Batch, sensor: Sensor) -> Result<Outcome> {
        self.run_with(batch, Want::Novel, Some(sensor))
    }

    fn taint(&mut self, input: &[u8]) -> Result<Option<Taint>> {
        let taint = self.tainter.as_mut().map(|tainter| tainter.follow(input)).transpose();
        Ok(taint.unwrap_or_else(|error| {
            self.tainter = None;
            if self.ending().is_none() {
                self.ledger.note(&loss_note(&error));
            }
            None
        }))
    }

    fn trace(&mut self, batch: &Batch) -> Result<Outcome> {
        if self.ending().is_some() {
            Ok(Outcome::default())
        } else {
            let outcome = self.tracer.run(batch, Want::Comparisons)?;
            self.ledger.mate.iter_mut().for_each(|mate| mate.saw_calls(&outcome.calls));
            Ok(outcome)
        }
    }

    fn custom(&self) -> Custom {
        self.main.custom()
    }

    fn mutate(&mut self, orders: &Batch) -> Result<Outcome> {
        let outcome = self.main.mutate(orders)?;
        if let Some(fault) = outcome.suspects.iter().find(|suspect| suspect.fatal)
            && !std::mem::replace(&mut self.state.mutator_failed, true)
        {
            self.ledger.note(&format!(
                "the harness's custom mutator failed ({}), and starts afresh whenever it does",
                fault.kind
            ));
        }
        Ok(outcome)
    }

    fn set_work_limit(&mut self, limit: Option<u64>) {
        self.state.work_limit = limit;
        self.main.set_work_limit(limit);
        self.scout.iter_mut().for_each(|scout| scout.executor.set_work_limit(limit));
    }

    fn set_gate(&mut self, edges: &[u32]) {
        self.main.set_gate(edges);
        self.scout.iter_mut().for_each(|scout| scout.executor.set_gate(edges));
    }

    fn store(&mut self, input: &[u8]) -> Result<()> {
        if self.ledger.mate.as_ref().is_none_or(Mate::stores) {
            let is_new = self.ledger.store.add_input(input)?;
            self.ledger.status.corpus += usize::from(is_new);
            self.ledger.mate.iter_mut().for_each(|mate| mate.stored(input, is_new));
            self.nets.iter_mut().for_each(|net| net.offer(input));
            self.suspects.offer_entry(input);
        }
        if self.main.is_warm() {
            self.state.cold.offer(input);
        }
        Ok(())
    }

    fn discard(&mut self, input: &[u8]) -> Result<()> {
        self.ledger.mate.iter_mut().for_each(Mate::shortened);
        let corpus = &mut self.ledger.status.corpus;
        *corpus = corpus.saturating_sub(self.ledger.store.remove_input(input)?.into());
        Ok(())
    }
}
