//! Waits for a batch, and ends a run that takes too much. The program has no timer of its own to disturb.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use asiago_abi::{Command, INTERRUPT_SIGNAL, Interrupt, Reply};
use rustix::process::{Pid, Signal};

use crate::memory::Memory;
use crate::process::{Heard, Process};
use crate::{Config, stat};

// SAFETY: it is a real-time signal, and not one of the first few, which libc keeps for itself.
const INTERRUPT: Signal = unsafe { Signal::from_raw_unchecked(INTERRUPT_SIGNAL) };
const SHORTEST_TICK: Duration = Duration::from_millis(2);
const LONGEST_TICK: Duration = Duration::from_millis(20);
/// How long a run has to heed an interrupt, or to finish after the order to stop.
const GRACE: Duration = Duration::from_millis(500);
/// The longest that a server may be busy between two runs. Taking a large snapshot is the slowest of that.
const BETWEEN_RUNS: Duration = Duration::from_secs(120);
/// More steps than the count of runs can take in one batch.
const IMPOSSIBLE_STEPS: u64 = 1 << 28;
/// The heap counts its own blocks. This catches other memory, and allows for shadow and quarantine.
const MEMORY_SLACK: u64 = 1 << 30;

pub static OVERDUE: AtomicBool = AtomicBool::new(false);

/// Whether `afl-fuzz` has run out of patience with the current run.
pub fn is_overdue() -> bool {
    OVERDUE.load(Ordering::Relaxed)
}

pub enum Ending {
    Reply(Reply),
    Gone,
    /// The run did not heed this interrupt.
    Stuck(Interrupt),
    Stopped,
    /// The program has written over the header.
    Scribbled,
}

pub struct Watch<'a> {
    pub config: &'a Config,
    pub memory: &'a Memory,
    pub edges: usize,
    pub work_limit: Option<u64>,
}

impl Watch<'_> {
    /// Has the server carry out the command.
    pub fn run(&self, process: &mut Process, command: Command) -> Ending {
        let serial = || self.memory.header().serial.load(Ordering::Acquire);
        let (seal, first) = (self.memory.seal(), serial());
        let is_sound = || self.memory.seal() == seal && serial().wrapping_sub(first) < IMPOSSIBLE_STEPS;
        process.send(command);
        let ending = self.wait(process, is_sound);
        if is_sound() { ending } else { Ending::Scribbled }
    }

    fn wait(&self, process: &mut Process, is_sound: impl Fn() -> bool) -> Ending {
        let header = self.memory.header();
        let (mut serial, mut since, mut interrupted) = (None, Instant::now(), None);
        let mut tick = SHORTEST_TICK;
        loop {
            match process.listen(tick) {
                Heard::Reply(reply) => return Ending::Reply(reply),
                Heard::Gone => return Ending::Gone,
                Heard::Nothing if !is_sound() => return Ending::Scribbled,
                Heard::Nothing => {}
            }
            let stop = self.config.stop.load(Ordering::Relaxed);
            header.stop.store(stop.into(), Ordering::Relaxed);
            let now = header.serial.load(Ordering::Acquire);
            if serial.replace(now) != Some(now) {
                (since, interrupted, tick) = (Instant::now(), None, SHORTEST_TICK);
                continue;
            }
            let spent = since.elapsed();
            tick = (spent / 4).clamp(SHORTEST_TICK, LONGEST_TICK);
            match interrupted {
                _ if stop && spent > GRACE / 5 => return Ending::Stopped,
                Some((why, at)) if spent > at + GRACE => return Ending::Stuck(why),
                Some(_) => {}
                None if now.is_multiple_of(2) && spent > BETWEEN_RUNS => return Ending::Gone,
                None if now.is_multiple_of(2) => {}
                None => {
                    if let Some(why) = self.overrun(spent, process) {
                        header.interrupt.store(why as u32, Ordering::Relaxed);
                        header.interrupt_serial.store(now, Ordering::Release);
                        process.child.signal_group(INTERRUPT);
                        interrupted = Some((why, spent));
                    }
                }
            }
        }
    }

    fn overrun(&self, spent: Duration, process: &Process) -> Option<Interrupt> {
        if self.work_limit.is_some_and(|limit| self.memory.work_so_far(self.edges) > limit) {
            Some(Interrupt::Slow)
        } else if spent > self.config.timeout || is_overdue() {
            Some(Interrupt::Timeout)
        } else if spent > LONGEST_TICK {
            let runner = self.memory.header().runner.load(Ordering::Relaxed);
            let runner = i32::try_from(runner).ok().and_then(Pid::from_raw);
            let resident = runner.and_then(stat).or_else(|| stat(process.child.id()))?.resident;
            (resident > self.config.memory_limit.saturating_add(self.config.memory_limit / 4 + MEMORY_SLACK))
                .then_some(Interrupt::OutOfMemory)
        } else {
            None
        }
    }
}
