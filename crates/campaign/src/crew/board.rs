//! All that the threads of a campaign share. Running a batch touches only atomics of it.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::Result;
use asiago_engine::{Claims, Share};
use asiago_exec::Call;
use asiago_program::Program;
use asiago_store::{Finding, Status};
use asiago_triage::Report;

use crate::advice::Spent;
use crate::{Ending, FuzzSettings};

/// To a worker.
#[derive(Clone)]
pub enum Post {
    /// Another worker has stored it.
    Input(Arc<[u8]>),
    FleetInput(Vec<u8>),
    FleetFinding(Vec<u8>),
    Calls(Arc<[Call]>),
}

/// To the clerk.
pub enum Message {
    /// A worker's processes are up, after this long.
    Ready(Duration),
    Figures {
        worker: usize,
        figures: Box<Figures>,
    },
    Report(Box<Report>, Vec<u8>),
    Withdraw(String),
    Note(String),
    /// A worker's last message.
    Left(Result<()>),
}

/// A worker's status, in which runs, bytes and times count from its last one.
pub struct Figures {
    pub status: Status,
    pub corpus_growth: isize,
    pub spent: Spent,
}

/// To the fleet.
pub enum News {
    Input(Arc<[u8]>),
    Calls(Arc<[Call]>),
}

pub struct Board {
    pub claims: Arc<Claims>,
    /// Set when the workers may begin.
    pub started: OnceLock<()>,
    /// Set once the first worker has run, counted and stored all seeds.
    pub is_loaded: AtomicBool,
    /// Set when the clerk has nothing more to publish.
    pub is_closed: AtomicBool,
    /// The fleet's inputs that no worker has taken yet.
    pub from_fleet: AtomicUsize,
    lease: AtomicU64,
    ending: OnceLock<Ending>,
    runs_left: Option<AtomicU64>,
    /// The stop flag of each worker's executors, and of the clerk's.
    flags: Mutex<Vec<Option<Arc<AtomicBool>>>>,
    published: Mutex<Arc<(Status, Vec<Finding>)>>,
    inboxes: Vec<Sender<Post>>,
    messages: Sender<Message>,
    news: Option<Sender<News>>,
}

/// The receiving ends of the board's channels.
pub struct Ends {
    pub inboxes: Vec<Receiver<Post>>,
    pub messages: Receiver<Message>,
    pub news: Receiver<News>,
}

impl Board {
    pub fn new(settings: &FuzzSettings, model: &Program) -> (Self, Ends) {
        let (inboxes, receivers) = (0..settings.jobs).map(|_| mpsc::channel()).unzip();
        let (messages, news) = (mpsc::channel(), mpsc::channel());
        let board = Self {
            claims: Arc::new(Claims::new(model)),
            started: OnceLock::new(),
            is_loaded: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            from_fleet: AtomicUsize::new(0),
            lease: AtomicU64::new(1),
            ending: OnceLock::new(),
            runs_left: settings.runs.map(AtomicU64::new),
            flags: Mutex::new(vec![None; settings.jobs + 1]),
            published: Mutex::default(),
            inboxes,
            messages: messages.0,
            news: settings.fleet.is_some().then_some(news.0),
        };
        (board, Ends { inboxes: receivers, messages: messages.1, news: news.1 })
    }

    pub fn workers(&self) -> usize {
        self.inboxes.len()
    }

    pub fn ending(&self) -> Option<Ending> {
        if self.runs_left.as_ref().is_some_and(|left| left.load(Ordering::Relaxed) == 0) {
            let _ = self.ending.set(Ending::Runs);
        }
        self.ending.get().copied()
    }

    /// Also cuts short the batches that are running. The first reason stands.
    pub fn end(&self, why: Ending) {
        let _ = self.ending.set(why);
        lock(&self.flags).iter().flatten().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    /// Says which flag `end` is to set for a thread; `None` once it must be left to finish in peace.
    pub fn enlist(&self, thread: usize, flag: Option<Arc<AtomicBool>>) {
        lock(&self.flags)[thread] = flag;
    }

    /// Grants as many of the runs as `--runs` has left.
    pub fn take_runs(&self, wanted: u64) -> u64 {
        let Some(left) = &self.runs_left else { return wanted };
        let before =
            left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| Some(n.saturating_sub(wanted)));
        before.unwrap_or(0).min(wanted)
    }

    pub fn lease(&self) -> Share {
        let word = self.lease.load(Ordering::Relaxed);
        Share { seat: (word >> 32) as u32, seats: word as u32 }
    }

    pub fn set_lease(&self, Share { seat, seats }: Share) {
        self.lease.store(u64::from(seat) << 32 | u64::from(seats), Ordering::Relaxed);
    }

    pub fn publish(&self, status: &Status, findings: &[Finding]) {
        let published = Arc::new((status.clone(), findings.to_vec()));
        *lock(&self.published) = published;
    }

    pub fn published(&self) -> Arc<(Status, Vec<Finding>)> {
        Arc::clone(&lock(&self.published))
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

    pub fn tell_fleet(&self, news: News) {
        let _ = self.news.as_ref().map(|fleet| fleet.send(news));
    }
}

/// No value behind these locks is ever half written.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
