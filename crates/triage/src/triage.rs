//! What goes into triage and what comes out.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::Result;
use asiago_exec::Sandbox;
use asiago_store::{Bug, Case, Kind, Sanitizer};

use crate::options::environment_names_suppressions;
use crate::process::Limits;
use crate::reading::ReadWatch;
use crate::source::Sources;
use crate::suppress::Suppressions;
use crate::symbolize::Symbolizer;
use crate::{group, log, race};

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
    /// The same for each chosen sanitizer that shares no process.
    pub stock_alone: BTreeMap<Sanitizer, PathBuf>,
    /// Whether MSan goes by a fill pattern, which a write of the C++ library can match by chance.
    pub fills_memory: bool,
    /// Whether the environment or the program may name suppressions for TSan.
    pub may_suppress_races: bool,
    pub timeout: Duration,
    /// How long the program took to start.
    pub start_up: Duration,
    pub memory_limit: u64,
    pub sandbox: Sandbox,
    /// Whether the variants are linked to make allocations fail.
    pub injects: bool,
}

/// What a run is believed to have shown.
#[derive(Clone, Copy, Debug)]
pub struct Suspicion<'a> {
    pub case: &'a Case,
    pub sanitizer: Sanitizer,
    pub kind: &'a Kind,
    pub executable: &'a Path,
    /// Return addresses in `executable`, innermost first.
    pub stack: &'a [u64],
    /// For the kinds of [`Kind::is_limit`]: whether an executor saw it again in a fresh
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

/// What a run that judges a bug can come to. Only `NotShown` speaks against the bug.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Shown,
    /// The case reached the code with the check on, and the bug was not there.
    NotShown,
    Unjudged(Doubt),
}

/// Why a run could not tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The bug is there, and a suppression of the user's covers it.
    Suppressed,
    /// The bug is there, and the user's options turn its check off.
    CheckOff,
    /// Another bug ends the run first.
    OtherBug,
    /// The run had only been held up by a loaded machine.
    HeldUp,
    /// It fails only after the sandbox has denied it this.
    Denied(String),
    /// The program did not start, did not get to the input or did not come to its end.
    DidNotRun(String),
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Suppressed => out.write_str("a suppression covers it"),
            Self::CheckOff => out.write_str("the sanitizer options turn its check off"),
            Self::OtherBug => out.write_str("another bug ends the run first"),
            Self::HeldUp => out.write_str("the machine was too busy"),
            Self::Denied(what) => write!(out, "it depends on the sandbox, which denied {what}"),
            Self::DidNotRun(why) => out.write_str(why),
        }
    }
}

pub struct Triage {
    pub(crate) config: Config,
    pub(crate) symbolizer: Symbolizer,
    pub(crate) sources: Sources,
    pub(crate) type_suppressions: Suppressions,
    pub(crate) reads: ReadWatch,
    has_suppressions: Option<bool>,
}

impl Triage {
    pub fn new(config: Config) -> Result<Self> {
        Ok(Self {
            type_suppressions: if config.stock_alone.contains_key(&Sanitizer::Type) {
                Suppressions::read()?
            } else {
                Suppressions::default()
            },
            config,
            symbolizer: Symbolizer::default(),
            sources: Sources::default(),
            reads: ReadWatch::default(),
            has_suppressions: None,
        })
    }

    /// The bug that a suspicion would be, going by its own stack.
    pub fn presume(&mut self, suspicion: &Suspicion) -> Bug {
        if *suspicion.kind == Kind::DataRace {
            return self.race(race::accesses_of(suspicion.stack), suspicion.executable);
        }
        let stack: Vec<_> = suspicion.stack.iter().copied().map(log::Address::before_return).collect();
        let frames = self.frames(&stack, suspicion.executable);
        group::bug(suspicion.sanitizer, suspicion.kind, frames, &mut self.sources)
    }

    /// Where the faulty line of a bug from an earlier build is now, going by its code.
    pub fn relocate(&mut self, bug: &Bug) -> Option<(String, u32)> {
        let file = &group::culprit(&bug.kind, &bug.frames)?.file;
        Some((file.clone(), self.sources.find(file, &bug.source)?))
    }

    /// Whether a suspect of this sanitizer means nothing unless the stock one confirms it.
    pub fn may_mistake(&self, sanitizer: Sanitizer) -> bool {
        sanitizer == Sanitizer::Memory && self.config.fills_memory
    }

    pub(crate) fn is_ours(&self, executable: &Path) -> bool {
        self.config.stock.iter().chain(self.config.stock_alone.values()).all(|stock| stock != executable)
    }

    /// Room for a stock sanitizer, which is several times slower and larger than our runtime, to get as
    /// far as ours did.
    pub(crate) fn ample_limits(&self) -> Limits {
        let time = (self.config.timeout + self.config.start_up).saturating_mul(4) + Duration::from_secs(2);
        let memory = self.config.memory_limit.saturating_mul(2).saturating_add(1 << 30);
        Limits { time, memory }
    }

    /// Looks in the executable too, for the text that `__asan_default_options` returns.
    pub(crate) fn has_suppressions(&mut self) -> bool {
        *self.has_suppressions.get_or_insert_with(|| {
            let stock = self.config.stock.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
            environment_names_suppressions() || memchr::memmem::find(&stock, b"suppressions=").is_some()
        })
    }
}
