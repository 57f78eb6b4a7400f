//! The folder that a program runs in, and that holds its input file.
//!
//! Whatever a relative path in the program's arguments, environment or constants leads to gets a link there,
//! so that the path means what it did, however the program takes it apart.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result};

use crate::keeper::{self, empty, remove};
use crate::sandbox::{self, Supervisor};
use crate::{Denial, Sandbox};

/// Where the password of a fleet's server comes from. No program gets to see it.
pub const FLEET_PASSWORD_VARIABLE: &str = "ASIAGO_FLEET_PASSWORD";

const INPUT: &str = "input";
/// What may stand between an option and a path, or between two paths.
const SEPARATORS: &[u8] = b"=,:;@ '\"";
/// A folder that is named as a whole gets links to at most so many of its entries.
const MOST_LINKS: usize = 4096;
const LARGEST_COPY: u64 = 256 << 10;

/// What the program has left in the folder, in bytes. Each entry counts as a page more.
pub(crate) type Clutter = u64;

/// Removed when dropped.
pub struct Scratch {
    root: PathBuf,
    sandbox: Sandbox,
    /// None if the sandbox is off.
    supervisor: Option<Supervisor>,
    /// As deep in `root` as the paths climb.
    work: PathBuf,
    /// Each link, and what it leads to.
    links: Vec<(PathBuf, PathBuf)>,
    /// The same for small files that only the program's constants name: it may mean to write to them.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl Scratch {
    pub fn new(sandbox: &Sandbox, args: &[OsString]) -> Result<Self> {
        let prefix = keeper::folder_prefix();
        let make = |parent: &PathBuf| tempfile::TempDir::with_prefix_in(&prefix, parent).ok();
        let root = keeper::temporary_folders().iter().find_map(make);
        let root = std::path::absolute(root.context("cannot create a temporary folder; set TMPDIR")?.keep())?;

        let (mut named, mut copied) = (BTreeSet::new(), BTreeSet::new());
        let here = env::current_dir().unwrap_or_default();
        if !sandbox.is_off && sandbox.work_dir.is_none() {
            for text in args.iter().cloned().chain(env::vars_os().map(|(_, value)| value)) {
                named.extend(paths_in(&text).flat_map(|path| first_steps(&here, path)));
            }
            let own = sandbox.own_paths.iter().filter(|path| path.file_name().is_some());
            for step in own.flat_map(|path| first_steps(&here, path)) {
                match !named.contains(&step) && is_small_data(&up(&here, step.0).join(&step.1)) {
                    true => copied.insert(step),
                    false => named.insert(step),
                };
            }
        }
        let depth = named.iter().chain(&copied).map(|&(ups, _)| ups).max().unwrap_or(0);
        let level = |ups: usize| (ups..depth).fold(root.join("work"), |path, _| path.join(".in"));
        let link = |(ups, name): &(usize, OsString)| (level(*ups).join(name), up(&here, *ups).join(name));
        let (links, copies) = (named.iter().map(link).collect(), copied.iter().map(link).collect());
        let mut scratch =
            Self { work: level(0), links, copies, sandbox: sandbox.clone(), supervisor: None, root };
        scratch.supervisor =
            (!sandbox.is_off).then(|| Supervisor::start(sandbox, &scratch.root)).transpose()?;
        Ok(scratch)
    }

    /// What the processes that were confined here have been denied so far, or would have been but for `feigns`.
    pub fn denials(&self) -> Vec<Denial> {
        self.supervisor.as_ref().map(Supervisor::denials).unwrap_or_default()
    }

    /// What stands in for the program's files in the machine's temporary folders.
    pub(crate) fn private_files(&self) -> Vec<PathBuf> {
        self.supervisor.as_ref().map(Supervisor::private_files).unwrap_or_default()
    }

    /// A path that lasts, for one that leads through a link here.
    pub(crate) fn outside(&self, path: &Path) -> PathBuf {
        let actual = self.supervisor.as_ref().filter(|_| path.is_absolute()).and_then(|it| it.actual(path));
        let path = actual.as_deref().unwrap_or(path);
        let resolve = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let path = path.starts_with(&self.root).then(resolve).flatten().unwrap_or(path.into());
        self.links.iter().find(|(link, _)| *link == path).map_or(path, |(_, target)| target.clone())
    }

