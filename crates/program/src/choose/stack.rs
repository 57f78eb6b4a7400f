//! The frames in a sanitizer's report or in gdb's backtrace.

use super::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: Option<String>,
    /// File and line.
    pub place: Option<(String, u32)>,
}

/// A report's further stacks that tell what must happen before the bug. Those of other threads do not.
const CAUSES: [&str; 4] = ["freed by", "allocated by", "was created by", "was stored to memory"];

impl Frame {
    /// The stack of the first bug in the text, then those of its causes; each innermost frame first.
    pub fn parse_report(text: &[u8]) -> Vec<Vec<Self>> {
        let mut stacks: Vec<Vec<Self>> = Vec::new();
        // UBSan names a place, and prints a stack only on request.
        let mut headline = None;
        let mut is_cause = false;
        for line in joined(text::lines(text)) {
            let has_begun = headline.is_some() || !stacks.is_empty();
            if let Some((start, _)) = line.split_once(": runtime error:") {
                if has_begun {
                    break;
                }
                let place = start.split_whitespace().last().and_then(text::file_and_line);
                headline =
                    place.map(|(file, line)| Self { function: None, place: Some((file.into(), line)) });
            } else if has_begun && line.contains("SUMMARY: ") {
                break;
            } else if let Some((number, frame)) = Self::parse(&line) {
                match stacks.last_mut() {
                    Some(stack) if number > 0 => stack.push(frame),
                    Some(_) if !is_cause => break,
                    _ => stacks.push(vec![frame]),
                }
                is_cause = false;
            } else {
                is_cause |= CAUSES.iter().any(|cause| line.contains(cause));
            }
        }
        if stacks.is_empty() {
            stacks.extend(headline.map(|frame| vec![frame]));
        }
        stacks
    }

    fn parse(line: &str) -> Option<(u32, Self)> {
        let (number, mut rest) = after_number(line)?;
        let has_address = rest.starts_with("0x");
        if has_address {
            rest = rest.split_once(' ').map_or("", |(_, rest)| rest.trim_start());
        }
        rest = rest.strip_prefix("in ").unwrap_or(rest);
        // A sanitizer may end with `(module+0x12) (BuildId: 34)`.
        while let Some(start) = rest.rfind('(')
            && (rest[start..].starts_with("(BuildId") || rest[start..].contains("+0x"))
            && rest.ends_with(')')
        {
            rest = rest[..start].trim_end();
        }
        // gdb prints `name (arguments) at file:line`, and a sanitizer `name file:line:column`.
        let (name, last) = rest.rsplit_once(") at ").or(rest.rsplit_once(' ')).unwrap_or(("", rest));
        let place = text::file_and_line(last).map(|(file, line)| (file.to_owned(), line));
        let name = if place.is_some() || last.starts_with('/') { name } else { rest };
        let name = name.split(" (").next().unwrap_or(name).trim();
        let function = Some(name.to_owned()).filter(|name| !["", "??", "<null>"].contains(&name.as_str()));
        (has_address || place.is_some()).then_some((number, Self { function, place }))
    }
}

/// A frame's number, and what follows it. A log's prefix may hold such a number too.
fn after_number(line: &str) -> Option<(u32, &str)> {
    let numbered = |(at, _): (usize, &str)| {
        let (digits, rest) = line[at + 1..].split_once([' ', '\t'])?;
        Some((digits.parse().ok()?, rest.trim()))
    };
    // What is quoted is the text of an argument.
    let unquoted = line.split('"').next().unwrap_or(line);
    let mut candidates = unquoted.match_indices('#').filter_map(numbered);
    candidates.clone().find(|(_, rest)| rest.starts_with("0x")).or_else(|| candidates.next_back())
}

/// gdb breaks a long frame after an argument or before its place.
fn joined(lines: Vec<String>) -> Vec<String> {
    let mut whole: Vec<String> = Vec::new();
    for line in lines.into_iter().filter(|line| !line.trim().is_empty()) {
        let starts_frame = |line: &str| {
            after_number(line).is_some_and(|(_, rest)| rest.starts_with("0x") || rest.contains(" ("))
        };
        let is_open = |last: &&mut String| starts_frame(last) && !starts_frame(&line);
        let Some(last) = whole.last_mut().filter(is_open).filter(|last| !last.contains(") at ")) else {
            whole.push(line.trim_end().into());
            continue;
        };
        let place = line.rsplit_once(" at ").filter(|(_, place)| text::file_and_line(place.trim()).is_some());
        match place {
            Some((_, place)) if last.contains(" (") => *last = format!("{last}) at {}", place.trim()),
            _ if last.ends_with([',', '(']) => {}
            _ => whole.push(line.trim_end().into()),
        }
    }
    whole
}
