//! What a campaign is asked to do.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use asiago_engine::Part;
use asiago_fleet::Server;
use asiago_store::Policy;
use serde::{Deserialize, Serialize};

use crate::setup::{Chosen, RunSettings, Wanted};
use crate::turns::Turns;

#[derive(Clone, Debug)]
pub struct FuzzSettings {
    pub run: RunSettings,
    /// The program as the user named it, for the commands that reproduce a finding.
    pub program_files: Vec<PathBuf>,
    pub policy: Policy,
    pub seeds: Vec<PathBuf>,
    pub out: PathBuf,
    /// Workers, at least one.
    pub jobs: usize,
    pub fleet: Option<Fleet>,
    pub time: Option<Duration>,
    pub runs: Option<u64>,
    pub stop_on_finding: bool,
    /// Set it to end the campaign in good order.
    pub interrupt: Arc<AtomicBool>,
    pub seed: u64,
    pub dictionaries: Vec<PathBuf>,
    pub max_len: Option<usize>,
    /// Whose checks are targets; `None` means those of the sanitizers in use.
    pub guide_by: Option<Wanted>,
    pub chosen: Chosen,
    pub without: Vec<Part>,
    pub sanitize: Sanitize,
    /// Whether new corpus entries also run under the stock sanitizer.
    pub cross_check: bool,
    pub recording: Option<Recording>,
    /// The output folder of a running `afl-fuzz`, to exchange inputs with.
    pub afl_sync: Option<PathBuf>,
    /// Whether findings are studied and coverage is surveyed, for whoever reads the output folder.
    pub explains: bool,
    /// For one program of a project, whose workers search only when they are given a turn.
    pub turns: Option<Arc<Turns>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Time,
    Runs,
    Finding,
    Interrupt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sanitize {
    /// Address and leak always, memory and type lazily, and undefined by its cost.
    Auto,
    Always,
    Lazy,
}

#[derive(Clone, Debug)]
pub struct Recording {
    /// It must be new or empty.
    pub folder: PathBuf,
    pub count: usize,
}

#[derive(Clone, Debug)]
pub struct Fleet {
    pub server: Server,
    /// Machines with the same name work together. `None` means the program's.
    pub name: Option<String>,
}
