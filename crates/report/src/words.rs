//! Figures and findings as people read them, the same in a report and on a terminal.

use asiago_store::{Analysis, Finding, Kind, State, Way};

pub fn clock(seconds: f64) -> String {
    match seconds as u64 {
        0..60 => format!("{seconds:.1}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// With commas between thousands.
pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// Such as `1 input` and `2,000 inputs`.
pub fn count(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(value as u64), if value == 1 { "" } else { "s" })
}

pub fn share(part: usize, whole: usize) -> String {
    format!("{} of {}", number(part as u64), number(whole as u64))
}

/// What sets one way to a finding apart from the others.
pub fn way(Way { bug, state, severity, .. }: &Way) -> String {
    let mut parts = vec![if *state == State::Fixed { "fixed".into() } else { severity.to_string() }];
    parts.push(if bug.message.is_empty() { bug.kind.to_string() } else { bug.message.clone() });
    parts.extend(bug.frames.get(1).map(|caller| format!("from {caller}")));
    parts.extend((!bug.object.is_empty()).then(|| format!("at {}", bug.object)));
    parts.join("; ")
}

/// What is known of a finding beyond its stacks, as labels and sentences.
pub fn facts(finding: &Finding) -> Vec<(&'static str, String)> {
    let by = finding.bug.confirmed_by;
    let verdict = by.map_or("no fresh process showed it again".into(), |by| format!("confirmed by {by}"));
    let mut facts = vec![("found", format!("after {}, {verdict}", clock(finding.found_at_s)))];
    facts.extend((!finding.programs.is_empty()).then(|| ("in", finding.programs.join(", "))));
    facts.extend(
        finding.also.iter().map(|also| ("also", format!("{} ({} sanitizer)", also.kind, also.sanitizer))),
    );
    facts.extend(finding.unjudged.clone().map(|why| ("doubt", why)));
    let open_ways = finding.ways.iter().filter(|way| way.state == State::Open).count();
    if finding.ways.len() > 1 && finding.state == State::Open {
        facts.push(("ways", format!("{open_ways} open of {}, each with its own input", finding.ways.len())));
    }
    let failed = finding.bug.failed_allocation.first();
    facts.extend(failed.map(|frame| ("after", format!("the allocation in {frame} was made to fail"))));
    if !finding.earlier.is_empty() {
        facts.push((
            "after",
            format!("{} in the same process", count(finding.earlier.len(), "earlier input")),
        ));
    }
    let Some(analysis) = &finding.analysis else { return facts };
    let Analysis { tried, reproduced, original_size, size, needed, driving } = analysis;
    if analysis.is_flaky() {
        facts.push(("flaky", format!("it showed in {reproduced} of {tried} runs")));
    } else if finding.bug.kind == Kind::DataRace {
        facts.push(("steady", format!("it showed in {reproduced} of {tried} runs")));
    }
    let before = if size < original_size {
        format!(", minimized from {}", number(*original_size as u64))
    } else {
        String::new()
    };
    facts.push(("size", count(*size, "byte") + &before));
    facts.extend((!needed.is_empty()).then(|| ("needs", needed.to_string())));
    facts.extend((!driving.is_empty()).then(|| ("driven", format!("by {driving}"))));
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_for_people() {
        assert_eq!([0.25, 61.0, 7260.0].map(clock), ["0.2s", "1m01s", "2h01m"]);
        assert_eq!([1, 1_002_003].map(|value| count(value, "run")), ["1 run", "1,002,003 runs"]);
    }
}
