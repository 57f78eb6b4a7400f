//! What is kept about a bug.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Kind, Sanitizer, Severity};

pub const ID_DIGITS: usize = 12;

/// A call in the program's own code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// Empty without debug information.
    pub file: String,
    /// 0 without debug information.
    pub line: u32,
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => write!(out, "{}", self.function),
            (file, 0) => write!(out, "{} at {file}", self.function),
            (file, line) => write!(out, "{} at {file}:{line}", self.function),
        }
    }
}

/// Which build showed the bug again in a fresh process, in the order in which they are asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Witness {
    Stock,
    StockLargeRedzones,
    /// A stock sanitizer that shares no process.
    StockAlone(Sanitizer),
    Asiago,
}

impl From<Witness> for String {
    fn from(witness: Witness) -> Self {
        match witness {
            Witness::Stock => "stock".into(),
            Witness::StockLargeRedzones => "stock-large-redzones".into(),
            Witness::StockAlone(sanitizer) => format!("stock-{sanitizer}"),
            Witness::Asiago => "asiago".into(),
        }
    }
}

impl TryFrom<String> for Witness {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let mut all = Sanitizer::all().map(Self::StockAlone).chain([
            Self::Stock,
            Self::StockLargeRedzones,
            Self::Asiago,
        ]);
        all.find(|&one| String::from(one) == word).ok_or_else(|| format!("{word:?} is no witness"))
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stock => out.write_str("the stock sanitizer"),
            Self::StockLargeRedzones => out.write_str("stock ASan with large redzones"),
            Self::StockAlone(sanitizer) => write!(out, "stock {}", sanitizer.row().abbreviation),
            Self::Asiago => out.write_str("asiago's runtime in a fresh process"),
        }
    }
}

/// What went wrong and where, whichever input shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bug {
    /// Hexadecimal digits.
    pub id: String,
    pub sanitizer: Sanitizer,
    pub kind: Kind,
    /// One line of detail, such as the size of the access. It may be empty.
    pub message: String,
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub confirmed_by: Option<Witness>,
    /// The functions that a loop or a recursion was seen to pass through. Empty for other bugs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cycle: Vec<String>,
    /// The id that it would get in the latest build, if an edit has changed that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    /// Where the memory was allocated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocated: Vec<Frame>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freed: Vec<Frame>,
    /// The allocation that was made to fail before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_allocation: Vec<Frame>,
    /// Of a race: the stack of the other access.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_access: Vec<Frame>,
    /// The faulty line and its neighbours.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source: Vec<SourceLine>,
    /// What the stock sanitizer needs to show it, as `NAME=value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environment: Vec<String>,
    /// Hexadecimal digits that tell the ways to one faulty line apart: a hash of the access, the caller and
    /// the allocation site.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub way: String,
    /// What a bad access missed, such as `the end of the global 'table'`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object: String,
}

impl Bug {
    /// What identifies it in the latest build.
    pub fn key(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.id)
    }

    pub fn severity(&self) -> Severity {
        self.kind.severity(self.sanitizer).unwrap_or(match () {
            () if self.message.ends_with("null pointer") => Severity::Medium,
            () if self.is_write() => Severity::Critical,
            () => Severity::High,
        })
    }

    /// Each stack that a bug may have, with its title.
    pub fn stacks(&self) -> [(&'static str, &[Frame]); 4] {
        [
            ("Stack", &self.frames),
            ("Other access", &self.other_access),
            ("Freed", &self.freed),
            ("Allocated", &self.allocated),
        ]
    }

    pub fn is_survivable(&self) -> bool {
        self.kind.is_survivable(self.sanitizer)
    }

    pub fn is_write(&self) -> bool {
        self.message.starts_with("WRITE")
    }
}

/// One way to a finding's faulty line, with a case of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Way {
    #[serde(flatten)]
    pub bug: Bug,
    pub state: State,
    /// These follow from `bug` and from where the folder is, and are made when the finding is read.
    #[serde(skip_deserializing)]
    pub severity: Severity,
    #[serde(skip_deserializing)]
    pub input: PathBuf,
    #[serde(skip_deserializing)]
    pub report: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    pub faulty: bool,
}

