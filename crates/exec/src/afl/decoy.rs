//! `afl-fuzz` ends a slow run by killing the process that it was told of. It is told of an idle one, whose
//! death interrupts the run, so the program's process is reset in place after a time-out too.

use std::io;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use crate::watch::OVERDUE;

pub struct Decoy {
    id: Pid,
    watcher: Option<JoinHandle<()>>,
}

impl Decoy {
    pub fn start() -> Result<Self> {
        // SAFETY: the child makes only plain system calls, and never returns.
        let id = unsafe {
            let id = libc::fork();
            if id == 0 {
                let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
                libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0);
                // It ends at any signal that has a handler.
                libc::pause();
                libc::_exit(0);
            }
            id
        };
        let id = Pid::from_raw(id.max(0))
            .ok_or_else(io::Error::last_os_error)
            .context("cannot start a process")?;
        let watcher = thread::spawn(move || {
            // The child is not reaped, so its id stays ours to signal.
            let _ = process::waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            OVERDUE.store(true, Ordering::Relaxed);
        });
        Ok(Self { id, watcher: Some(watcher) })
    }

    pub fn id(&self) -> u32 {
        self.id.as_raw_pid() as u32
    }

    pub fn replace(&mut self) -> Result<()> {
        self.end();
        OVERDUE.store(false, Ordering::Relaxed);
        *self = Self::start()?;
        Ok(())
    }

    fn end(&mut self) {
        let Some(watcher) = self.watcher.take() else { return };
        let _ = process::kill_process(self.id, Signal::KILL);
        let _ = watcher.join();
        let _ = process::waitpid(Some(self.id), WaitOptions::empty());
    }
}

impl Drop for Decoy {
    fn drop(&mut self) {
        self.end();
    }
}
