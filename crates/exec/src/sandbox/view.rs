//! The files as a program sees them: in the temporary folders, its private ones lie over the machine's.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::io::Errno;

use super::call::{Answer, Answered};
use super::{Sandbox, rules};

pub const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The kernel's own limit.
const MOST_LINKS: u32 = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    /// The program may change it.
    Open,
    /// Its changes go to a private copy.
    Temporary,
    Closed,
}

/// Where a path leads.
pub struct Place {
    /// As the program sees it, without links.
    pub path: PathBuf,
    /// Where that is in truth.
    pub actual: PathBuf,
    /// Nothing if only its folder exists.
    pub kind: Option<FileType>,
    /// The kernel would not get there by the program's path.
    pub is_diverted: bool,
    /// The entries on the way that only the program has.
    pub private_steps: Vec<PathBuf>,
}

impl Place {
    pub fn is_private(&self) -> bool {
        self.path != self.actual
    }

    pub fn is_folder(&self) -> bool {
        self.kind.is_some_and(|kind| kind.is_dir())
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// An entry of `/proc/PID/fd` for something without a name, such as a pipe.
    pub fn is_nameless(&self) -> bool {
        self.path.starts_with("/proc") && self.folder().ends_with("fd")
    }
}

pub struct View {
    pub scratch: PathBuf,
    /// Holds each private file under its whole path.
    private: PathBuf,
    temporary: Vec<PathBuf>,
    open: Vec<PathBuf>,
    /// The folders in a temporary one that the user works in. They are as closed as they would be elsewhere.
    projects: Vec<PathBuf>,
    feigns: bool,
    /// The machine's files that the program takes to be removed.
    removed: HashSet<PathBuf>,
    /// Until it is set, the program sees just what the machine has.
    pub differs: bool,
}

fn kind_of(path: &Path) -> io::Result<FileType> {
    fs::symlink_metadata(path).map(|entry| entry.file_type())
}

impl View {
    pub fn new(sandbox: &Sandbox, scratch: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().ok();
        let temporary: Vec<_> = TEMPORARY_FOLDERS.iter().map(Path::new).filter_map(real).collect();
        let scratch = real(scratch).unwrap_or(scratch.into());
        let devices = rules::HARMLESS_DEVICES.iter().map(Path::new);
        let open = sandbox.writable.iter().map(PathBuf::as_path).chain(devices).chain([&*scratch]);
        let project = |folder: PathBuf| {
            let is_top = |path: &&Path| temporary.iter().any(|it| Some(&**it) == path.parent());
            real(&folder)?.ancestors().find(is_top).map(Path::to_owned)
        };
        Self {
            private: scratch.join("private"),
            open: open.filter_map(real).collect(),
            projects: env::current_dir()
                .into_iter()
                .chain(sandbox.work_dir.clone())
                .filter_map(project)
                .collect(),
            feigns: sandbox.feigns,
            removed: HashSet::new(),
            differs: false,
            temporary,
            scratch,
        }
    }

    /// For when the scratch folder has been emptied.
    pub fn forget(&mut self) {
        self.removed.clear();
        self.differs = false;
    }

