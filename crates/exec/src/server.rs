//! One executable as a server, started again whenever it has to be.

mod checkpoint;
mod decide;
mod exchange;
mod repair;
mod start;

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use asiago_abi::{self as abi, Command, Kind, MAX_BATCH, Reply, Sample};

pub use self::checkpoint::Checkpoint;
use self::decide::{Next, Stalls};
use crate::cleanup::{Cleanup, WorkFolder};
use crate::loads::Loads;
use crate::memory::Memory;
use crate::process::Process;
use crate::sensors::Sensors;
use crate::watch::Ending;
use crate::{
    Batch, Choice, Config, History, Metadata, Outcome, Records, Reset, Run, Scratch, Status, Usage, Want,
    decode,
};

const NO_INPUT: u32 = u32::MAX;

/// What all servers of one executor have in common.
pub struct Common {
    pub config: Config,
    /// Holds the input file. Its path is the same for all, since a program may take edges over it.
    folder: WorkFolder,
}

impl Common {
    pub fn new(config: Config) -> Result<Self> {
        Ok(Self { folder: WorkFolder::new(Scratch::new(&config.sandbox, &config.args)?), config })
    }

    pub fn stopped(&self) -> bool {
        self.config.stop.load(Ordering::Relaxed)
    }
}

/// What outlasts any one server.
#[derive(Default)]
pub struct Feedback {
    /// Per edge, the buckets that it has been seen in.
    pub seen: Vec<u8>,
    /// The same for the runs that take one of `target_edges`. Empty without those.
    pub seen_at_target: Vec<u8>,
    pub target_edges: Vec<u32>,
    pub muted: Vec<u64>,
    pub work_limit: Option<u64>,
    pub sensors: Sensors,
}

pub struct Server {
    common: Arc<Common>,
    pub executable: PathBuf,
    pub metadata: Metadata,
    pub reset: Choice<Reset>,
    pub warm_up: Batch,
    pub checkpoint: Checkpoint,
    pub history: History,
    /// How many processes it has started.
    pub starts: u64,
    pub edges: u32,
    pub is_harness: bool,
    pub custom: crate::Custom,
    pub usage: Usage,
    memory: Memory,
    process: Option<Process>,
    cleanup: Cleanup,
    /// What the process had used at its last reply.
    used: abi::Usage,
    /// Whether the shared memory has the current `Feedback::seen`, and how many of the muted sites.
    knows_seen: bool,
    knows_muted: usize,
    loads: Loads,
}

impl Server {
    pub fn fall_back(&mut self, reset: Reset, why: impl Into<String>) {
        self.reset = Choice { value: reset, why: why.into() };
    }

    /// The next batch starts a new process.
    pub fn end(&mut self) {
        self.process = None;
    }

    pub fn forget_seen(&mut self) {
        self.knows_seen = false;
    }

    pub fn mark_seen(&mut self, edge: u32, buckets: u8) {
        self.memory.get().seen.0[edge as usize] |= buckets;
    }

    pub fn take_sample(&mut self) -> Sample {
        std::mem::take(&mut self.memory.get().header.sample)
    }

    pub fn run(&mut self, batch: &Batch, want: Want, feedback: &Feedback) -> Result<Outcome> {
        Ok(self.record(batch, want, feedback)?.0)
    }

    /// With `Want::Novel` the shared memory goes ahead of `feedback.seen` by the coverage in the outcome.
    pub fn record(&mut self, batch: &Batch, want: Want, feedback: &Feedback) -> Result<(Outcome, Records)> {
        let mut records = Records::default();
        let mut outcome = Outcome { runs: Vec::with_capacity(batch.len()), ..Outcome::default() };
        let (mut part, mut stalls, mut most) = (0..0, Stalls::default(), MAX_BATCH);
        while outcome.runs.len() < batch.len() && !self.common.stopped() {
            let next = outcome.runs.len();
            if next == part.end {
                self.process.take_if(|_| self.reset.value == Reset::None && self.history.is_full());
                self.tidy();
            }
            if self.process.is_none() {
                if !self.relaunch()? {
                    break;
                }
                part.end = next;
            }
            if next == part.end {
                part = next..next + self.upload(batch, next, most.min(self.common.folder.longest_batch()))?;
            }
            self.share(feedback, want, &outcome);
            let command = match self.reset.value {
                Reset::Snapshot => Command::Snapshot,
                Reset::Fork => Command::Fork,
                Reset::None => Command::Loop,
            };
            let ending = self.exchange(
                command,
                want,
                feedback.work_limit.map(|limit| self.checkpoint.widen(limit)),
                next - part.start,
            );
            if matches!(ending, Ending::Scribbled) || !self.holds(batch, &part) {
                // The results go, and the inputs run one at a time to find which of them did it.
                self.start_afresh()?;
                if part.len() == 1 {
                    outcome
                        .suspects
                        .extend(self.fatal(Kind::Segv, next).filter(|it| !feedback.muted.contains(&it.site)));
                    outcome.runs.push(Run { status: Status::Fault, work: 0, path: 0 });
                }
                most = 1;
                continue;
            }
            let status = match ending {
                Ending::Reply(Reply::Done | Reply::Died | Reply::Obstacle) => {
                    ExitStatus::from_raw(self.memory.header().wait_status)
                }
                _ => self.process.take().map(|mut process| process.end()).unwrap_or_default(),
            };
            let Common { config, folder, .. } = &*self.common;
            self.loads.report(&mut self.memory.get().header, &config.origin, &folder.scratch)?;
            self.collect(&part, &mut outcome, &mut records);
            if !matches!(ending, Ending::Reply(Reply::Done | Reply::Spent) | Ending::Stopped)
                && outcome.runs.len() < part.end
            {
                self.recover(ending, status, part.start, &mut outcome);
            }
            if want != Want::Mutants {
                self.remember(batch, next, &mut outcome);
            }
            let step = stalls.after(outcome.runs.len() > next);
            if step != Next::GoOn {
                self.start_afresh()?;
                self.common.folder.clear();
                most = 1;
            }
            if step == Next::GiveUp && !self.common.stopped() {
                bail!(
                    "{} keeps ending between inputs ({status}). Check that {} has room and that processes can be started; ASIAGO_SHOW_OUTPUT=1 shows what it prints",
                    self.executable.display(),
                    self.common.folder.scratch.path().display()
                );
            }
        }
        decode::confine(&mut records.taints, batch);
        Ok((outcome, records))
    }

    /// Adds the runs from `first` on to the history, and gives each of their suspects its part of that.
    fn remember(&mut self, batch: &Batch, first: usize, outcome: &mut Outcome) {
        let (end, keeps_state) = (outcome.runs.len(), self.reset.value == Reset::None);
        if keeps_state {
            self.history.extend((first..end).map(|index| batch.get(index)));
        }
        for suspect in outcome.suspects.iter_mut().rev().take_while(|suspect| suspect.index >= first) {
            suspect.earlier = self.history.before(if keeps_state { end - suspect.index } else { 0 });
        }
    }
}
