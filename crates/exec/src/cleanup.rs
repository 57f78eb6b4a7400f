//! Keeps what a program leaves behind from piling up: files, processes and output.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::process::Process;
use crate::scratch::{Clutter, Scratch};
use crate::{Reset, keeper};

/// Looking takes some tens of microseconds. Cleaning takes a restart, so it also waits for this many start-ups.
const PERIOD: Duration = Duration::from_millis(250);
const START_UPS: u32 = 20;
/// Beyond what set-up makes. A container has only 64 MiB of `/dev/shm` for all its workers.
const MOST_CLUTTER: Clutter = 4 << 20;
/// Past the first, the folder is looked at before every batch. Past the second, cleaning does not wait.
const HARMLESS_GROWTH: Clutter = 32 << 10;
const URGENT_GROWTH: Clutter = 4 * MOST_CLUTTER;
/// The first batches are short, to learn whether runs leave files. If they do, all are.
const FIRST_LOOKS: u64 = 16;
const SHORT_BATCH: usize = 64;
/// How many servers of one executor can be up at once.
const SERVERS: u64 = 4;
/// Without a reset, a harness may well keep some children.
const MOST_CHILDREN: usize = 64;

/// The scratch folder of all servers of one executor.
pub struct WorkFolder {
    pub scratch: Scratch,
    /// The most that one set-up has left.
    set_up_clutter: AtomicU64,
    /// How often it has been cleared. A process from before has lost its files.
    clearings: AtomicU64,
    /// Whether runs have made it grow.
    is_littered: AtomicBool,
    looks: AtomicU64,
    /// The private temporary files that were there after a set-up.
    set_up_files: Mutex<HashSet<PathBuf>>,
    /// Whether the program forgets each run, and so the files that the run made.
    is_reset: AtomicBool,
}

impl WorkFolder {
    pub fn new(scratch: Scratch) -> Self {
        let [set_up_clutter, clearings, looks] = Default::default();
        let (is_littered, is_reset, set_up_files) = Default::default();
        Self { scratch, set_up_clutter, clearings, is_littered, looks, set_up_files, is_reset }
    }

    /// A run that is cut short leaves its temporary files, and one with a fixed name may stop all later runs.
    fn remove_files_of_runs(&self) {
        if let Some(lasting) = self.set_up_files.lock().ok().filter(|_| self.is_reset.load(Ordering::Relaxed))
        {
            let files = self.scratch.private_files();
            files.iter().filter(|&file| !lasting.contains(file)).for_each(|file| keeper::remove(file));
        }
    }

    fn is_watched(&self) -> bool {
        self.is_littered.load(Ordering::Relaxed) || self.looks.load(Ordering::Relaxed) < FIRST_LOOKS
    }

    pub fn longest_batch(&self) -> usize {
        if self.is_watched() { SHORT_BATCH } else { usize::MAX }
    }

    pub fn is_cluttered(&self) -> bool {
        self.is_too_much(self.scratch.clutter())
    }

    fn is_too_much(&self, clutter: Clutter) -> bool {
        clutter > MOST_CLUTTER + SERVERS * self.set_up_clutter.load(Ordering::Relaxed)
    }

    pub fn clear(&self) {
        self.scratch.clear();
        self.set_up_files.lock().into_iter().for_each(|mut files| files.clear());
        self.clearings.fetch_add(1, Ordering::Relaxed);
    }
}

/// For one process.
pub struct Cleanup {
    started: Instant,
    period: Duration,
    clutter: Clutter,
    clearings: u64,
    children: usize,
}

pub enum Need {
    Nothing,
    /// All is well, and it is time to renew what the program may have overwritten unnoticed.
    Refresh,
    Restart,
    RestartAndClear,
}

impl Cleanup {
    pub fn before_start(folder: &WorkFolder) -> Self {
        folder.remove_files_of_runs();
        let (clutter, clearings) = (folder.scratch.clutter(), folder.clearings.load(Ordering::Relaxed));
        Self { started: Instant::now(), period: PERIOD, clutter, clearings, children: 0 }
    }

    pub fn after_set_up(&mut self, folder: &WorkFolder, process: &Process) {
        let before = std::mem::replace(&mut self.clutter, folder.scratch.clutter());
        folder.set_up_clutter.fetch_max(self.clutter.saturating_sub(before), Ordering::Relaxed);
        folder
            .set_up_files
            .lock()
            .into_iter()
            .for_each(|mut files| files.extend(folder.scratch.private_files()));
        self.children = process.child.children().len();
        self.period = PERIOD.max(self.started.elapsed() * START_UPS);
    }

    /// Call it between batches.
    pub fn need(&mut self, folder: &WorkFolder, process: &Process, reset: Reset) -> Need {
        if self.clearings != folder.clearings.load(Ordering::Relaxed) {
            return Need::Restart;
        }
        folder.is_reset.store(reset != Reset::None, Ordering::Relaxed);
        folder.remove_files_of_runs();
        let is_due = self.started.elapsed() >= self.period;
        if !is_due && !folder.is_watched() {
            return Need::Nothing;
        }
        folder.looks.fetch_add(1, Ordering::Relaxed);
        let clutter = folder.scratch.clutter();
        let growth = clutter.saturating_sub(self.clutter);
        folder.is_littered.fetch_or(growth > HARMLESS_GROWTH, Ordering::Relaxed);
        if growth > URGENT_GROWTH {
            return Need::RestartAndClear;
        }
        if !is_due {
            return Need::Nothing;
        }
        self.started = Instant::now();
        process.forget_output();
        let has_strays = match reset {
            // Its runs cannot start a process.
            Reset::Snapshot => false,
            Reset::Fork => process.child.children().len() > self.children,
            Reset::None => process.child.children().len() > self.children + MOST_CHILDREN,
        };
        if folder.is_too_much(clutter) || folder.scratch.make_folders().is_err() {
            Need::RestartAndClear
        } else if has_strays {
            Need::Restart
        } else {
            Need::Refresh
        }
    }
}
