//! Derived files, named by what they were made from.
//!
//! An entry is written in a scratch folder and then linked into place, so it is whole or absent, and
//! it never changes. A process that runs an entry holds a shared lock on it; trimming skips those.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::Digest;

const DEFAULT_LIMIT: u64 = 4 << 30;
const SCRATCH_PREFIX: &str = "asiago-";
/// With less free, a failure is put down to the lack of room. A linker removes what it could not finish.
const LEAST_ROOM: u64 = 32 << 20;
/// A scratch folder this old was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// The locks on the entries that this process uses.
static PINS: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cache {
    #[serde(with = "crate::path_bytes")]
    root: PathBuf,
    limit: u64,
}

impl Cache {
    /// Opens `$ASIAGO_CACHE`, or `asiago` in the user's cache folder, creating it if need be.
    pub fn open() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let root = variable("ASIAGO_CACHE")
            .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("asiago")))
            .or_else(|| Some(env::home_dir()?.join(".cache/asiago")))
            .context("there is no home folder for the cache; set ASIAGO_CACHE to a folder")?;
        let limit = match variable("ASIAGO_CACHE_LIMIT") {
            None => DEFAULT_LIMIT,
            Some(text) => text.to_str().and_then(parse_size).with_context(|| {
                format!("ASIAGO_CACHE_LIMIT is {text:?}; set it to a size such as 500M or 4G")
            })?,
        };
        Self::at(&root, limit)
    }

    /// Opens a folder as a cache of at most `limit` bytes, creating it if need be.
    pub fn at(root: &Path, limit: u64) -> Result<Self> {
        let cache = Self { root: path::absolute(root)?, limit };
        for folder in ["entries", "scratch", "turns"] {
            fs::create_dir_all(cache.root.join(folder)).with_context(|| cache.unwritable())?;
        }
        Ok(cache)
    }

    /// A folder on the cache's file system, for making entries.
    pub fn scratch(&self) -> Result<TempDir> {
        tempfile::Builder::new()
            .prefix(SCRATCH_PREFIX)
            .tempdir_in(self.root.join("scratch"))
            .with_context(|| self.unwritable())
    }

    /// Gives an entry a second name in a scratch folder, out of trimming's reach. False if there is none.
    pub fn fetch(&self, name: &str, to: &Path) -> bool {
        let entry = self.path(name);
        let Ok(file) = File::open(&entry) else { return false };
        mark_used(&file);
        fs::hard_link(&entry, to).is_ok() || fs::copy(&entry, to).is_ok()
    }

    /// Makes a file of a scratch folder an entry, unless there is one of that name.
    pub fn store(&self, name: &str, from: &Path) -> Result<()> {
        // Without this, a power cut could leave an empty file under a name that promises its content.
        File::open(from).and_then(|file| file.sync_data()).with_context(|| self.unwritable())?;
        match fs::hard_link(from, self.path(name)) {
            Ok(()) => Ok(()),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            // Some file systems have no hard links.
            Err(_) => {
                let copy = from.with_added_extension("copy");
                fs::copy(from, &copy)
                    .and_then(|_| fs::rename(&copy, self.path(name)))
                    .with_context(|| self.unwritable())
            }
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join("entries").join(name)
    }

    /// Keeps an entry for as long as this process lives. False if there is none.
    pub(crate) fn pin(&self, name: &str) -> bool {
        let path = self.path(name);
        let Ok(file) = File::open(&path) else { return false };
        // Where locks do not work, trimming cannot take one either, and removes nothing.
        let _ = file.lock_shared();
        if !is_at(&file, &path) {
            return false;
        }
        mark_used(&file);
        PINS.lock().unwrap_or_else(PoisonError::into_inner).insert(path, file);
        true
    }

    pub(crate) fn store_pinned(&self, name: &str, from: &Path) -> Result<()> {
        // Another process may trim the entry away between the two steps.
        for _ in 0..100 {
            self.store(name, from)?;
            if self.pin(name) {
                return Ok(());
            }
        }
        bail!(self.unwritable())
    }

    /// Waits until nobody else derives from this program. The turn ends when the file is closed.
    pub(crate) fn take_turn(&self, program: Digest) -> Result<File> {
        // Programs share 256 files, so that these need no trimming.
        let path = self.root.join("turns").join(format!("{:02x}", program.0[0]));
        let file = File::create(path).with_context(|| self.unwritable())?;
        // Without the lock some work is done twice, and no harm.
        let _ = file.lock();
        Ok(file)
    }

    /// Removes the entries used longest ago until the rest fit the limit, or are in use.
    pub(crate) fn trim(&self) {
        for (used, _, path) in self.list("scratch", |name| name.starts_with(SCRATCH_PREFIX)) {
            if used.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_dir_all(path);
            }
        }
        let mut entries = self.list("entries", ends_in_digest);
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in entries {
            if total <= self.limit {
                break;
            }
            let Ok(file) = File::open(&path) else { continue };
            if file.try_lock().is_ok() && is_at(&file, &path) && fs::remove_file(&path).is_ok() {
                total -= size;
            }
        }
    }

    /// `ASIAGO_CACHE` may name a folder with files of the user's, so only what we would name so counts.
    fn list(&self, folder: &str, is_ours: fn(&str) -> bool) -> Vec<(SystemTime, u64, PathBuf)> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.file_name().to_str().is_some_and(is_ours).then(|| entry.metadata())?.ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten().filter_map(describe).collect()
    }

    pub(crate) fn check_executable(&self) -> Result<()> {
        ensure!(
            !statvfs(&self.root).is_ok_and(|disk| disk.f_flag.contains(StatVfsMountFlags::NOEXEC)),
            "the cache in {} is on a file system that is mounted noexec, so no variant can run; \
             set ASIAGO_CACHE to another folder",
            self.root.display()
        );
        Ok(())
    }

    /// Clang and the linker each have their own ways to fail on a full disk, and some name no cause.
    pub(crate) fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self.fullness() {
            Some(why) => error.context(why),
            None => error,
        }
    }

    fn fullness(&self) -> Option<String> {
        let disk = statvfs(&self.root).ok().filter(|disk| disk.f_blocks > 0)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        (free < LEAST_ROOM || (disk.f_files > 0 && disk.f_favail == 0)).then(|| {
            format!(
                "the cache in {} is on a full disk ({} KiB free); make room, or set ASIAGO_CACHE to another folder",
                self.root.display(),
                free >> 10
            )
        })
    }

    fn unwritable(&self) -> String {
        self.fullness().unwrap_or_else(|| {
            format!(
                "cannot write to the cache in {}; set ASIAGO_CACHE to another folder",
                self.root.display()
            )
        })
    }
}

