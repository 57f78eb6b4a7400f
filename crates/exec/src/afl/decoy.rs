//! `afl-fuzz` ends a slow run by killing the process that it was told of. It is told of an idle one, whose
//! death interrupts the run, so the program's process is reset in place after a time-out too.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};

static OVERDUE: AtomicBool = AtomicBool::new(false);

/// Whether `afl-fuzz` has run out of patience with the current run.
pub fn is_overdue() -> bool {
    OVERDUE.load(Ordering::Relaxed)
}

pub struct Decoy {
    id: i32,
    watcher: Option<JoinHandle<()>>,
}

impl Decoy {
    pub fn start() -> Result<Self> {
        // SAFETY: the child makes only plain system calls, and never returns.
        let id = unsafe {
            let id = libc::fork();
            if id == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0);
                // It ends at any signal that has a handler.
                libc::pause();
                libc::_exit(0);
            }
            id
        };
        if id < 0 {
            return Err(io::Error::last_os_error()).context("cannot start a process");
        }
        let watcher = thread::spawn(move || {
            // SAFETY: all zeros is a valid `siginfo_t`. The child is not reaped, so its id stays ours to signal.
            unsafe {
                libc::waitid(libc::P_PID, id as u32, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT)
            };
            OVERDUE.store(true, Ordering::Relaxed);
        });
        Ok(Self { id, watcher: Some(watcher) })
    }

    pub fn id(&self) -> u32 {
        self.id as u32
    }

    pub fn replace(&mut self) -> Result<()> {
        self.end();
        OVERDUE.store(false, Ordering::Relaxed);
        *self = Self::start()?;
        Ok(())
    }

    fn end(&mut self) {
        let Some(watcher) = self.watcher.take() else { return };
        // SAFETY: it is our child, and is reaped only below.
        unsafe { libc::kill(self.id, libc::SIGKILL) };
        let _ = watcher.join();
        // SAFETY: the status may be null.
        unsafe { libc::waitpid(self.id, std::ptr::null_mut(), 0) };
    }
}

impl Drop for Decoy {
    fn drop(&mut self) {
        self.end();
    }
}
