//! One run of a variant by itself: what it reported, and whether its silence means anything.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use asiago_abi::{
    INJECTION_HEADING, INJECTION_VARIABLE, INPUTS_VARIABLE, Injection, MEMORY_LIMIT_VARIABLE,
    OTHER_FILL_SEEN, OTHER_FILL_VARIABLE, Sanitizer,
};
use asiago_exec::{Sandbox, Scratch, with_input_file};
use asiago_store::{Case, Kind};

use crate::options::{Options, Setting};
use crate::process::{self, End, Limits, Stdout};
use crate::symbolize::{QUICK_OPTIONS, locate};
use crate::{Config, Doubt, Entry, Triage, details, log};

/// How much of a sanitizer's log is read.
const LOG_SIZE: u64 = 8 << 20;
/// What a sanitizer prints when it gives up.
const BREAKDOWNS: [&str; 2] = ["Sanitizer has encountered a fatal error", "CHECK failed: "];

pub(crate) struct Observation {
    pub executable: PathBuf,
    pub end: End,
    status: ExitStatus,
    pub errors: Vec<log::Error>,
    /// The patterns of LSan's suppressions that matched a leak.
    pub suppressions_used: Vec<String>,
    pub stderr: String,
    /// The stack of the allocation that was made to fail.
    pub failed_allocation: Vec<log::Address>,
    /// Whether the fill pattern that it did not use was written to memory that it held uninitialized.
    has_seen_other_fill: bool,
    /// Why a bug that it did not report may be there all the same.
    pub doubt: Option<Doubt>,
}

impl Observation {
    /// Without the abort that we sent.
    pub fn own_errors(&self) -> impl Iterator<Item = &log::Error> {
        self.errors.iter().filter(|error| self.end == End::ByItself || error.kind != Kind::Abort)
    }
}

impl Triage {
    /// Runs a stock variant with `options`, or ours without. What happens only because the sandbox has denied
    /// the program something is left out.
    pub(crate) fn observe(
        &mut self,
        executable: &Path,
        case: &Case,
        options: Option<&Options>,
        limits: Limits,
    ) -> Result<Observation> {
        let sandbox = self.config.sandbox.clone();
        let (mut run, denial) = self.run_alone(executable, case, options, limits, &sandbox)?;
        if let Some(options) = options.filter(|_| run.errors.iter().any(|it| self.may_mistake(it.sanitizer)))
        {
            // The runtime's `fill.rs` says why this rules out that the C++ library has written the value.
            let options = Options { other_fill: true, ..options.clone() };
            let (other, _) = self.run_alone(executable, case, Some(&options), limits, &sandbox)?;
            let is_sure = !run.has_seen_other_fill && !other.has_seen_other_fill;
            let is_real =
                |error: &log::Error| is_sure && other.errors.iter().any(|again| again.stack == error.stack);
            run.errors.retain(|error| error.sanitizer != Sanitizer::Memory || is_real(error));
        }
        let Some(denial) = denial else { return Ok(run) };
        let (feigned, _) =
            self.run_alone(executable, case, options, limits, &Sandbox { feigns: true, ..sandbox })?;
        let outline = |run: &Observation| (run.end, run.status, run.errors.len());
        if outline(&run) != outline(&feigned) {
            (run.end, run.doubt) = (feigned.end, Some(Doubt::Denied(denial)));
        }
        run.errors.retain(|error| feigned.errors.iter().any(|other| other.kind == error.kind));
        Ok(run)
    }

    /// Also gives the first thing that the sandbox denied.
    fn run_alone(
        &mut self,
        executable: &Path,
        case: &Case,
        options: Option<&Options>,
        limits: Limits,
        sandbox: &Sandbox,
    ) -> Result<(Observation, Option<String>)> {
        let folder = Scratch::new(sandbox, &self.config.args)?;
        let file = folder.input_file();
        let mut command = self.command(&std::path::absolute(executable)?, &file, case)?;
        folder.confine(&mut command)?;
        if let Some(options) = options {
            // LSan has built-in suppressions, and a program can add more that we cannot see.
            let symbolize = match self.config.stock_alone.get(&Sanitizer::Thread) {
                // Without names, not even those that the program has built in can match.
                Some(stock) if stock == executable => self.config.may_suppress_races && !options.unsuppressed,
                _ => options.look_for_leaks || self.has_suppressions(),
            };
            command.envs(options.other_fill.then_some((variable(OTHER_FILL_VARIABLE), "1")));
            let symbolizer = symbolize.then(locate).flatten();
            let setting = Setting { log: &folder.path().join("log"), symbolizer: symbolizer.as_deref() };
            command.envs(options.environment(&setting)).env("LLVM_SYMBOLIZER_OPTS", QUICK_OPTIONS.join(" "));
        }
        let watched = (self.config.entry == Entry::Main).then(|| self.reads.watch(&file)).transpose()?;
        let mut finished = process::run(&mut command, limits, Stdout::Dropped)
            .with_context(|| format!("cannot run {}", executable.display()))?;
        let has_reached_input = match watched {
            Some(watch) => {
                self.reads.was_read(watch, &file) || self.config.file_and_variable(&case.input).0.is_empty()
            }
            None => inputs_begun(&file) > case.earlier.len() as u64,
        };
        let log = match options {
            // TySan ignores `log_path`.
            _ if self.config.stock_alone.get(&Sanitizer::Type).is_some_and(|stock| stock == executable) => {
                std::mem::take(&mut finished.stderr)
            }
            Some(_) => read_logs(folder.path())?,
            None => finished.stderr.clone(),
        };
        let mut errors = log::parse(&log);
        let failed_allocation = details::stack_under(&log, &[INJECTION_HEADING]);
        let breakdown = log.lines().find(|line| BREAKDOWNS.iter().any(|words| line.contains(words)));
        let why = match (finished.end, finished.status.signal(), breakdown) {
            (_, _, Some(line)) => Some(format!("the sanitizer gave up ({})", line.trim())),
            _ if !has_reached_input => {
                let said = last_lines(&(finished.stderr.clone() + &log)).pop().unwrap_or("nothing".into());
                Some(format!(
                    "the program ended before it read the input ({}), saying {said}",
                    finished.status
                ))
            }
            (End::OutOfTime, ..) => Some("the program did not come to its end in time".into()),
            (End::OutOfMemory, ..) => Some("the program ran out of memory".into()),
            (End::ByItself, Some(_), _) if errors.is_empty() => {
                Some(format!("the program died without a report ({})", finished.status))
            }
            _ => None,
        };
        // To abort is a way to handle that.
        if !failed_allocation.is_empty() && finished.end == End::ByItself {
            errors.retain(|error| error.kind != Kind::Abort);
        }
        let run = Observation {
            failed_allocation,
            executable: executable.to_owned(),
            end: finished.end,
            status: finished.status,
            errors,
            suppressions_used: suppressions_used(&log),
            stderr: finished.stderr,
            has_seen_other_fill: log.contains(&*OTHER_FILL_SEEN.to_string_lossy()),
            doubt: why.map(Doubt::DidNotRun),
        };
        Ok((run, folder.denials().first().map(ToString::to_string)))
    }

