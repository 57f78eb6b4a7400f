//! A campaign of several workers, or in a fleet.
//!
//! Each worker is a thread with an engine and processes of its own. The calling thread is the clerk: it alone
//! writes findings and the status, and it does the aftercare. They meet on the [`Board`].

mod board;
mod clerk;
mod cores;
mod liaison;
mod mate;
mod shift;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use asiago_engine::Options;
use asiago_program::Program;
use asiago_store::{Finding, Status, Store};

use self::board::Board;
use self::clerk::Clerk;
pub use self::cores::auto_jobs;
pub use self::liaison::Fleet;
pub(crate) use self::mate::Mate;
use self::shift::Shift;
use crate::aftercare::Aftercare;
use crate::launch::Launcher;
use crate::ledger::Ledger;
use crate::record::Recorder;
use crate::terms::Terms;
use crate::{Ending, Event, Events, FuzzSettings, Summary};

const TICK: Duration = Duration::from_millis(25);

/// What all workers are made from.
pub(crate) struct Plan<'a> {
    pub launcher: &'a Launcher<'a>,
    pub settings: &'a FuzzSettings,
    pub model: Arc<Program>,
    pub options: Options,
    pub has_taint: bool,
}

impl Plan<'_> {
    fn terms(&self) -> Terms {
        Terms::new(self.launcher, &self.settings.program_files, self.settings.policy.clone())
    }
}

/// What the campaign starts from.
pub(crate) struct Start {
    pub store: Store,
    pub status: Status,
    pub findings: Vec<Finding>,
    /// The stored corpus and the seeds.
    pub known: Vec<Vec<u8>>,
    pub seed_count: usize,
    pub some_seeds: Vec<Vec<u8>>,
    pub recorder: Option<Recorder>,
}

/// Lets all threads go, however the clerk leaves.
struct Dismissal<'a>(&'a Board);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.end(Ending::Interrupt);
        let _ = self.0.started.set(());
        self.0.is_closed.store(true, Ordering::Release);
    }
}

pub(crate) fn fuzz<'a>(plan: &Plan, start: Start, events: &'a mut Events<'a>) -> Result<Summary> {
    let Start { store, status, findings, known, seed_count, some_seeds, mut recorder } = start;
    let Plan { launcher, settings, .. } = plan;
    let (board, ends) = Board::new(settings, &plan.model);
    let (board, known) = (&Arc::new(board), Arc::new(known));
    thread::scope(|scope| {
        let _dismissal = Dismissal(board);
        let cores = cores::for_workers(settings.jobs);
        for (index, inbox) in ends.inboxes.into_iter().enumerate() {
            let shift = Shift {
                plan,
                board,
                index,
                core: cores.get(index).copied(),
                inbox,
                store: store.for_worker(index),
                status: status.clone(),
                known: Some(Arc::clone(&known)),
                recorder: recorder.take(),
            };
            // The same stack as the main thread has, on which a lone worker runs.
            let thread = thread::Builder::new().name(format!("worker {}", index + 1)).stack_size(8 << 20);
            thread.spawn_scoped(scope, || shift.run()).context("cannot start a worker; lower --jobs")?;
        }
        drop(known);

        let mut clerk = Clerk::new(board, ends.messages, settings);
        let start_up = clerk.await_workers()?;
        let mut aftercare = Aftercare::new(launcher, Arc::clone(&plan.model), start_up)?;
        if plan.has_taint {
            aftercare.use_taint(launcher);
        }
        let folder = store.folder().clone();
        let mut ledger = Ledger::new(store, status, findings, plan.terms(), events);
        clerk.save_status(&mut ledger)?;
        (ledger.events)(Event::Started { status: &ledger.status, seeds: seed_count });
        aftercare.begin(some_seeds, &mut ledger)?;
        clerk.save_status(&mut ledger)?;

        let _ = board.started.set(());
        board.enlist(settings.jobs, Some(Arc::clone(&launcher.stop)));
        scope.spawn(|| watch(board, settings));
        if let Some(fleet) = &settings.fleet {
            let (folder, news) = (folder.clone(), ends.news);
            scope.spawn(move || liaison::run(fleet, plan, board, &folder, &news));
        }
        let served = clerk.serve(&mut aftercare, &mut ledger);
        served.inspect_err(|_| drop(ledger.save_status()))?;

        board.enlist(settings.jobs, None);
        launcher.stop.store(false, Ordering::Relaxed);
        let ending = board.ending().unwrap_or(Ending::Interrupt);
        ledger.status.corpus = folder.corpus_names()?.len();
        if settings.aftercare {
            aftercare.finish(ending, &settings.interrupt, &mut ledger)?;
        }
        board.publish(&ledger.status, &ledger.findings);
        Ok(Summary { ending, status: ledger.status })
    })
}

/// Ends the search at the deadline or on an interrupt, whatever the clerk is busy with.
fn watch(board: &Board, settings: &FuzzSettings) {
    let started = Instant::now();
    while !board.is_closed.load(Ordering::Acquire) {
        if settings.interrupt.load(Ordering::Relaxed) {
            return board.end(Ending::Interrupt);
        } else if settings.time.is_some_and(|time| started.elapsed() >= time) {
            return board.end(Ending::Time);
        }
        thread::sleep(TICK);
    }
}
