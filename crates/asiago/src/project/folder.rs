//! A project's output folder: a record, and an ordinary output folder for each program.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use asiago_report::{Campaign, Measured};
use asiago_store::{Coverage, Damage, Finding, Folder, Policy, Status};
use serde::{Deserialize, Serialize};

use super::findings;
use super::programs::{Program, name_of};
use crate::terminal::{quoted, tell};
use crate::units::count;

const RECORD: &str = "asiago-project.json";
const STAGED: &str = ".asiago-project.new";
const LOCK: &str = ".asiago-lock";
/// Goes up when an older asiago would misread the folder.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    format: u32,
    pub starts: u64,
    /// By the clock, over all starts.
    pub elapsed_s: f64,
    pub workers: usize,
    pub seed: u64,
    pub programs: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub path: PathBuf,
    /// The latest start in which it ran.
    pub start: u64,
    /// Why it failed when it was last tried.
    pub error: Option<String>,
}

pub struct ProjectFolder {
    pub root: PathBuf,
    pub record: Record,
    /// The kernel releases it when the process ends.
    _lock: Option<File>,
}

impl ProjectFolder {
    pub fn is_one(root: &Path) -> bool {
        root.join(RECORD).is_file()
    }

    pub fn can_hold(name: &str) -> bool {
        !["", RECORD, STAGED, LOCK, "asiago.json", "report.html"].contains(&name)
    }

