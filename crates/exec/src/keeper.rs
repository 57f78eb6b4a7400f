//! A process that outlives us by a moment, to end what we started and remove our temporary folders.
//!
//! The kernel ends our own children when we die, but not theirs, which may have left their group and session.
//! So all our descendants carry a mark: a random value of `RLIMIT_LOCKS`, which Linux hands down through `fork`
//! and `exec` and does not enforce.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use asiago_abi::{CHANNEL_FD, MEMORY_FD};

use crate::scratch;

static MARK: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()) >> 2 | 1 << 62);
static USUAL_DESCRIPTORS: OnceLock<libc::rlimit> = OnceLock::new();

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
        if let Some(locks) = limit(0, libc::RLIMIT_LOCKS) {
            // SAFETY: the kernel reads the structure.
            unsafe { libc::setrlimit(libc::RLIMIT_LOCKS, &libc::rlimit { rlim_cur: mark, ..locks }) };
        }
        make_room_for_workers();
        Ok(Self { pid, lifeline: Some(writer) })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.lifeline = None;
        // SAFETY: waits for our own child.
        unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), 0) };
    }
}

/// Many workers need more descriptors than the usual limit, and none of those may get a number that is
/// overwritten when a server starts.
fn make_room_for_workers() {
    let Some(usual) = limit(0, libc::RLIMIT_NOFILE) else { return };
    let _ = USUAL_DESCRIPTORS.set(usual);
    let null = fs::File::open("/dev/null");
    // SAFETY: plain system calls. The copies take only numbers that are free, and stay open for good.
    unsafe {
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: usual.rlim_max, ..usual });
        for number in [CHANNEL_FD, MEMORY_FD] {
            null.iter().for_each(|null| _ = libc::fcntl(null.as_raw_fd(), libc::F_DUPFD_CLOEXEC, number));
        }
    }
}

/// A program that closes every descriptor up to the limit must not get ours.
pub(crate) fn restore_limits(command: &mut Command) {
    if let Some(&usual) = USUAL_DESCRIPTORS.get() {
        // SAFETY: between `fork` and `exec` this makes one plain system call.
        unsafe {
            command.pre_exec(move || {
                libc::setrlimit(libc::RLIMIT_NOFILE, &usual);
                Ok(())
            })
        };
    }
}

fn limit(pid: i32, resource: libc::__rlimit_resource_t) -> Option<libc::rlimit> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the kernel only fills in the structure.
    (unsafe { libc::prlimit(pid, resource, std::ptr::null(), &mut limit) } == 0).then_some(limit)
}

fn keep(mut lifeline: PipeReader, owner: i32, mark: u64) -> ! {
    // SAFETY: plain system calls; no descriptor but the lifeline is used again.
    unsafe {
        // What is aimed at the fuzzer's group, terminal or name must miss the keeper.
        libc::setsid();
        libc::prctl(libc::PR_SET_NAME, c"fuzz-keeper".as_ptr());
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
        for pid in pids.filter(is_left) {
            // SAFETY: the mark shows that the process descends from the owner.
            unsafe { libc::kill(pid, libc::SIGKILL) };
            has_found_any = true;
        }
        if !has_found_any {
            break;
        }
        thread::sleep(Duration::from_millis(2));
    }
    let prefix = folder_prefix();
    for entry in temporary_folders().iter().flat_map(fs::read_dir).flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) {
            scratch::remove(&entry.path());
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
