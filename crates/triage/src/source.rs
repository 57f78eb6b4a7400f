//! Reads the program's source, to name a line by what it says and not by where it stands.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use asiago_store::{Frame, SourceLine};

use crate::frames::bare_name;

/// How many lines are quoted on each side of the faulty one.
const CONTEXT: usize = 3;
const QUOTED_LINE_LENGTH: usize = 200;

/// Each file is read once, so an edit during a campaign does not change its ids.
#[derive(Default)]
pub(crate) struct Sources {
    /// A file that cannot be read has no lines.
    files: HashMap<String, Vec<String>>,
    anchors: HashMap<(String, String, u32), String>,
}

impl Sources {
    fn lines(&mut self, file: &str) -> &[String] {
        self.files.entry(file.into()).or_insert_with(|| {
            let text = Path::new(file).is_file().then(|| fs::read(file).ok()).flatten().unwrap_or_default();
            String::from_utf8_lossy(&text).lines().map(String::from).collect()
        })
    }

    /// Tells the frame's line from every other line of functions of that name in its file. Without the
    /// source, that takes the line's number.
    pub fn anchor(&mut self, frame: &Frame) -> String {
        let key = (frame.file.clone(), bare_name(&frame.function), frame.line);
        if let Some(known) = self.anchors.get(&key) {
            return known.clone();
        }
        let anchor = anchor(self.lines(&frame.file), &key.1, frame.line).unwrap_or(frame.line.to_string());
        self.anchors.insert(key, anchor.clone());
        anchor
    }

    /// The line that has the faulty line's code: the one with the most of its old neighbours, then the nearest.
    pub fn find(&mut self, file: &str, quoted: &[SourceLine]) -> Option<u32> {
        let (faulty, lines) = (quoted.iter().find(|line| line.faulty)?, self.lines(file));
        let wanted = code(&faulty.text);
        let candidates = (1..).zip(lines).filter(|(_, text)| code(text) == wanted).map(|(number, _)| number);
        candidates.min_by_key(|&number| (edits(lines, number, faulty, quoted), faulty.line.abs_diff(number)))
    }

    /// Whether the quoted lines stand in the file as they did. Without the source, nothing says otherwise.
    pub fn is_unedited(&mut self, file: &str, quoted: &[SourceLine]) -> bool {
        let Some(faulty) = quoted.iter().find(|line| line.faulty) else { return true };
        let number = self.find(file, quoted);
        let lines = self.lines(file);
        lines.is_empty() || number.is_some_and(|number| edits(lines, number, faulty, quoted) == 0)
    }

    pub fn quote(&mut self, frame: &Frame) -> Vec<SourceLine> {
        let (lines, at) = (self.lines(&frame.file), frame.line as usize);
        if !(1..=lines.len()).contains(&at) {
            return Vec::new();
        }
        let quoted = |number: usize| SourceLine {
            line: number as u32,
            text: lines[number - 1].chars().take(QUOTED_LINE_LENGTH).collect(),
            faulty: number == at,
        };
        (at.saturating_sub(CONTEXT).max(1)..=lines.len().min(at + CONTEXT)).map(quoted).collect()
    }
}

/// How many of the quoted lines differ from the file's, if the faulty one now has this number.
fn edits(lines: &[String], number: u32, faulty: &SourceLine, quoted: &[SourceLine]) -> usize {
    let now = |old: &SourceLine| lines.get((old.line + number).checked_sub(faulty.line + 1)? as usize);
    quoted.iter().filter(|old| now(old).is_none_or(|text| code(text) != code(&old.text))).count()
}

/// The line's code, and how many lines with the same code come before it in the function.
///
/// Line tables do not say where a function starts, so it is taken to run from a mention of its name to the
/// next `}` in the first column. A wrong guess makes the rank change with more edits than it need, but
/// never gives two lines one anchor.
fn anchor(lines: &[String], function: &str, line: u32) -> Option<String> {
    let at = (line as usize).checked_sub(1)?;
    let wanted = Some(code(lines.get(at)?)).filter(|code| !code.is_empty())?;
    let (mut inside, mut ranks) = (false, [0, 0]);
    for (index, text) in lines[..=at].iter().enumerate() {
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        inside |=
            text.contains(function) && text.split(|letter| !is_word(letter)).any(|word| word == function);
        if index < at {
            ranks[usize::from(inside)] += usize::from(code(text) == wanted);
            inside &= !text.starts_with('}');
        }
    }
    Some(format!("{}{} {wanted}", if inside { '#' } else { '?' }, ranks[usize::from(inside)]))
}

/// Without comments and spaces.
pub(crate) fn code(line: &str) -> String {
    let (mut code, mut rest) = (String::new(), line);
    while let Some((before, comment)) = rest.split_once("/*") {
        code.push_str(before);
        rest = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    code.push_str(rest);
    code.split("//").next().unwrap_or_default().split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The anchor of each line that holds `x[i]`; lines end at `|`.
    fn anchors(text: &str, function: &str) -> Vec<String> {
        let lines: Vec<_> = text.split('|').map(String::from).collect();
        let numbers = (1..).zip(&lines).filter(|(_, line)| line.contains("x[i]"));
        numbers.map(|(number, _)| anchor(&lines, function, number).unwrap()).collect()
    }

    #[test]
    fn an_anchor_outlasts_edits_around_its_line() {
        let before = anchors("int get() {|  x[i] = 0;|}", "get");
        for after in [
            "// new||int get(int more) {|  check();|\tx[i]=0; /* why */ // not|}",
            "int getter() {|  x[i] = 0;|}|int get() {|  x[i] = 0;|}",
        ] {
            assert_eq!(anchors(after, "get").last(), before.last(), "{after}");
        }
    }

    #[test]
    fn equal_lines_have_different_anchors() {
        for text in [
            "int get() {|x[i];|x[i];|}",
            "int A::get() {|x[i];|}|int B::get() {|x[i];|}",
            "DEFINE(a) {|x[i];|}|DEFINE(b) {|x[i];|}",
            "int get() {|x[i];|}|x[i];|}",
        ] {
            let anchors = anchors(text, "get");
            assert_ne!(anchors[0], anchors[1], "{text}");
        }
    }
}
