//! Which stored findings another build still has.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result};
use asiago_store::{Finding, State};
use asiago_triage::{Likeness, Report, likeness};

use crate::lab::Lab;

/// How often an input is tried whose steadiness has not been measured.
const UNMEASURED_TRIES: u32 = 3;
/// A flaky input is tried until it would have shown its bug this many times, which misses one time in 150.
const EXPECTED_SHOWINGS: u32 = 5;

/// A confirmed report, and the input that gave it.
pub(crate) type Shown = (Report, Vec<u8>);

pub(crate) struct Rechecked {
    /// For each finding, how it shows now; `None` if it is gone.
    pub findings: Vec<Option<Shown>>,
    /// What else their inputs show.
    pub others: Vec<Shown>,
}

/// Whether these sanitizers can tell that the finding is gone.
pub(crate) fn can_recheck(finding: &Finding, sanitizers: &[String]) -> bool {
    let then = finding.invocation.as_ref().and_then(|invocation| invocation.sanitizers.as_deref());
    let is_as_then = then.is_some_and(|then| {
        then.split(',').all(|name| name == "none" || sanitizers.iter().any(|now| now == name))
    });
    finding.confirmed && (is_as_then || sanitizers.contains(&finding.bug.sanitizer))
}

/// Runs each finding's inputs. One report goes to one finding, the most alike first: an input may show
/// several bugs, and a fixed one must not pass for its neighbour.
pub(crate) fn recheck(lab: &mut Lab, findings: &[Finding]) -> Result<Rechecked> {
    let shown: Vec<_> = findings.iter().map(|finding| run(lab, finding)).collect::<Result<_>>()?;
    let mut matches = vec![None; findings.len()];
    let mut claimed = HashSet::new();
    for wanted in [Likeness::Id, Likeness::Code, Likeness::Function] {
        for ((finding, shown), found) in findings.iter().zip(&shown).zip(&mut matches) {
            // Long after a fix, a bug elsewhere in the function is a new one.
            if found.is_none() && (finding.state == State::Open || wanted > Likeness::Function) {
                let is_it = |(report, _): &&Shown| {
                    likeness(&finding.bug, &report.bug) == Some(wanted)
                        && claimed.insert(report.bug.id.clone())
                };
                *found = shown.iter().find(is_it).cloned();
            }
        }
    }
    let others =
        shown.into_iter().flatten().filter(|(report, _)| claimed.insert(report.bug.id.clone())).collect();
    Ok(Rechecked { findings: matches, others })
}

/// The original input is tried too, since a fix may cover only the minimized one.
fn run(lab: &mut Lab, finding: &Finding) -> Result<Vec<Shown>> {
    let tries = match &finding.analysis {
        Some(analysis) if analysis.is_flaky() => {
            EXPECTED_SHOWINGS * analysis.tried / analysis.reproduced.max(1)
        }
        Some(_) => 1,
        None => UNMEASURED_TRIES,
    };
    let mut shown = Vec::new();
    for path in [&finding.input].into_iter().chain(&finding.original) {
        let input = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        for _ in 0..tries {
            let reports =
                lab.look_for(&finding.bug, &input)?.context("stopped while checking the findings")?;
            let is_there = reports.iter().any(|report| likeness(&finding.bug, &report.bug).is_some());
            let is_same =
                reports.iter().any(|report| likeness(&finding.bug, &report.bug) == Some(Likeness::Id));
            shown.extend(reports.into_iter().map(|report| (report, input.clone())));
            match (is_same, is_there) {
                (true, _) => return Ok(shown),
                (false, true) => break,
                (false, false) => {}
            }
        }
    }
    Ok(shown)
}
