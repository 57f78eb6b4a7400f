//! Lets a campaign share the cores with others. Between turns its workers wait with their engines and processes
//! as they are, and its clock stands still, so a turn costs no loading and no closing work.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::settings::Ending;
use crate::shared::{Control, TICK, lock};

/// What one worker may do before it must ask again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// It ends with the step in which it reaches either of these.
    pub time: Option<Duration>,
    pub runs: Option<u64>,
    /// The campaign ends for good after so many, even within a batch.
    pub most_runs: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub time: Duration,
    pub runs: u64,
    /// How many edges the worker has gained since it loaded the corpus; `None` until it has.
    pub new_edges: Option<usize>,
}

/// From a worker to whoever grants the turns.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnNews {
    pub ended: Option<Spent>,
    pub wants_turn: bool,
}

pub struct Turns {
    state: Mutex<State>,
    changed: Condvar,
    tell: Box<dyn Fn(TurnNews) + Send + Sync>,
}

#[derive(Default)]
struct State {
    granted: VecDeque<Turn>,
    /// The workers that wait, the longest first.
    queue: VecDeque<usize>,
    /// Turns that were asked for and are not taken yet. They outlast a restart of the workers.
    owed: usize,
    holders: usize,
    /// How long any worker has had a turn, up to `since`.
    active: Duration,
    since: Option<Instant>,
    ending: Option<Ending>,
}

impl fmt::Debug for Turns {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Turns").finish_non_exhaustive()
    }
}

impl Turns {
    pub fn new(tell: impl Fn(TurnNews) + Send + Sync + 'static) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), tell: Box::new(tell) }
    }

    pub fn grant(&self, turn: Turn) {
        lock(&self.state).granted.push_back(turn);
        self.changed.notify_all();
    }

    /// Ends the campaign as if it had met this ending itself.
    pub fn end(&self, why: Ending) {
        lock(&self.state).ending.get_or_insert(why);
        self.changed.notify_all();
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        lock(&self.state).ending
    }

    pub(crate) fn active(&self) -> Duration {
        let state = lock(&self.state);
        state.active + state.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn give_back(&self) {
        let mut state = lock(&self.state);
        state.holders -= 1;
        if state.holders == 0
            && let Some(since) = state.since.take()
        {
            state.active += since.elapsed();
        }
    }

    /// `None` if the campaign ends first.
    fn wait(&self, worker: usize, ended: Option<Spent>, control: &Control) -> Option<Turn> {
        let mut state = lock(&self.state);
        state.queue.push_back(worker);
        let wants_turn = state.queue.len() > state.owed;
        state.owed += usize::from(wants_turn);
        drop(state);
        (self.tell)(TurnNews { ended, wants_turn });

        let mut state = lock(&self.state);
        let turn = loop {
            state.ending.into_iter().for_each(|why| control.end(why));
            if control.ending().is_some() {
                break None;
            } else if state.queue.front() == Some(&worker)
                && let Some(turn) = state.granted.pop_front()
            {
                (state.owed, state.holders) = (state.owed.saturating_sub(1), state.holders + 1);
                state.since.get_or_insert_with(Instant::now);
                break Some(turn);
            }
            state = self.changed.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        };
        state.queue.retain(|&other| other != worker);
        self.changed.notify_all();
        turn
    }
}

/// One worker's side of the turns. In a campaign that has the cores to itself, it never waits.
pub(crate) struct TurnTaker<'a> {
    turns: Option<&'a Turns>,
    control: &'a Control,
    worker: usize,
    /// With its start.
    turn: Option<(Turn, Instant)>,
    runs: u64,
    pub new_edges: Option<usize>,
    pub waited: Duration,
}

impl<'a> TurnTaker<'a> {
    pub fn new(turns: Option<&'a Turns>, control: &'a Control, worker: usize) -> Self {
        Self { turns, control, worker, turn: None, runs: 0, new_edges: None, waited: Duration::ZERO }
    }

    pub fn is_due(&self) -> bool {
        let is_over = |(turn, since): (Turn, Instant)| {
            turn.time.is_some_and(|time| since.elapsed() >= time)
                || turn.runs.into_iter().chain(turn.most_runs).any(|runs| self.runs >= runs)
        };
        self.turns.is_some() && self.turn.is_none_or(is_over)
    }

    /// Returns once this worker has a turn, or the campaign has ended.
    pub fn renew(&mut self) {
        let Some(turns) = self.turns.filter(|_| self.is_due() && self.control.ending().is_none()) else {
            return;
        };
        if self.is_exhausted() {
            return self.control.end(Ending::Runs);
        }
        let (started, ended) = (Instant::now(), self.close());
        self.turn = turns.wait(self.worker, ended, self.control).map(|turn| (turn, Instant::now()));
        self.waited += started.elapsed();
    }

    /// Before waiting for anything else: the worker that is waited for may need the turn.
    pub fn release(&mut self) {
        if let (Some(turns), ended @ Some(_)) = (self.turns, self.close()) {
            (turns.tell)(TurnNews { ended, wants_turn: false });
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.runs_left() == 0
    }

    pub fn count_runs(&mut self, runs: u64) {
        self.runs += runs;
    }

    pub fn runs_left(&self) -> u64 {
        self.turn.and_then(|(turn, _)| turn.most_runs).map_or(u64::MAX, |most| most.saturating_sub(self.runs))
    }

    fn close(&mut self) -> Option<Spent> {
        let (_, since) = self.turn.take()?;
        self.turns?.give_back();
        Some(Spent { time: since.elapsed(), runs: std::mem::take(&mut self.runs), new_edges: self.new_edges })
    }
}

impl Drop for TurnTaker<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
