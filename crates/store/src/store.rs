//! Writing to an output folder.

mod findings;

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::folder::{
    CLOSEST, CORPUS, COVERAGE, FINDINGS, FORMAT, HISTORY, MARKER, Marker, SOURCES, STATUS, read_json,
};
use crate::inputs::{entries, file_name};
use crate::{Coverage, Damage, Finding, Folder, Sample, Status, sha1};

const LOCK: &str = ".asiago-lock";
const LOCK_TRIES: u32 = 15;
/// Where files are written before they get their name.
const STAGING: &str = ".asiago-staging";
const DAMAGED: &str = "damaged";

/// An output folder that this process alone writes to.
pub struct Store {
    folder: Folder,
    set_aside: Vec<Damage>,
    /// The kernel releases the lock when the process ends, however it ends.
    lock: Arc<File>,
    /// Where this handle writes a file before it gets its name.
    staged: PathBuf,
}

impl Store {
    /// Creates the folder, or opens one of ours.
    pub fn open(root: &Path) -> Result<Self> {
        let marker_damage = marker_damage(root);
        if !Folder::is_ours(root) {
            refuse_foreign(root)?;
        } else if marker_damage.is_none() {
            Folder::open(root)?;
        }
        fs::create_dir_all(root).with_context(|| cannot_write(root))?;
        let folder = Folder { root: root.to_owned() };
        let staging = root.join(STAGING);
        let lock = Arc::new(lock(root)?);
        let mut store = Self { folder, set_aside: Vec::new(), lock, staged: staging.join("file") };
        if staging.exists() {
            fs::remove_dir_all(&staging).with_context(|| cannot_write(&staging))?;
        }
        fs::create_dir(&staging).with_context(|| cannot_write(&staging))?;
        if let Some(why) = &marker_damage {
            // Not moved: a kill must not leave the folder without a marker.
            let copy = staging.join(MARKER);
            fs::copy(root.join(MARKER), &copy).with_context(|| cannot_write(&copy))?;
            store.set_aside(&copy, why.clone())?;
        }
        if !Folder::is_ours(root) || marker_damage.is_some() {
            store.publish(&root.join(MARKER), &json(&Marker { format: FORMAT })?, Durability::PowerLoss)?;
        }
        for path in [root.join(CORPUS), root.join(FINDINGS)] {
            fs::create_dir_all(&path).with_context(|| cannot_write(&path))?;
        }
        Ok(store)
    }

    /// A handle with which another thread may add and remove inputs. Each needs a number of its own.
    pub fn for_worker(&self, number: usize) -> Self {
        let staged = self.staged.with_extension(number.to_string());
        Self { folder: self.folder.clone(), set_aside: Vec::new(), lock: Arc::clone(&self.lock), staged }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// What the `load` functions have set aside since the last call, with the new paths.
    pub fn take_damage(&mut self) -> Vec<Damage> {
        std::mem::take(&mut self.set_aside)
    }

    pub fn load_status(&mut self) -> Result<Status> {
        self.folder.written_status().or_else(|error| {
            self.set_aside(&self.folder.root.join(STATUS), format!("{error:#}"))?;
            Ok(Status::default())
        })
    }

    pub fn load_findings(&mut self) -> Result<Vec<Finding>> {
        let (findings, damaged) = self.folder.findings()?;
        for Damage { path, why } in damaged {
            self.set_aside(&path, why)?;
        }
        Ok(findings)
    }

    /// In the order of their names. A file that someone dropped in is adopted and gets its proper name.
    pub fn load_corpus(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut corpus = Vec::new();
        for path in entries(&self.folder.root.join(CORPUS))? {
            if !path.is_file() {
                self.set_aside(&path, "it is not a plain file".into())?;
                continue;
            }
            let bytes = match fs::read(&path) {
                Ok(bytes) => bytes,
                Err(error) => {
                    self.set_aside(&path, format!("it cannot be read: {error}"))?;
                    continue;
                }
            };
            let (name, hash) = (file_name(&path), sha1(&bytes));
            if name != hash {
                if name.len() == hash.len() && name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                    self.set_aside(&path, "its name is not the SHA-1 of its content".into())?;
                    continue;
                }
                self.add_input(&bytes)?;
                fs::remove_file(&path).with_context(|| cannot_write(&path))?;
            }
            corpus.push((hash, bytes));
        }
        corpus.sort();
        corpus.dedup();
        Ok(corpus.into_iter().map(|(_, bytes)| bytes).collect())
    }

    /// Returns whether the corpus lacked it.
    pub fn add_input(&self, input: &[u8]) -> Result<bool> {
        let path = self.folder.root.join(CORPUS).join(sha1(input));
        let new = !path.exists();
        if new {
            self.publish(&path, input, Durability::Kill)?;
        }
        Ok(new)
    }

