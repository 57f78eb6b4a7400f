//! Checks each short cut against its reference: reset in place against fork, and a checkpoint against runs from
//! the start. That happens at the start, and then ever more rarely.

use std::collections::HashSet;

use anyhow::Result;

use crate::server::{Checkpoint, Feedback, Server};
use crate::warm_up::{self, State};
use crate::{Batch, Outcome, Reset, Status, Want};

const INPUTS: usize = 3;
const FIRST_INTERVAL: u64 = 1 << 14;
/// A checkpoint is audited sooner, since its runs are dear and a guard may turn the first inputs away.
const FIRST_CHECKPOINT_INTERVAL: u64 = 1 << 6;
const LONGEST_INTERVAL: u64 = 1 << 22;
/// A difference counts only if each side repeats itself this often, since a program may depend on the
/// time or on its process id.
const REPEATS: usize = 8;

#[derive(Default)]
struct Schedule {
    runs_until_due: u64,
    interval: u64,
}

impl Schedule {
    /// The inputs to audit after this batch, if it is time.
    fn inputs(&mut self, batch: &Batch, outcome: &Outcome, first_interval: u64) -> Option<Batch> {
        self.runs_until_due = self.runs_until_due.saturating_sub(batch.len() as u64);
        if self.runs_until_due > 0 {
            return None;
        }
        let inputs = Some(outcome.clean(batch).spread(INPUTS)).filter(|inputs| !inputs.is_empty())?;
        self.interval = (self.interval * 4).clamp(first_interval, LONGEST_INTERVAL);
        self.runs_until_due = self.interval;
        Some(inputs)
    }
}

#[derive(Default)]
pub struct Audit(Schedule);

impl Audit {
    /// Tells whether the server had to fall back to fork, in which case the outcome is not to be trusted.
    pub fn after(
        &mut self,
        server: &mut Server,
        batch: &Batch,
        outcome: &Outcome,
        feedback: &Feedback,
    ) -> Result<bool> {
        let is_in_place = server.reset.value == Reset::Snapshot;
        let Some(inputs) = is_in_place.then(|| self.0.inputs(batch, outcome, FIRST_INTERVAL)).flatten()
        else {
            return Ok(false);
        };
        let usage = server.usage;
        let differs = differs(|| {
            let in_place = server.run(&inputs, Want::Digest, feedback)?.paths();
            if server.reset.value != Reset::Snapshot {
                return Ok(None);
            }
            server.reset.value = Reset::Fork;
            let forked = server.run(&inputs, Want::Digest, feedback);
            server.reset.value = Reset::Snapshot;
            Ok(Some((in_place, forked?.paths())))
        })?;
        server.usage = usage;
        if differs {
            server.fall_back(
                Reset::Fork,
                "inputs took other paths after a reset in place than in a fresh fork",
            );
        }
        Ok(differs)
    }
}

#[derive(Default)]
pub struct CheckpointAudit {
    schedule: Schedule,
    /// The same server without the checkpoint, once that has been needed.
    reference: Option<Server>,
    /// Sites whose suspects have been tried from the start.
    tried: HashSet<u64>,
}

impl CheckpointAudit {
    /// Tells whether the server had to drop its checkpoint, in which case the outcome is not to be trusted.
    pub fn after(
        &mut self,
        server: &mut Server,
        batch: &Batch,
        outcome: &Outcome,
        feedback: &Feedback,
    ) -> Result<bool> {
        if !matches!(server.checkpoint, Checkpoint::Taken(_)) {
            self.reference = None;
            return Ok(false);
        }
        let usage = server.usage;
        let mut run = |inputs: &Batch, state| match (state, &mut self.reference) {
            (State::Warm, _) => server.run(inputs, Want::Digest, feedback),
            (State::Cold, Some(reference)) => reference.run(inputs, Want::Digest, feedback),
            (State::Cold, none) => {
                none.insert(server.without_checkpoint()?).run(inputs, Want::Digest, feedback)
            }
        };
        let mut is_wrong = warm_up::misleads(&outcome.suspects, &mut self.tried, |index, state| {
            run(&Batch::of(batch.get(index)), state)
        })?;
        if !is_wrong && let Some(inputs) = self.schedule.inputs(batch, outcome, FIRST_CHECKPOINT_INTERVAL) {
            is_wrong = differs(|| {
                let [late, early] = [run(&inputs, State::Warm)?, run(&inputs, State::Cold)?];
                // An order to stop cuts them short, and the two do not count work quite alike.
                let is_whole = |outcome: &Outcome| {
                    outcome.runs.len() == inputs.len()
                        && outcome.runs.iter().all(|run| run.status != Status::Slow)
                };
                let seen = |outcome: &Outcome| {
                    (
                        outcome.paths(),
                        outcome
                            .suspects
                            .iter()
                            .map(|it| (it.index, it.kind.word().to_owned()))
                            .collect::<HashSet<_>>(),
                    )
                };
                Ok((is_whole(&late) && is_whole(&early)).then(|| (seen(&late), seen(&early))))
            })?;
        }
        server.usage = usage;
        if is_wrong {
            server.drop_checkpoint("inputs ran otherwise from there than from the start");
        }
        Ok(is_wrong)
    }
}

/// `both` gives what the two sides show, unless they cannot be compared.
fn differs<T: Clone + PartialEq>(mut both: impl FnMut() -> Result<Option<(T, T)>>) -> Result<bool> {
    let mut first = None;
    for _ in 0..REPEATS {
        let Some(both) = both()? else { return Ok(false) };
        if both.0 == both.1 || *first.get_or_insert_with(|| both.clone()) != both {
            return Ok(false);
        }
    }
    Ok(true)
}
