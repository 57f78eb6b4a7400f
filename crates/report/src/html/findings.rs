//! A card for each finding.

use std::fs;

use asiago_store::{Finding, Frame, Severity, State, by_cause};

use super::bytes::dump;
use super::markup::Markup;
use super::source::Sources;
use crate::Campaign;
use crate::words::{count, facts, way};

const FRAMES: usize = 8;

pub fn all(out: &mut Markup, campaign: &Campaign, sources: &Sources) {
    if campaign.findings.is_empty() {
        out.leaf("p", "None.");
    }
    for (index, group) in by_cause(&campaign.findings).iter().enumerate() {
        card(out, campaign, group[0], sources, index == 0);
        if group.len() > 1 {
            let (others, object) = (count(group.len() - 1, "more finding"), &group[0].bug.object);
            out.nest("details", |out| {
                out.leaf("summary", &format!("{others} at {object}, and one fix may mend them all"));
                group[1..].iter().for_each(|other| card(out, campaign, other, sources, false));
            });
        }
    }
}

fn card(out: &mut Markup, campaign: &Campaign, finding: &Finding, sources: &Sources, is_first: bool) {
    let id = format!("finding-{}", finding.bug.id);
    let attributes = [("id", id.as_str()), ("open", "")];
    let is_open = is_first && finding.state == State::Open;
    out.element("details.card", &attributes[..1 + usize::from(is_open)], |out| {
        out.nest("summary", |out| summary(out, campaign, finding));
        out.nest("div.columns", |out| {
            out.nest("div", |out| code(out, finding, sources));
            out.nest("div", |out| input(out, finding));
        });
        if !finding.ways.is_empty() {
            out.leaf("h3", "Ways to it");
            out.nest("ol", |out| finding.ways.iter().for_each(|one| out.leaf("li", &way(one))));
        }
        for (label, command) in [("Reproduce", &finding.reproduce), ("Under gdb", &finding.debug)] {
            if let Some(command) = command {
                out.leaf("h3", label);
                out.leaf("pre.command", command);
            }
        }
        if let Ok(report) = fs::read(&finding.report) {
            out.nest("details", |out| {
                out.leaf("summary", "The sanitizer's report");
                out.leaf("pre", &String::from_utf8_lossy(&report));
            });
        }
    });
}

fn summary(out: &mut Markup, campaign: &Campaign, finding: &Finding) {
    let badge = match finding.severity {
        _ if finding.state == State::Fixed => "span.badge fixed",
        Severity::Critical => "span.badge critical",
        Severity::High => "span.badge high",
        Severity::Medium => "span.badge medium",
        Severity::Low => "span.badge",
    };
    out.leaf(badge, if finding.state == State::Fixed { "fixed" } else { finding.severity.name() });
    out.leaf("b", finding.bug.kind.word());
    if let Some(top) = finding.bug.frames.first() {
        out.text(&format!(" in {} at {}:{}", top.function, campaign.relative(&top.file), top.line));
    }
    out.leaf("span.aside", &format!("{}, {}", finding.bug.id, finding.label()));
}

fn code(out: &mut Markup, finding: &Finding, sources: &Sources) {
    let bug = &finding.bug;
    if !bug.message.is_empty() {
        out.leaf("p", &bug.message);
    }
    if !bug.source.is_empty() {
        out.nest("pre", |out| {
            for line in &bug.source {
                out.leaf(
                    if line.faulty { "div.faulty" } else { "div" },
                    &format!("{:>5}  {}", line.line, line.text),
                );
            }
        });
    }
    for (title, frames) in bug.stacks() {
        if !frames.is_empty() {
            out.leaf("h3", title);
            out.nest("ol", |out| {
                frames.iter().take(FRAMES).for_each(|frame| call(out, frame, finding, sources))
            });
        }
    }
}

fn call(out: &mut Markup, frame: &Frame, finding: &Finding, sources: &Sources) {
    out.nest("li", |out| {
        out.text(&format!("{} ", frame.function));
        // The lines of a fixed finding are those of an earlier build.
        match sources.find(&frame.file).filter(|_| finding.state == State::Open) {
            Some(file) => sources.link(out, file, frame.line),
            None => out.leaf("span.faint", &format!("{}:{}", frame.file, frame.line)),
        }
    });
}

fn input(out: &mut Markup, finding: &Finding) {
    out.nest("dl", |out| {
        for (label, fact) in facts(finding) {
            out.leaf("dt", label);
            out.leaf("dd", &fact);
        }
    });
    if let Ok(input) = fs::read(&finding.input) {
        let analysis = finding.analysis.clone().unwrap_or_default();
        dump(out, &input, &analysis.driving, &analysis.needed);
        if !(analysis.driving.is_empty() && analysis.needed.is_empty()) {
            out.constant("<p class=\"faint\"><mark>Drives the faulty operation</mark> <u>Needed to show the bug</u></p>");
        }
    }
}
