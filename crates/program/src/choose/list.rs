//! Targets by name, singly or in AFLGo's lists.

use std::fmt;

use super::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Line { file: String, line: u32 },
    Function(String),
}

impl Place {
    /// `FILE:LINE`, or else a function.
    pub fn parse(text: &str) -> Self {
        match text::file_and_line(text.trim()) {
            Some((file, line)) => Self::Line { file: file.into(), line },
            None => Self::Function(text.trim().into()),
        }
    }

    /// One a line, after whatever a log has put before it. A line that starts with `#` is a comment.
    pub fn parse_list(text: &[u8]) -> Vec<Self> {
        let place = |line: &String| {
            let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
            // A function's parameters may hold spaces.
            let name_end = line.rfind('(').filter(|_| line.ends_with(')')).unwrap_or(line.len());
            let start = line[..name_end].rfind([' ', '\t']).map_or(0, |space| space + 1);
            (start < line.len()).then(|| Self::parse(&line[start..]))
        };
        text::lines(text).iter().filter_map(place).collect()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(out, "{file}:{line}"),
            Self::Function(name) => out.write_str(name),
        }
    }
}
