//! Tells what is wrong with single inputs and with sequences, with a report on each.

use std::collections::HashSet;

use anyhow::Result;
use asiago_exec::{Batch, Suspect, Want};
use asiago_store::{Case, Kind};
use asiago_triage::{Report, Suspicion};
use asiago_variant::Captured;

use crate::event::Events;
use crate::findings::Judge;
use crate::setup::{Launcher, RunSettings};

pub struct Examiner(Judge);

impl Examiner {
    pub fn start(program: &Captured, run: &RunSettings, events: &mut Events) -> Result<Self> {
        let mut judge = Judge::start(&Launcher::new(program, run, events)?)?;
        // Whoever replays a time-out waits for one, as libFuzzer would take, and then gives up.
        judge.trusts_the_clock = true;
        Ok(Self(judge))
    }

    /// The most severe of the bugs that our runtime suspects and a fresh process confirms.
    pub fn examine(&mut self, input: &[u8]) -> Result<Option<Report>> {
        self.gravest(&Case::of(input))
    }

    /// The same for the first of a harness's inputs that fails when they run in one process, with its index.
    pub fn examine_in_a_row(&mut self, inputs: &[Vec<u8>]) -> Result<Option<(usize, Report)>> {
        let (mut suspected, mut hang) = (Vec::new(), None);
        'sanitizers: for sanitizer in self.0.sanitizers() {
            let (executor, mut sites) = (self.0.fresh_process(sanitizer)?, HashSet::new());
            for (index, input) in inputs.iter().enumerate() {
                for suspect in executor.run(&Batch::of(input), Want::Digest)?.suspects {
                    if suspect.kind == Kind::Timeout {
                        hang = Some((index, suspect, executor.executable().to_owned()));
                        break 'sanitizers;
                    }
                    suspected.extend(sites.insert(suspect.site).then_some(index));
                }
            }
        }
        suspected.retain(|index| hang.as_ref().is_none_or(|(hanging, ..)| index < hanging));
        suspected.sort_unstable();
        suspected.dedup();
        let case = |index: usize| Case { earlier: inputs[..index].to_vec(), input: inputs[index].clone() };
        for index in suspected {
            if let Some(report) = self.gravest(&case(index))? {
                return Ok(Some((index, report)));
            }
        }
        let Some((index, Suspect { sanitizer, kind, stack, .. }, executable)) = &hang else {
            return Ok(None);
        };
        let case = &case(*index);
        let suspicion = Suspicion { case, sanitizer: *sanitizer, kind, executable, stack, repeated: true };
        Ok(gravest(self.0.triage()?.confirm(&suspicion)?.confirmed).map(|report| (*index, report)))
    }

    fn gravest(&mut self, case: &Case) -> Result<Option<Report>> {
        let mut reports = Vec::new();
        for sanitizer in self.0.sanitizers() {
            reports.extend(self.0.examine(sanitizer, case)?.unwrap_or_default());
            if reports.iter().any(|report| report.bug.kind == Kind::Timeout) {
                break;
            }
        }
        Ok(gravest(reports))
    }
}

fn gravest(reports: Vec<Report>) -> Option<Report> {
    reports.into_iter().rev().max_by_key(|report| report.bug.severity())
}
