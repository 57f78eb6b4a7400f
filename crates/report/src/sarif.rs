//! SARIF 2.1.0, with a result for each finding that is not fixed.

use std::collections::BTreeMap;

use asiago_store::{Finding, Frame, Sanitizer, Severity, State, printable};
use serde_json::{Value, json};

use crate::Campaign;
use crate::words::facts;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";

pub fn sarif(campaign: &Campaign) -> Value {
    let open: Vec<_> = campaign.findings.iter().filter(|finding| finding.state == State::Open).collect();
    let mut kinds = BTreeMap::new();
    for finding in &open {
        let (_, severity) =
            kinds.entry(finding.bug.kind.word()).or_insert((finding.bug.sanitizer, finding.severity));
        *severity = finding.severity.max(*severity);
    }
    let rule = |(kind, (sanitizer, severity)): (&&str, &(Sanitizer, Severity))| {
        // Code scanning turns these scores back into the same four words.
        let score = match severity {
            Severity::Critical => "9.0",
            Severity::High => "7.5",
            Severity::Medium => "5.0",
            Severity::Low => "2.0",
        };
        json!({
            "id": kind,
            "shortDescription": message(&format!("{kind}, as the {sanitizer} sanitizer reports it")),
            "properties": {"security-severity": score, "tags": ["security"]},
        })
    };
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "asiago",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": kinds.iter().map(rule).collect::<Vec<_>>(),
            }},
            "originalUriBaseIds": {ROOT: {"uri": uri(&format!("{}/", campaign.root.to_string_lossy().trim_end_matches('/')))}},
            "results": open.iter().map(|finding| result(campaign, finding)).collect::<Vec<_>>(),
        }],
    })
}

fn result(campaign: &Campaign, finding: &Finding) -> Value {
    let bug = &finding.bug;
    let place = bug.frames.first().map(|top| format!(" in {}", top.function)).unwrap_or_default();
    let mut sentences = vec![format!("{}{place}", bug.kind)];
    sentences.extend((!bug.message.is_empty()).then(|| bug.message.clone()));
    sentences.extend(facts(finding).into_iter().map(|(label, fact)| format!("{label}: {fact}")));

    let stack = |(title, frames): (&str, &Vec<Frame>)| {
        let frames: Vec<_> =
            frames.iter().map(|frame| json!({"location": location(campaign, frame)})).collect();
        (!frames.is_empty()).then(|| json!({"message": message(title), "frames": frames}))
    };
    let stacks = [("Where it happened", &bug.frames), ("Freed", &bug.freed), ("Allocated", &bug.allocated)];
    let faulty_line = bug.source.iter().find(|line| line.faulty).map(|line| line.line);
    let culprit = bug.frames.iter().find(|frame| Some(frame.line) == faulty_line).or(bug.frames.first());
    json!({
        "ruleId": bug.kind,
        "level": match finding.severity {
            _ if !finding.confirmed => "note",
            Severity::Low => "warning",
            _ => "error",
        },
        "message": message(&(sentences.join("; ") + ".")),
        "locations": Vec::from_iter(culprit.map(|frame| location(campaign, frame))),
        "stacks": stacks.into_iter().filter_map(stack).collect::<Vec<_>>(),
        "partialFingerprints": {"asiagoId/v1": bug.id},
        "suppressions": Vec::from_iter((finding.accepted || finding.suppressed).then(|| json!({"kind": "external", "status": "accepted"}))),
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

fn location(campaign: &Campaign, frame: &Frame) -> Value {
    let mut location =
        json!({"logicalLocations": [{"name": printable(&frame.function), "kind": "function"}]});
    if !frame.file.is_empty() {
        let path = campaign.relative(&frame.file);
        let mut physical = json!({"artifactLocation": {"uri": uri(path)}});
        if !path.starts_with('/') {
            physical["artifactLocation"]["uriBaseId"] = ROOT.into();
        }
        if frame.line != 0 {
            physical["region"] = json!({"startLine": frame.line});
        }
        location["physicalLocation"] = physical;
    }
    location
}

/// In a message, brackets would make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let mut escaped = String::new();
    for letter in printable(text).chars() {
        match letter {
            '[' | ']' | '\\' => escaped.extend(['\\', letter]),
            '{' | '}' => escaped.extend([letter, letter]),
            _ => escaped.push(letter),
        }
    }
    json!({"text": escaped})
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
