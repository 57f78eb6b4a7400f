//! What the threads of a campaign have in common. Running a batch touches only atomics of it.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_engine::{Claims, Options, Share};
use asiago_exec::Call;
use asiago_program::Program;
use asiago_store::{Finding, Status};
use asiago_triage::Doubt;

use crate::findings::{Moment, Registry, Shown};
use crate::settings::{Ending, FuzzSettings};
use crate::setup::Launcher;
use crate::stats::{Counts, TimesBeside, WorkerStats};
use crate::turns::Turns;

/// How long a thread that waits for the others may be late.
pub(crate) const TICK: Duration = Duration::from_millis(25);

/// Confirming slow runs, minimizing and the stock cross-check may together take one part in this many of the time.
const BESIDE_SHARE: u32 = 10;

/// What all workers are made from.
pub(crate) struct Plan<'a> {
    pub launcher: &'a Launcher<'a>,
    pub settings: &'a FuzzSettings,
    pub model: Arc<Program>,
    pub options: Options,
    pub has_taint: bool,
}

/// To a worker.
#[derive(Clone)]
pub(crate) enum Post {
    /// Another worker has stored it.
    Input(Arc<[u8]>),
    AflInput(Vec<u8>),
    FleetInput(Vec<u8>),
    FleetFinding(Vec<u8>),
    Calls(Arc<[Call]>),
}

/// To the coordinator.
pub(crate) enum Message {
    /// A worker's processes are up, after this long.
    Ready(Duration),
    /// The seeds and the stored corpus have run.
    Loaded,
    Finding(Box<Finding>),
    Note(String),
    /// A worker's last message.
    Left(Result<()>),
}

/// To the fleet.
pub(crate) enum News {
    Input(Arc<[u8]>),
    Calls(Arc<[Call]>),
}

/// When the workers may begin, and when they must end.
#[derive(Default)]
pub(crate) struct Control {
    /// They may run the seeds.
    pub started: OnceLock<()>,
    /// They may search. The seeds come first in `--runs`, and none may be shortened before it is stored.
    pub loaded: OnceLock<()>,
    ending: OnceLock<Ending>,
    runs_left: Option<AtomicU64>,
    /// The stop flags of the executors that are searching.
    flags: Mutex<Vec<Arc<AtomicBool>>>,
}

impl Control {
    pub fn new(runs: Option<u64>) -> Self {
        Self { runs_left: runs.map(AtomicU64::new), ..Self::default() }
    }

    pub fn ending(&self) -> Option<Ending> {
        let is_spent = self.runs_left.as_ref().is_some_and(|left| left.load(Ordering::Relaxed) == 0);
        self.ending.get().copied().or(is_spent.then_some(Ending::Runs))
    }

    /// Also cuts short the batches that are running, and lets go whoever waits. The first reason stands.
    pub fn end(&self, why: Ending) {
        let _ = (self.ending.set(why), self.started.set(()), self.loaded.set(()));
        lock(&self.flags).iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    /// Has `end` set this flag during `work`, and leaves it clear for what must be done afterwards.
    pub fn stopping<T>(&self, flag: &Arc<AtomicBool>, work: impl FnOnce() -> T) -> T {
        lock(&self.flags).push(Arc::clone(flag));
        let result = work();
        lock(&self.flags).retain(|other| !Arc::ptr_eq(other, flag));
        flag.store(false, Ordering::Relaxed);
        result
    }

    /// Grants as many of the runs as `--runs` has left.
    pub fn take_runs(&self, wanted: u64) -> u64 {
        let Some(left) = &self.runs_left else { return wanted };
        let before =
            left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| Some(n.saturating_sub(wanted)));
        before.unwrap_or(0).min(wanted)
    }
}

/// The time that has passed while it ran, and since when it runs.
#[derive(Default)]
pub(crate) struct Stopwatch(Mutex<(Duration, Option<Instant>)>);

