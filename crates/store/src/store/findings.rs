//! Writing findings. A case is on disk before anything names it, and leaves only after that has changed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Durability, STAGING, Store, cannot_write, json};
use crate::case::{EARLIER, INPUT, ORIGINAL, REPORT};
use crate::folder::{FINDING, FINDINGS, WAYS, checked_id, read_finding};
use crate::inputs::read_file;
use crate::{Case, Finding};

impl Store {
    /// Stores a finding with its case and report, in place of those that one of the same id has.
    pub fn save_finding(&self, finding: &mut Finding, case: &Case, report: &str) -> Result<()> {
        let home = self.finding_folder(&finding.bug.id)?;
        self.fill(&home, |folder| {
            self.save_case(folder, case, report)?;
            self.publish_finding(folder, finding)
        })?;
        *finding = read_finding(&home)?;
        Ok(())
    }

    /// Stores the case of one way to a finding, which may list it afterwards.
    pub fn save_way(&self, id: &str, way: &str, case: &Case, report: &str) -> Result<()> {
        let ways = self.finding_folder(id)?.join(WAYS);
        fs::create_dir_all(&ways).with_context(|| cannot_write(&ways))?;
        self.fill(&ways.join(checked_id(way)?), |folder| self.save_case(folder, case, report))
    }

    /// Writes a stored finding's fields again, and reads back those that follow from others.
    pub fn update_finding(&self, finding: &mut Finding) -> Result<()> {
        let home = self.finding_folder(&finding.bug.id)?;
        self.publish_finding(&home, finding)?;
        *finding = read_finding(&home)?;
        Ok(())
    }

    pub fn replace_report(&self, id: &str, report: &str) -> Result<()> {
        self.publish(&self.finding_folder(id)?.join(REPORT), report.as_bytes(), Durability::Kill)
    }

    /// The first input is kept as the original.
    pub fn replace_input(&self, id: &str, input: &[u8]) -> Result<()> {
        let home = self.finding_folder(id)?;
        if !home.join(ORIGINAL).exists() {
            self.publish(&home.join(ORIGINAL), &read_file(home.join(INPUT))?.bytes, Durability::PowerLoss)?;
        }
        self.publish(&home.join(INPUT), input, Durability::PowerLoss)
    }

    pub fn remove_finding(&self, id: &str) -> Result<()> {
        self.remove(&self.finding_folder(id)?)
    }

    /// A new folder appears whole. An old one is written in place.
    fn fill(&self, home: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        if home.exists() {
            return write(home);
        }
        let staged = self.staged_folder(home);
        fs::create_dir_all(&staged).with_context(|| cannot_write(&staged))?;
        write(&staged)?;
        fs::rename(&staged, home).with_context(|| cannot_write(home))
    }

    fn save_case(&self, folder: &Path, case: &Case, report: &str) -> Result<()> {
        self.remove(&folder.join(EARLIER))?;
        if !case.earlier.is_empty() {
            let digits = case.earlier.len().to_string().len();
            self.fill(&folder.join(EARLIER), |earlier| {
                (1..).zip(&case.earlier).try_for_each(|(number, input)| {
                    self.publish(&earlier.join(format!("{number:0digits$}")), input, Durability::Kill)
                })
            })?;
        }
        self.publish(&folder.join(INPUT), &case.input, Durability::PowerLoss)?;
        self.publish(&folder.join(REPORT), report.as_bytes(), Durability::Kill)?;
        let original = folder.join(ORIGINAL);
        if original.exists() {
            fs::remove_file(&original).with_context(|| cannot_write(folder))
        } else {
            Ok(())
        }
    }

    fn publish_finding(&self, folder: &Path, finding: &Finding) -> Result<()> {
        let mut stored = Finding {
            confirmed: finding.bug.confirmed_by.is_some(),
            input: INPUT.into(),
            report: REPORT.into(),
            original: folder.join(ORIGINAL).exists().then(|| ORIGINAL.into()),
            earlier: Vec::new(),
            cause: None,
            severity: finding.bug.severity(),
            reproduce: None,
            debug: None,
            ..finding.clone()
        };
        for way in &mut stored.ways {
            let home = Path::new(WAYS).join(&way.bug.way);
            (way.input, way.report, way.severity) = (home.join(INPUT), home.join(REPORT), way.bug.severity());
        }
        self.publish(&folder.join(FINDING), &json(&stored)?, Durability::Kill)
    }

    /// The folder goes as a whole.
    fn remove(&self, folder: &Path) -> Result<()> {
        if !folder.exists() {
            return Ok(());
        }
        let staged = self.staged_folder(folder);
        fs::rename(folder, &staged)
            .and_then(|()| fs::remove_dir_all(&staged))
            .with_context(|| cannot_write(folder))
    }

    fn staged_folder(&self, home: &Path) -> PathBuf {
        self.folder.root.join(STAGING).join(home.file_name().unwrap_or_default())
    }

    fn finding_folder(&self, id: &str) -> Result<PathBuf> {
        Ok(self.folder.root.join(FINDINGS).join(checked_id(id)?))
    }
}
