//! Runs given inputs and tells what the chosen metadata saw. Nothing is stored.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use asiago_exec::{Batch, Executor, Outcome, Reset, Status, Suspect, Want};
use asiago_store::Policy;
use asiago_variant::Captured;
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use crate::gate::Gate;
use crate::launch::{Launcher, metadata_name, reset_name};
use crate::{Event, Events, ReplayedFinding, RunSettings, inputs};

/// Fewer runs than this are not worth a warm-up.
const WARM_UP_RUNS: u64 = 100;
/// Under fork the metadata is chosen between batches, and a batch costs little beside its runs.
const FORKED_BATCH: usize = 256;
const WARM_UP_INPUTS: usize = 16;

#[derive(Clone, Debug)]
pub struct ReplaySettings {
    pub run: RunSettings,
    pub inputs: Vec<PathBuf>,
    pub repeat: u64,
    /// Whether each result has its path.
    pub path_hashes: bool,
    pub policy: Policy,
}

#[derive(Clone, Debug, Serialize)]
pub struct Replay {
    pub results: Vec<ReplayResult>,
    /// Those of the output folders among the inputs.
    pub findings: Vec<ReplayedFinding>,
    pub execs: u64,
    /// Of the runs alone: the program's processes, and this one while it feeds them.
    pub cpu_s: f64,
    /// Of the program's processes.
    pub page_faults: u64,
    pub edges_covered: usize,
    pub reset: &'static str,
    pub reset_why: String,
    pub metadata: &'static str,
    pub metadata_why: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReplayResult {
    pub input: String,
    pub sanitizer: Option<&'static str>,
    pub kind: Option<String>,
    /// Whether it sets the exit code.
    #[serde(skip)]
    pub fails: bool,
    /// A hash of the edges that the first run took and of how often; zeros if it did not come to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_hash: Option<String>,
}

pub fn replay(program: &Captured, settings: &ReplaySettings, events: &mut Events) -> Result<Replay> {
    let launcher = Launcher::new(program, &settings.run, events)?;
    let inputs = inputs::collect(&settings.inputs)?;
    ensure!(!inputs.is_empty(), "there are no inputs in {}", settings.inputs[0].display());
    let mut batches = inputs::batches(inputs.iter().map(|input| input.bytes.as_slice()));
    let result = |path: PathBuf| ReplayResult {
        input: path.to_string_lossy().into(),
        sanitizer: None,
        kind: None,
        fails: false,
        path_hash: None,
    };
    let mut results: Vec<_> = inputs.into_iter().map(|input| result(input.path)).collect();
    let result_count = results.len();
    let execs = (result_count as u64).saturating_mul(settings.repeat);

    program.derive(&launcher.checking_variants(), &mut |progress| events(Event::Deriving(progress)))?;
    let mut executors = vec![launcher.start_main()?];
    for (_, config) in launcher.side_configs() {
        executors.push(launcher.start(config)?);
    }

    if execs > WARM_UP_RUNS {
        executors.iter_mut().try_for_each(|executor| warm_up(executor, &batches[0]))?;
    }
    if executors[0].reset().value == Reset::Fork {
        batches = batches
            .into_iter()
            .flat_map(|batch| {
                let inputs: Vec<_> = batch.iter().collect();
                inputs.chunks(FORKED_BATCH).map(|part| part.iter().collect()).collect::<Vec<Batch>>()
            })
            .collect();
    }

    let mut edges = HashSet::new();
    // For the policy to judge once the runs have been timed, each with its input and executable.
    let (mut suspects, mut sites) = (Vec::new(), HashSet::new());
    let (mut cpu, mut page_faults) = (Duration::ZERO, 0);
    for executor in &mut executors {
        let (before, own_before) = (executor.usage(), own_cpu());
        for _ in 0..settings.repeat {
            let mut rest = results.as_mut_slice();
            for batch in &batches {
                let outcome = executor.run(batch, Want::Novel)?;
                edges.extend(outcome.coverage.iter().flat_map(|coverage| &coverage.hits).map(|hit| hit.0));
                let first = result_count - rest.len();
                for suspect in outcome.suspects.iter().filter(|_| !settings.policy.fails_everything()) {
                    if sites.insert((first + suspect.index, suspect.site)) {
                        let executable = executor.executable().to_owned();
                        suspects.push((
                            first + suspect.index,
                            suspect.clone(),
                            batch.get(suspect.index),
                            executable,
                        ));
                    }
                }
                let results = rest.split_off_mut(..batch.len()).expect("each input has a result");
                note(&outcome, results, settings.path_hashes);
            }
        }
        let after = executor.usage();
        cpu += after.cpu.saturating_sub(before.cpu) + own_cpu().saturating_sub(own_before);
        page_faults += after.page_faults.saturating_sub(before.page_faults);
    }

    results
        .iter_mut()
        .for_each(|result| result.fails = result.kind.is_some() && settings.policy.fails_everything());
    let mut findings = Vec::new();
    if let Some(mut gate) = Gate::new(&launcher, &settings.inputs, &settings.policy, events)? {
        for (index, suspect, input, executable) in suspects {
            if gate.fails(&suspect, input, &executable)?
                && !std::mem::replace(&mut results[index].fails, true)
            {
                (results[index].sanitizer, results[index].kind) =
                    (Some(suspect.sanitizer), Some(suspect.kind));
            }
        }
        findings = gate.findings;
    }

    let (reset, metadata) = (executors[0].reset(), executors[0].metadata());
    Ok(Replay {
        results,
        findings,
        execs,
        cpu_s: cpu.as_secs_f64(),
        page_faults,
        edges_covered: edges.len(),
        reset: reset_name(reset.value),
        reset_why: reset.why,
        metadata: metadata_name(metadata.value),
        metadata_why: metadata.why,
    })
}

/// Offers clean inputs from all over the batch.
fn warm_up(executor: &mut Executor, batch: &Batch) -> Result<()> {
    let sample: Batch = batch.iter().step_by(batch.len().div_ceil(WARM_UP_INPUTS)).collect();
    let outcome = executor.run(&sample, Want::Digest)?;
    let runs = sample.iter().zip(&outcome.runs);
    let clean: Batch = runs.filter(|(_, run)| run.status == Status::Clean).map(|(input, _)| input).collect();
    if !clean.is_empty() {
        executor.consider_warm_up(&clean)?;
    }
    // Without a reset, the first input must still meet a process that has seen none.
    executor.restart();
    Ok(())
}

/// An input keeps the first verdict that it gets.
fn note(outcome: &Outcome, results: &mut [ReplayResult], path_hashes: bool) {
    for suspects in outcome.suspects.chunk_by(|a, b| a.index == b.index) {
        let suspect = verdict(suspects);
        let result = &mut results[suspect.index];
        if result.kind.is_none() {
            (result.sanitizer, result.kind) = (Some(suspect.sanitizer), Some(suspect.kind.clone()));
        }
    }
    if path_hashes {
        for (result, run) in results.iter_mut().zip(&outcome.runs) {
            result.path_hash.get_or_insert_with(|| format!("{:016x}", run.path));
        }
    }
}

/// The suspect at which a stock sanitizer would stop, or else the first.
fn verdict(suspects: &[Suspect]) -> &Suspect {
    suspects.iter().find(|suspect| suspect.fatal || suspect.sanitizer == "address").unwrap_or(&suspects[0])
}

fn own_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
