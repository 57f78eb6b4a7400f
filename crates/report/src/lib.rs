//! HTML, SARIF and lcov from an output folder. Runs nothing, and reads nothing outside that folder.

#![forbid(unsafe_code)]

mod html;
mod lcov;
mod merge;
mod sarif;
pub mod words;

use std::path::{Path, PathBuf};

use anyhow::Result;
use asiago_store::{Coverage, Damage, Finding, Folder, Sample, State, Status};

pub use html::html;
pub use lcov::lcov;
pub use merge::{Measured, lines_run, merge, plain_path};
pub use sarif::sarif;

/// What the folder held when it was read.
pub struct Campaign {
    /// Its own, or those of a project's programs.
    folders: Vec<Folder>,
    /// Empty unless it is a project.
    programs: Vec<Status>,
    status: Status,
    /// Open before fixed, then the most severe first.
    findings: Vec<Finding>,
    history: Vec<Sample>,
    /// `None` until a campaign has measured it.
    pub coverage: Option<Coverage>,
    pub damaged: Vec<Damage>,
    /// Source files under it are named relative to it.
    root: PathBuf,
}

impl Campaign {
    pub fn read(out: &Path, source_root: &Path) -> Result<Self> {
        let folder = Folder::open(out)?;
        let (mut findings, damaged) = folder.findings()?;
        sort(&mut findings);
        let (status, mut history) = (folder.status()?, folder.history()?);
        history.retain(|sample| sample.elapsed_s < status.elapsed_s);
        history.push(status.sample());
        Ok(Self {
            coverage: folder.coverage()?,
            folders: vec![folder],
            programs: Vec::new(),
            status,
            findings,
            history,
            damaged,
            root: source_root.into(),
        })
    }

    /// `status`, `findings` and `coverage` are those of all programs together.
    pub fn of_project(
        programs: Vec<(Folder, Status)>,
        status: Status,
        (mut findings, damaged): (Vec<Finding>, Vec<Damage>),
        coverage: Option<Coverage>,
        source_root: &Path,
    ) -> Self {
        sort(&mut findings);
        let (folders, programs) = programs.into_iter().unzip();
        let root = source_root.into();
        Self { folders, programs, status, findings, history: Vec::new(), coverage, damaged, root }
    }

    fn relative<'a>(&self, file: &'a str) -> &'a str {
        Path::new(file).strip_prefix(&self.root).ok().and_then(Path::to_str).unwrap_or(file)
    }
}

fn sort(findings: &mut [Finding]) {
    findings.sort_by_key(|finding| {
        (
            finding.state == State::Fixed,
            !finding.confirmed,
            finding.accepted,
            std::cmp::Reverse(finding.severity),
        )
    });
}
