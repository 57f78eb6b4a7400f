//! Which programs the paths of a command line name.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use asiago_store::identity::HARNESS;
use asiago_variant::{Captured, is_captured_library};

use super::companions;
use super::folder::ProjectFolder;
use crate::terminal::tell;

const USAGE: &str = "seeds follow --seeds, and the program's own arguments follow --";

#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    pub path: PathBuf,
}

/// In the order of their names. One that cannot be opened is among them if it is meant to be fuzzed, so that it
/// fails when it is started. `known` are the names that the project has had so far.
pub fn find(paths: &[PathBuf], known: &[String]) -> Result<Vec<Program>> {
    let mut found = Vec::new();
    // A pattern such as `build/fuzz_*` takes in the dictionaries and the seeds.
    for path in paths.iter().filter(|path| !paths.iter().any(|program| companions::is_of(path, program))) {
        if path.is_dir() {
            found.extend(in_folder(path, known)?);
            continue;
        }
        if !is_elf(path) && !known.contains(&name_of(path)) {
            Captured::open(path)
                .with_context(|| format!("unexpected argument {} ({USAGE})", path.display()))?;
        }
        found.push(path.clone());
    }
    let mut programs: Vec<_> = found.into_iter().map(|path| Program { name: name_of(&path), path }).collect();
    programs.sort_by(|a, b| a.name.cmp(&b.name));
    programs.dedup_by(|a, b| a.name == b.name && a.path.canonicalize().ok() == b.path.canonicalize().ok());
    if let Some(pair) = programs.windows(2).find(|pair| pair[0].name == pair[1].name) {
        bail!(
            "{} and {} have one name, and each program needs its own in the output folder; rename one",
            pair[0].path.display(),
            pair[1].path.display()
        );
    }
    for Program { name, path } in &programs {
        ensure!(
            ProjectFolder::can_hold(name) && path.to_str().is_some(),
            "{} cannot have a folder under that name; rename it",
            path.display()
        );
    }
    Ok(programs)
}

fn in_folder(folder: &Path, known: &[String]) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).and_then(|list| list.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listing.with_context(|| format!("cannot read {}", folder.display()))?;
    files.retain(|path| path.is_file() && !name_of(path).starts_with('.') && !is_library(path));
    files.sort();

    let (mut harnesses, mut tools, mut foreign) = (Vec::new(), Vec::new(), Vec::new());
    for path in files {
        let is_wanted = known.contains(&name_of(&path)) || companions::has_any(&path);
        match Captured::open(&path) {
            Ok(program) if is_wanted || program.has_symbol(HARNESS) => harnesses.push(path),
            Ok(_) => tools.push(path),
            Err(_) if is_wanted || (is_elf(&path) && names_harness(&path)) => harnesses.push(path),
            Err(error) if is_elf(&path) => foreign.push(error),
            Err(_) => {}
        }
    }
    foreign.iter().for_each(|why| tell(&format!("note: left out, since {why:#}")));
    if harnesses.is_empty() {
        ensure!(
            !tools.is_empty(),
            "{} holds no program built with asiago-cc; name the folder that the executables are in ({USAGE})",
            folder.display()
        );
        return Ok(tools);
    }
    // Beside harnesses they are mostly tests and generators, which read no input.
    for tool in tools {
        tell(&format!(
            "note: {} is left out, since it has no harness; name it to have it run",
            tool.display()
        ));
    }
    Ok(harnesses)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn is_library(path: &Path) -> bool {
    let name = name_of(path);
    [".o", ".a", ".so"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.")
        || is_captured_library(path)
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

fn names_harness(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes.windows(HARNESS.len()).any(|part| part == HARNESS.as_bytes()))
}
