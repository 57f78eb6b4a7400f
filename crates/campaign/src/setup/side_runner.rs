//! Runs inputs for an engine that searches beside the campaign's own, and so has no corpus to store.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use asiago_engine::{Runner, Traced};
use asiago_exec::{
    Bars, Batch, Comparison, Config, Custom, Executor, Margin, Mutant, Outcome, Probe, Reading, Records,
    Reset, Sensors, Status, Suspect, Taint, Want,
};
use asiago_store::Kind;
use asiago_variant::Variant;

use super::launch::Launcher;
use super::on_demand::OnDemand;
use super::tainter::Tainter;

/// What starting a small program costs in counted work: about 4 ms.
const PROCESS_WORK: u64 = 1_500_000;
/// The same for a run under fork: about 0.3 ms, a thousand times a small run's own work.
const FORK_WORK: u64 = 100_000;
const NANOSECONDS_PER_WORK: u64 = 3;
/// A start-up is taken by the clock only from this long, so that noise does not decide what is searched.
const SLOW_START: Duration = Duration::from_millis(100);
/// A time-out is dear, and so is any fault if there is no reset. A batch is given up within this many inputs of one.
const CHUNK: usize = 16;
/// How many inputs from each end of a sequence bring the tracer into a like state.
const MIRRORED: usize = 64;

/// A suspect with all that it takes to confirm it.
#[derive(Clone)]
pub(crate) struct Sighted {
    pub input: Vec<u8>,
    pub suspect: Suspect,
    pub executable: PathBuf,
}

pub(crate) struct SideRunner {
    pub checked: OnDemand,
    tracer: OnDemand,
    pub tainter: Option<Tainter>,
    injects: bool,
    keeps_state: bool,
    /// The process of `checked` whose state the tracer has.
    mirrored: u64,
    work_limit: Option<u64>,
    /// The most that a run without a limit has done. It may have been lazy set-up, which any run can meet.
    set_up_work: u64,
    process_work: u64,
    timeout_work: u64,
    timeouts: u64,
    forks: u64,
    pub runs: u64,
    /// For the owner to take.
    pub sighted: Vec<Sighted>,
    pub novel: Vec<Vec<(u32, u32)>>,
}

impl SideRunner {
    /// `config` is for the executor that checks. With `keeps_state`, there is no reset between inputs.
    pub fn new(launcher: &Launcher, config: Config, keeps_state: bool, start_up: Duration) -> Self {
        let reset = if keeps_state { Some(Reset::None) } else { config.reset };
        let work = |time: Duration| time.as_nanos() as u64 / NANOSECONDS_PER_WORK;
        Self {
            timeout_work: work(config.timeout),
            tracer: OnDemand::new(Config {
                reset,
                timeout: config.timeout,
                ..launcher.config(Variant::Trace)
            }),
            checked: OnDemand::new(Config { reset, ..config }),
            tainter: None,
            injects: launcher.settings.injects && !keeps_state,
            keeps_state,
            mirrored: 0,
            work_limit: None,
            set_up_work: 0,
            process_work: if start_up < SLOW_START { PROCESS_WORK } else { work(start_up) },
            timeouts: 0,
            forks: 0,
            runs: 0,
            sighted: Vec::new(),
            novel: Vec::new(),
        }
    }

    pub fn process_work(&self) -> u64 {
        self.process_work
    }

    /// What it has cost beyond the work that the engine counts.
    pub fn overhead(&self) -> u64 {
        let starts =
            [&self.checked, &self.tracer].into_iter().flat_map(|one| &one.started).map(|one| one.starts());
        starts.sum::<u64>() * self.process_work + self.timeouts * self.timeout_work + self.forks * FORK_WORK
    }

    fn sense(&mut self, batch: &Batch, sensors: Sensors) -> Result<(Outcome, Records)> {
        let tracer = self.tracer.get()?;
        tracer.set_work_limit(self.work_limit.map(|limit| limit.saturating_add(self.set_up_work)));
        let sensed = tracer.sense(batch, Want::Digest, sensors);
        tracer.set_work_limit(None);
        let (_, records) = sensed?;
        Ok((self.check(batch, Want::Novel)?, records))
    }

    fn check(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        let executor = self.checked.get()?;
        executor.set_work_limit(self.work_limit.map(|limit| limit.saturating_add(self.set_up_work)));
        let outcome = executor.run(batch, want)?;
        self.runs += outcome.runs.len() as u64;
        if executor.reset().value == Reset::Fork {
            self.forks += outcome.runs.len() as u64;
        }
        if self.work_limit.is_none() {
            self.set_up_work = outcome.runs.iter().map(|run| run.work).fold(self.set_up_work, u64::max);
        }
        for suspect in &outcome.suspects {
            self.timeouts += u64::from(suspect.kind == Kind::Timeout);
            let (input, executable) = (batch.get(suspect.index).to_vec(), executor.executable().into());
            self.sighted.push(Sighted { input, suspect: suspect.clone(), executable });
        }
        let novel = outcome.coverage.iter().filter(|_| want == Want::Novel);
        self.novel.extend(novel.map(|coverage| coverage.hits.clone()));
        Ok(outcome)
    }
}