impl Stopwatch {
    pub fn start(&self) {
        lock(&self.0).1.get_or_insert_with(Instant::now);
    }

    pub fn stop(&self) {
        let elapsed = self.elapsed();
        *lock(&self.0) = (elapsed, None);
    }

    pub fn elapsed(&self) -> Duration {
        let (before, since) = *lock(&self.0);
        before + since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

pub(crate) struct Shared {
    pub control: Control,
    pub claims: Arc<Claims>,
    pub counts: Counts,
    pub registry: Mutex<Registry>,
    /// Each worker's latest.
    pub stats: Vec<Mutex<Option<WorkerStats>>>,
    /// As it was last stored.
    pub status: Mutex<Status>,
    /// For each worker. Its second thread holds this while it needs their one core, and the search waits.
    pub cores: Vec<Mutex<()>>,
    pub beside: Mutex<TimesBeside>,
    /// This call's time runs from when all workers are ready, but not while variants are derived.
    pub stopwatch: Stopwatch,
    /// If there are any, only they count as its time. With how much of that had passed before this call.
    pub turns: Option<(Arc<Turns>, Duration)>,
    pub earlier_s: f64,
    pub stops_on_finding: bool,
    /// This machine's part of a fleet's work.
    pub lease: Mutex<Share>,
    /// The fleet's inputs that no worker has taken yet.
    pub from_fleet: AtomicUsize,
    pub inboxes: Vec<Sender<Post>>,
    pub messages: Sender<Message>,
    pub news: Option<Sender<News>>,
}

impl Shared {
    pub fn workers(&self) -> usize {
        self.inboxes.len()
    }

    /// Of this call.
    pub fn elapsed(&self) -> Duration {
        match &self.turns {
            Some((turns, before)) => turns.active().saturating_sub(*before),
            None => self.stopwatch.elapsed(),
        }
    }

    pub fn has_time_beside(&self) -> bool {
        let TimesBeside { confirming, cross_checking, studying } = *lock(&self.beside);
        confirming + cross_checking + studying < self.elapsed() * self.workers() as u32 / BESIDE_SHARE
    }

    pub fn now(&self) -> Moment {
        Moment {
            seconds: self.earlier_s + self.elapsed().as_secs_f64(),
            runs: self.counts.execs.load(Ordering::Relaxed),
        }
    }

    pub fn registry(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }

    /// Stores the bugs of one run, and has the user told. Returns whether any was news.
    pub fn record(&self, shown: Vec<Shown>) -> Result<bool> {
        let mut registry = self.registry();
        let news = registry.record_all(shown, self.now())?;
        if self.stops_on_finding && registry.newly_failing > 0 {
            self.control.end(Ending::Finding);
        }
        Ok(news.into_iter().map(|finding| self.tell(Message::Finding(Box::new(finding)))).count() > 0)
    }

    /// The same for a suspect that no witness has shown.
    pub fn record_unconfirmed(&self, shown: Shown, doubt: Option<&Doubt>) -> Result<bool> {
        let news = self.registry().record(shown, doubt, self.now())?;
        Ok(news.map(|finding| self.tell(Message::Finding(Box::new(finding)))).is_some())
    }

    // A thread that has left needs no more mail, so these cannot fail.

    pub fn post(&self, worker: usize, post: Post) {
        let _ = self.inboxes[worker].send(post);
    }

    pub fn post_to_all(&self, but: Option<usize>, post: &Post) {
        (0..self.workers())
            .filter(|&worker| Some(worker) != but)
            .for_each(|worker| self.post(worker, post.clone()));
    }

    pub fn tell(&self, message: Message) {
        let _ = self.messages.send(message);
    }

    pub fn note(&self, text: impl Into<String>) {
        self.tell(Message::Note(text.into()));
    }

    pub fn tell_fleet(&self, news: News) {
        let _ = self.news.as_ref().map(|fleet| fleet.send(news));
    }
}

/// A thread that has panicked leaves no value behind these locks half written.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
