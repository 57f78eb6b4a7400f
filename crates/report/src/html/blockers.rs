//! The checks that no input has reached, by the branch that is in the way.

use asiago_store::{Blocker, Bytes, Coverage, Role, Unreached};

use super::bytes::dump;
use super::markup::Markup;
use super::source::Sources;
use crate::Campaign;
use crate::words::count;

/// So many are unfolded.
const UNFOLDED: usize = 3;
/// No number or short word is made of more bytes.
const FEW_BYTES: usize = 16;

pub fn all(out: &mut Markup, campaign: &Campaign, coverage: &Coverage, sources: &Sources) {
    if coverage.unmeasured > 0 {
        let inputs = count(coverage.unmeasured, "corpus input");
        out.leaf(
            "p.advice",
            &format!("There was no time to measure {inputs}, so more is covered than is shown here."),
        );
    }
    let (listed, total) = (coverage.blockers.len(), coverage.blockers_total);
    let rest =
        if listed < total { format!(" These are the first {listed} of {total}.") } else { String::new() };
    match listed {
        0 => out.leaf("p", "No branch that has run stands between the corpus and a check."),
        _ => out.leaf(
            "p.faint",
            &format!("Each of these branches has a side that no input takes, and is ranked by the sanitizer checks behind that.{rest}"),
        ),
    }
    for (index, blocker) in coverage.blockers.iter().enumerate() {
        let attributes: &[_] = if index < UNFOLDED { &[("open", "")] } else { &[] };
        out.element("details.card blocker", attributes, |out| card(out, campaign, blocker, sources));
    }
    if !coverage.uncalled.is_empty() {
        out.nest("details.card", |out| {
            out.nest("summary", |out| {
                if campaign.programs.is_empty() {
                    out.leaf("b", "Functions that nothing calls directly");
                    out.leaf("span.aside", "the harness does not use them, or only through a pointer");
                } else {
                    out.leaf("b", "Functions that no harness reaches");
                    out.leaf("span.aside", &count(coverage.uncalled.len(), "function"));
                }
            });
            list(out, &coverage.uncalled, sources);
        });
    }
}

fn card(out: &mut Markup, campaign: &Campaign, blocker: &Blocker, sources: &Sources) {
    out.nest("summary", |out| {
        out.leaf("span.badge", &count(blocker.checks, "check"));
        out.text(&format!("behind {} in {}", sources.place(blocker.file, blocker.line), blocker.function));
        out.leaf("span.aside", &dependence(blocker));
        out.leaf("span.remedy", &remedy(blocker));
    });
    out.nest("div.columns", |out| {
        out.nest("div", |out| {
            if let Some(text) = sources.text(blocker.file, blocker.line) {
                out.nest("pre", |out| {
                    out.leaf("div.partly", &format!("{:>5}  {}", blocker.line, text.trim()))
                });
            }
            list(out, &blocker.behind, sources);
        });
        out.nest("div", |out| {
            let Some(name) = &blocker.input else { return };
            let mut folders = campaign.folders.iter().enumerate();
            let found = folders.find_map(|(index, folder)| Some((index, folder.corpus_input(name)?)));
            let program = found.as_ref().and_then(|(index, _)| campaign.programs.get(*index));
            let program = program.map(|status| format!("{}/", status.program)).unwrap_or_default();
            out.nest("dl", |out| {
                out.leaf("dt", "reached by");
                out.leaf("dd", &format!("{program}corpus/{name}"));
                if !blocker.comparison.is_empty() {
                    out.leaf("dt", "compares");
                    out.nest("dd", |out| out.leaf("code", &blocker.comparison));
                }
            });
            if let Some((_, input)) = found {
                dump(out, &input, blocker.bytes.as_ref().unwrap_or(&Bytes::default()), &Bytes::default());
            }
        });
    });
}

fn dependence(blocker: &Blocker) -> String {
    match (&blocker.bytes, blocker.depends_on_length) {
        (None, _) => "its input bytes are not known".into(),
        (Some(bytes), true) if bytes.is_empty() => "depends on the input's length".into(),
        (Some(bytes), false) if bytes.is_empty() => "no byte that was tried changes it".into(),
        (Some(bytes), true) => format!("depends on {bytes} and the length"),
        (Some(bytes), false) => format!("depends on {bytes}"),
    }
}

/// What is in the way, and what the user can do about it.
fn remedy(blocker: &Blocker) -> String {
    let count =
        blocker.bytes.as_ref().map(|bytes| bytes.0.iter().map(|(first, last)| last - first + 1).sum());
    let remedy = match (blocker.role, count) {
        (Some(Role::Checksum), _) => {
            return "A checksum: add a seed that passes it, or skip it in builds for fuzzing.".into();
        }
        (Some(Role::Allocation), _) => "A failed allocation: fuzz with --inject malloc.",
        (Some(Role::Length), _) => {
            "A length: add a seed in which this field and the size of its data take the other side."
        }
        (None, None) => "Read the condition, and add a seed that takes its other side.",
        (None, Some(0)) if blocker.depends_on_length => {
            "The input's size: add a seed of that size, and check --max-len."
        }
        (None, Some(0)) => {
            "Not the input: have the harness set the option, or cause the error, that it tests."
        }
        (None, Some(1..=FEW_BYTES)) => "A value: add a seed that has it, or a --dict token.",
        (None, Some(_)) => {
            "A value made of many bytes: add a seed that has it. If it is a hash, skip it in builds for fuzzing."
        }
    };
    match &blocker.under_checksum {
        Some(place) => format!("{remedy} These bytes are under the checksum at {place}."),
        None => remedy.into(),
    }
}

fn list(out: &mut Markup, places: &[Unreached], sources: &Sources) {
    out.nest("ul", |out| {
        for place in places {
            out.nest("li", |out| {
                sources.link(out, place.file, place.line);
                out.text(&format!(" in {} ", place.function));
                let checks = count(place.checks, "check");
                match place.sanitizers.join(", ").as_str() {
                    "" => out.leaf("span.faint", &checks),
                    sanitizers => out.leaf("span.faint", &format!("{checks}: {sanitizers}")),
                }
            });
        }
    });
}
