//! One worker's thread, which starts the worker again if it dies.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use asiago_engine::{Options, Part, Share, Team};
use asiago_exec::Metadata;
use asiago_store::Store;

use super::Worker;
use super::background::{self, Chore};
use super::outbox::Task;
use super::record::Recorder;
use crate::disk;
use crate::settings::Ending;
use crate::setup::Launcher;
use crate::shared::{Message, Plan, Post, Shared, TICK};

/// A worker that dies this often in a row, each time within `SHORT_LIFE`, ends the campaign.
const MOST_DEATHS: u32 = 6;
const SHORT_LIFE: Duration = Duration::from_secs(60);
/// The wait before a restart doubles with each such death.
const FIRST_WAIT: Duration = Duration::from_millis(250);

pub(crate) struct WorkerThread<'a> {
    pub plan: &'a Plan<'a>,
    pub shared: &'a Shared,
    pub index: usize,
    pub inbox: Receiver<Post>,
    pub store: Store,
    /// The stored corpus and the seeds, until they are loaded. After that a restart loads the stored corpus.
    pub known: Option<Arc<Vec<Vec<u8>>>>,
    pub recorder: Option<Recorder>,
}

impl WorkerThread<'_> {
    pub fn run(mut self) {
        let (shared, control, number) = (self.shared, &self.shared.control, self.index + 1);
        // A campaign with nobody else to go on had better say at once what is wrong.
        let has_company = shared.workers() > 1 || self.plan.settings.fleet.is_some();
        let (mut life, mut deaths) = (0, 0);
        let result = loop {
            let born = Instant::now();
            let error = match panic::catch_unwind(AssertUnwindSafe(|| self.live(life))) {
                Ok(Ok(())) => break Ok(()),
                Ok(Err(error)) => error,
                Err(_) => anyhow!("a worker panicked, which is a bug in asiago"),
            };
            (life, deaths) = (life + 1, if born.elapsed() < SHORT_LIFE { deaths + 1 } else { 1 });
            let needs_plugin = self.plan.launcher.new_plugin.get().is_some();
            if !has_company || needs_plugin || control.started.get().is_none() || disk::is_full(&error) {
                break Err(error);
            }
            if deaths < MOST_DEATHS && control.ending().is_none() {
                shared.note(format!("worker {number} died, and is restarted: {error:#}"));
                let due = Instant::now() + FIRST_WAIT * (1 << (deaths - 1));
                while control.ending().is_none() && Instant::now() < due {
                    thread::sleep(TICK / 10);
                }
            }
            if deaths == MOST_DEATHS || (deaths > 1 && control.ending().is_some()) {
                break Err(error.context(format!("worker {number} died {deaths} times in a row")));
            } else if control.ending().is_some() {
                shared.note(format!("worker {number} died at the end: {error:#}"));
                break Ok(());
            }
            shared.claims.release();
        };
        shared.tell(Message::Left(result));
    }

    fn live(&mut self, life: u64) -> Result<()> {
        let (plan, shared, index) = (self.plan, self.shared, self.index);
        // A limit on work holds for all of a worker's executors, and a stock sanitizer takes no checkpoint.
        // An injected failure may come before it.
        let has_checkpoints = !plan.settings.without.contains(&Part::Checkpoint)
            && !plan.settings.run.injects
            && plan.settings.run.metadata != Some(Metadata::Stock);
        let launcher = Launcher { has_checkpoints, stop: Arc::default(), ..plan.launcher.clone() };
        // Nobody knows which entries a dead worker had yet to solve from, so its successor takes on all.
        let seeds = if life == 0 {
            Share { seat: index as u32, seats: shared.workers() as u32 }
        } else {
            Share::default()
        };
        let options = Options {
            seed: plan.options.seed ^ (life << 32 | index as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9),
            team: Some(Team { claims: Arc::clone(&shared.claims), seeds }),
            ..plan.options.clone()
        };
        let (store, (chores, inbox)) = (self.store.for_worker(index), mpsc::channel());
        let worker = Worker::start(plan, &launcher, shared, index, store, options, chores.clone())?;
        let start_up = worker.judge.start_up();
        if life == 0 {
            shared.tell(Message::Ready(start_up));
            shared.control.started.wait();
        }
        thread::scope(|scope| {
            // A panic must drop the senders, or the other thread would wait for ever.
            let (mut worker, chores) = (worker, chores);
            let background = scope.spawn(move || background::run(plan, shared, index, start_up, inbox));
            let searched = shared.control.stopping(&launcher.stop, || self.search(&mut worker));
            // Even a dying worker's suspects are confirmed, if that can still be done.
            let ending = shared.control.ending().filter(|_| searched.is_ok()).unwrap_or(Ending::Interrupt);
            let finished = worker.finish(ending);
            let _ = chores.send(Chore::Finish(ending));
            background.join().unwrap_or_else(|panic| panic::resume_unwind(panic)).and(searched).and(finished)
        })
    }

    fn search(&mut self, worker: &mut Worker) -> Result<()> {
        let folder = self.store.folder();
        let known = match &self.known {
            Some(known) => known.to_vec(),
            None => folder.corpus_names()?.iter().filter_map(|name| folder.corpus_input(name)).collect(),
        };
        let is_first = self.index == 0 && self.known.is_some();
        worker.load(if is_first { Task::Load } else { Task::CatchUp }, known)?;
        self.known = None;
        if is_first {
            worker.engine.recall(folder.closest_inputs()?);
            worker.confirm_what_is_due()?;
            self.shared.tell(Message::Loaded);
        } else {
            worker.runner.turns.release();
        }
        self.shared.control.loaded.wait();
        worker.runner.recorder = self.recorder.take();
        worker.search(&self.inbox)
    }
}
