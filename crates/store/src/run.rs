//! Which program a campaign ran, and how.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::folder::{CORPUS, FINDINGS, MARKER, Marker, read_finding, read_json};
use crate::{Finding, Folder, Identity, Invocation};

const RUN: &str = "run.json";
/// It does not share the store's staging folder, whose files belong to the campaign's threads.
const STAGED: &str = ".asiago-run";

/// What a later command needs to run the program as the latest campaign did. `None` is the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The current folder at the time.
    pub directory: String,
    pub args: Vec<Argument>,
    /// The paths in `args` that led to something.
    pub files: Vec<String>,
    /// As `--sanitizers` takes them, and likewise for the next two.
    pub sanitizers: Option<String>,
    pub metadata: Option<String>,
    pub reset: Option<String>,
    pub injects: bool,
    pub timeout_ms: Option<u64>,
    pub memory_limit: Option<u64>,
    /// Of the file that `@@` names.
    pub extension: Option<String>,
    /// The flags that widened the sandbox, with absolute paths.
    pub sandbox: Vec<String>,
    pub options: Vec<SanitizerOption>,
    pub program: Identity,
}

/// Text, unless it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Argument {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<OsString> for Argument {
    fn from(argument: OsString) -> Self {
        argument.into_string().map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }
}

impl From<Argument> for OsString {
    fn from(argument: Argument) -> Self {
        match argument {
            Argument::Text(text) => text.into(),
            Argument::Bytes(bytes) => Self::from_vec(bytes),
        }
    }
}

/// One `name=value` of `ASAN_OPTIONS` or its kin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SanitizerOption {
    pub variable: String,
    pub name: String,
    pub value: String,
    /// Of the suppression file that `value` names, for a machine that lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<String>,
}

impl Run {
    /// Call it only while a campaign of this process holds the folder.
    pub fn save(&self, root: &Path) -> Result<()> {
        let write = || -> io::Result<()> {
            fs::write(root.join(STAGED), serde_json::to_string_pretty(self)? + "\n")?;
            fs::rename(root.join(STAGED), root.join(RUN))
        };
        write().with_context(|| format!("cannot write {}", root.join(RUN).display()))
    }

    /// Takes what a finding says of the campaign that last saw it.
    pub fn follow(&mut self, invocation: Invocation) {
        self.args = invocation.args.into_iter().map(Argument::Text).collect();
        self.sanitizers = invocation.sanitizers;
        self.timeout_ms = Some(invocation.timeout_ms).filter(|&limit| limit > 0);
        self.memory_limit = Some(invocation.memory_limit).filter(|&limit| limit > 0);
        self.extension = invocation.extension;
        self.injects = invocation.injects;
        self.sandbox = invocation.sandbox;
    }
}

impl Folder {
    /// Like [`open`](Self::open), but it passes over a damaged marker, which a campaign repairs.
    pub fn open_to_resume(root: &Path) -> Result<Self> {
        match read_json::<Marker>(&root.join(MARKER)) {
            Ok(_) => Self::open(root),
            Err(_) => Ok(Self { root: root.to_owned() }),
        }
    }

    /// `None` if the campaign left no record.
    pub fn run(&self) -> Result<Option<Run>> {
        let path = self.root.join(RUN);
        path.exists().then(|| read_json(&path)).transpose()
    }

    /// As much of it as the findings, the status and the coverage tell.
    pub fn infer_run(&self) -> Result<Run> {
        let (findings, status) = (self.findings()?.0, self.written_status().unwrap_or_default());
        let mut run = Run::default();
        if let Some(invocation) = findings.iter().rev().find_map(|finding| finding.invocation.clone()) {
            run.follow(invocation);
        }
        if !status.sanitizers.is_empty() {
            run.sanitizers = Some(status.sanitizers.join(","));
        }
        run.program = self.infer_identity(status.program, &findings);
        Ok(run)
    }

    /// The output folder that a path lies in, at most as deep as a finding's files do.
    pub fn around(path: &Path) -> Option<(&Path, Place)> {
        let root = path.ancestors().take(7).find(|root| Self::is_ours(root))?;
        let mut steps = path.strip_prefix(root).ok()?.iter();
        let place = match (steps.next(), steps.next()) {
            (None, _) => Place::Whole,
            (Some(first), None) if first == FINDINGS => Place::Whole,
            (Some(first), Some(id)) if first == FINDINGS => {
                let finding = read_finding(&root.join(FINDINGS).join(id));
                finding.map_or(Place::Whole, |finding| Place::Finding(Box::new(finding)))
            }
            (Some(first), _) if first == CORPUS => Place::Corpus,
            _ => return None,
        };
        Some((root, place))
    }
}

/// Which part of an output folder a path names.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Whole,
    Finding(Box<Finding>),
    Corpus,
}