    fn command(&self, executable: &Path, file: &Path, case: &Case) -> Result<Command> {
        let is_harness = self.config.entry == Entry::Harness;
        let (input, injection) = self.config.file_and_variable(&case.input);
        fs::write(file, if is_harness { pack(case.inputs()) } else { input.to_vec() })
            .with_context(|| format!("cannot write {}", file.display()))?;
        let args = with_input_file(&self.config.args, file);
        let mut command = Command::new(executable);
        command.arg0(&self.config.invoked_as).args(&args).stdin(Stdio::null()).envs(injection);
        command.env(variable(MEMORY_LIMIT_VARIABLE), self.config.memory_limit.to_string());
        if is_harness {
            command.env(variable(INPUTS_VARIABLE), file);
        } else if args == self.config.args {
            command.stdin(File::open(file)?);
        }
        Ok(command)
    }
}

impl Config {
    /// What a program with `main` reads of an input, and the variable that tells it of the injection at the end.
    pub fn file_and_variable<'a>(&self, input: &'a [u8]) -> (&'a [u8], Option<(&'static OsStr, String)>) {
        match Injection::split(input) {
            (input, Some(Injection { number, size })) if self.injects && self.entry == Entry::Main => {
                (input, Some((variable(INJECTION_VARIABLE), format!("{number}:{size}"))))
            }
            _ => (input, None),
        }
    }
}

pub(crate) fn variable(name: &CStr) -> &OsStr {
    OsStr::from_bytes(name.to_bytes())
}

/// The file that [`INPUTS_VARIABLE`] names.
pub(crate) fn pack<'a>(inputs: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut packed = 0_u64.to_le_bytes().to_vec();
    for input in inputs {
        packed.extend((input.len() as u64).to_le_bytes());
        packed.extend(input);
    }
    packed
}

fn inputs_begun(packed: &Path) -> u64 {
    let mut count = [0; 8];
    File::open(packed)
        .and_then(|mut file| file.read_exact(&mut count))
        .map_or(0, |()| u64::from_le_bytes(count))
}

/// LSan lists them under a heading, each after a count and a size.
fn suppressions_used(log: &str) -> Vec<String> {
    let rows = log.lines().skip_while(|line| *line != "Suppressions used:").skip(2);
    let pattern = |row: &str| row.split_whitespace().skip(2).collect::<Vec<_>>().join(" ");
    rows.take_while(|row| !row.starts_with("---")).map(pattern).collect()
}

/// A sanitizer writes one log per process. Unlike standard error, the program can neither flood nor
/// close it.
fn read_logs(folder: &Path) -> Result<String> {
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.file_stem().is_some_and(|stem| stem == "log") && path.is_file());
    paths.sort();
    let mut log = Vec::new();
    for path in paths {
        File::open(path)?.take(LOG_SIZE.saturating_sub(log.len() as u64)).read_to_end(&mut log)?;
    }
    Ok(String::from_utf8_lossy(&log).into_owned())
}

/// How much of the program's last output a report quotes. It holds the text of a failed assertion.
const QUOTED_LINES: usize = 12;
const QUOTED_LINE_LENGTH: usize = 400;

pub(crate) fn last_lines(output: &str) -> Vec<String> {
    let lines = output.lines().filter(|line| !line.is_empty() && !line.ends_with(":DEADLYSIGNAL"));
    let mut last: Vec<String> =
        lines.rev().take(QUOTED_LINES).map(|line| line.chars().take(QUOTED_LINE_LENGTH).collect()).collect();
    last.reverse();
    last
}
