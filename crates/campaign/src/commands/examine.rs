//! Tells what is wrong with single inputs and with sequences, with a report on each.

use anyhow::Result;
use asiago_exec::{Batch, Want};
use asiago_store::Case;
use asiago_triage::Report;
use asiago_variant::Captured;

use crate::event::Events;
use crate::findings::Judge;
use crate::setup::{Launcher, RunSettings};

pub struct Examiner(Judge);

impl Examiner {
    pub fn start(program: &Captured, run: &RunSettings, events: &mut Events) -> Result<Self> {
        Ok(Self(Judge::start(&Launcher::new(program, run, events)?)?))
    }

    /// The most severe of the bugs that our runtime suspects and a fresh process confirms.
    pub fn examine(&mut self, input: &[u8]) -> Result<Option<Report>> {
        self.gravest(&Case::of(input))
    }

    /// The same for the first of a harness's inputs that fails when they run in one process, with its index.
    pub fn examine_in_a_row(&mut self, inputs: &[Vec<u8>]) -> Result<Option<(usize, Report)>> {
        let (batch, mut suspected): (Batch, _) = (inputs.iter().collect(), Vec::new());
        for sanitizer in self.0.sanitizers() {
            let suspects = self.0.fresh_process(sanitizer)?.run(&batch, Want::Digest)?.suspects;
            let mut sites = std::collections::HashSet::new();
            suspected.extend(
                suspects.iter().filter(|suspect| sites.insert(suspect.site)).map(|suspect| suspect.index),
            );
        }
        suspected.sort_unstable();
        suspected.dedup();
        for index in suspected {
            let case = Case { earlier: inputs[..index].to_vec(), input: inputs[index].clone() };
            if let Some(report) = self.gravest(&case)? {
                return Ok(Some((index, report)));
            }
        }
        Ok(None)
    }

    fn gravest(&mut self, case: &Case) -> Result<Option<Report>> {
        Ok(self.0.examine_with_all(case)?.into_iter().rev().max_by_key(|report| report.bug.severity()))
    }
}
