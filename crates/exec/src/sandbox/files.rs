//! Answers the calls that name a file.
//!
//! Landlock does not bind the supervisor, so it changes a file only after `claim` has agreed.
#![allow(non_upper_case_globals)]

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use libc::*;
use rustix::fs::{self as sys, Access, AtFlags, CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::call::{Answer, Answered, Call, field};
use super::state::State;
use super::view::{Area, Place};

#[rustfmt::skip]
pub const CALLS: &[c_long] = &[
    SYS_open, SYS_openat, SYS_openat2, SYS_creat, SYS_stat, SYS_lstat, SYS_newfstatat, SYS_statx, SYS_statfs,
    SYS_access, SYS_faccessat, SYS_faccessat2, SYS_readlink, SYS_readlinkat, SYS_getxattr, SYS_lgetxattr,
    SYS_listxattr, SYS_llistxattr, SYS_mkdir, SYS_mkdirat, SYS_mknod, SYS_mknodat, SYS_symlink, SYS_symlinkat,
    SYS_link, SYS_linkat, SYS_unlink, SYS_unlinkat, SYS_rmdir, SYS_rename, SYS_renameat, SYS_renameat2,
    SYS_truncate, SYS_chmod, SYS_fchmodat, SYS_fchmodat2, SYS_chown, SYS_lchown, SYS_fchownat, SYS_utimensat,
    SYS_chdir, SYS_execve, SYS_execveat, SYS_inotify_add_watch,
];

const HERE: u64 = AT_FDCWD as u64;
const NO_FOLLOW: u64 = AT_SYMLINK_NOFOLLOW as u64;
/// No answer to a question about a file is longer.
const LONGEST_ANSWER: u64 = 1 << 16;

/// A folder's descriptor, and the address of a path that starts there.
type Name = (u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// Of what is in a file, or known about it.
    Content,
    /// The same, where nothing of the old content stays.
    Overwrite,
    /// Making or replacing an entry of a folder.
    Entry,
    Removal,
    /// Giving a file another name.
    Move,
}

/// One call, with all that it takes to answer it.
pub struct Files<'a> {
    pub state: &'a mut State,
    pub call: &'a Call<'a>,
}

