//! Inputs as plain files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// In hexadecimal, as corpus files are named.
pub fn sha1(bytes: &[u8]) -> String {
    sha1_smol::Sha1::from(bytes).digest().to_string()
}

/// Reads a file, or every regular file under a folder in the order of their paths. Hidden folders such
/// as `.git` are left out.
pub fn read_inputs(path: &Path) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    if path.is_dir() {
        read_folder(path, &mut BTreeSet::new(), &mut inputs)?;
    } else {
        inputs.push(read_file(path.to_owned())?);
    }
    Ok(inputs)
}

fn read_folder(folder: &Path, visited: &mut BTreeSet<PathBuf>, inputs: &mut Vec<Input>) -> Result<()> {
    // Symbolic links can form a loop.
    if !visited.insert(folder.canonicalize().with_context(|| cannot_read(folder))?) {
        return Ok(());
    }
    for path in entries(folder)? {
        if path.is_file() {
            inputs.push(read_file(path)?);
        } else if path.is_dir() && !file_name(&path).starts_with('.') {
            read_folder(&path, visited, inputs)?;
        }
    }
    Ok(())
}

pub(crate) fn read_file(path: PathBuf) -> Result<Input> {
    Ok(Input { bytes: fs::read(&path).with_context(|| cannot_read(&path))?, path })
}

/// Sorted, so that nothing depends on the file system's order. A missing folder has none.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.with_context(|| cannot_read(folder))?;
    paths.sort();
    Ok(paths)
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
