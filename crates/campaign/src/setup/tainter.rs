//! The executor that follows the input's bytes. Whatever goes wrong with it is a note, and the search goes on.

use anyhow::{Result, ensure};
use asiago_exec::{Batch, Config, Reset, Status, Taint, Want};
use asiago_variant::Variant;

use super::launch::Launcher;
use super::on_demand::OnDemand;

/// How many times longer than a checked run a taint run may take.
const SLOWDOWN: u32 = 4;

/// Its inputs have all run clean elsewhere, so this many failures in a row mean that the variant is at fault.
const MOST_FAILURES: u32 = 8;

pub(crate) struct Tainter {
    executor: OnDemand,
    failures: u32,
}

impl Tainter {
    pub fn new(launcher: &Launcher) -> Self {
        let timeout = launcher.settings.timeout.saturating_mul(SLOWDOWN);
        let config = Config { reset: Some(Reset::Fork), timeout, ..launcher.config(Variant::Taint) };
        Self { executor: OnDemand::new(config), failures: 0 }
    }

    /// After an error it is of no more use.
    pub fn follow(&mut self, input: &[u8]) -> Result<Taint> {
        let (outcome, mut records) = self.executor.get()?.record(&Batch::of(input), Want::Comparisons)?;
        let has_failed = outcome.runs.iter().any(|run| matches!(run.status, Status::Fault | Status::Slow));
        self.failures = if has_failed { self.failures + 1 } else { 0 };
        ensure!(self.failures < MOST_FAILURES, "{MOST_FAILURES} inputs in a row failed on its variant");
        Ok(records.taints.pop().unwrap_or_default())
    }
}

pub(crate) fn loss_note(error: &anyhow::Error) -> String {
    format!("the search goes on without taint, and so without solving: {error:#}")
}
