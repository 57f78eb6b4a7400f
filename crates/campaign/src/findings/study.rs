//! Studies one finding in short steps: how often it reproduces, its smallest input, and which bytes matter.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use asiago_store::{Analysis, Bug, Case, Kind, Witness};
use asiago_triage::{Report, same_line};

use super::judge::Judge;
use super::minimizer::{Minimizer, Oracle, Shrunk, report_of};

/// A bug that shows this many times in a row is taken as steady; any other is tried more often.
const STEADY_TRIES: u32 = 5;
const FLAKY_TRIES: u32 = 20;
/// How long minimizing may take, and how long if a run that shows the bug uses up a limit.
const MINIMIZING: Duration = Duration::from_secs(20);
const MINIMIZING_AT_LIMITS: Duration = Duration::from_secs(2);
/// How many bytes from the start are varied, by our runtime and by the stock sanitizer.
const QUICKLY_VARIED: usize = 1024;
const SLOWLY_VARIED: usize = 16;
/// How many stock runs the search for the driving bytes may take.
const DRIVING_RUNS: u32 = 64;

/// An offset, and another value for the byte there.
type Change = (usize, u8);

enum Phase {
    /// With the witness of each try that showed the bug.
    Repeat(Vec<Witness>),
    Shrink(Minimizer),
    Vary {
        oracle: Oracle,
        waiting: Vec<Change>,
        lost: Vec<usize>,
        kept: Vec<Change>,
    },
    /// Groups of changes that keep the bug. One that alters the access is halved.
    Drive {
        groups: Vec<Vec<Change>>,
        driving: Vec<usize>,
        runs: u32,
    },
}

pub(crate) struct Study {
    pub bug: Bug,
    pub case: Case,
    pub analysis: Analysis,
    phase: Phase,
    /// What the reports on `case` have said of the access.
    accesses: BTreeSet<String>,
}

pub(crate) enum Step {
    Taken,
    /// A fresh process has shown a bug that was unconfirmed.
    Confirmed(Box<Report>),
    /// The last input is smaller now, and this is its report.
    Shrunk(Box<Report>),
    Done,
}

impl Study {
    pub fn new(bug: Bug, case: Case, original_size: usize) -> Self {
        let analysis = Analysis { original_size, size: case.input.len(), ..Analysis::default() };
        Self { bug, case, analysis, phase: Phase::Repeat(Vec::new()), accesses: BTreeSet::new() }
    }

    /// Saves what minimizing has gained so far, since no time is left.
    pub fn settle(&mut self, judge: &mut Judge) -> Result<Step> {
        let Phase::Shrink(minimizer) = &mut self.phase else { return Ok(Step::Taken) };
        minimizer.settle();
        Ok(match self.step(judge)? {
            Step::Done => Step::Taken,
            step => step,
        })
    }

    pub fn step(&mut self, judge: &mut Judge) -> Result<Step> {
        match &mut self.phase {
            Phase::Repeat(_) => return self.repeat(judge),
            Phase::Shrink(minimizer) => {
                let step = match minimizer.step(judge, &self.bug)? {
                    Shrunk::NotYet => return Ok(Step::Taken),
                    Shrunk::NotAtAll => Step::Taken,
                    Shrunk::To(input, report) => {
                        (self.analysis.size, self.case.input) = (input.len(), input);
                        if self.accesses.len() == 1 {
                            self.accesses = [report.access()].into();
                        }
                        Step::Shrunk(report)
                    }
                };
                let oracle = std::mem::replace(&mut minimizer.oracle, Oracle::Stock);
                self.start_varying(oracle);
                return Ok(step);
            }
            Phase::Vary { waiting, lost, kept, .. } if waiting.is_empty() => {
                self.analysis.needed = lost.iter().copied().collect();
                // The smallest change of each byte is the likeliest to keep the stock sanitizer's kind.
                kept.dedup_by_key(|(offset, _)| *offset);
                let describes_access = self.accesses.len() == 1 && self.bug.kind != Kind::Leak;
                let groups =
                    if describes_access && !kept.is_empty() { vec![kept.clone()] } else { Vec::new() };
                self.phase = Phase::Drive { groups, driving: Vec::new(), runs: 0 };
            }
            Phase::Vary { oracle, waiting, lost, kept } => {
                let changes = waiting.iter().take(oracle.per_step());
                let inputs: Vec<_> = changes.map(|change| changed(&self.case.input, &[*change])).collect();
                let answers = oracle.ask(judge, &self.bug, &self.case, &inputs)?;
                for (change, shows) in waiting.drain(..answers.len()).zip(answers) {
                    if shows { kept.push(change) } else { lost.push(change.0) }
                }
            }
            Phase::Drive { groups, driving, runs } => {
                let Some(mut group) = groups.pop().filter(|_| *runs < DRIVING_RUNS) else {
                    self.analysis.driving = driving.iter().copied().collect();
                    return Ok(Step::Done);
                };
                *runs += 1;
                let reports = judge
                    .look_for(&self.bug, &self.case.ending_in(&changed(&self.case.input, &group)))?
                    .unwrap_or_default();
                let here = |report: &&Report| {
                    report.bug.sanitizer == self.bug.sanitizer && same_line(&report.bug, &self.bug)
                };
                let accesses: BTreeSet<_> = reports.iter().filter(here).map(Report::access).collect();
                match group[..] {
                    _ if !accesses.is_disjoint(&self.accesses) => {}
                    [(offset, _)] => driving.extend((!accesses.is_empty()).then_some(offset)),
                    _ => groups.extend([group.split_off(group.len() / 2), group]),
                }
            }
        }
        Ok(Step::Taken)
    }

