//! Tells what is wrong with single inputs, with a report on each.

use anyhow::Result;
use asiago_triage::Report;
use asiago_variant::Captured;

use crate::lab::Lab;
use crate::launch::Launcher;
use crate::{Events, RunSettings, sanitizer_name};

pub struct Examiner {
    lab: Lab,
    sanitizers: Vec<&'static str>,
}

impl Examiner {
    pub fn start(program: &Captured, run: &RunSettings, events: &mut Events) -> Result<Self> {
        let launcher = Launcher::new(program, run, events)?;
        let sides = launcher.side_configs().into_iter().map(|(sanitizer, _)| sanitizer_name(sanitizer));
        let sanitizers = ["address"].into_iter().chain(sides).collect();
        Ok(Self { lab: Lab::start(&launcher)?, sanitizers })
    }

    /// The most severe of the bugs that our runtime suspects and a fresh process confirms.
    pub fn examine(&mut self, input: &[u8]) -> Result<Option<Report>> {
        let mut reports = Vec::new();
        for sanitizer in &self.sanitizers {
            reports.extend(self.lab.examine(sanitizer, input)?.unwrap_or_default());
        }
        Ok(reports.into_iter().rev().max_by_key(|report| report.bug.severity()))
    }
}
