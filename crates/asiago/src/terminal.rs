//! Every line leaves through here. File names, symbols and a program's output are untrusted, so no
//! control character of theirs reaches the terminal.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use asiago_store::{is_control, printable, shell_word};
use serde::Serialize;

/// The exit code. The parser of the command line exits with 2 as well.
#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Findings = 1,
    Failure = 2,
}

impl Exit {
    /// A finding is the graver news.
    pub fn of(has_findings: bool, has_failures: bool) -> Self {
        match (has_findings, has_failures) {
            (true, _) => Self::Findings,
            (false, true) => Self::Failure,
            (false, false) => Self::Success,
        }
    }
}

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

pub fn write_out(text: &str) -> Result<()> {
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
    shell_word(&path.to_string_lossy())
}
