//! Runs given inputs and tells what the chosen metadata saw. Nothing is stored.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use asiago_exec::{Batch, Executor, Outcome, Reset, Status, Suspect, Want, denial_counts};
use asiago_store::{Case, Folder, Kind, Policy, Sanitizer};
use asiago_variant::Captured;
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::verdicts::{ReplayedFinding, Verdict, Verdicts, stored_findings};
use crate::event::{Event, Events};
use crate::setup::{Launcher, RunSettings, Sighted, inputs, metadata_name, reset_name};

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
    pub sanitizer: Option<Sanitizer>,
    pub kind: Option<Kind>,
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
    let mut sequences = Vec::new();
    // Those of an output folder are rechecked with its findings.
    let folders: Vec<_> = settings.inputs.iter().filter(|path| Folder::is_ours(path)).collect();
    for (index, input) in inputs.iter().enumerate() {
        let is_sequence = !folders.iter().any(|folder| input.path.starts_with(folder))
            && !Case::earlier_files(&input.path)?.is_empty();
        sequences.extend(is_sequence.then(|| Case::read(&input.path)).transpose()?.map(|case| (index, case)));
    }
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
    // The first input of a libFuzzer program meets the lazy set-up, and so must ours.
    let mut first_calls = Vec::new();
    for executor in executors.iter_mut().filter(|executor| executor.is_warm()) {
        let input = batches[0].get(0);
        let outcome = executor.run_cold(input, Want::Digest)?;
        note(&outcome, &mut results, false);
        let sighted =
            |suspect| Sighted { input: input.to_vec(), suspect, executable: executor.executable().into() };
        first_calls.extend(outcome.suspects.into_iter().map(|suspect| (0, sighted(suspect))));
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
    // To be judged once the runs have been timed, each with the index of its result.
    let (mut suspects, mut sites) = (first_calls, HashSet::new());
    let (mut cpu, mut page_faults) = (Duration::ZERO, 0);
    for executor in &mut executors {
        let (before, own_before) = (executor.usage(), own_cpu());
        for _ in 0..settings.repeat {
            let mut rest = results.as_mut_slice();
            for batch in &batches {
                let outcome = executor.run(batch, Want::Novel)?;
                edges.extend(outcome.coverage.iter().flat_map(|coverage| &coverage.hits).map(|hit| hit.0));
                let first = result_count - rest.len();
                for suspect in outcome
                    .suspects
                    .iter()
                    .filter(|suspect| sites.insert((first + suspect.index, suspect.site)))
                {
                    let (input, executable) =
                        (batch.get(suspect.index).to_vec(), executor.executable().into());
                    suspects.push((
                        first + suspect.index,
                        Sighted { input, suspect: suspect.clone(), executable },
                    ));
                }
                let results = rest.split_off_mut(..batch.len()).expect("each input has a result");
                note(&outcome, results, settings.path_hashes);
            }
        }
        let after = executor.usage();
        cpu += after.cpu.saturating_sub(before.cpu) + own_cpu().saturating_sub(own_before);
        page_faults += after.page_faults.saturating_sub(before.page_faults);
    }

    results.iter_mut().for_each(|result| result.fails = result.kind.is_some());
    let (stored, policy) = (stored_findings(&settings.inputs)?, launcher.fit_policy(&settings.policy));
    // Only the stock sanitizer knows what is suppressed, and only a second run what the sandbox has caused.
    let needs_verdicts = || {
        !policy.fails_everything()
            || (policy.tolerates_leaks() && suspects.iter().any(|(_, it)| it.suspect.kind == Kind::Leak))
            || !folders.is_empty()
            || launcher.has_suppressions()
            || launcher.fills_memory()
            || !denial_counts().is_empty()
    };
    let mut findings = Vec::new();
    if !stored.is_empty() || !sequences.is_empty() || (!suspects.is_empty() && needs_verdicts()) {
        let mut verdicts = Verdicts::new(&launcher, stored, &policy, events)?;
        judge(&mut verdicts, &mut results, suspects, sequences)?;
        findings = verdicts.findings;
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

/// Keeps in each result only what a campaign would take for a bug, and what fails before what does not.
fn judge(
    verdicts: &mut Verdicts,
    results: &mut [ReplayResult],
    mut suspects: Vec<(usize, Sighted)>,
    sequences: Vec<(usize, Case)>,
) -> Result<()> {
    suspects.sort_by_key(|(index, Sighted { suspect, .. })| (*index, !is_final(suspect)));
    for suspects in suspects.chunk_by(|a, b| a.0 == b.0) {
        let result = &mut results[suspects[0].0];
        (result.sanitizer, result.kind, result.fails) = (None, None, false);
        for (_, sighted) in suspects {
            let verdict = verdicts.of(sighted)?;
            if verdict == Verdict::Fails || (verdict == Verdict::Tolerated && result.kind.is_none()) {
                result.sanitizer = Some(sighted.suspect.sanitizer);
                (result.kind, result.fails) = (Some(sighted.suspect.kind.clone()), verdict == Verdict::Fails);
            }
            if result.fails {
                break;
            }
        }
    }
    for (index, case) in sequences {
        if let Some(bug) = verdicts.of_sequence(&case)? {
            let result = &mut results[index];
            (result.sanitizer, result.kind, result.fails) = (Some(bug.sanitizer), Some(bug.kind), true);
        }
    }
    Ok(())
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
        let suspect = suspects.iter().find(|suspect| is_final(suspect)).unwrap_or(&suspects[0]);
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

/// Whether a stock sanitizer would stop at it.
fn is_final(suspect: &Suspect) -> bool {
    suspect.fatal || suspect.sanitizer == Sanitizer::Address
}

fn own_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
