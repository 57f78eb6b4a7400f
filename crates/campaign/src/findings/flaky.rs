//! Confirms an error that depends on randomness or timing, by running its input very often.

use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_exec::{Batch, Want};
use asiago_store::{Analysis, Case};
use asiago_triage::same_line;

use super::judge::{Judge, Shown, suspicion};
use crate::setup::Sighted;

pub(super) const MOST_TRIES: u32 = 1 << 20;
/// For our runtime, and then for the stock sanitizer, which takes a process for each try.
const OWN_TIME: Duration = Duration::from_secs(4);
const STOCK_TIME: Duration = Duration::from_secs(3);
/// So many showings tell its rate well enough.
const ENOUGH: u32 = 5;
/// Chance may be drawn once for each process or once for each run, so batches of all sizes take turns.
const BATCH_SIZES: [usize; 4] = [1, 16, 256, 4096];
const BATCH_TIME: Duration = Duration::from_millis(100);
const BATCH_BYTES: usize = 16 << 20;

/// `None` unless our runtime shows it in some runs of the input and not in others.
pub(super) fn insist(judge: &mut Judge, sighted: &Sighted, most_tries: u32) -> Result<Option<Shown>> {
    let Some((sighted, frequency)) = measure(judge, sighted, most_tries)? else { return Ok(None) };
    let (case, presumed) = (Case::of(&sighted.input), judge.presume(&sighted)?);
    let (triage, deadline) = (judge.triage()?, Instant::now() + STOCK_TIME);
    let mut report = None;
    for _ in (0..frequency.tries_to_be_sure()).take_while(|_| Instant::now() < deadline) {
        let verdict = triage.confirm(&suspicion(&case, &sighted.suspect, &sighted.executable, false))?;
        report = verdict.confirmed.into_iter().find(|report| same_line(&report.bug, &presumed));
        if report.is_some() {
            break;
        }
    }
    let explanation = "It is too rare for a stock sanitizer to show in good time. asiago's runtime saw it again \
                       in a fresh process.";
    let report = report.unwrap_or_else(|| triage.vouch(presumed, explanation));
    Ok(Some(Shown { report, case, frequency: Some(frequency) }))
}

/// The suspect as it came again, and how often.
fn measure(judge: &mut Judge, sighted: &Sighted, most_tries: u32) -> Result<Option<(Sighted, Analysis)>> {
    let Sighted { input, suspect, .. } = sighted;
    let mut frequency = Analysis { original_size: input.len(), size: input.len(), ..Analysis::default() };
    let (executor, started) = (judge.executor(suspect.sanitizer)?, Instant::now());
    let mut again = None;
    for size in BATCH_SIZES.into_iter().cycle() {
        let affordable = (BATCH_TIME * frequency.tried).div_duration_f64(started.elapsed()) as usize;
        let size = size.min(affordable).min(BATCH_BYTES / input.len().max(1)).max(1);
        executor.restart();
        let outcome = executor.run(&std::iter::repeat_n(input, size).collect::<Batch>(), Want::Verified)?;
        frequency.tried += outcome.runs.len() as u32;
        for suspect in outcome.suspects.into_iter().filter(|again| again.kind == suspect.kind) {
            frequency.reproduced += 1;
            again = Some(Sighted { input: input.clone(), suspect, executable: executor.executable().into() });
        }
        let is_known = frequency.reproduced >= ENOUGH || frequency.tried >= most_tries;
        if is_known || outcome.runs.len() < size || started.elapsed() > OWN_TIME {
            break;
        }
    }
    Ok(again.filter(|_| frequency.is_flaky()).map(|again| (again, frequency)))
}