fn ends_in_digest(name: &str) -> bool {
    name.rsplit_once('-')
        .is_some_and(|(_, end)| end.len() == 32 && end.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn is_at(file: &File, path: &Path) -> bool {
    matches!((file.metadata(), fs::metadata(path)), (Ok(open), Ok(named)) if open.ino() == named.ino())
}

/// Access times are often switched off, so the time of modification stands in.
fn mark_used(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().trim_end_matches("IB").trim_end_matches('B') {
        "" => 0,
        "K" => 10,
        "M" => 20,
        "G" => 30,
        "T" => 40,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        assert_eq!(parse_size("0"), Some(0));
        assert_eq!(parse_size("500M"), Some(500 << 20));
        assert_eq!(parse_size("4GiB"), Some(4 << 30));
        for bad in ["", "G", "-1", "1.5G", "4X", "99999999999T"] {
            assert_eq!(parse_size(bad), None, "{bad}");
        }
    }

    #[test]
    fn trimming_removes_the_oldest_that_is_not_in_use() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { root: root.path().into(), limit: 30 };
        fs::create_dir(root.path().join("entries")).unwrap();
        let [pinned, oldest, old, new] = [0, 1, 2, 3].map(|index| format!("unit-{}", Digest::of(&index)));
        let names = ["the-users-notes", &pinned, &oldest, &old, &new];
        names.iter().for_each(|name| fs::write(cache.path(name), [0; 10]).unwrap());
        assert!(cache.pin(&pinned));
        let scratch = ["scratch/asiago-abc", "scratch/thesis"].map(|name| root.path().join(name));
        scratch.iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        for (second, path) in (0..).zip(names.map(|name| cache.path(name)).iter().chain(&scratch)) {
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
            File::open(path).unwrap().set_modified(time).unwrap();
        }
        cache.trim();
        assert_eq!(names.map(|name| cache.path(name).exists()), [true, true, false, true, true]);
        assert_eq!(scratch.map(|folder| folder.exists()), [false, true]);
    }
}
