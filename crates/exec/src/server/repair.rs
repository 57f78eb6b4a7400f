//! Deals with a server that has broken off, or whose state cannot be relied on.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::Result;
use asiago_abi::{self as abi, Kind, Sanitizer};

use super::decide::{Breakdown, Recovery};
use super::{NO_INPUT, Server};
use crate::cleanup::Need;
use crate::memory::Memory;
use crate::watch::Ending;
use crate::{Outcome, Reset, Run, Status, Suspect, decode};

impl Server {
    /// For when nothing in the shared memory can be relied on.
    pub(super) fn start_afresh(&mut self) -> Result<()> {
        self.process = None;
        (self.memory, self.knows_muted) = (Memory::new()?, 0);
        Ok(())
    }

    pub(super) fn tidy(&mut self) {
        let Some(process) = &self.process else { return };
        match self.cleanup.need(&self.common.folder, process, self.reset.value) {
            Need::Nothing => {}
            Need::Refresh => self.knows_seen = false,
            Need::Restart => self.process = None,
            Need::RestartAndClear => {
                self.process = None;
                self.common.folder.clear();
            }
        }
    }

    /// The suspect for a run that left none of its own, unless that is muted.
    pub(super) fn fatal(&mut self, kind: Kind, index: usize) -> Option<Suspect> {
        let site = abi::Suspect::site_of(kind.word().as_bytes(), 0);
        let suspect =
            Suspect { index, sanitizer: Sanitizer::Address, kind, site, fatal: true, ..Suspect::default() };
        (!self.memory.get().muted.contains(site)).then_some(suspect)
    }

    /// Finds out why a batch broke off, and blames the input that was running if that is beyond doubt.
    pub(super) fn recover(&mut self, ending: Ending, status: ExitStatus, base: usize, outcome: &mut Outcome) {
        self.knows_seen = false;
        let (index, header) = (outcome.runs.len(), &mut self.memory.get().header);
        let breakdown = Breakdown {
            ending,
            signal: status.signal(),
            reset: self.reset.value,
            next: (index - base) as u32,
            started: Some(header.current).filter(|&current| current != NO_INPUT),
            in_run: header.ending != 0 || !header.serial.get_mut().is_multiple_of(2),
            obstacle: std::mem::take(&mut header.obstacle),
        };
        let kind = match breakdown.recovery() {
            Recovery::CarefulThrough(last) => {
                header.careful_until = last + 1;
                return;
            }
            Recovery::FallBackToFork(_) if self.checkpoint.may_cause(breakdown.obstacle) => {
                return self
                    .drop_checkpoint("a reset could not cheaply undo what a run did to its memory or files");
            }
            Recovery::FallBackToFork(why) => return self.fall_back(Reset::Fork, why),
            Recovery::Retry => return,
            Recovery::Blame(kind) => kind,
        };
        let pending = header.pending.iter().take(header.pending_count as usize);
        let mut suspects: Vec<_> = pending.filter_map(|suspect| decode::suspect(suspect, index)).collect();
        let status = if kind == Kind::Slow { Status::Slow } else { Status::Fault };
        if !suspects.iter().any(|suspect| suspect.fatal) {
            suspects.extend(self.fatal(kind, index));
        }
        outcome.suspects.extend(suspects);
        outcome.runs.push(Run { status, work: 0, path: 0 });
    }
}