    /// The program may write anywhere in it.
    pub fn path(&self) -> &Path {
        &self.root
    }

    pub fn input_file(&self) -> PathBuf {
        self.root.join(INPUT).with_extension(self.sandbox.input_extension.as_deref().unwrap_or_default())
    }

    /// Has the command run here, in the sandbox. Its program must be named by an absolute path.
    pub fn confine(&self, command: &mut Command) -> Result<()> {
        command.env_remove(FLEET_PASSWORD_VARIABLE);
        self.sandbox.emulate_network(command);
        keeper::restore_limits(command);
        if let Some(supervisor) = &self.supervisor {
            self.make_folders()?;
            let work = self.sandbox.work_dir.as_ref().unwrap_or(&self.work);
            command
                .current_dir(work)
                .env("PWD", std::path::absolute(work)?)
                .env("TMPDIR", self.root.join("tmp"));
            sandbox::restrict(&self.sandbox, command, &self.root)?;
            supervisor.adopt(command);
        }
        Ok(())
    }

    /// Makes what is missing.
    pub(crate) fn make_folders(&self) -> Result<()> {
        for folder in [&self.work, &self.root.join("tmp")] {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        self.links.iter().for_each(|(link, target)| drop(symlink(target, link)));
        for (copy, original) in &self.copies {
            // Made as a new file, since the program may have put a link in its place.
            if let Ok(mut file) = File::create_new(copy) {
                let _ = File::open(original).and_then(|mut original| io::copy(&mut original, &mut file));
            }
        }
        Ok(())
    }

    pub(crate) fn clutter(&self) -> Clutter {
        let (mut clutter, mut folders, input) = (0, vec![self.root.clone()], self.input_file());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(kind) = entry.file_type() else { continue };
                folders.extend(kind.is_dir().then(|| entry.path()));
                let is_counted = kind.is_file() && entry.path() != input;
                let blocks =
                    is_counted.then(|| entry.metadata().ok()).flatten().map_or(0, |file| file.blocks());
                clutter += 4096 + 512 * blocks;
            }
        }
        clutter
    }

    /// The folder itself stays, so that nobody else can take its name.
    pub(crate) fn clear(&self) {
        match &self.supervisor {
            Some(supervisor) => supervisor.start_afresh(|| empty(&self.root)),
            None => empty(&self.root),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.supervisor = None;
        remove(&self.root);
    }
}

/// Every part of a text that may be a path: all of it, the pieces between separators, and what follows `-I`
/// and its like.
fn paths_in(text: &OsStr) -> impl Iterator<Item = &Path> {
    let bytes = text.as_bytes();
    let values = bytes.splitn(2, |&byte| byte == b'=').skip(1);
    let parts = [bytes].into_iter().chain(values).chain(bytes.split(|byte| SEPARATORS.contains(byte)));
    let parts = parts.flat_map(|part| [part, part.get(2..).filter(|_| part[0] == b'-').unwrap_or_default()]);
    parts.filter(|part| !part.is_empty()).map(|part| Path::new(OsStr::from_bytes(part)))
}

/// How far a relative path climbs, and the entry that it then enters, if that exists. A path that enters none
/// stands for all.
fn first_steps(here: &Path, path: &Path) -> Vec<(usize, OsString)> {
    let mut ups = 0;
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => ups += 1,
            Component::Normal(name) if up(here, ups).join(name).exists() => return vec![(ups, name.into())],
            _ => return Vec::new(),
        }
    }
    let entries = fs::read_dir(up(here, ups)).into_iter().flatten().flatten();
    entries.take(MOST_LINKS).map(|entry| (ups, entry.file_name())).collect()
}

/// A copy of a program or a library would not be taken for the original.
fn is_small_data(path: &Path) -> bool {
    fs::metadata(path)
        .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_COPY && file.mode() & 0o111 == 0)
        && fs::read(path).is_ok_and(|bytes| !bytes.starts_with(b"\x7fELF"))
}

fn up(folder: &Path, ups: usize) -> &Path {
    folder.ancestors().nth(ups).unwrap_or(Path::new("/"))
}
