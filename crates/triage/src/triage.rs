//! What goes into triage and what comes out, and one run of a variant by itself.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use asiago_exec::{Sandbox, Scratch};
use asiago_store::Bug;

use crate::options::{Options, Setting, environment_names_suppressions};
use crate::process::{self, End, Limits};
use crate::source::Sources;
use crate::suppress::Suppressions;
use crate::symbolize::{QUICK_OPTIONS, Symbolizer};
use crate::{group, log};

/// How much of a sanitizer's log is read.
const LOG_SIZE: u64 = 8 << 20;

/// How the program takes an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Harness,
    Main,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub entry: Entry,
    /// Every variant's `argv[0]`.
    pub invoked_as: PathBuf,
    pub args: Vec<OsString>,
    /// The variant on clang's address, leak and undefined runtimes, if any of those was chosen.
    pub stock: Option<PathBuf>,
    /// The variant on clang's memory runtime, if that was chosen.
    pub stock_memory: Option<PathBuf>,
    /// The same for its type runtime.
    pub stock_type: Option<PathBuf>,
    pub timeout: Duration,
    /// How long the program took to start.
    pub start_up: Duration,
    pub memory_limit: u64,
    pub sandbox: Sandbox,
}

/// What a run is believed to have shown.
#[derive(Clone, Copy, Debug)]
pub struct Suspicion<'a> {
    pub input: &'a [u8],
    pub sanitizer: &'a str,
    pub kind: &'a str,
    pub executable: &'a Path,
    /// Return addresses in `executable`, innermost first.
    pub stack: &'a [u64],
    /// For the kinds of [`crate::kind::needs_executor`]: whether an executor saw it again in a fresh
    /// process. For a time-out, that process must also have been busy all the while.
    pub repeated: bool,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub bug: Bug,
    /// For people. It holds bytes from the program.
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    /// Every bug that the input was confirmed to have, whether suspected or not.
    pub confirmed: Vec<Report>,
    pub conclusion: Conclusion,
}

#[derive(Clone, Debug)]
pub enum Conclusion {
    Confirmed,
    /// The user turned the check off or suppressed it.
    Silenced,
    /// This input cannot tell: another bug comes first, or it is merely slow.
    Undecided,
    Unconfirmed(Box<Report>),
}

/// What one fresh process did.
pub(crate) struct Observation {
    pub executable: PathBuf,
    pub end: End,
    pub errors: Vec<log::Error>,
    pub suppressed_leaks: bool,
    pub stderr: String,
}

pub struct Triage {
    pub(crate) config: Config,
    pub(crate) symbolizer: Symbolizer,
    pub(crate) sources: Sources,
    pub(crate) type_suppressions: Suppressions,
    has_suppressions: Option<bool>,
}

impl Triage {
    pub fn new(config: Config) -> Result<Self> {
        Ok(Self {
            type_suppressions: if config.stock_type.is_some() {
                Suppressions::read()?
            } else {
                Suppressions::default()
            },
            config,
            symbolizer: Symbolizer::start()?,
            sources: Sources::default(),
            has_suppressions: None,
        })
    }

    /// The bug that a suspicion would be, going by its own stack.
    pub fn presume(&mut self, suspicion: &Suspicion) -> Result<Bug> {
        let stack: Vec<_> = suspicion.stack.iter().copied().map(log::Address::before_return).collect();
        let frames = self.frames(&stack, suspicion.executable)?;
        Ok(group::bug(suspicion.sanitizer, suspicion.kind, frames, &mut self.sources))
    }

    pub(crate) fn is_ours(&self, executable: &Path) -> bool {
        let Config { stock, stock_memory, stock_type, .. } = &self.config;
        ![stock, stock_memory, stock_type].map(Option::as_deref).contains(&Some(executable))
    }

    /// Room for a stock sanitizer, which is several times slower and larger than our runtime, to get as
    /// far as ours did.
    pub(crate) fn ample_limits(&self) -> Limits {
        let time = (self.config.timeout + self.config.start_up).saturating_mul(4) + Duration::from_secs(2);
        let memory = self.config.memory_limit.saturating_mul(2).saturating_add(1 << 30);
        Limits { time, memory }
    }

    /// Runs a variant by itself: a stock one with `options`, ours without.
    pub(crate) fn observe(
        &mut self,
        executable: &Path,
        input: &[u8],
        options: Option<&Options>,
        limits: Limits,
    ) -> Result<Observation> {
        let folder = Scratch::new(&self.config.sandbox, &self.config.args)?;
        let mut command = self.command(&std::path::absolute(executable)?, &folder.input_file(), input)?;
        folder.confine(&mut command)?;
        if let Some(options) = options {
            // LSan has built-in suppressions, and a program can add more that we cannot see.
            let symbolize = options.look_for_leaks || self.has_suppressions();
            let setting = Setting {
                log: &folder.path().join("log"),
                memory_limit: self.config.memory_limit,
                symbolizer: self.symbolizer.path().filter(|_| symbolize),
            };
            command.envs(options.environment(&setting)).env("LLVM_SYMBOLIZER_OPTS", QUICK_OPTIONS.join(" "));
        }
        let mut finished = process::run(&mut command, limits)
            .with_context(|| format!("cannot run {}", executable.display()))?;
        let log = match options {
            // TySan ignores `log_path`.
            _ if self.config.stock_type.as_deref() == Some(executable) => {
                std::mem::take(&mut finished.stderr)
            }
            Some(_) => read_logs(folder.path())?,
            None => finished.stderr.clone(),
        };
        Ok(Observation {
            executable: executable.to_owned(),
            end: finished.end,
            errors: log::parse(&log),
            suppressed_leaks: log.contains("Suppressions used:"),
            stderr: finished.stderr,
        })
    }

    fn command(&self, executable: &Path, file: &Path, input: &[u8]) -> Result<Command> {
        fs::write(file, input).with_context(|| format!("cannot write {}", file.display()))?;
        let args: Vec<_> = self.config.args.iter().map(|arg| with_file(arg, file)).collect();
        let mut command = Command::new(executable);
        command.arg0(&self.config.invoked_as).args(&args).stdin(Stdio::null());
        match self.config.entry {
            _ if args != self.config.args => &mut command,
            Entry::Harness => command.arg(file),
            Entry::Main => command.stdin(File::open(file)?),
        };
        Ok(command)
    }

    /// Looks in the executable too, for the text that `__asan_default_options` returns.
    fn has_suppressions(&mut self) -> bool {
        *self.has_suppressions.get_or_insert_with(|| {
            let stock = self.config.stock.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
            environment_names_suppressions() || memchr::memmem::find(&stock, b"suppressions=").is_some()
        })
    }
}

pub(crate) fn with_file(arg: &OsString, file: &Path) -> OsString {
    let (mut rest, mut replaced) = (arg.as_bytes(), Vec::new());
    while let Some(at) = memchr::memmem::find(rest, b"@@") {
        replaced.extend([&rest[..at], file.as_os_str().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsString::from_vec([&replaced, rest].concat())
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
