//! The lines that a unified diff changes.

use super::{comments, text};

/// What a patch does to one file, by the line numbers after it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub file: String,
    pub added: Vec<u32>,
    /// The lines that follow where something was removed and nothing put in its place.
    pub after_removal: Vec<u32>,
    /// Whether, read as C, it may change more than white space and comments.
    pub has_source: bool,
}

impl Change {
    /// Skips whatever surrounds the hunks, such as a commit message, and files that are deleted.
    pub fn parse_patch(text: &[u8]) -> Vec<Self> {
        let lines = text::lines(text);
        let mut lines = lines.iter().map(String::as_str);
        let mut changes: Vec<Self> = Vec::new();
        while let Some(line) = lines.next() {
            if let (Some((prefix, hunk)), Some(change)) = (Hunk::start(line), changes.last_mut()) {
                hunk.read(&mut lines.by_ref().map(|line| without_prefix(line, prefix)), change);
            } else if let Some((_, name)) = line.split_once("+++ ") {
                changes.push(Self { file: file_name(name), ..Self::default() });
            }
        }
        changes.retain(|change| {
            change.file != "/dev/null" && change.added.len() + change.after_removal.len() > 0
        });
        changes
    }

    /// The files that a diff changes without leaving a line to aim at: deleted, renamed and binary ones.
    pub fn parse_files_without_lines(text: &[u8]) -> Vec<Self> {
        let lines = text::lines(text);
        let name = |(index, line): (usize, &String)| {
            let after = |start: &str| Some(line.split_once(start)?.1);
            let is_deleted = lines.get(index + 1).is_some_and(|next| next.contains("+++ /dev/null"));
            let binary =
                after("Binary files ").and_then(|names| names.strip_suffix(" differ")?.split_once(" and "));
            let binary = binary.map(|(old, new)| if new == "/dev/null" { old } else { new });
            let name =
                binary.or_else(|| after("rename from ")).or_else(|| after("--- ").filter(|_| is_deleted))?;
            Some(Self { file: file_name(name), has_source: true, ..Self::default() })
        };
        lines.iter().enumerate().filter_map(name).collect()
    }

    /// Whether the text is git's diff of files that have no hunk, as when only their modes change.
    pub fn is_patch_without_hunks(text: &[u8]) -> bool {
        let lines = text::lines(text);
        lines.iter().any(|line| line.contains("diff --git "))
            && !lines.iter().any(|line| line.contains("+++ "))
    }
}

/// Without the time that may follow it.
fn file_name(text: &str) -> String {
    text.split('\t').next().unwrap_or(text).trim().trim_matches('"').into()
}

struct Hunk {
    old_left: u32,
    new_left: u32,
    line: u32,
}

impl Hunk {
    /// Reads `@@ -1,2 +3,4 @@`, and returns what stands before it too.
    fn start(line: &str) -> Option<(&str, Self)> {
        let (prefix, rest) = line.split_once("@@ -")?;
        let (old, new) = rest.split_once(" @@")?.0.split_once(" +")?;
        let range = |text: &str| -> Option<(u32, u32)> {
            let (first, count) = text.split_once(',').unwrap_or((text, "1"));
            Some((first.parse().ok()?, count.parse().ok()?))
        };
        let ((_, old_left), (first, new_left)) = (range(old)?, range(new)?);
        // An empty range is named by the line before it.
        Some((prefix, Self { old_left, new_left, line: first.saturating_add(u32::from(new_left == 0)) }))
    }

    fn read<'a>(mut self, lines: &mut impl Iterator<Item = &'a str>, change: &mut Change) {
        let (mut has_removed, mut before, mut after) = (false, Vec::new(), Vec::new());
        while (self.old_left > 0 || self.new_left > 0)
            && let Some(line) = lines.next()
        {
            // Mail and editors strip the space of an empty line of context.
            let (old, new) = match line.bytes().next().unwrap_or(b' ') {
                b'+' => (0, 1),
                b'-' => (1, 0),
                b' ' => (1, 1),
                b'\\' => continue,
                _ => break,
            };
            let text = line.get(1..).unwrap_or_default();
            before.extend((old == 1).then_some(text));
            after.extend((new == 1).then_some(text));
            change.added.extend((old == 0).then_some(self.line));
            change.after_removal.extend((has_removed && old == new).then_some(self.line));
            has_removed = new == 0;
            self.old_left = self.old_left.saturating_sub(old);
            self.new_left = self.new_left.saturating_sub(new);
            self.line = self.line.saturating_add(new);
        }
        change.after_removal.extend(has_removed.then_some(self.line));
        change.has_source |= !comments::have_same_code(&before, &after);
    }
}

/// A log's prefix may differ from line to line, as a time does, but has the same number of words.
fn without_prefix<'a>(line: &'a str, prefix: &str) -> &'a str {
    line.strip_prefix(prefix).unwrap_or_else(|| {
        let after_word =
            |rest: &'a str, _| rest.trim_start().trim_start_matches(|c: char| !c.is_whitespace());
        let rest = prefix.split_whitespace().fold(line, after_word);
        rest.get(prefix.len() - prefix.trim_end().len()..).unwrap_or("")
    })
}
