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

/// Reads what [`list_inputs`] lists.
pub fn read_inputs(path: &Path) -> Result<Vec<Input>> {
    list_inputs(path)?.into_iter().map(|(path, _)| read_file(path)).collect()
}

/// A file, or every regular file under a folder in the order of their paths, each with its size. Hidden
/// folders such as `.git` are left out.
pub fn list_inputs(path: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let mut files = Vec::new();
    match fs::metadata(path).with_context(|| cannot_read(path))? {
        folder if folder.is_dir() => list_folder(path, &mut BTreeSet::new(), &mut files)?,
        file => files.push((path.to_owned(), file.len())),
    }
    Ok(files)
}

fn list_folder(
    folder: &Path,
    visited: &mut BTreeSet<PathBuf>,
    files: &mut Vec<(PathBuf, u64)>,
) -> Result<()> {
    // Symbolic links can form a loop.
    if !visited.insert(folder.canonicalize().with_context(|| cannot_read(folder))?) {
        return Ok(());
    }
    for path in entries(folder)? {
        match fs::metadata(&path) {
            Ok(file) if file.is_file() => files.push((path, file.len())),
            Ok(other) if other.is_dir() && !file_name(&path).starts_with('.') => {
                list_folder(&path, visited, files)?
            }
            _ => {}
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
