//! One worker's thread, which starts the worker again if it dies.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use asiago_engine::{Engine, Finder, Options, Share, Stage, Team};
use asiago_store::{Status, Store};

use super::board::{Board, Message, Post};
use super::mate::{Mate, Task};
use super::{Plan, TICK, cores};
use crate::fuzz::start_worker;
use crate::launch::Launcher;
use crate::lazy::Trial;
use crate::ledger::Ledger;
use crate::record::Recorder;
use crate::tainter::Tainter;
use crate::worker::Worker;
use crate::{Ending, Event, Sanitize, disk};

/// A worker that dies this often in a row, each time within `SHORT_LIFE`, ends the campaign.
const MOST_DEATHS: u32 = 6;
const SHORT_LIFE: Duration = Duration::from_secs(60);
/// The wait before a restart doubles with each such death.
const FIRST_WAIT: Duration = Duration::from_millis(250);

pub struct Shift<'a> {
    pub plan: &'a Plan<'a>,
    pub board: &'a Arc<Board>,
    pub index: usize,
    pub core: Option<usize>,
    pub inbox: Receiver<Post>,
    pub store: Store,
    pub status: Status,
    /// `None` once they are loaded. After that a restart loads the stored corpus.
    pub known: Option<Arc<Vec<Vec<u8>>>>,
    pub recorder: Option<Recorder>,
}

