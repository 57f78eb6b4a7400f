//! Findings that overrun the same object in the same way, and so are likely to have one cause.

use std::collections::HashMap;

use crate::{Finding, State};

/// Gives each open finding that shares its object and its way of access the id of the first that has them.
pub(crate) fn assign(findings: &mut [Finding]) {
    let mut groups = HashMap::<_, Vec<usize>>::new();
    for (index, finding) in findings.iter().enumerate() {
        let bug = &finding.bug;
        if finding.state == State::Open && !bug.object.is_empty() {
            groups.entry((bug.kind.to_string(), bug.is_write(), bug.object.clone())).or_default().push(index);
        }
    }
    for group in groups.into_values().filter(|group| group.len() > 1) {
        let first = findings[group[0]].bug.id.clone();
        group.into_iter().for_each(|index| findings[index].cause = Some(first.clone()));
    }
}

/// The findings in their order, each with the later ones that have its cause.
pub fn by_cause(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        match groups.iter_mut().find(|group| finding.cause.is_some() && group[0].cause == finding.cause) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}