impl Files<'_> {
    pub fn answer(&mut self) -> Answered {
        let [a, b, c, d, e, _] = self.call.args;
        let (stat_len, statx_len) = (size_of::<stat>() as u64, size_of::<statx>() as u64);
        match self.call.number {
            SYS_open => self.open((HERE, a), b, c),
            SYS_openat => self.open((a, b), c, d),
            SYS_creat => self.open((HERE, a), (O_CREAT | O_WRONLY | O_TRUNC) as u64, b),
            SYS_openat2 => self.call.words(c).map(|[flags, mode]| self.open((a, b), flags, mode))?,

            SYS_stat => self.ask((HERE, a), 0, 0, Some((1, stat_len))),
            SYS_lstat => self.ask((HERE, a), NO_FOLLOW, 0, Some((1, stat_len))),
            SYS_newfstatat => self.ask((a, b), d, 1, Some((2, stat_len))),
            SYS_statx => self.ask((a, b), c, 1, Some((4, statx_len))),
            SYS_statfs => self.ask((HERE, a), 0, 0, Some((1, size_of::<statfs>() as u64))),
            SYS_access => self.ask((HERE, a), 0, 0, None),
            SYS_faccessat => self.ask((a, b), 0, 1, None),
            SYS_faccessat2 => self.ask((a, b), d, 1, None),
            SYS_readlink => self.ask((HERE, a), NO_FOLLOW, 0, Some((1, c))),
            SYS_readlinkat => self.ask((a, b), NO_FOLLOW, 1, Some((2, d))),
            // Private files have no extended attributes.
            SYS_getxattr | SYS_lgetxattr => {
                self.diverted((HERE, a), NO_FOLLOW).and(Err(Errno::NODATA.into()))
            }
            SYS_listxattr | SYS_llistxattr => self.diverted((HERE, a), NO_FOLLOW).and(Ok(Answer::Value(0))),
            SYS_chdir | SYS_execve => self.cross((HERE, a)),
            SYS_execveat => self.cross((a, b)),
            SYS_inotify_add_watch => self.cross((HERE, b)),

            SYS_mkdir => self.make((HERE, a), b & 0o7777 | S_IFDIR as u64),
            SYS_mkdirat => self.make((a, b), c & 0o7777 | S_IFDIR as u64),
            SYS_mknod => self.make((HERE, a), b),
            SYS_mknodat => self.make((a, b), c),
            SYS_symlink => self.symlink(a, (HERE, b)),
            SYS_symlinkat => self.symlink(a, (b, c)),
            SYS_link => self.link((HERE, a), (HERE, b), 0),
            SYS_linkat => self.link((a, b), (c, d), e),
            SYS_unlink => self.remove((HERE, a), false),
            SYS_rmdir => self.remove((HERE, a), true),
            SYS_unlinkat => self.remove((a, b), c & AT_REMOVEDIR as u64 != 0),
            SYS_rename => self.rename((HERE, a), (HERE, b), 0),
            SYS_renameat => self.rename((a, b), (c, d), 0),
            SYS_renameat2 => self.rename((a, b), (c, d), e),

            SYS_truncate | SYS_chmod | SYS_chown => self.alter((HERE, a), 0, 0),
            SYS_lchown => self.alter((HERE, a), NO_FOLLOW, 0),
            SYS_fchmodat => self.alter((a, b), 0, 1),
            SYS_fchmodat2 | SYS_utimensat => self.alter((a, b), d, 1),
            SYS_fchownat => self.alter((a, b), e, 1),
            _ => Ok(Answer::Proceed),
        }
    }

    pub fn locate(&self, folder: u64, path: &Path, flags: u64) -> Answered<Place> {
        if path.as_os_str().is_empty() {
            return Err(Answer::Proceed);
        }
        let start = match folder as i32 {
            _ if path.is_absolute() => Ok("/".into()),
            AT_FDCWD => fs::read_link(self.call.proc("cwd")),
            fd => fs::read_link(self.call.proc(&format!("fd/{fd}"))),
        };
        let start = start.ok().filter(|start| start.is_absolute()).ok_or(Answer::Proceed)?;
        self.state.view.resolve(self.call.thread, &start.join(path), flags & NO_FOLLOW == 0)
    }

    fn place(&self, (folder, path): Name, flags: u64) -> Answered<Place> {
        self.locate(folder, &self.call.path(path)?, flags)
    }

    fn existing(&self, name: Name, flags: u64) -> Answered<Place> {
        let place = self.place(name, flags)?;
        if place.kind.is_some() { Ok(place) } else { Err(fail(&place, Errno::NOENT)) }
    }

    /// For a call that changes nothing, and that the kernel can make unless the place is diverted.
    fn diverted(&self, name: Name, flags: u64) -> Answered<Place> {
        if !self.state.view.differs {
            return Err(Answer::Proceed);
        }
        Some(self.existing(name, flags)?).filter(|place| place.is_diverted).ok_or(Answer::Proceed)
    }

    /// Makes the place one that may be changed, or denies that.
    pub fn claim(&mut self, place: &mut Place, change: Change) -> Answered<()> {
        let State { view, denials, .. } = &mut *self.state;
        let is_of_file = matches!(change, Change::Content | Change::Overwrite) && place.kind.is_some();
        let is_special =
            place.kind.is_some_and(|kind| !(kind.is_file() || kind.is_dir() || kind.is_symlink()));
        match view.area(&place.path) {
            _ if place.is_private() && place.kind.is_some() || is_of_file && place.is_nameless() => {
                return Ok(());
            }
            Area::Open if is_of_file || view.area(place.folder()) == Area::Open => return Ok(()),
            Area::Temporary if !(is_special && is_of_file) => {}
            _ if view.private_path(place.folder()).is_dir() && !place.folder().exists() => {}
            _ => {
                // What the user may not do either is no denial.
                sys::access(if is_of_file { &place.path } else { place.folder() }, Access::WRITE_OK)?;
                let verb = match change {
                    Change::Removal => "removing",
                    Change::Move => "moving or linking",
                    _ => "writing",
                };
                let is_alone = is_of_file && (is_special || place.is_folder());
                let allowed = if is_alone { &place.path } else { place.folder() };
                let flag = format!("--allow-write {}", allowed.display());
                denials.deny(&format!("{verb} {}", place.path.display()), &flag, Errno::ACCESS)?;
            }
        }
        Ok(view.make_private(place, matches!(change, Change::Content | Change::Move))?)
    }

    fn open(&mut self, name: Name, flags: u64, mode: u64) -> Answered {
        let mut flags = OFlags::from_bits_retain(flags as u32);
        if flags.contains(OFlags::PATH) {
            // The kernel hands over no descriptor of this kind, and one for reading serves as well.
            flags = flags & (OFlags::CLOEXEC | OFlags::DIRECTORY | OFlags::NOFOLLOW) | OFlags::NONBLOCK;
        }
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
        if !writes && !flags.contains(OFlags::CREATE) && !self.state.view.differs {
            return Ok(Answer::Proceed);
        }
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let follows = !is_exclusive && !flags.contains(OFlags::NOFOLLOW);
        let mut place = self.place(name, if follows { 0 } else { NO_FOLLOW })?;
        let is_new = place.kind.is_none() || flags.contains(OFlags::TMPFILE);
        match place.kind {
            None if !flags.contains(OFlags::CREATE) => return Err(fail(&place, Errno::NOENT)),
            None => self.claim(&mut place, Change::Entry)?,
            Some(_) if is_exclusive => return Err(fail(&place, Errno::EXIST)),
            Some(kind) if kind.is_symlink() => return Err(fail(&place, Errno::LOOP)),
            Some(kind) if kind.is_dir() && !is_new => {
                if writes {
                    return Err(fail(&place, Errno::ISDIR));
                }
                // A folder can list the machine's files or the program's, and in `/tmp` it wants its own.
                let own = self.state.view.private_path(&place.path);
                let has_own = || fs::read_dir(&own).is_ok_and(|mut entries| entries.next().is_some());
                if self.state.view.is_temporary_folder(&place.path) && has_own() {
                    (place.actual, place.is_diverted) = (own, true);
                }
            }
            Some(kind) if writes => {
                let keeps = kind.is_dir() || !flags.contains(OFlags::TRUNC);
                self.claim(&mut place, if keeps { Change::Content } else { Change::Overwrite })?;
            }
            Some(_) => {}
        }
        if !place.is_diverted {
            return Ok(Answer::Proceed);
        }
        let is_missing = !is_new && place.is_private() && !place.actual.exists();
        if !is_missing && place.kind.is_some_and(|kind| kind.is_fifo()) {
            // Opening it waits for the other end.
            return Ok(self.state.bridges.cross(&self.state.view, self.call.thread, &place));
        }
        let mut own_flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
        own_flags.set(OFlags::NOFOLLOW, !place.is_nameless());
        own_flags.set(OFlags::CREATE, is_missing || flags.contains(OFlags::CREATE));
        let file = sys::open(&place.actual, own_flags, Mode::RUSR | Mode::WUSR)?;
        if is_new {
            sys::fchmod(&file, self.masked(mode))?;
        }
        Ok(Answer::File(file, flags.contains(OFlags::CLOEXEC)))
    }

    /// Reading the mask takes longer than all else, and no program masks its owner's rights.
    fn masked(&self, mode: u64) -> Mode {
        let mask = (mode & 0o077 != 0).then(|| field(self.call.proc("status"), "Umask:", 8)).flatten();
        Mode::from_bits_retain(mode as u32 & 0o1777 & !mask.unwrap_or(0))
    }

    /// Makes the call itself, with the place's true path as argument `at`.
    ///
    /// # Safety
    /// Each other argument that the call takes for an address must be one of ours, or null.
    unsafe fn repeat(&self, place: &Place, at: usize, mut args: [u64; 6]) -> Answered<i64> {
        let path = CString::new(place.actual.as_os_str().as_bytes()).map_err(|_| Errno::INVAL)?;
        args[at] = path.as_ptr() as u64;
        // SAFETY: the path is live, and the caller vouches for the rest.
        let result = unsafe { syscall(self.call.number, args[0], args[1], args[2], args[3], args[4]) };
        if result < 0 { Err(std::io::Error::last_os_error().into()) } else { Ok(result) }
    }

    /// For a call that asks about a file. `output` is the argument that points to its buffer, and the length.
    fn ask(&mut self, name: Name, flags: u64, at: usize, output: Option<(usize, u64)>) -> Answered {
        let (place, mut args) = (self.diverted(name, flags)?, self.call.args);
        let mut buffer =
            vec![0u8; output.map_or(0, |(_, len)| (len as u32 as u64).min(LONGEST_ANSWER)) as usize];
        output.inspect(|&(index, _)| args[index] = buffer.as_mut_ptr() as u64);
        // SAFETY: beside the path these calls take one address, and the buffer holds all that they can write.
        let result = unsafe { self.repeat(&place, at, args) }?;
        if let Some((index, _)) = output {
            let len = if result > 0 { result as usize } else { buffer.len() };
            self.call.write(self.call.args[index], &buffer[..len])?;
        }
        Ok(Answer::Value(result))
    }

    /// For a call that changes a file's length, mode, owner or times.
    fn alter(&mut self, name: Name, flags: u64, at: usize) -> Answered {
        let (mut place, mut args) = (self.existing(name, flags)?, self.call.args);
        if place.actual.starts_with("/dev") && place.kind.is_some_and(|kind| kind.is_char_device()) {
            return Err(Errno::PERM.into());
        }
        self.claim(&mut place, Change::Content)?;
        only_if_diverted(&place)?;
        let times: [u64; 4];
        if self.call.number == SYS_utimensat && args[2] != 0 {
            times = self.call.words(args[2])?;
            args[2] = times.as_ptr() as u64;
        }
        // SAFETY: beside the path only `utimensat` takes an address, which is now ours or null.
        unsafe { self.repeat(&place, at, args) }.map(Answer::Value)
    }

    fn cross(&mut self, name: Name) -> Answered {
        let place = self.diverted(name, 0)?;
        Ok(self.state.bridges.cross(&self.state.view, self.call.thread, &place))
    }

    /// A place for a new entry.
    fn vacant(&mut self, name: Name) -> Answered<Place> {
        let mut place = self.place(name, NO_FOLLOW)?;
        if place.kind.is_some() {
            return Err(fail(&place, Errno::EXIST));
        }
        self.claim(&mut place, Change::Entry)?;
        Ok(place)
    }

    fn make(&mut self, name: Name, mode: u64) -> Answered {
        let place = self.vacant(name)?;
        only_if_diverted(&place)?;
        match mode as u32 & S_IFMT {
            S_IFDIR => sys::mkdir(&place.actual, Mode::RWXU)?,
            S_IFIFO => sys::mkfifoat(CWD, &place.actual, Mode::RWXU)?,
            S_IFREG | 0 => drop(fs::File::create_new(&place.actual)?),
            _ => return Err(Errno::PERM.into()),
        }
        fs::set_permissions(&place.actual, fs::Permissions::from_mode(self.masked(mode).bits()))?;
        Ok(Answer::Value(0))
    }

    fn symlink(&mut self, target: u64, name: Name) -> Answered {
        let (target, place) = (self.call.path(target)?, self.vacant(name)?);
        only_if_diverted(&place)?;
        sys::symlink(target, &place.actual)?;
        Ok(Answer::Value(0))
    }

    fn link(&mut self, from: Name, to: Name, flags: u64) -> Answered {
        let mut from = if flags & AT_EMPTY_PATH as u64 != 0 && self.call.path(from.1)?.as_os_str().is_empty()
        {
            self.locate(HERE, &self.call.proc(&format!("fd/{}", from.0 as i32)), 0)?
        } else {
            self.existing(from, if flags & AT_SYMLINK_FOLLOW as u64 != 0 { 0 } else { NO_FOLLOW })?
        };
        let to = self.vacant(to)?;
        let follows = if from.is_nameless() { AtFlags::SYMLINK_FOLLOW } else { AtFlags::empty() };
        if !from.is_nameless() {
            self.claim(&mut from, Change::Move)?;
        }
        only_if_diverted(&from).or(only_if_diverted(&to))?;
        sys::linkat(CWD, &from.actual, CWD, &to.actual, follows)?;
        Ok(Answer::Value(0))
    }

    fn remove(&mut self, name: Name, is_folder: bool) -> Answered {
        let mut place = self.existing(name, NO_FOLLOW)?;
        if place.is_folder() != is_folder {
            return Err(fail(&place, if is_folder { Errno::NOTDIR } else { Errno::ISDIR }));
        } else if is_folder && self.state.view.shows_files_in(&place.path) {
            return Err(fail(&place, Errno::NOTEMPTY));
        }
        self.claim(&mut place, Change::Removal)?;
        only_if_diverted(&place)?;
        match if is_folder { sys::rmdir(&place.actual) } else { sys::unlink(&place.actual) } {
            Ok(()) | Err(Errno::NOENT) => self.state.view.remove(&place),
            Err(error) => return Err(error.into()),
        }
        Ok(Answer::Value(0))
    }

    fn rename(&mut self, from: Name, to: Name, flags: u64) -> Answered {
        let flags = RenameFlags::from_bits_retain(flags as u32);
        let (mut from, mut to) = (self.existing(from, NO_FOLLOW)?, self.place(to, NO_FOLLOW)?);
        if to.kind.is_some() && flags.contains(RenameFlags::NOREPLACE) {
            return Err(Errno::EXIST.into());
        }
        let swaps = flags.contains(RenameFlags::EXCHANGE);
        self.claim(&mut from, Change::Move)?;
        let change = if swaps || to.is_folder() { Change::Move } else { Change::Entry };
        self.claim(&mut to, change)?;
        only_if_diverted(&from).or(only_if_diverted(&to))?;
        if [&from, &to].iter().any(|place| place.is_private() && self.state.view.shows_files_in(&place.path))
        {
            // As between two file systems, which tells a program to copy the files.
            return Err(Errno::XDEV.into());
        }
        sys::renameat_with(CWD, &from.actual, CWD, &to.actual, flags)?;
        [&from, &to].into_iter().for_each(|place| self.state.view.remove(place));
        Ok(Answer::Value(0))
    }
}

/// For a call that fails in any case. Where it can, the kernel finds the error itself.
fn fail(place: &Place, error: Errno) -> Answer {
    if place.is_diverted { error.into() } else { Answer::Proceed }
}

fn only_if_diverted(place: &Place) -> Answered<()> {
    if place.is_diverted { Ok(()) } else { Err(Answer::Proceed) }
}
