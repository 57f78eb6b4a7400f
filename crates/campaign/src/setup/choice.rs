//! The targets that the user chooses, from the command line to the program's blocks.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use asiago_program::{Aim, Change, Chooser, Frame, Place, Program};
use serde::{Deserialize, Serialize};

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

    /// Whatever the program lacks is an error.
    pub(crate) fn resolve(&self, model: &Program, events: &mut Events) -> Result<Aim> {
        self.choose(model, Tolerance::None, events)
    }

    /// A patch may miss the program, and in a project all else may too. With nothing left, it fails with [`NotAimed`].
    pub(crate) fn resolve_to_fuzz(
        &self,
        model: &Program,
        is_in_project: bool,
        events: &mut Events,
    ) -> Result<Aim> {
        self.choose(model, if is_in_project { Tolerance::All } else { Tolerance::Patches }, events)
    }

    fn choose(&self, model: &Program, tolerance: Tolerance, events: &mut Events) -> Result<Aim> {
        if self.is_empty() {
            return Ok(Aim::default());
        }
        let read_source = |path: &str| {
            let bytes = Path::new(path).is_file().then(|| fs::read(path).ok())??;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let mut chooser = Chooser::new(model, &read_source);
        let mut misses = Vec::new();
        let mut check = |flag: String, added: Result<(), String>| match added {
            Err(why) if tolerance != Tolerance::All => bail!("{flag}: {why}"),
            added => {
                misses.extend(added.err().map(|why| format!("{flag}: {why}")));
                Ok(())
            }
        };
        let read = |flag: &str, path: &Path| {
            anyhow::Ok((format!("{flag} {}", path.display()), read_text(path).context(flag.to_owned())?))
        };
        // Traces go first, since their innermost frames matter most.
        for path in &self.reports {
            let (flag, text) = read("--stack", path)?;
            check(flag, chooser.add_report(&Frame::parse_report(&text)))?;
        }
        for target in &self.targets {
            check(format!("--target {target}"), chooser.add_place(&Place::parse(target)))?;
        }
        for path in &self.lists {
            let (flag, text) = read("--targets-file", path)?;
            check(flag, chooser.add_list(&Place::parse_list(&text)))?;
        }
        let mut altering = None;
        for path in &self.patches {
            let (flag, text) = read("--diff", path)?;
            let changes = [Change::parse_patch(&text), Change::parse_files_without_lines(&text)].concat();
            if let Err(why) = chooser.add_patch(&changes) {
                let is_patch = !changes.is_empty() || Change::is_patch_without_hunks(&text);
                ensure!(is_patch && tolerance != Tolerance::None, "{flag}: {why}");
                altering = altering.or(changes.into_iter().find(|change| chooser.may_be_altered_by(change)));
            }
        }
        let (aim, mut notes) = chooser.finish();
        match altering {
            _ if !aim.waypoints.is_empty() || tolerance == Tolerance::None => notes.extend(misses),
            Some(Change { file, .. }) => notes.push(format!(
                "the patch changes no line with code, but what it changes in {file} may alter the program, \
                 so all of it is searched"
            )),
            None if !misses.is_empty() => bail!(NotAimed::Absent(misses.join("\n"))),
            None if !self.patches.is_empty() => bail!(NotAimed::Untouched),
            None => {}
        }
        notes.iter().for_each(|note| events(Event::Note(note)));
        Ok(aim)
    }
}

/// Which of the things chosen the program may lack.
#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    None,
    Patches,
    All,
}

/// Why a campaign has not started: the program has nothing of what was chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NotAimed {
    Untouched,
    Absent(String),
}

impl fmt::Display for NotAimed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Untouched => "the patch changes none of its code",
            Self::Absent(why) => why,
        })
    }
}