    fn repeat(&mut self, judge: &mut Judge) -> Result<Step> {
        let analysis = &mut self.analysis;
        if self.bug.kind == Kind::Timeout || self.bug.kind == Kind::OutOfMemory {
            // Each try would take seconds, so the one that confirmed it has to do.
            (analysis.tried, analysis.reproduced) = (1, self.bug.confirmed_by.is_some().into());
        } else if analysis.tried < if analysis.is_flaky() { FLAKY_TRIES } else { STEADY_TRIES } {
            let Some(reports) = judge.look_for(&self.bug, &self.case)? else { return Ok(Step::Taken) };
            analysis.tried += 1;
            let Some(report) = report_of(&self.bug, reports) else { return Ok(Step::Taken) };
            if let Phase::Repeat(witnesses) = &mut self.phase {
                // A try asks one witness after another, and only the first that ever sees it is asked each time.
                witnesses.extend(report.bug.confirmed_by);
                witnesses.sort();
                analysis.reproduced = witnesses.partition_point(|witness| *witness == witnesses[0]) as u32;
            }
            self.accesses.insert(report.access());
            let was_unconfirmed = self.bug.confirmed_by.is_none();
            self.bug.confirmed_by = report.bug.confirmed_by;
            return Ok(if was_unconfirmed { Step::Confirmed(Box::new(report)) } else { Step::Taken });
        }
        // Of a flaky bug, no run can tell whether a change lost it.
        if analysis.is_flaky() {
            return Ok(Step::Done);
        }
        if let Some(oracle) = Oracle::choose(judge, &self.bug, &self.case)? {
            let time = if self.bug.kind.is_limit() { MINIMIZING_AT_LIMITS } else { MINIMIZING };
            self.phase = Phase::Shrink(Minimizer::new(self.case.clone(), oracle, time));
        }
        Ok(Step::Taken)
    }

    fn start_varying(&mut self, oracle: Oracle) {
        let count = match oracle {
            _ if self.accesses.is_empty() => 0,
            Oracle::Quick { .. } => QUICKLY_VARIED,
            Oracle::Stock => SLOWLY_VARIED,
        };
        let changes = |(offset, &byte): (usize, &u8)| {
            let values = [byte.wrapping_add(1), byte.wrapping_sub(1), byte ^ 0x80, 0];
            values.into_iter().filter(move |value| *value != byte).map(move |value| (offset, value))
        };
        let waiting = self.case.input.iter().enumerate().take(count).flat_map(changes).collect();
        self.phase = Phase::Vary { oracle, waiting, lost: Vec::new(), kept: Vec::new() };
    }
}

fn changed(input: &[u8], changes: &[Change]) -> Vec<u8> {
    let mut input = input.to_vec();
    changes.iter().for_each(|&(offset, value)| input[offset] = value);
    input
}
