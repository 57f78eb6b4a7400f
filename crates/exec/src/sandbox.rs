//! What a fuzzed program may do to the machine, and Landlock, which holds it to that.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// By default a program runs in a scratch folder, writes only there, and has no TCP.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// Files and folders that it may write to as well.
    pub writable: Vec<PathBuf>,
    pub allows_tcp: bool,
    /// Where it runs, if not in the scratch folder.
    pub work_dir: Option<PathBuf>,
    /// It runs in the current folder, and may do all that the user may.
    pub is_off: bool,
    /// Relative paths that the program may open of its own accord.
    pub own_paths: Vec<PathBuf>,
}

const WRITE_FILE: u64 = 1 << 1;
/// Removing files and folders, and making every kind of them.
const CHANGE_FOLDER: u64 = 0x1ff << 4;
const MAKE_DEVICE: u64 = 1 << 6 | 1 << 11;
const MOVE: u64 = 1 << 13;
const TRUNCATE: u64 = 1 << 14;
const BIND_AND_CONNECT: u64 = 0b11;
const SCOPE_SIGNALS: u64 = 1 << 1;

/// The versions of Landlock that brought these.
const MOVE_SINCE: i64 = 2;
const TRUNCATE_SINCE: i64 = 3;
const TCP_SINCE: i64 = 4;
const SCOPE_SINCE: i64 = 6;

const HARMLESS_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

#[repr(C, packed)]
struct PathRule {
    allowed: u64,
    fd: i32,
}

/// Below 1 if there is no Landlock, or a container hides it.
fn version() -> i64 {
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) }
}

impl Sandbox {
    pub fn check(&self) -> Result<()> {
        for path in &self.writable {
            ensure!(path.exists(), "--allow-write: {} does not exist; make it first", path.display());
        }
        if let Some(folder) = &self.work_dir {
            ensure!(folder.is_dir(), "--work-dir: {} is not a folder", folder.display());
        }
        Ok(())
    }

    /// What this kernel cannot deny, as a sentence.
    pub fn shortfall(&self) -> Option<&'static str> {
        match version() {
            _ if self.is_off => None,
            ..1 => {
                Some("Landlock is not available here, so the program can write wherever you can, and use TCP")
            }
            ..TCP_SINCE if !self.allows_tcp => Some("Landlock cannot deny the program TCP before Linux 6.7"),
            _ => None,
        }
    }

    /// Has the command start under Landlock, free to write in `scratch`.
    pub(crate) fn restrict(&self, command: &mut Command, scratch: &Path) -> Result<()> {
        let version = version();
        if self.is_off || version < 1 {
            return Ok(());
        }
        let since = |first: i64, rights: u64| if version >= first { rights } else { 0 };
        let writes = WRITE_FILE | CHANGE_FOLDER | since(MOVE_SINCE, MOVE) | since(TRUNCATE_SINCE, TRUNCATE);
        let tcp = if self.allows_tcp { 0 } else { since(TCP_SINCE, BIND_AND_CONNECT) };
        let handled = [writes, tcp, since(SCOPE_SINCE, SCOPE_SIGNALS)];
        // SAFETY: the kernel reads the array. An older one accepts the fields that it lacks if they are zero.
        let fd =
            unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, &handled, size_of_val(&handled), 0) };
        if fd < 0 {
            return Err(io::Error::last_os_error())
                .context("cannot set up Landlock; --no-sandbox does without");
        }
        // SAFETY: the descriptor is new.
        let rules = unsafe { OwnedFd::from_raw_fd(fd as i32) };
        for device in HARMLESS_DEVICES {
            let _ = allow(&rules, device.as_ref(), writes);
        }
        for path in self.writable.iter().map(PathBuf::as_path).chain([scratch]) {
            allow(&rules, path, writes)
                .with_context(|| format!("cannot allow writes to {}", path.display()))?;
        }
        // SAFETY: between `fork` and `exec` this makes two plain system calls.
        unsafe {
            command.pre_exec(move || {
                let failed = libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
                    || libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) != 0;
                if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
            })
        };
        Ok(())
    }
}

fn allow(rules: &OwnedFd, path: &Path, writes: u64) -> io::Result<()> {
    let file = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
    let fitting = if file.metadata()?.is_dir() { !MAKE_DEVICE } else { WRITE_FILE | TRUNCATE };
    let rule = PathRule { allowed: writes & fitting, fd: file.as_raw_fd() };
    // SAFETY: the kernel reads the rule, which is of the kind that 1 stands for.
    let result =
        unsafe { libc::syscall(libc::SYS_landlock_add_rule, rules.as_raw_fd(), 1, &raw const rule, 0) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
