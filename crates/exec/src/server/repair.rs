//! Notices that a server has been spoilt, and gives it a fresh start.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use asiago_abi::MAX_BATCH_BYTES;

use super::Server;
use crate::Batch;
use crate::memory::Memory;
use crate::upkeep::Need;

/// A program that has started before gets this many tries to do so again, with ever longer waits.
const RELAUNCHES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// The program is seldom to blame for that, so even its first start is tried again.
#[derive(Debug)]
pub(super) struct Killed;

impl fmt::Display for Killed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the program was killed during its set-up (SIGKILL); the machine may lack memory")
    }
}

impl Server {
    /// A set-up can fail for a passing reason, such as a lack of memory. Returns false if told to stop.
    pub(super) fn relaunch(&mut self) -> Result<bool> {
        let mut tries = 0;
        loop {
            if self.setting.home.is_cluttered() {
                self.setting.home.clear();
            }
            tries += 1;
            match self.launch() {
                Ok(()) => return Ok(true),
                Err(_) if self.setting.stopped() => return Ok(false),
                Err(error) if tries == RELAUNCHES => return Err(error),
                Err(_) => std::thread::sleep(FIRST_WAIT * (1 << tries)),
            }
        }
    }

    /// For when nothing in the shared memory can be relied on.
    pub(super) fn start_afresh(&mut self) -> Result<()> {
        self.process = None;
        (self.memory, self.knows_muted) = (Memory::new()?, 0);
        Ok(())
    }

    pub(super) fn tidy(&mut self) {
        let Some(process) = &self.process else { return };
        match self.upkeep.need(&self.setting.home, process, self.reset.value) {
            Need::Nothing => {}
            Need::Refresh => self.knows_seen = false,
            Need::Restart => self.process = None,
            Need::RestartAndClear => {
                self.process = None;
                self.setting.home.clear();
            }
        }
    }

    /// Whether results belong to the inputs that were uploaded. It looks only if some result is of note.
    pub(super) fn holds(&mut self, batch: &Batch, part: &std::ops::Range<usize>) -> bool {
        let shared = self.memory.get();
        let (bytes, ends) = batch.part(part.start, part.len(), MAX_BATCH_BYTES);
        shared.header.committed_words == 0
            || (shared.inputs.starts_with(bytes)
                && ends.zip(&shared.ends).all(|(end, &slot)| end == slot as usize))
    }
}
