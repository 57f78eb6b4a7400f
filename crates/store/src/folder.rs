//! The layout of an output folder, and reading it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::case::{INPUT, ORIGINAL, REPORT};
use crate::inputs::{cannot_read, entries, file_name, read_file};
use crate::{Case, Coverage, Finding, Input, Sample, Status, cause, read_inputs};

/// Goes up when an older asiago would misread the folder.
pub(crate) const FORMAT: u32 = 1;

pub(crate) const MARKER: &str = "asiago.json";
pub(crate) const STATUS: &str = "status.json";
pub(crate) const CORPUS: &str = "corpus";
pub(crate) const FINDINGS: &str = "findings";
pub(crate) const FINDING: &str = "finding.json";
pub(crate) const WAYS: &str = "ways";
pub(crate) const HISTORY: &str = "history.jsonl";
pub(crate) const COVERAGE: &str = "coverage.json";
pub(crate) const SOURCES: &str = "sources";
pub(crate) const CLOSEST: &str = "closest";

#[derive(Serialize, Deserialize)]
pub(crate) struct Marker {
    pub format: u32,
}

/// A file or a finding's folder that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub path: PathBuf,
    pub why: String,
}

/// An output folder, open for reading. A campaign may be running in it.
#[derive(Clone, Debug)]
pub struct Folder {
    pub(crate) root: PathBuf,
}

impl Folder {
    pub fn is_ours(root: &Path) -> bool {
        root.join(MARKER).is_file()
    }

    pub fn open(root: &Path) -> Result<Self> {
        let name = root.display();
        ensure!(root.exists(), "{name} does not exist; name the folder that `asiago fuzz` wrote to");
        ensure!(Self::is_ours(root), "{name} is not an output folder of asiago: it has no {MARKER}");
        let Marker { format } = read_json(&root.join(MARKER)).with_context(|| {
            format!("{name}/{MARKER} is damaged; start a new folder with `--seeds {name}/{CORPUS}`")
        })?;
        if format > FORMAT {
            bail!("{name} has format {format}, and this asiago reads up to {FORMAT}; use a newer asiago");
        }
        Ok(Self { root: root.to_owned() })
    }

    /// As last written, but with the corpus and the findings counted now.
    pub fn status(&self) -> Result<Status> {
        let mut status = self.written_status()?;
        let (findings, _) = self.findings()?;
        status.corpus = entries(&self.root.join(CORPUS))?.len();
        status.count_findings(&findings);
        Ok(status)
    }

    pub(crate) fn written_status(&self) -> Result<Status> {
        let path = self.root.join(STATUS);
        let status = if path.exists() { read_json(&path)? } else { Status::default() };
        ensure!(status.is_plausible(), "{} holds figures that no campaign reaches", path.display());
        Ok(status)
    }

    /// The findings in the order of their discovery, and those that cannot be read.
    pub fn findings(&self) -> Result<(Vec<Finding>, Vec<Damage>)> {
        let (mut findings, mut damaged) = (Vec::new(), Vec::new());
        for path in entries(&self.root.join(FINDINGS))? {
            match read_finding(&path) {
                Ok(finding) => findings.push(finding),
                Err(error) => damaged.push(Damage { path, why: format!("{error:#}") }),
            }
        }
        findings.sort_by(|a, b| a.found_at_s.total_cmp(&b.found_at_s));
        cause::assign(&mut findings);
        Ok((findings, damaged))
    }

    /// Oldest first. A line that a crash of the machine has damaged is left out.
    pub fn history(&self) -> Result<Vec<Sample>> {
        let path = self.root.join(HISTORY);
        let bytes = if path.exists() { read_file(path)?.bytes } else { Vec::new() };
        Ok(bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// `None` until a campaign has measured it.
    pub fn coverage(&self) -> Result<Option<Coverage>> {
        let path = self.root.join(COVERAGE);
        path.exists().then(|| read_json(&path)).transpose()
    }

    /// The copy of a source file.
    pub fn source(&self, sha1: &str) -> Option<Vec<u8>> {
        self.named_by_hash(SOURCES, sha1)
    }

    /// The SHA-1 of each corpus input, in order.
    pub fn corpus_names(&self) -> Result<Vec<String>> {
        Ok(entries(&self.root.join(CORPUS))?.iter().map(|path| file_name(path)).collect())
    }

    pub fn corpus_input(&self, sha1: &str) -> Option<Vec<u8>> {
        self.named_by_hash(CORPUS, sha1)
    }

    /// The input of a check that came close to failing.
    pub fn closest_input(&self, sha1: &str) -> Option<Vec<u8>> {
        self.named_by_hash(CLOSEST, sha1)
    }

    pub fn closest_inputs(&self) -> Result<Vec<Vec<u8>>> {
        let paths = entries(&self.root.join(CLOSEST))?;
        Ok(paths.iter().filter_map(|path| self.closest_input(&file_name(path))).collect())
    }

    fn named_by_hash(&self, folder: &str, sha1: &str) -> Option<Vec<u8>> {
        let is_hash = sha1.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hash.then(|| fs::read(self.root.join(folder).join(sha1)).ok())?
    }

    /// The corpus, then the inputs of each finding.
    pub fn inputs(&self) -> Result<Vec<Input>> {
        let corpus = self.root.join(CORPUS);
        let mut inputs = if corpus.is_dir() { read_inputs(&corpus)? } else { Vec::new() };
        for finding in self.findings()?.0 {
            for path in finding.earlier.iter().chain(finding.inputs()) {
                inputs.push(read_file(path.clone())?);
            }
        }
        Ok(inputs)
    }
}

pub(crate) fn read_finding(folder: &Path) -> Result<Finding> {
    let mut finding: Finding = read_json(&folder.join(FINDING))?;
    ensure!(finding.bug.id == file_name(folder), "its id is not the name of its folder");
    // The stored paths are not followed: an edited file must not send us outside the folder.
    finding.input = folder.join(INPUT);
    finding.report = folder.join(REPORT);
    ensure!(finding.input.is_file(), "its input is missing");
    finding.original = Some(folder.join(ORIGINAL)).filter(|path| path.is_file());
    finding.earlier = Case::earlier_files(&finding.input)?;
    finding.severity = finding.bug.severity();
    for way in &mut finding.ways {
        let home = folder.join(WAYS).join(checked_id(&way.bug.way)?);
        (way.input, way.report, way.severity) = (home.join(INPUT), home.join(REPORT), way.bug.severity());
        ensure!(way.input.is_file(), "the input of one of its ways is missing");
    }
    (finding.reproduce, finding.debug) =
        finding.invocation.as_ref().map(|invocation| invocation.commands(&finding)).unzip();
    Ok(finding)
}

/// An id names a folder, and must not lead out of ours.
pub(crate) fn checked_id(id: &str) -> Result<&str> {
    ensure!(!id.is_empty() && id.bytes().all(|digit| digit.is_ascii_hexdigit()), "{id:?} is not an id");
    Ok(id)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).with_context(|| cannot_read(path))?;
    serde_json::from_slice(&bytes).with_context(|| cannot_read(path))
}