/// Runs one input on the trace variant.
pub(crate) fn trace(tracer: &mut Executor, input: &[u8]) -> Result<Traced> {
    let (_, Records { mut traces, calls, .. }) = tracer.record(&Batch::of(input), Want::Comparisons)?;
    Ok(Traced { comparisons: traces.pop().map(|trace| trace.comparisons).unwrap_or_default(), calls })
}

/// Runs a batch on the trace variant, for what each input compares in these blocks.
pub(crate) fn watch(
    tracer: &mut Executor,
    batch: &Batch,
    blocks: &[u32],
    work_limit: Option<u64>,
) -> Result<(Outcome, Vec<Vec<Comparison>>)> {
    tracer.set_work_limit(work_limit);
    let sensed = tracer.sense(batch, Want::Digest, Sensors::Watch(blocks.into()));
    tracer.set_work_limit(None);
    let (outcome, records) = sensed?;
    let mut seen = vec![Vec::new(); outcome.runs.len()];
    for trace in records.traces {
        if let Some(comparisons) = seen.get_mut(trace.index) {
            *comparisons = trace.comparisons;
        }
    }
    Ok((outcome, seen))
}

impl Runner for SideRunner {
    fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        let (mut all, timeouts) = (Outcome::default(), self.timeouts);
        for first in (0..batch.len()).step_by(CHUNK) {
            let chunk: Batch =
                (first..batch.len().min(first + CHUNK)).map(|index| batch.get(index)).collect();
            let mut outcome = self.check(&chunk, want)?;
            let has_fault = outcome.runs.iter().any(|run| matches!(run.status, Status::Fault | Status::Slow));
            let has_lost_process = has_fault && self.checked.get()?.keeps_state();
            let ran_through =
                outcome.runs.len() == chunk.len() && self.timeouts == timeouts && !has_lost_process;
            outcome.coverage.iter_mut().for_each(|coverage| coverage.index += first);
            all.runs.extend(outcome.runs);
            all.coverage.extend(outcome.coverage);
            if !ran_through {
                break;
            }
        }
        Ok(all)
    }

    fn trace(&mut self, input: &[u8]) -> Result<Traced> {
        let (checked, tracer) = (self.checked.get()?, self.tracer.get()?);
        if self.keeps_state {
            if std::mem::replace(&mut self.mirrored, checked.starts()) != checked.starts() {
                tracer.restart();
            }
            tracer.run(&checked.history().ends(MIRRORED), Want::Digest)?;
        }
        trace(tracer, input)
    }

    fn probe(&mut self, batch: &Batch, probe: Probe) -> Result<(Outcome, Vec<Reading>)> {
        self.sense(batch, Sensors::Probe(probe)).map(|(outcome, records)| (outcome, records.readings))
    }

    fn margins(&mut self, batch: &Batch, bars: Bars) -> Result<(Outcome, Vec<Margin>)> {
        self.sense(batch, Sensors::Margins(bars)).map(|(outcome, records)| (outcome, records.margins))
    }

    fn trace_margins(&mut self, batch: &Batch, bars: Bars) -> Result<Vec<Margin>> {
        Ok(self.tracer.get()?.sense(batch, Want::Digest, Sensors::Margins(bars))?.1.margins)
    }

    fn watch(&mut self, batch: &Batch, blocks: &[u32]) -> Result<(Outcome, Vec<Vec<Comparison>>)> {
        let work_limit = self.work_limit.map(|limit| limit.saturating_add(self.set_up_work));
        watch(self.tracer.get()?, batch, blocks, work_limit)
    }

    fn taint(&mut self, input: &[u8]) -> Result<Option<Taint>> {
        let taint = self.tainter.as_mut().and_then(|tainter| tainter.follow(input).ok());
        self.tainter.take_if(|_| taint.is_none());
        Ok(taint)
    }

    fn custom(&self) -> Custom {
        self.checked.started.as_ref().map_or(Custom::None, |executor| executor.custom())
    }

    fn mutate(&mut self, orders: &Batch) -> Result<(Outcome, Vec<Mutant>)> {
        self.checked.get()?.mutate(orders)
    }

    fn injects(&self) -> bool {
        self.injects
    }

    fn allocations(&mut self, input: &[u8]) -> Result<Vec<asiago_exec::Allocation>> {
        self.checked.get()?.allocations(input)
    }

    fn set_work_limit(&mut self, limit: Option<u64>) {
        self.work_limit = limit;
    }

    fn set_target_edges(&mut self, edges: &[u32]) {
        self.checked.started.iter_mut().for_each(|executor| executor.set_target_edges(edges));
    }

    fn store(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn discard(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }
}
