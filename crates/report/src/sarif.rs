//! SARIF 2.1.0, within what GitHub's code scanning takes: a result for each finding that needs attention.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use asiago_store::{Bug, Finding, Frame, Severity, State, printable};
use serde_json::{Value, json};

use crate::Campaign;
use crate::words::facts;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";

const HELP: &str = "Get the campaign's output folder, and build the program with asiago-cc. \
    `asiago findings OUT ID` shows the finding with its input, and the commands that reproduce it with and \
    without a debugger. The id is in the message. After a fix, `asiago replay PROGRAM OUT` tells whether the \
    bug is gone. To live with it, list the id in a file and pass that to `--accept`.";

pub fn sarif(campaign: &Campaign) -> Value {
    // Code scanning ignores `suppressions`, and would raise an alert for each of those.
    let is_wanted =
        |finding: &&Finding| finding.state == State::Open && !finding.accepted && !finding.suppressed;
    let open: Vec<_> = campaign.findings.iter().filter(is_wanted).collect();
    let mut gravest = BTreeMap::new();
    for &finding in &open {
        let known = gravest.entry(finding.bug.kind.to_string()).or_insert(finding);
        if finding.severity > known.severity {
            *known = finding;
        }
    }
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "asiago",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": gravest.into_values().map(rule).collect::<Vec<_>>(),
            }},
            "originalUriBaseIds": {ROOT: {"uri": uri(&format!("{}/", campaign.root.to_string_lossy().trim_end_matches('/')))}},
            "results": open.iter().map(|finding| result(campaign, finding)).collect::<Vec<_>>(),
        }],
    })
}

/// For the kind of this finding, which is its most severe.
fn rule(finding: &Finding) -> Value {
    let Bug { kind, sanitizer, .. } = &finding.bug;
    // Code scanning turns these scores back into the same four words.
    let (score, effect) = match finding.severity {
        Severity::Critical => ("9.5", "It corrupts memory, which may let an attacker run code."),
        Severity::High => ("7.5", "The program may read what it must not, and then reveal it or crash."),
        Severity::Medium => ("5.0", "The program may die or hang."),
        Severity::Low => {
            ("2.0", "Memory is intact, but the program may compute wrong results or keep growing.")
        }
    };
    json!({
        "id": kind,
        "name": kind,
        "shortDescription": message(&format!("{kind}, as the {sanitizer} sanitizer reports it")),
        "fullDescription": message(&format!("Fuzzing found an input that shows a bug of the kind {kind}. {effect}")),
        "help": {"text": HELP, "markdown": HELP},
        "properties": {"security-severity": score, "precision": "very-high", "tags": ["security"]},
    })
}

fn result(campaign: &Campaign, finding: &Finding) -> Value {
    let bug = &finding.bug;
    let place = bug.frames.first().map(|top| format!(" in {}", top.function)).unwrap_or_default();
    let mut details = Vec::from_iter((!bug.message.is_empty()).then(|| bug.message.clone()));
    details.push(format!("id: {}", bug.id));
    details.extend(facts(finding).into_iter().map(|(label, fact)| format!("{label}: {fact}")));
    // The first sentence is the title.
    let mut text = escaped(&format!("{}{place}. {}.", bug.kind, details.join("; ")));

    // Code scanning shows a related location only if the message links to it.
    let mut related = Vec::new();
    for (title, frames) in
        [("Allocated", &bug.allocated), ("Freed", &bug.freed), ("Other access", &bug.other_access)]
    {
        if let Some(frame) = frames.iter().find(|frame| !frame.file.is_empty()) {
            let (mut place, id) = (location(campaign, bug, frame), related.len() + 1);
            (place["id"], place["message"]) = (id.into(), message(title));
            text += &format!(" [{title} here]({id}).");
            related.push(place);
        }
    }

    let stacks = [
        ("Where it happened", &bug.frames),
        ("Other access", &bug.other_access),
        ("Freed", &bug.freed),
        ("Allocated", &bug.allocated),
    ];
    let stack = |(title, frames): (&str, &Vec<Frame>)| {
        let frames: Vec<_> =
            frames.iter().map(|frame| json!({"location": location(campaign, bug, frame)})).collect();
        (!frames.is_empty()).then(|| json!({"message": message(title), "frames": frames}))
    };
    // It ignores `stacks`, and shows these steps instead: in the order of events, callers first.
    let mut steps = Vec::new();
    for (title, frames) in stacks.into_iter().rev() {
        for frame in frames.iter().rev().filter(|frame| !frame.file.is_empty()) {
            let mut place = location(campaign, bug, frame);
            place["message"] = message(&format!("{title}: {}", frame.function));
            steps.push(json!({"location": place}));
        }
    }
    json!({
        "ruleId": bug.kind,
        "level": match finding.severity {
            _ if !finding.confirmed => "note",
            Severity::Low => "warning",
            _ => "error",
        },
        "message": {"text": text},
        "locations": [location(campaign, bug, &place_to_annotate(campaign, bug))],
        "relatedLocations": related,
        "codeFlows": Vec::from_iter((!steps.is_empty()).then(|| json!({"threadFlows": [{"locations": steps}]}))),
        "stacks": stacks.into_iter().filter_map(stack).collect::<Vec<_>>(),
        // Code scanning reads only the second.
        "partialFingerprints": {"asiagoId/v1": bug.id, "primaryLocationLineHash": format!("{}:1", bug.id)},
        "properties": {
            "id": bug.id,
            "sanitizer": bug.sanitizer,
            "severity": finding.severity,
            "confirmed": finding.confirmed,
            "input": finding.input.to_string_lossy(),
            "reproduce": finding.reproduce,
        },
    })
}

