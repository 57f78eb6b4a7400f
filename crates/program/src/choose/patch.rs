//! The lines that a unified diff changes.

use super::text;

/// What a patch does to one file, by the line numbers after it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub file: String,
    pub added: Vec<u32>,
    /// The lines that follow where something was removed and nothing put in its place.
    pub after_removal: Vec<u32>,
    /// Whether a line that comes or goes is more than white space and comment.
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
                let file = name.split('\t').next().unwrap_or(name).trim().trim_matches('"');
                changes.push(Self { file: file.into(), ..Self::default() });
            }
        }
        changes.retain(|change| {
            change.file != "/dev/null" && change.added.len() + change.after_removal.len() > 0
        });
        changes
    }

    /// Whether it is a diff that leaves no line to aim at: it only deletes or renames files, or changes binary ones.
    pub fn is_patch_without_lines(text: &[u8]) -> bool {
        let lines = text::lines(text);
        let has = |start: &str| lines.iter().any(|line| line.contains(start));
        ["diff --git ", "Binary files ", "+++ /dev/null"].into_iter().any(has)
            && lines.iter().all(|line| !line.starts_with("+++ ") || line.starts_with("+++ /dev/null"))
    }
}

fn is_source(line: &str) -> bool {
    let line = line.trim();
    let is_comment =
        line.starts_with("/*") || line == "*" || line.starts_with("* ") || line.starts_with("*/");
    match line.split_once("*/") {
        Some((_, rest)) if is_comment => !rest.is_empty(),
        _ => !(line.is_empty() || line.starts_with("//") || is_comment),
    }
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
        let mut has_removed = false;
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
            change.has_source |= old != new && is_source(&line[1..]);
            change.added.extend((old == 0).then_some(self.line));
            change.after_removal.extend((has_removed && old == new).then_some(self.line));
            has_removed = new == 0;
            self.old_left = self.old_left.saturating_sub(old);
            self.new_left = self.new_left.saturating_sub(new);
            self.line = self.line.saturating_add(new);
        }
        change.after_removal.extend(has_removed.then_some(self.line));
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
