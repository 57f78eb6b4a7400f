//! Confirms an error that depends on randomness or timing, by running its input very often.

use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_exec::{Batch, Want};
use asiago_store::{Analysis, Bug, Case, Kind};
use asiago_triage::{Report, may_be_one_race, same_line};

use super::judge::{Judge, Shown, suspicion};
use crate::setup::Sighted;

pub(super) const MOST_TRIES: u32 = 1 << 20;
/// For our runtime, and then for the stock sanitizer, which takes a process for each try.
const OWN_TIME: Duration = Duration::from_secs(4);
const STOCK_TIME: Duration = Duration::from_secs(3);
/// For a known race, whose runs are slow. It must be tried ten times as long as it took to measure.
const RACE_TIME: Duration = Duration::from_secs(60);
/// So many showings tell its rate well enough.
const ENOUGH: u32 = 5;
/// Chance may be drawn once for each process or once for each run, so batches of all sizes take turns.
const BATCH_SIZES: [usize; 4] = [1, 16, 256, 4096];
const BATCH_TIME: Duration = Duration::from_millis(100);
const BATCH_BYTES: usize = 16 << 20;

/// `None` unless our runtime shows it in some runs of the input and not in others. `known` is the bug that is
/// sought, if the suspect has no stack.
pub(super) fn insist(
    judge: &mut Judge,
    sighted: &Sighted,
    known: Option<&Bug>,
    most_tries: u32,
) -> Result<Option<Shown>> {
    let sought = known.cloned().map_or_else(|| judge.presume(sighted), Ok)?;
    let time = if known.is_some_and(|bug| bug.kind == Kind::DataRace) { RACE_TIME } else { OWN_TIME };
    let Some((sighted, frequency)) = measure(judge, sighted, &sought, most_tries, time)? else {
        return Ok(None);
    };
    let (case, presumed) = (Case::of(&sighted.input), judge.presume(&sighted)?);
    let (triage, deadline) = (judge.triage()?, Instant::now() + STOCK_TIME);
    let mut report = None;
    for _ in (0..frequency.tries_to_be_sure()).take_while(|_| Instant::now() < deadline) {
        let verdict = triage.confirm(&suspicion(&case, &sighted.suspect, &sighted.executable, false))?;
        report = verdict.confirmed.into_iter().find(|Report { bug, .. }| match presumed.kind {
            Kind::DataRace => may_be_one_race(bug, &presumed),
            _ => same_line(bug, &presumed),
        });
        if report.is_some() {
            break;
        }
    }
    let explanation = match presumed.kind {
        Kind::DataRace => {
            "It is too rare to get TSan's whole report in good time. TSan saw it again in a batch."
        }
        _ => {
            "It is too rare for a stock sanitizer to show in good time. asiago's runtime saw it again in a fresh \
              process."
        }
    };
    let report = report.unwrap_or_else(|| triage.vouch(presumed, explanation));
    Ok(Some(Shown { report, case, frequency: Some(frequency) }))
}

/// The suspect as it came again, and how often.
fn measure(
    judge: &mut Judge,
    sighted: &Sighted,
    sought: &Bug,
    most_tries: u32,
    time: Duration,
) -> Result<Option<(Sighted, Analysis)>> {
    let Sighted { input, suspect, .. } = sighted;
    let mut frequency = Analysis { original_size: input.len(), size: input.len(), ..Analysis::default() };
    judge.executor(suspect.sanitizer)?;
    let (mut again, started) = (None, Instant::now());
    for size in BATCH_SIZES.into_iter().cycle() {
        let affordable = (BATCH_TIME * frequency.tried).div_duration_f64(started.elapsed()) as usize;
        let size = size.min(affordable).min(BATCH_BYTES / input.len().max(1)).max(1);
        let executor = judge.executor(suspect.sanitizer)?;
        executor.restart();
        let outcome = executor.run(&std::iter::repeat_n(input, size).collect::<Batch>(), Want::Verified)?;
        frequency.tried += outcome.runs.len() as u32;
        let (executable, mut last_run) = (executor.executable().to_owned(), None);
        for suspect in outcome.suspects.into_iter().filter(|again| again.kind == suspect.kind) {
            let sighted = Sighted { input: input.clone(), suspect, executable: executable.clone() };
            // One run may have many races.
            if sought.kind != Kind::DataRace || may_be_one_race(sought, &judge.presume(&sighted)?) {
                let run = Some(sighted.suspect.index);
                frequency.reproduced += u32::from(std::mem::replace(&mut last_run, run) != run);
                again = Some(sighted);
            }
        }
        let is_known = frequency.reproduced >= ENOUGH || frequency.tried >= most_tries;
        if is_known || outcome.runs.len() < size || started.elapsed() > time {
            break;
        }
    }
    // A race that a fresh process has just passed depends on the schedule, however often it shows here.
    frequency.tried += u32::from(sought.kind == Kind::DataRace);
    Ok(again.filter(|_| frequency.is_flaky()).map(|again| (again, frequency)))
}
