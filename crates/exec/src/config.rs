//! How a program is to be run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Sandbox;

/// How the process is made clean for the next input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reset {
    Snapshot,
    Fork,
    None,
}

/// Where the sanitizer keeps what it knows about memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metadata {
    Tree,
    MinShadow,
    Stock,
}

/// Gives the executable for a kind of metadata, deriving it if need be.
pub type Executables = Arc<dyn Fn(Metadata) -> anyhow::Result<PathBuf> + Send + Sync>;

/// Hears of each file that a run loads with `dlopen`. Its error is the batch's.
pub type OnLoad = Arc<dyn Fn(&Path) -> anyhow::Result<()> + Send + Sync>;

/// The program that the executables were derived from.
#[derive(Clone, Default)]
pub struct Origin {
    /// Their `argv[0]`.
    pub path: Option<PathBuf>,
    pub on_load: Option<OnLoad>,
}

#[derive(Clone)]
pub struct Config {
    pub executables: Executables,
    pub origin: Origin,
    /// Each `@@` stands for the input file. A program with `main` and no `@@` reads standard input.
    pub args: Vec<OsString>,
    /// Added to the environment. Sanitizer options are read from `ASAN_OPTIONS` and its kin, as usual.
    pub env: Vec<(OsString, OsString)>,
    /// `None` lets the executor choose.
    pub metadata: Option<Metadata>,
    /// `None` lets the executor choose. Where a snapshot cannot work, it falls back to fork either way.
    pub reset: Option<Reset>,
    /// Whether runs may start at a checkpoint, where one pays.
    pub checkpoint: bool,
    pub timeout: Duration,
    /// Bytes that one input may hold at a time.
    pub memory_limit: u64,
    pub detect_leaks: bool,
    pub sandbox: Sandbox,
    /// Once set, a batch ends early.
    pub stop: Arc<AtomicBool>,
}

/// A choice of the executor, with its reason in words for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice<T> {
    pub value: T,
    pub why: String,
}

/// What the runs have cost so far, start-up aside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Of the program's processes.
    pub cpu: Duration,
    pub page_faults: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.cpu += more.cpu;
        self.page_faults += more.page_faults;
    }
}