/// The index of the frame whose source the bug holds.
fn faulty_frame(bug: &Bug) -> Option<usize> {
    let line = bug.source.iter().find(|line| line.faulty)?.line;
    bug.frames.iter().position(|frame| frame.line == line)
}

/// One result without a file gets the whole report rejected, and only a file of the repository can be shown.
fn place_to_annotate(campaign: &Campaign, bug: &Bug) -> Frame {
    let outwards = bug.frames.iter().skip(faulty_frame(bug).unwrap_or(0));
    let mut frames = outwards.chain(&bug.freed).chain(&bug.allocated).filter(|frame| !frame.file.is_empty());
    let in_repository = frames.clone().find(|frame| !path(campaign, &frame.file).starts_with('/'));
    let entry = |name: &str| {
        campaign.coverage.iter().flat_map(|coverage| &coverage.files).find_map(|file| {
            let function = file.functions.iter().find(|function| function.name == name)?;
            Some(Frame { function: name.into(), file: file.path.clone(), line: function.line })
        })
    };
    let program = || {
        let name =
            Some(campaign.status.program.as_str()).filter(|name| !name.is_empty()).unwrap_or("program");
        Frame { file: name.into(), ..Frame::default() }
    };
    let known = in_repository.or(frames.next()).cloned();
    known.or_else(|| entry("LLVMFuzzerTestOneInput")).or_else(|| entry("main")).unwrap_or_else(program)
}

fn location(campaign: &Campaign, bug: &Bug, frame: &Frame) -> Value {
    let mut location = json!({});
    if !frame.function.is_empty() {
        location["logicalLocations"] = json!([{"name": printable(&frame.function), "kind": "function"}]);
    }
    if !frame.file.is_empty() {
        let path = path(campaign, &frame.file);
        let is_faulty = faulty_frame(bug).is_some_and(|index| bug.frames[index] == *frame);
        let source = bug.source.iter().find(|line| line.faulty && is_faulty);
        let (line, width) = (frame.line.max(1), source.map_or(0, |line| line.text.encode_utf16().count()));
        let mut physical = json!({
            "artifactLocation": {"uri": uri(&path)},
            "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": width.max(1) + 1},
        });
        if !path.starts_with('/') {
            physical["artifactLocation"]["uriBaseId"] = ROOT.into();
        }
        location["physicalLocation"] = physical;
    }
    location
}

/// Relative if it lies under the root. Code scanning compares paths as text, so `build/../src` will not do.
fn path(campaign: &Campaign, file: &str) -> String {
    let mut plain = PathBuf::new();
    for part in Path::new(file).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    let plain = plain.to_string_lossy();
    [campaign.relative(&plain), file].into_iter().find(|path| !path.is_empty()).unwrap_or_default().into()
}

fn message(text: &str) -> Value {
    json!({"text": escaped(text)})
}

/// In a message, brackets would make a link and braces a placeholder.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for letter in printable(text).chars() {
        match letter {
            '[' | ']' | '\\' => escaped.extend(['\\', letter]),
            '{' | '}' => escaped.extend([letter, letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &path.bytes().map(encode).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_make_no_link_and_no_scheme() {
        assert_eq!(message("[a](b) {0}\n")["text"], r"\[a\](b) {{0}}\\n");
        assert_eq!(uri("javascript:a b/é.c"), "javascript%3Aa%20b/%C3%A9.c");
    }
}