    pub fn open(root: &Path) -> Result<Self> {
        let path = root.join(RECORD);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        // All that matters is in the programs' folders.
        let record: Record = serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            tell(&format!("note: {} is damaged, and is done without: {error}", path.display()));
            Record::default()
        });
        ensure!(
            record.format <= FORMAT,
            "{} has format {}, and this asiago reads up to {FORMAT}; use a newer asiago",
            root.display(),
            record.format
        );
        Ok(Self { root: root.into(), record, _lock: None })
    }

    /// Creates the folder or opens it, for this process alone to write to.
    pub fn take(root: &Path) -> Result<Self> {
        let shown = root.display();
        ensure!(
            !Folder::is_ours(root),
            "{shown} is the output folder of one program; choose another with --out, and move this one into \
             that under its program's name to go on from it"
        );
        ensure!(root.is_dir() || !root.exists(), "{shown} is not a folder; choose another with --out");
        let is_ours = |path: &PathBuf| Folder::is_ours(path) || [LOCK, STAGED].contains(&&*name_of(path));
        ensure!(
            Self::is_one(root) || entries(root).iter().all(is_ours),
            "{shown} is not empty and is not an output folder of asiago; choose another with --out"
        );
        let lock = fs::create_dir_all(root).and_then(|()| File::create(root.join(LOCK)));
        let lock = lock.with_context(|| format!("cannot write {shown}"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "{shown} is in use by another `asiago fuzz`; stop that one, or choose another folder with --out"
                )
            }
            Err(TryLockError::Error(error)) => return Err(error).context(format!("cannot lock {shown}")),
        }
        let record = if Self::is_one(root) { Self::open(root)?.record } else { Record::default() };
        Ok(Self { root: root.into(), record: Record { format: FORMAT, ..record }, _lock: Some(lock) })
    }

    pub fn save(&self) -> Result<()> {
        let (staged, path) = (self.root.join(STAGED), self.root.join(RECORD));
        let bytes = serde_json::to_vec_pretty(&self.record)?;
        File::create(&staged)
            .and_then(|mut file| file.write_all(&bytes))
            .and_then(|()| fs::rename(&staged, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Of the programs that have a folder in `root`, if that is a project's.
    pub fn names(root: &Path) -> Vec<String> {
        let folders = entries(root).into_iter().filter(|path| Self::is_one(root) && Folder::is_ours(path));
        folders.map(|path| name_of(&path)).collect()
    }

    fn folders(&self) -> Result<Vec<(String, Folder)>> {
        let open = |name: String| Folder::open(&self.root.join(&name)).map(|folder| (name, folder));
        Self::names(&self.root).into_iter().map(open).collect()
    }

    /// One program's, as its own campaign has them.
    pub fn findings_of(&self, name: &str) -> Result<(Vec<Finding>, Vec<Damage>)> {
        let (mut findings, damaged) = Folder::open(&self.root.join(name))?.findings()?;
        findings.iter_mut().for_each(|finding| finding.programs = vec![name.into()]);
        Ok((findings, damaged))
    }

    pub fn findings(&self) -> Result<(Vec<Finding>, Vec<Damage>)> {
        let (mut all, mut all_damaged) = (Vec::new(), Vec::new());
        for name in Self::names(&self.root) {
            let (findings, damaged) = self.findings_of(&name)?;
            all.extend(findings);
            all_damaged.extend(damaged);
        }
        Ok((findings::merge(all), all_damaged))
    }

    pub fn statuses(&self) -> Result<Vec<Status>> {
        let status = |(program, folder): (String, Folder)| Ok(Status { program, ..folder.status()? });
        self.folders()?.into_iter().map(status).collect()
    }

    /// Edges and targets are added up, so code that several programs have counts for each.
    pub fn total(&self, programs: &[Status], findings: &[Finding]) -> Status {
        let Record { starts, elapsed_s, workers, seed, .. } = self.record;
        let program = count(programs.len(), "program");
        let mut total = Status { program, starts, elapsed_s, workers, seed, ..Status::default() };
        for one in programs {
            total.execs = total.execs.saturating_add(one.execs);
            total.input_bytes = total.input_bytes.saturating_add(one.input_bytes);
            total.corpus += one.corpus;
            total.edges_covered += one.edges_covered;
            total.edges_total += one.edges_total;
            total.targets_reached += one.targets_reached;
            total.targets_total += one.targets_total;
            total.advice.extend(one.advice.iter().map(|advice| format!("{}: {advice}", one.program)));
            let new: Vec<_> =
                one.sanitizers.iter().filter(|it| !total.sanitizers.contains(it)).cloned().collect();
            total.sanitizers.extend(new);
        }
        let kinds = |of: fn(&Status) -> &str| {
            let mut kinds: Vec<_> = programs.iter().map(of).filter(|kind| !kind.is_empty()).collect();
            kinds.sort_unstable();
            kinds.dedup();
            kinds.join(",")
        };
        (total.metadata, total.reset) = (kinds(|one| &one.metadata), kinds(|one| &one.reset));
        total.count_findings(findings);
        let failing = |finding: &&Finding| {
            let has_any = |one: &Status| one.findings_failing > 0 && finding.programs.contains(&one.program);
            finding.label() == "open" && programs.iter().any(has_any)
        };
        let most = programs.iter().map(|one| one.findings_failing).sum();
        total.findings_failing = findings.iter().filter(failing).count().min(most);
        total
    }

    /// A sentence for each program that failed when it was last tried.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        let entries = self.record.programs.iter().filter(|(_, entry)| entry.path.exists());
        entries.filter_map(|(name, entry)| {
            Some(format!("{name} could not be fuzzed: {}", entry.error.as_ref()?))
        })
    }

    /// `None` until a campaign has measured any.
    pub fn coverage(&self) -> Result<Option<Coverage>> {
        let mut parts = Vec::new();
        for (name, folder) in self.folders()? {
            let recency = self.record.programs.get(&name).map_or(0, |entry| entry.start);
            parts.extend(folder.coverage()?.map(|coverage| Measured { coverage, recency }));
        }
        Ok((!parts.is_empty()).then(|| asiago_report::merge(&parts)))
    }

    pub fn campaign(&self, source_root: &Path) -> Result<Campaign> {
        let (statuses, findings) = (self.statuses()?, self.findings()?);
        let mut total = self.total(&statuses, &findings.0);
        total.advice.extend(self.failures());
        let programs = self.folders()?.into_iter().map(|(_, folder)| folder).zip(statuses).collect();
        Ok(Campaign::of_project(programs, total, findings, self.coverage()?, source_root))
    }

    /// Tells of the programs that have a folder and are not among `programs`. Returns an error for each that has
    /// vanished from among the folders in `paths` with a finding that fails, which nothing can judge now.
    pub fn check_absent(
        &self,
        programs: &[Program],
        paths: &[PathBuf],
        policy: &Policy,
    ) -> Result<Vec<String>> {
        let mut errors = Vec::new();
        for name in Self::names(&self.root) {
            if programs.iter().any(|program| program.name == name) {
                continue;
            }
            let is_gone = paths.iter().any(|path| path.is_dir())
                && self.record.programs.get(&name).is_none_or(|entry| !entry.path.exists());
            let open = |finding: &&Finding| findings::fails(policy, finding);
            let remedy = format!("if it is gone for good, delete {}", quoted(&self.root.join(&name)));
            match self.findings_of(&name)?.0.iter().filter(open).count() {
                _ if !is_gone => tell(&format!("note: {name} is not named, so its results stay as they are")),
                0 => tell(&format!("note: {name} is no longer there; {remedy}")),
                open => errors.push(format!(
                    "{name} is no longer there, so its {} cannot be judged; build it, or {remedy}",
                    count(open, "open finding")
                )),
            }
        }
        Ok(errors)
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
