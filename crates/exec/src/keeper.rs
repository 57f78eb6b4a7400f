//! A process that outlives us by a moment, to end what we started and remove our temporary folders.
//!
//! The kernel ends our own children when we die, but not theirs, which may have left their group and session.
//! So all our descendants carry a mark: a random value of `RLIMIT_LOCKS`, which Linux hands down through `fork`
//! and `exec` and does not enforce.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use asiago_abi::{CHANNEL_FD, MEMORY_FD};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions, getrlimit, setrlimit};

use crate::sandbox::TEMPORARY_FOLDERS;

static MARK: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()) >> 2 | 1 << 62);
static USUAL_DESCRIPTORS: OnceLock<Rlimit> = OnceLock::new();

const LEAST_DESCRIPTORS: u64 = 1024;

/// A process that is killed and not yet reaped is looked at again, at most this often.
const SWEEPS: u32 = 200;

pub(crate) fn folder_prefix() -> String {
    format!("asiago-{:012x}-", *MARK >> 16)
}

/// The first is in memory, and so the fastest.
pub(crate) fn temporary_folders() -> [PathBuf; 2] {
    ["/dev/shm".into(), env::temp_dir()]
}

/// Dropping it cleans up as well, and waits for that.
pub struct Keeper {
    pid: i32,
    lifeline: Option<PipeWriter>,
}

impl Keeper {
    /// Call it once, while the process has one thread, and not if the process is to `exec`.
    pub fn start() -> Result<Self> {
        let (mark, owner) = (*MARK, std::process::id() as i32);
        let (reader, writer) = io::pipe().context("cannot create a pipe")?;
        // SAFETY: there is one thread, so the child may do anything.
        let pid = unsafe { libc::fork() };
        if pid < 0 {
            return Err(io::Error::last_os_error()).context("cannot start a process");
        } else if pid == 0 {
            drop(writer);
            keep(reader, owner, mark);
        }
        let _ = setrlimit(Resource::Locks, Rlimit { current: Some(mark), ..getrlimit(Resource::Locks) });
        make_room_for_workers();
        Ok(Self { pid, lifeline: Some(writer) })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = process::waitpid(Pid::from_raw(self.pid), WaitOptions::empty());
    }
}

/// Many workers need more descriptors than the usual limit, and none of those may get a number that is
/// overwritten when a server starts.
fn make_room_for_workers() {
    let usual = getrlimit(Resource::Nofile);
    // A server's own descriptors have high numbers.
    let enough = usual.current.map(|soft| soft.max(LEAST_DESCRIPTORS).min(usual.maximum.unwrap_or(u64::MAX)));
    let _ = USUAL_DESCRIPTORS.set(Rlimit { current: enough, ..usual });
    let _ = setrlimit(Resource::Nofile, Rlimit { current: usual.maximum, ..usual });
    let Ok(null) = fs::File::open("/dev/null") else { return };
    for number in [CHANNEL_FD, MEMORY_FD] {
        // The copies take only numbers that are free, and stay open for good.
        std::mem::forget(rustix::io::fcntl_dupfd_cloexec(&null, number));
    }
}

pub(crate) fn has_enough_descriptors() -> bool {
    getrlimit(Resource::Nofile).current.is_none_or(|soft| soft >= LEAST_DESCRIPTORS)
}

/// A program that closes every descriptor up to the limit must not get ours.
pub(crate) fn restore_limits(command: &mut Command) {
    if let Some(&usual) = USUAL_DESCRIPTORS.get() {
        // SAFETY: between `fork` and `exec` this makes one plain system call.
        unsafe {
            command.pre_exec(move || {
                let _ = setrlimit(Resource::Nofile, usual);
                Ok(())
            })
        };
    }
}

/// `rustix` can read another process's limit only while it sets it.
fn limit(pid: i32, resource: libc::__rlimit_resource_t) -> Option<libc::rlimit> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the kernel only fills in the structure.
    (unsafe { libc::prlimit(pid, resource, std::ptr::null(), &mut limit) } == 0).then_some(limit)
}

fn keep(mut lifeline: PipeReader, owner: i32, mark: u64) -> ! {
    // What is aimed at the fuzzer's group, terminal or name must miss the keeper.
    let _ = (process::setsid(), rustix::thread::set_name(c"fuzz-keeper"));
    // SAFETY: plain system calls; no descriptor but the lifeline is used again.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::signal(signal, libc::SIG_IGN);
        }
        (0..lifeline.as_raw_fd()).for_each(|fd| _ = libc::close(fd));
    }
    let _ = lifeline.read_to_end(&mut Vec::new());

    let is_left = |&pid: &i32| {
        pid != owner
            && limit(pid, libc::RLIMIT_LOCKS).is_some_and(|locks| locks.rlim_cur == mark)
            && !is_dead(pid)
    };
    for _ in 0..SWEEPS {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut has_found_any = false;
        for pid in pids.filter(is_left).filter_map(Pid::from_raw) {
            let _ = process::kill_process(pid, Signal::KILL);
            has_found_any = true;
        }
        if !has_found_any {
            break;
        }
        thread::sleep(Duration::from_millis(2));
    }
    let prefix = folder_prefix();
    // The sandbox may have been in the middle of a call for which it links to a private file.
    for entry in TEMPORARY_FOLDERS.iter().flat_map(fs::read_dir).flatten().flatten() {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if is_link && fs::read_link(entry.path()).is_ok_and(|it| it.to_string_lossy().contains(&prefix)) {
            let _ = fs::remove_file(entry.path());
        }
    }
    for entry in temporary_folders().iter().flat_map(fs::read_dir).flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) {
            remove(&entry.path());
        }
    }
    // SAFETY: leaves without running what the owner registered.
    unsafe { libc::_exit(0) }
}

/// A process whose first thread has ended looks dead too, but has more than one.
fn is_dead(pid: i32) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    status.is_empty() || (status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
}

/// Follows no link, and gets past folders that the program has locked.
pub(crate) fn remove(path: &Path) {
    if !fs::symlink_metadata(path).is_ok_and(|entry| entry.is_dir()) {
        let _ = fs::remove_file(path);
    } else if fs::remove_dir_all(path).is_err() {
        empty(path);
        let _ = fs::remove_dir(path);
    }
}

pub(crate) fn empty(folder: &Path) {
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
    fs::read_dir(folder).into_iter().flatten().flatten().for_each(|entry| remove(&entry.path()));
}