impl Shift<'_> {
    pub fn run(mut self) {
        self.core.into_iter().for_each(cores::pin);
        let (board, number) = (self.board, self.index + 1);
        let (mut life, mut deaths) = (0, 0);
        let result = loop {
            let born = Instant::now();
            let error = match panic::catch_unwind(AssertUnwindSafe(|| self.live(life))) {
                Ok(Ok(())) => break Ok(()),
                Ok(Err(error)) => error,
                Err(_) => anyhow!("it panicked, which is a bug in asiago"),
            };
            (life, deaths) = (life + 1, if born.elapsed() < SHORT_LIFE { deaths + 1 } else { 1 });
            if board.started.get().is_none() || disk::is_full(&error) {
                break Err(error);
            } else if deaths == MOST_DEATHS {
                break Err(error.context(format!("worker {number} died {deaths} times in a row")));
            }
            let fate = if board.ending().is_some() { "died at the end" } else { "died, and is restarted" };
            board.tell(Message::Note(format!("worker {number} {fate}: {error:#}")));
            let due = Instant::now() + FIRST_WAIT * (1 << (deaths - 1));
            if !self.wait_until(|| Instant::now() >= due) {
                break Ok(());
            }
            board.claims.release();
        };
        board.tell(Message::Left(result));
    }

    /// Returns false if the search ends first.
    fn wait_until(&self, is_due: impl Fn() -> bool) -> bool {
        while self.board.ending().is_none() && !is_due() {
            thread::sleep(TICK / 10);
        }
        self.board.ending().is_none()
    }

    fn live(&mut self, life: u64) -> Result<()> {
        let (plan, board, index) = (self.plan, self.board, self.index);
        let launcher = Launcher { stop: Arc::default(), ..plan.launcher.clone() };
        board.enlist(index, Some(Arc::clone(&launcher.stop)));
        let mut events = |event: Event| {
            if let Event::Note(text) = event {
                board.tell(Message::Note(text.into()));
            }
        };
        let status = Status { execs: 0, input_bytes: 0, ..self.status.clone() };
        let (store, mate) = (self.store.for_worker(index), Mate::new(board, index, status.corpus));
        let (started, events) = (Instant::now(), &mut events);
        let ledger = move || Ledger::new(store, status, Vec::new(), plan.terms(), events);
        let mut worker = start_worker(&launcher, plan.settings, &plan.model, ledger)?;
        let start_up = started.elapsed();
        worker.ledger.mate = Some(mate);
        worker.tainter = plan.has_taint.then(|| Tainter::new(&launcher));
        worker.trial =
            Trial::new(&launcher, &plan.model).filter(|_| plan.settings.sanitize == Sanitize::Auto);

        // Nobody knows which entries a dead worker had yet to solve from, so its successor takes on all.
        let seeds = if life == 0 {
            Share { seat: index as u32, seats: board.workers() as u32 }
        } else {
            Share::default()
        };
        let options = Options {
            seed: plan.options.seed ^ (life << 32 | index as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9),
            team: Some(Team { claims: Arc::clone(&board.claims), seeds }),
            ..plan.options.clone()
        };
        let mut engine = Engine::new(Arc::clone(&plan.model), options);
        worker.note_stats(&engine);
        worker.save_status()?;
        if life == 0 {
            board.tell(Message::Ready(start_up));
            board.started.wait();
        }

        let searched = self.search(&mut worker, &mut engine);
        board.enlist(index, None);
        worker.ledger.mate.iter_mut().for_each(Mate::announce);
        // Even a dying worker's suspects are confirmed, if that can still be done.
        let finished = worker.finish(*searched.as_ref().unwrap_or(&Ending::Interrupt));
        searched.and(finished)
    }

    fn search(&mut self, worker: &mut Worker, engine: &mut Engine) -> Result<Ending> {
        let folder = self.store.folder();
        let known = match &self.known {
            Some(known) => known.to_vec(),
            None => folder.corpus_names()?.iter().filter_map(|name| folder.corpus_input(name)).collect(),
        };
        let is_first = self.index == 0 && self.known.is_some();
        perform(worker, if is_first { Task::Load } else { Task::CatchUp }, |worker| {
            engine.load(worker, known)
        })?;
        self.known = None;
        self.board.is_loaded.fetch_or(is_first, Ordering::Release);
        // The seeds come first in `--runs`, and none may be shortened before it is stored.
        self.wait_until(|| self.board.is_loaded.load(Ordering::Acquire));
        worker.state.recorder = self.recorder.take();
        loop {
            worker.note_stats(engine);
            if let Some(ending) = worker.ending() {
                return Ok(ending);
            }
            self.share(worker, engine)?;
            worker.step(engine)?;
        }
    }

    /// Tells of this worker's finds, and runs those of others.
    fn share(&self, worker: &mut Worker, engine: &mut Engine) -> Result<()> {
        let started = Instant::now();
        worker.ledger.mate.iter_mut().for_each(Mate::announce);
        engine.set_lease(self.board.lease());
        let (mut near, mut far) = (Vec::new(), Vec::new());
        for post in self.inbox.try_iter() {
            match post {
                Post::Input(input) => near.push(input.to_vec()),
                Post::FleetInput(input) => far.push(input),
                Post::FleetFinding(input) => {
                    // It may take another sanitizer, or a process without the warm-up, to show it.
                    worker.nets.iter_mut().for_each(|net| net.offer(&input));
                    worker.state.cold.offer(&input);
                    far.push(input);
                }
                Post::Calls(calls) => {
                    engine.adopt_calls(&calls);
                    let pairs = calls.iter().map(|call| (call.block, call.callee));
                    worker.ledger.mate.iter_mut().for_each(|mate| mate.calls.extend(pairs.clone()));
                }
            }
        }
        if !near.is_empty() {
            perform(worker, Task::CatchUp, |worker| engine.adopt(worker, near, Finder::Teammate))?;
        }
        if !far.is_empty() {
            self.board.from_fleet.fetch_sub(far.len(), Ordering::Relaxed);
            perform(worker, Task::Import, |worker| engine.adopt(worker, far, Finder::OtherMachine))?;
        }
        worker.ledger.status.sharing_s += started.elapsed().as_secs_f64();
        Ok(())
    }
}

fn perform(worker: &mut Worker, task: Task, work: impl FnOnce(&mut Worker) -> Result<()>) -> Result<()> {
    worker.ledger.mate.iter_mut().for_each(|mate| mate.task = task);
    let done = worker.time(|worker| work(worker).map(|()| Stage::Load));
    if let Some(mate) = &mut worker.ledger.mate {
        mate.announce();
        mate.task = Task::Search;
    }
    done
}
