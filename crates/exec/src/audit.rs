//! Checks reset in place against fork, its reference: at the start, and then ever more rarely.

use anyhow::Result;

use crate::server::{Feedback, Server};
use crate::{Batch, Outcome, Reset, Want};

const INPUTS: usize = 3;
const FIRST_INTERVAL: u64 = 1 << 14;
const LONGEST_INTERVAL: u64 = 1 << 22;
/// A difference counts only if each side repeats itself this often, since a program may depend on the
/// time or on its process id.
const REPEATS: usize = 8;

#[derive(Default)]
pub struct Audit {
    runs_until_due: u64,
    interval: u64,
}

impl Audit {
    /// Tells whether the server had to fall back to fork, in which case the outcome is not to be trusted.
    pub fn after(
        &mut self,
        server: &mut Server,
        batch: &Batch,
        outcome: &Outcome,
        feedback: &Feedback,
    ) -> Result<bool> {
        self.runs_until_due = self.runs_until_due.saturating_sub(batch.len() as u64);
        if self.runs_until_due > 0 || server.reset.value != Reset::Snapshot {
            return Ok(false);
        }
        let inputs = outcome.clean(batch).spread(INPUTS);
        if inputs.is_empty() {
            return Ok(false);
        }
        self.interval = (self.interval * 4).clamp(FIRST_INTERVAL, LONGEST_INTERVAL);
        self.runs_until_due = self.interval;
        let usage = server.usage;
        let differs = differs(server, &inputs, feedback)?;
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

fn differs(server: &mut Server, inputs: &Batch, feedback: &Feedback) -> Result<bool> {
    let mut first = None;
    for _ in 0..REPEATS {
        let in_place = server.run(inputs, Want::Digest, feedback)?.paths();
        if server.reset.value != Reset::Snapshot {
            return Ok(false);
        }
        server.reset.value = Reset::Fork;
        let forked = server.run(inputs, Want::Digest, feedback);
        server.reset.value = Reset::Snapshot;
        let both = (in_place, forked?.paths());
        if both.0 == both.1 || *first.get_or_insert_with(|| both.clone()) != both {
            return Ok(false);
        }
    }
    Ok(true)
}
