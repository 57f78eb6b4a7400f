//! A bundle's executable is a copy of `asiago` with a manifest at its end: JSON, its length, and a mark.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

const OWN_FILE: &str = "/proc/self/exe";
/// Runners take an executable for a fuzz target if it holds these bytes.
const MARK: &[u8] = b"asiago bundle for LLVMFuzzerTestOneInput";

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Of the program. The executable may have been renamed.
    pub name: String,
    pub sanitizers: Vec<String>,
    pub args: Vec<String>,
    pub only_for_afl: bool,
}

impl Manifest {
    /// That of the running executable.
    pub fn own() -> Option<Self> {
        Self::read(OWN_FILE.as_ref())
    }

    pub fn read(executable: &Path) -> Option<Self> {
        let file = executable.is_file().then(|| File::open(executable))?.ok()?;
        let mut end = [0; 2 + MARK.len()];
        let end_at = file.metadata().ok()?.len().checked_sub(end.len() as u64)?;
        file.read_exact_at(&mut end, end_at).ok()?;
        let mut json = vec![0; u16::from_le_bytes(end.strip_suffix(MARK)?.try_into().ok()?).into()];
        let json_at = end_at.checked_sub(json.len() as u64)?;
        file.read_exact_at(&mut json, json_at).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// `extend` may add to the copy of `asiago`, before the manifest ends it.
    pub fn write_executable(&self, path: &Path, extend: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let json = serde_json::to_vec(self)?;
        let len = u16::try_from(json.len()).context("the program's arguments are longer than 64 KB")?;
        let staged = path.with_added_extension("part.asiago");
        let write = || {
            let mut file =
                File::options().read(true).write(true).create(true).truncate(true).open(&staged)?;
            io::copy(&mut File::open(OWN_FILE)?, &mut file)?;
            extend(&file)?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(&[&json[..], &len.to_le_bytes(), MARK].concat())?;
            file.set_permissions(Permissions::from_mode(0o755))?;
            anyhow::Ok(fs::rename(&staged, path)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