/// Another sanitizer's name for a finding's bug.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub id: String,
    pub sanitizer: Sanitizer,
    pub kind: Kind,
    pub message: String,
}

impl Sighting {
    pub fn of(bug: Bug) -> Self {
        Self { id: bug.id, sanitizer: bug.sanitizer, kind: bug.kind, message: bug.message }
    }

    pub(crate) fn bug(&self) -> Bug {
        Bug { sanitizer: self.sanitizer, kind: self.kind.clone(), ..Bug::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Open,
    /// In a later build neither its inputs nor a search that starts from them show it.
    Fixed,
}

/// What running a finding's input again and again has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Analysis {
    /// How many fresh processes were tried, and how many of them showed the bug.
    pub tried: u32,
    pub reproduced: u32,
    pub original_size: usize,
    pub size: usize,
    /// The bytes of which some change loses the bug.
    pub needed: Bytes,
    /// The bytes that move the bad access, or change its size or the operands.
    pub driving: Bytes,
}

impl Analysis {
    pub fn is_flaky(&self) -> bool {
        self.reproduced < self.tried
    }

    /// How many clean runs show that the bug is gone. A flaky one would have shown ten times in as many,
    /// which leaves room for its rate to be known only roughly.
    pub fn tries_to_be_sure(&self) -> u32 {
        if self.is_flaky() { self.tried.saturating_mul(10) / self.reproduced.max(1) } else { 1 }
    }
}

/// A bug with an input that shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub bug: Bug,
    pub confirmed: bool,
    /// On disk it is relative to the finding's folder, like `report`, so that the folder can move.
    pub input: PathBuf,
    pub report: PathBuf,
    pub found_at_s: f64,
    pub found_at_exec: u64,
    /// The first input that showed the bug, once `input` is a smaller one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<PathBuf>,
    /// The inputs that must run before `input`, in the same process.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<PathBuf>,
    /// All ways to it, once there are several. `bug` and `input` are those of the gravest that is open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ways: Vec<Way>,
    /// The id of the first finding that overruns the same object in the same way, if there are several.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The programs of a project that reach it. Empty in the folder of one program.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
    /// Why the latest attempt to confirm or recheck it could not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unjudged: Option<String>,
    /// Whether it is still there, and a suppression of the user's covers it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suppressed: bool,
    #[serde(default)]
    pub severity: Severity,
    #[serde(default)]
    pub state: State,
    /// By the file that the latest campaign was given.
    #[serde(default)]
    pub accepted: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Sighting>,
    /// `None` while it waits for its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub analysis: Option<Analysis>,
    /// The build that `state` is true of.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub build: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invocation: Option<Invocation>,
    /// Commands for a shell. They hold the input's path, so they are made when the finding is read.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub debug: Option<String>,
}

impl Finding {
    /// Its own id, or one that the bug has had or would get.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        [self.bug.id.as_str(), self.bug.key()]
            .into_iter()
            .chain(self.also.iter().map(|also| also.id.as_str()))
    }

    /// The files of all its cases, its own first.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.input].into_iter().chain(&self.original).chain(self.ways.iter().map(|way| &way.input))
    }

    /// One word for lists.
    pub fn label(&self) -> &'static str {
        match self.state {
            State::Fixed => "fixed",
            State::Open if !self.confirmed => "unconfirmed",
            State::Open if self.suppressed => "suppressed",
            State::Open if self.accepted => "accepted",
            State::Open => "open",
        }
    }
}

/// How the campaign ran the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    /// An executable, or source files, as absolute paths.
    pub program: Vec<String>,
    /// `--sanitizers`, unless it is the default.
    pub sanitizers: Option<String>,
    pub timeout_ms: u64,
    pub memory_limit: u64,
    /// Of the file that `@@` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extension: Option<String>,
    /// The flags that widened the sandbox.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sandbox: Vec<String>,
    pub args: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub injects: bool,
}
