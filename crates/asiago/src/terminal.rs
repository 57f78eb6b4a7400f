//! Every line leaves through here. File names, symbols and a program's output are untrusted, so no
//! control character of theirs reaches the terminal.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

/// Data. A reader that has seen enough is no error, but a full disk is.
pub fn out(line: &str) -> Result<()> {
    write_out(&printable(line))
}

pub fn out_json(value: &impl Serialize) -> Result<()> {
    let mut text = String::new();
    for letter in serde_json::to_string_pretty(value)?.chars() {
        match letter {
            // JSON has escaped those below, and the others occur only in strings.
            '\x7f'.. if is_control(letter) => text.push_str(&format!("\\u{:04x}", u32::from(letter))),
            _ => text.push(letter),
        }
    }
    write_out(&text)
}

fn write_out(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Progress. A campaign goes on when nobody listens.
pub fn tell(line: &str) {
    let _ = io::stderr().write_all(format!("{}\n", printable(line)).as_bytes());
}

pub fn error(error: &anyhow::Error) {
    format!("error: {error:#}").lines().for_each(tell);
}

/// A path as a word of a shell command.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|letter| letter.is_alphanumeric() || "/._-+,:@%".contains(letter)) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

fn printable(line: &str) -> String {
    let mut text = String::new();
    for letter in line.chars() {
        match letter {
            '\t' => text.push_str("    "),
            _ if is_control(letter) => text.extend(letter.escape_default()),
            _ => text.push(letter),
        }
    }
    text
}

/// Also the marks that change the direction of text.
fn is_control(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}é\\"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é\");
    }

    #[test]
    fn paths_are_safe_to_paste() {
        assert_eq!(quoted(Path::new("out/a-1")), "out/a-1");
        assert_eq!(quoted(Path::new("it's $HOME")), r"'it'\''s $HOME'");
    }
}
