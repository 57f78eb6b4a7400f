//! Project mode: several programs with one budget, one list of findings and one report.
//!
//! Each program's campaign is an `asiago` process of its own, a *member*, since sanitizer options live in the
//! environment and one program's failure must not end the others. Members stay alive and wait between turns.

mod companions;
mod findings;
mod folder;
mod fuzz;
mod group;
pub mod member;
mod process;
mod programs;
mod replay;
mod scheduler;
mod session;
mod table;

use std::path::{Path, PathBuf};

use asiago_variant::is_source;

pub use self::folder::ProjectFolder;
pub use self::fuzz::fuzz;
pub use self::replay::{is_project_replay, replay};
pub use self::table::status;

/// One program of a project, into that project's folder, is a project too.
pub fn is_project(programs: &[PathBuf], out: &Path) -> bool {
    !programs.iter().any(|path| is_source(path) && !path.is_dir())
        && (programs.len() > 1 || programs.iter().any(|path| path.is_dir()) || ProjectFolder::is_one(out))
}
