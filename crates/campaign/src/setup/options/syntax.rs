//! The text of sanitizer options and suppression files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

const SEPARATORS: [char; 6] = [':', ',', ' ', '\t', '\r', '\n'];

/// Each name and value, split as the sanitizers split them.
pub(super) fn pairs(mut text: &str) -> Result<Vec<(&str, &str)>> {
    let mut pairs = Vec::new();
    loop {
        text = text.trim_start_matches(SEPARATORS);
        let word = text.split(SEPARATORS).next().unwrap_or_default();
        let name = match word.split_once('=') {
            Some((name, _)) => name,
            None if word.is_empty() => return Ok(pairs),
            None => bail!("{word:?} is not of the form NAME=VALUE; put a value that holds a space in quotes"),
        };
        let value;
        (value, text) = match &text[name.len() + 1..] {
            rest if rest.starts_with(['\'', '"']) => rest[1..]
                .split_once(&rest[..1])
                .with_context(|| format!("the value of {name} lacks its closing quote"))?,
            rest => rest.split_once(SEPARATORS).unwrap_or((rest, "")),
        };
        pairs.push((name, value));
    }
}

pub(super) fn pair(name: &str, value: &str) -> String {
    match value {
        _ if !value.contains(SEPARATORS) && !value.starts_with(['\'', '"']) => format!("{name}={value}"),
        _ if value.contains('\'') => format!("{name}=\"{value}\""),
        _ => format!("{name}='{value}'"),
    }
}

/// The sanitizers know neither a byte-order mark nor a line that ends in a carriage return alone.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&asiago_store::decode_text(&bytes)).into_owned();
    ensure!(!text.contains('\0'), "{} is not text; save it as UTF-8", path.display());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Every line must be empty, a comment, or `KIND:PATTERN`.
pub(super) fn check_suppressions(text: &str, kinds: &[&str]) -> Result<()> {
    for (number, line) in (1..).zip(text.lines().map(|line| line.trim_matches([' ', '\t', '\r']))) {
        let has_kind = line.split_once(':').is_some_and(|(kind, _)| kinds.contains(&kind));
        if !has_kind && !line.is_empty() && !line.starts_with('#') {
            match kinds {
                [kind] => bail!("line {number}, {line:?}, is not of the form {kind}:PATTERN"),
                _ => bail!(
                    "line {number}, {line:?}, is not of the form KIND:PATTERN; the kinds are {}",
                    kinds.join(", ")
                ),
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_survives_being_written_and_read() {
        for value in ["1", "", "a b:c", "it's here", "\"x", "a=b"] {
            assert_eq!(pairs(&format!(":x=1, {}\n", pair("y", value))).unwrap(), [("x", "1"), ("y", value)]);
        }
        for bad in ["detect_leaks", "a=1 b", "a='b", "a = 1"] {
            assert!(pairs(bad).is_err(), "{bad}");
        }
    }
}
