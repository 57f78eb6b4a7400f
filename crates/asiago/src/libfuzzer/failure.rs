//! What libFuzzer prints, writes and exits with for each kind of bug.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use asiago_store::{Bug, Kind, Sanitizer, sha1};

use super::flags::Flags;
use crate::terminal::tell;

const OUT_OF_MEMORY_CODE: u8 = 71;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A sanitizer ends the process, with an exit code of its own.
    Report,
    /// One that ASan leaves to libFuzzer.
    Signal,
    Exit,
    Leak,
    Timeout,
    OutOfMemory,
}

impl Failure {
    pub fn of(kind: &Kind) -> Self {
        // ClusterFuzz has ASan handle these signals too.
        let signal = |option| match sanitizer_option("ASAN_OPTIONS", option) {
            None | Some(0) => Self::Signal,
            Some(_) => Self::Report,
        };
        match kind {
            Kind::Abort => signal("handle_abort"),
            Kind::Ill => signal("handle_sigill"),
            Kind::Trap => signal("handle_sigtrap"),
            Kind::Exit => Self::Exit,
            Kind::Leak => Self::Leak,
            Kind::Timeout => Self::Timeout,
            Kind::OutOfMemory => Self::OutOfMemory,
            _ => Self::Report,
        }
    }

    /// How the name of its artifact starts.
    pub fn word(self) -> &'static str {
        match self {
            Self::Report | Self::Signal | Self::Exit => "crash",
            Self::Leak => "leak",
            Self::Timeout => "timeout",
            Self::OutOfMemory => "oom",
        }
    }
}

/// Prints the report on a bug, and returns the exit code.
pub fn print(bug: &Bug, report: &str, flags: &Flags) -> u8 {
    let failure = Failure::of(&bug.kind);
    let headline = match failure {
        Failure::Report | Failure::Leak => None,
        Failure::Signal => Some(("deadly signal", String::new())),
        Failure::Exit => Some(("fuzz target exited", String::new())),
        Failure::Timeout => Some(("timeout", format!(" after {} seconds", flags.number("timeout")))),
        Failure::OutOfMemory => {
            let limit = flags.positive("malloc_limit_mb").map(|limit| format!(", or {limit}Mb at once"));
            Some((
                "out-of-memory",
                format!(" (limit: {}Mb{})", flags.number("rss_limit_mb"), limit.unwrap_or_default()),
            ))
        }
    };
    match headline {
        None => report.lines().for_each(tell),
        Some((what, detail)) => {
            // The text of a failed assertion.
            (failure == Failure::Signal)
                .then_some(&bug.message)
                .iter()
                .flat_map(|text| text.lines())
                .for_each(tell);
            tell(&format!("=={}== ERROR: libFuzzer: {what}{detail}", std::process::id()));
            // Parsers expect an address in each frame, and ours are known by their lines alone.
            for (depth, frame) in bug.frames.iter().enumerate() {
                tell(&format!("    #{depth} 0x0 in {} {}:{}", frame.function, frame.file, frame.line));
            }
            tell("");
            tell(&format!("SUMMARY: libFuzzer: {what}"));
        }
    }
    let variable = match bug.sanitizer {
        Sanitizer::Undefined | Sanitizer::Memory | Sanitizer::Thread => bug.sanitizer.row().variable,
        _ => "ASAN_OPTIONS",
    };
    match failure {
        Failure::Report => {
            let code =
                sanitizer_option(variable, "exitcode").or(sanitizer_option("ASAN_OPTIONS", "exitcode"));
            code.unwrap_or(1) as u8
        }
        Failure::Signal | Failure::Exit | Failure::Leak => flags.number("error_exitcode") as u8,
        Failure::Timeout => flags.number("timeout_exitcode") as u8,
        Failure::OutOfMemory => OUT_OF_MEMORY_CODE,
    }
}

pub fn artifact_path(flags: &Flags, word: &str, input: &[u8]) -> PathBuf {
    flags.text("exact_artifact_path").map_or_else(|| prefixed(flags, word, input), PathBuf::from)
}

pub fn prefixed(flags: &Flags, word: &str, input: &[u8]) -> PathBuf {
    let mut path = prefix(flags);
    path.push(format!("{word}-{}", sha1(input)));
    path.into()
}

fn prefix(flags: &Flags) -> OsString {
    flags.text("artifact_prefix").unwrap_or("./".as_ref()).into()
}

pub fn save(flags: &Flags, failure: Failure, input: &[u8]) -> Result<()> {
    let path = artifact_path(flags, failure.word(), input);
    super::write(&path, input)?;
    tell(&format!("artifact_prefix='{}'; Test unit written to {}", prefix(flags).display(), path.display()));
    Ok(())
}

fn sanitizer_option(variable: &str, name: &str) -> Option<i32> {
    let options = env::var(variable).ok()?;
    let value =
        options.rsplit([':', ',', ' ']).find_map(|option| option.strip_prefix(name)?.strip_prefix('='))?;
    if value == "true" { Some(1) } else { value.parse().ok() }
}
