//! A worker's second thread, for the checks that take long: slow suspects, and the stock cross-check.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::cross_check::CrossCheck;
use super::suspects::{Source, Suspects};
use crate::findings::Judge;
use crate::settings::Ending;
use crate::setup::{Launcher, Sighted};
use crate::shared::{Plan, Shared, TICK, lock};

pub(super) enum Chore {
    /// With the mean length of the inputs so far.
    Slow(Sighted, Option<u64>),
    /// A new corpus entry.
    Entry(Vec<u8>),
    /// One that a shorter one has replaced.
    Discarded(Vec<u8>),
    /// The last. A worker that has panicked sends none.
    Finish(Ending),
}

struct Background<'a> {
    shared: &'a Shared,
    /// Unless there is one to spare. On half a core, confirming a time-out takes three times as long.
    core: Option<&'a Mutex<()>>,
    judge: Judge,
    suspects: Suspects,
    cross_check: Option<CrossCheck>,
}

/// Returns once the worker has finished, and all that it handed over is seen to.
pub(super) fn run(
    plan: &Plan,
    shared: &Shared,
    index: usize,
    start_up: Duration,
    chores: Receiver<Chore>,
) -> Result<()> {
    let launcher = Launcher { stop: Default::default(), ..plan.launcher.clone() };
    let has_spare_core = plan.settings.turns.is_none()
        && thread::available_parallelism().is_ok_and(|cores| cores.get() > shared.workers());
    let mut background = Background {
        shared,
        core: (!has_spare_core).then(|| &shared.cores[index]),
        judge: Judge::new(&launcher, start_up)?,
        suspects: Suspects::new(launcher.settings.timeout, None),
        cross_check: CrossCheck::stock(&launcher).filter(|_| plan.settings.cross_check),
    };
    let ending = shared.control.stopping(&launcher.stop, || background.follow(&chores))?;
    // Whoever stops early wants no delay, and a resume checks every entry again.
    let checked = match ending {
        Ending::Runs | Ending::Time => background.cross_check(CrossCheck::flush),
        Ending::Finding | Ending::Interrupt => Ok(()),
    };
    checked.and(background.suspects.confirm_the_rest(ending, &mut background.judge, shared))
}

impl Background<'_> {
    fn follow(&mut self, chores: &Receiver<Chore>) -> Result<Ending> {
        let mut wait = TICK;
        loop {
            match chores.recv_timeout(std::mem::take(&mut wait)) {
                Ok(Chore::Slow(sighted, mean_length)) => {
                    self.suspects.mean_length = mean_length;
                    self.suspects.queue(Source::Main, sighted);
                }
                Ok(Chore::Entry(entry)) => self.cross_check.iter_mut().for_each(|check| check.offer(&entry)),
                Ok(Chore::Discarded(entry)) => {
                    self.cross_check.iter_mut().for_each(|check| check.withdraw(&entry))
                }
                Ok(Chore::Finish(ending)) => return Ok(ending),
                Err(RecvTimeoutError::Disconnected) => return Ok(Ending::Interrupt),
                Err(RecvTimeoutError::Timeout) if self.do_what_is_due()? => {}
                Err(RecvTimeoutError::Timeout) => wait = TICK,
            }
        }
    }

    /// Returns whether more may be due at once.
    fn do_what_is_due(&mut self) -> Result<bool> {
        let shared = self.shared;
        if shared.control.ending().is_some() {
            return Ok(false);
        }
        if self.cross_check.as_ref().is_some_and(|check| shared.elapsed() >= check.due)
            && shared.has_time_beside()
        {
            self.cross_check(CrossCheck::flush_slice)?;
        }
        let (_core, started) = (self.core.map(lock), Instant::now());
        let has_confirmed = self.suspects.confirm_next(&mut self.judge, shared)?;
        lock(&shared.beside).confirming += started.elapsed();
        Ok(has_confirmed)
    }

    fn cross_check(
        &mut self,
        flush: fn(&mut CrossCheck, &mut Suspects, &Shared) -> Result<()>,
    ) -> Result<()> {
        let Some(check) = &mut self.cross_check else { return Ok(()) };
        let started = Instant::now();
        flush(check, &mut self.suspects, self.shared)?;
        lock(&self.shared.beside).cross_checking += started.elapsed();
        Ok(())
    }
}