    /// Returns whether the corpus had it.
    pub fn remove_input(&self, input: &[u8]) -> Result<bool> {
        let path = self.folder.root.join(CORPUS).join(sha1(input));
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).with_context(|| cannot_write(&path)),
        }
    }

    pub fn save_status(&self, status: &Status) -> Result<()> {
        self.publish(&self.folder.root.join(STATUS), &json(status)?, Durability::Kill)
    }

    pub fn append_history(&self, sample: &Sample) -> Result<()> {
        let path = self.folder.root.join(HISTORY);
        let line = serde_json::to_string(sample)? + "\n";
        (File::options().append(true).create(true).open(&path))
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .with_context(|| cannot_write(&path))
    }

    /// Keeps a copy of a source file, and returns its name.
    pub fn save_source(&self, text: &[u8]) -> Result<String> {
        self.save_by_hash(SOURCES, text)
    }

    /// The same for the input of a check that came close to failing.
    pub fn save_closest(&self, input: &[u8]) -> Result<String> {
        self.save_by_hash(CLOSEST, input)
    }

    fn save_by_hash(&self, folder: &str, bytes: &[u8]) -> Result<String> {
        let (folder, name) = (self.folder.root.join(folder), sha1(bytes));
        if !folder.join(&name).exists() {
            fs::create_dir_all(&folder).with_context(|| cannot_write(&folder))?;
            self.publish(&folder.join(&name), bytes, Durability::Kill)?;
        }
        Ok(name)
    }

    /// Drops the copies of sources and the closest inputs that it does not name.
    pub fn save_coverage(&self, coverage: &Coverage) -> Result<()> {
        self.publish(&self.folder.root.join(COVERAGE), &serde_json::to_vec(coverage)?, Durability::Kill)?;
        let sources: HashSet<_> = coverage.files.iter().filter_map(|file| file.source.as_ref()).collect();
        let closest = coverage.closest.iter().map(|check| &check.input).collect();
        for (folder, named) in [(SOURCES, sources), (CLOSEST, closest)] {
            for path in entries(&self.folder.root.join(folder))? {
                if path.is_file() && !named.contains(&file_name(&path)) {
                    fs::remove_file(&path).with_context(|| cannot_write(&path))?;
                }
            }
        }
        Ok(())
    }

    fn publish(&self, path: &Path, bytes: &[u8], durability: Durability) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut file = File::create(&self.staged)?;
            file.write_all(bytes)?;
            if durability == Durability::PowerLoss {
                file.sync_data()?;
            }
            fs::rename(&self.staged, path)
        };
        write().with_context(|| cannot_write(path))
    }

    fn set_aside(&mut self, path: &Path, why: String) -> Result<()> {
        let folder = self.folder.root.join(DAMAGED);
        let name = file_name(path);
        let mut place = folder.join(&name);
        for copy in 2.. {
            if !place.exists() {
                break;
            }
            place = folder.join(format!("{name}.{copy}"));
        }
        fs::create_dir_all(&folder)
            .and_then(|()| fs::rename(path, &place))
            .with_context(|| cannot_write(&place))?;
        self.set_aside.push(Damage { path: place, why });
        Ok(())
    }
}

/// What a written file must outlive. Waiting for the disk is slow, so it is kept for what cannot be
/// made again. Whatever else a power cut damages is noticed, and set aside.
#[derive(Clone, Copy, PartialEq)]
enum Durability {
    Kill,
    PowerLoss,
}

/// What is wrong with the marker of a folder that is ours by all other signs.
fn marker_damage(root: &Path) -> Option<String> {
    let is_ours = Folder::is_ours(root) && root.join(LOCK).is_file() && root.join(CORPUS).is_dir();
    is_ours.then(|| read_json::<Marker>(&root.join(MARKER)).err())?.map(|error| format!("{error:#}"))
}

fn refuse_foreign(root: &Path) -> Result<()> {
    let name = root.display();
    ensure!(root.is_dir() || !root.exists(), "{name} is not a folder; choose another with --out");
    // A kill just after the folder was made leaves these two.
    if entries(root)?.iter().any(|path| ![LOCK, STAGING].contains(&file_name(path).as_str())) {
        bail!(
            "{name} is not empty and is not an output folder of asiago; choose another with --out, \
             and pass inputs with --seeds"
        );
    }
    Ok(())
}

fn lock(root: &Path) -> Result<File> {
    let path = root.join(LOCK);
    let file = File::create(&path).with_context(|| cannot_write(&path))?;
    // A process that a killed campaign had just forked holds the lock for a moment more.
    for _ in 0..LOCK_TRIES {
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!(
            "{} is in use by another `asiago fuzz`; stop that one, or choose another folder with --out",
            root.display()
        ),
        Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock {}", path.display())),
    }
}

fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
