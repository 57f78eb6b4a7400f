//! The targets that the user chooses, from the command line to the program's blocks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use asiago_program::{Aim, Change, Chooser, Frame, Place, Program};

use super::text::read_text;
use crate::event::{Event, Events};

#[derive(Clone, Debug, Default)]
pub struct Chosen {
    /// Each is `FILE:LINE` or a function.
    pub targets: Vec<String>,
    /// In AFLGo's format.
    pub lists: Vec<PathBuf>,
    pub patches: Vec<PathBuf>,
    /// Sanitizer reports or gdb backtraces.
    pub reports: Vec<PathBuf>,
}

impl Chosen {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.lists.is_empty() && self.patches.is_empty() && self.reports.is_empty()
    }

    pub(crate) fn resolve(&self, model: &Program, events: &mut Events) -> Result<Aim> {
        if self.is_empty() {
            return Ok(Aim::default());
        }
        let read_source = |path: &str| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
        let mut chooser = Chooser::new(model, &read_source);
        // Traces go first, since their innermost frames matter most.
        for path in &self.reports {
            with_file("--stack", path, |text| chooser.add_report(&Frame::parse_report(text)))?;
        }
        for target in &self.targets {
            chooser.add_place(&Place::parse(target)).map_err(|why| anyhow!("--target {target}: {why}"))?;
        }
        for path in &self.lists {
            with_file("--targets-file", path, |text| chooser.add_list(&Place::parse_list(text)))?;
        }
        for path in &self.patches {
            with_file("--diff", path, |text| chooser.add_patch(&Change::parse_patch(text)))?;
        }
        let (aim, notes) = chooser.finish();
        notes.iter().for_each(|note| events(Event::Note(note)));
        Ok(aim)
    }
}

fn with_file(flag: &str, path: &Path, add: impl FnOnce(&[u8]) -> Result<(), String>) -> Result<()> {
    let text = read_text(path).context(flag.to_owned())?;
    add(&text).map_err(|why| anyhow!("{flag} {}: {why}", path.display()))
}