    /// Where all private files and folders are in truth.
    pub fn private_files(&self) -> Vec<PathBuf> {
        let (mut all, mut folders) = (Vec::new(), Vec::from_iter(self.differs.then(|| self.private.clone())));
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                folders.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
                all.push(entry.path());
            }
        }
        all
    }

    pub fn area(&self, path: &Path) -> Area {
        let is_in = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        if is_in(&self.open) {
            Area::Open
        } else if is_in(&self.temporary) && !is_in(&self.projects) {
            Area::Temporary
        } else {
            Area::Closed
        }
    }

    pub fn is_temporary_folder(&self, path: &Path) -> bool {
        self.temporary.iter().any(|folder| folder == path) && self.area(path) == Area::Temporary
    }

    pub fn private_path(&self, path: &Path) -> PathBuf {
        self.private.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn is_removed(&self, path: &Path) -> bool {
        !self.removed.is_empty() && path.ancestors().any(|path| self.removed.contains(path))
    }

    /// Whether the program's entry hides the machine's, and what it finds.
    fn look(&self, path: &Path) -> (bool, io::Result<FileType>) {
        let area = self.area(path);
        if area == Area::Open || area == Area::Closed && !self.feigns {
            return (false, kind_of(path));
        }
        let machines = kind_of(path);
        let is_hidden =
            self.is_removed(path) || machines.as_ref().is_ok_and(|kind| kind.is_symlink() && is_bridge(path));
        let own = if self.differs { kind_of(&self.private_path(path)) } else { Err(Errno::NOENT.into()) };
        match (own, machines) {
            (own, _) if is_hidden => (true, own),
            (Ok(own), Ok(machines)) if own.is_dir() && machines.is_dir() => (false, Ok(machines)),
            (Ok(own), _) => (true, Ok(own)),
            (Err(_), machines) => (false, machines),
        }
    }

    /// Walks an absolute path as the kernel would for this thread. `follows` is about a link at its end.
    pub fn resolve(&self, thread: u32, path: &Path, follows: bool) -> Answered<Place> {
        let names = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let is_folder = path.as_os_str().as_bytes().ends_with(b"/");
        let (mut rest, mut links) = (names(path), 0);
        let [path, actual] = Default::default();
        let mut place = Place { path, actual, kind: None, is_diverted: false, private_steps: Vec::new() };
        while let Some(name) = rest.pop() {
            match name.as_bytes() {
                b"." => {}
                b".." => _ = place.path.pop(),
                b"self" | b"thread-self" if place.path == Path::new("/proc") => {
                    place.path.push(thread.to_string())
                }
                _ => place.path.push(name),
            }
            let (is_private, kind) = self.look(&place.path);
            place.actual = if is_private { self.private_path(&place.path) } else { place.path.clone() };
            place.is_diverted |= is_private;
            if is_private && kind.is_ok() {
                place.private_steps.push(place.path.clone());
            }
            let is_diverted = place.is_diverted;
            let fail = |error: Answer| Err(if is_diverted { error } else { Answer::Proceed });
            let needs_folder = is_folder || !rest.is_empty();
            place.kind = match kind {
                Ok(kind) if kind.is_symlink() && (follows || needs_folder) => {
                    let target = fs::read_link(&place.actual).map_err(|_| Answer::Proceed)?;
                    if place.is_nameless() && !(target.is_absolute() && target.exists()) {
                        place.kind = fs::metadata(&place.path).ok().map(|file| file.file_type());
                        return if needs_folder { fail(Errno::NOENT.into()) } else { Ok(place) };
                    }
                    links += 1;
                    if links > MOST_LINKS {
                        return fail(Errno::LOOP.into());
                    }
                    place.path.pop();
                    rest.extend(names(&target));
                    None
                }
                Ok(kind) if needs_folder && !kind.is_dir() => return fail(Errno::NOTDIR.into()),
                Ok(kind) => Some(kind),
                Err(error) if rest.is_empty() && is_missing(&error) => None,
                Err(error) => return fail(error.into()),
            };
        }
        Ok(place)
    }

    /// Moves the place among the private files, with a copy of what is there if it `copies`.
    pub fn make_private(&mut self, place: &mut Place, copies: bool) -> io::Result<()> {
        (self.differs, place.is_diverted) = (true, true);
        if place.is_private() && place.kind.is_some() {
            return Ok(());
        }
        place.actual = self.private_path(&place.path);
        place.actual.parent().filter(|folder| !folder.is_dir()).map_or(Ok(()), fs::create_dir_all)?;
        match place.kind.filter(|_| copies) {
            Some(kind) if kind.is_dir() => fs::create_dir_all(&place.actual),
            Some(kind) if kind.is_symlink() => symlink(fs::read_link(&place.path)?, &place.actual),
            Some(kind) if kind.is_file() => fs::copy(&place.path, &place.actual)
                .map(drop)
                .inspect_err(|_| _ = fs::remove_file(&place.actual)),
            _ => Ok(()),
        }
    }

    /// Hides what the machine has at a place that was made private.
    pub fn remove(&mut self, place: &Place) {
        if place.is_private() && kind_of(&place.path).is_ok() && !is_bridge(&place.path) {
            self.removed.insert(place.path.clone());
        }
    }

    /// Whether the program sees any of the machine's files in a folder.
    pub fn shows_files_in(&self, folder: &Path) -> bool {
        fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| !self.is_removed(&entry.path()))
    }
}

/// A private folder may stand where the machine has a file.
fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Whether it is a link to the same path among the private files of some scratch folder.
pub fn is_bridge(path: &Path) -> bool {
    let end = [b"/private", path.as_os_str().as_bytes()].concat();
    fs::read_link(path).is_ok_and(|target| target.as_os_str().as_bytes().ends_with(&end))
}
