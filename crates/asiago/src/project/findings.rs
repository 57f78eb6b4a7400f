//! Makes one finding of a bug that several programs reach.

use std::cmp::Reverse;
use std::path::PathBuf;

use asiago_report::plain_path;
use asiago_store::{Bug, Finding, Policy, State};
use asiago_triage::same_bug;

/// Each of `all` names its one program. The gravest of those that are open stands for the others, and a finding is
/// fixed only once it is in every program.
pub fn merge(mut all: Vec<Finding>) -> Vec<Finding> {
    all.sort_by_key(|finding| {
        let is_tolerated = finding.suppressed || finding.accepted;
        (finding.state == State::Fixed, !finding.confirmed, is_tolerated, Reverse(finding.severity))
    });
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    for finding in all {
        // What one program's campaign has kept apart stays apart.
        let fits = |group: &&mut Vec<Finding>| {
            group.iter().all(|other| other.programs != finding.programs)
                && group.iter().any(|other| is_same(other, &finding))
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let join = |group: Vec<Finding>| {
        let alike = group.iter().filter(|other| other.state == group[0].state);
        let mut programs: Vec<_> = alike.flat_map(|other| other.programs.clone()).collect();
        programs.sort();
        Finding { programs, ..group[0].clone() }
    };
    let mut merged: Vec<_> = groups.into_iter().map(join).collect();
    merged.sort_by(|a, b| a.found_at_s.total_cmp(&b.found_at_s));
    merged
}

/// A program's own campaign may accept more than the command line does, such as the leaks of a tool.
pub fn fails(policy: &Policy, finding: &Finding) -> bool {
    policy.fails(finding) && !finding.accepted
}

/// An id holds no folder, so two harnesses that are both called `fuzz.c` can give two bugs one id.
pub fn is_same(a: &Finding, b: &Finding) -> bool {
    let is_named_alike = same_bug(&a.bug, &b.bug) || a.ids().any(|id| b.ids().any(|other| other == id));
    is_named_alike
        && match (faulty_file(&a.bug), faulty_file(&b.bug)) {
            (Some(one), Some(other)) => {
                one.ends_with(&other)
                    || other.ends_with(&one)
                    || (!a.bug.cycle.is_empty() && a.bug.id != b.bug.id)
            }
            // Without a stack, nothing says that they are one.
            _ => false,
        }
}

fn faulty_file(bug: &Bug) -> Option<PathBuf> {
    let line = bug.source.iter().find(|line| line.faulty).map(|line| line.line);
    let frame = bug.frames.iter().find(|frame| Some(frame.line) == line).or(bug.frames.first())?;
    Some(plain_path(&frame.file).into())
}
