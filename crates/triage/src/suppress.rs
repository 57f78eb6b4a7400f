//! Suppressions for TySan, which has none of its own. They take UBSan's form: `KIND:PATTERN` on each line.

use std::{env, fs};

use anyhow::{Context, Result, bail};
use asiago_store::{Bug, Sanitizer, decode_text};

const KINDS: [&str; 2] = ["type-aliasing-violation", "type"];

#[derive(Debug, Default)]
pub(crate) struct Suppressions {
    patterns: Vec<String>,
}

impl Suppressions {
    /// From the file that `TYSAN_OPTIONS` names last, if any.
    pub fn read() -> Result<Self> {
        let options = env::var("TYSAN_OPTIONS").unwrap_or_default();
        let Some((_, rest)) = options.rsplit_once("suppressions=") else { return Ok(Self::default()) };
        let path = match rest.chars().next() {
            Some(quote @ ('\'' | '"')) => rest[1..].split(quote).next(),
            _ => rest.split([':', ',', ' ']).next(),
        };
        let Some(path) = path.filter(|path| !path.is_empty()) else { return Ok(Self::default()) };
        let text =
            fs::read(path).with_context(|| format!("cannot read {path}, which TYSAN_OPTIONS names"))?;
        Self::parse(text).with_context(|| format!("cannot use {path}"))
    }

    fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        let (text, mut patterns) = (decode_text(text.as_ref()), Vec::new());
        for (number, line) in (1..).zip(String::from_utf8_lossy(&text).lines().map(str::trim)) {
            match line.split_once(':') {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some((kind, pattern)) if KINDS.contains(&kind) => patterns.push(pattern.trim().into()),
                _ => bail!("line {number} is not of the form {}:FUNCTION or {0}:FILE", KINDS[0]),
            }
        }
        Ok(Self { patterns })
    }

    /// Whether a pattern matches the function or the file of the access.
    pub fn cover(&self, bug: &Bug) -> bool {
        let top = bug.frames.first().filter(|_| bug.sanitizer == Sanitizer::Type);
        let mut names = top.into_iter().flat_map(|frame| [&frame.function, &frame.file]);
        names.any(|name| self.patterns.iter().any(|pattern| matches(pattern, name)))
    }
}

/// A pattern matches anywhere, unless `^` or `$` ties it to an end. `*` is any text.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let framed = format!("^{name}$");
    let mut rest = framed.as_str();
    !pattern.is_empty()
        && pattern.split('*').all(|part| rest.split_once(part).map(|(_, after)| rest = after).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_the_sanitizers_do() {
        for pattern in ["*", "read", "^parse", "float$", "^parse_*_float$", "p*d*t"] {
            assert!(matches(pattern, "parse_read_float"), "{pattern}");
        }
        for pattern in ["", "^read", "read$", "float*parse"] {
            assert!(!matches(pattern, "parse_read_float"), "{pattern}");
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        let clean = Suppressions::parse("\u{feff}# why\r\n\r\ntype:a.c\r\ntype-aliasing-violation:ns::f\n");
        assert_eq!(clean.unwrap().patterns, ["a.c", "ns::f"]);
        assert!(Suppressions::parse("type:f\nleak:g").unwrap_err().to_string().starts_with("line 2 "));
    }
}
