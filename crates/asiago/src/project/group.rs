//! Runs the members that are alive at one time: starts them, deals out the turns, and ends them.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_campaign::{Ending, TurnNews, auto_jobs};

use super::member::{Message, Order};
use super::process::{Post, Process};
use super::scheduler::{Budget, Scheduler};
use super::session::{Outcome, Session};

const TICK: Duration = Duration::from_millis(25);
const FIGURES_PERIOD: Duration = Duration::from_secs(1);

pub struct Ended {
    pub why: Ending,
    pub time: Duration,
    pub runs: u64,
}

struct Group<'a> {
    session: &'a mut Session,
    /// Each one's number in the session.
    numbers: &'a [usize],
    processes: Vec<Option<Process>>,
    /// Whether each has asked for its first turn.
    is_ready: Vec<bool>,
    scheduler: Scheduler,
    posts: (Sender<Post>, Receiver<Post>),
}

/// As for one program, the time runs from when all are ready.
pub fn run(session: &mut Session, numbers: &[usize], jobs: usize, budget: Budget) -> Result<Ended> {
    let mut group = Group {
        session,
        numbers,
        processes: Vec::new(),
        is_ready: vec![false; numbers.len()],
        scheduler: Scheduler::new(numbers.len(), jobs, budget),
        posts: mpsc::channel(),
    };
    group.start();
    let started = Instant::now();
    let searched = group.search(budget.time);
    let time = started.elapsed();
    // Even after an error, since suspects may be waiting to be confirmed.
    group.end(*searched.as_ref().unwrap_or(&Ending::Interrupt), jobs.max(auto_jobs()));
    Ok(Ended { why: searched?, time, runs: group.scheduler.runs() })
}

impl Group<'_> {
    /// One after the other: deriving takes all cores, and what one has derived the next finds in the cache.
    fn start(&mut self) {
        for (index, &number) in self.numbers.iter().enumerate() {
            if self.session.ending().is_some() {
                return;
            }
            let member = &mut self.session.members[number];
            member.outcome = Outcome::NotRun;
            let started = Process::start(&member.job, index, &self.posts.0);
            self.processes.push(
                started
                    .map_err(|error| {
                        self.session.take(number, Message::Failed(format!("{error:#}")));
                        self.scheduler.remove(index);
                    })
                    .ok(),
            );
            while self.processes[index].is_some() && !self.is_ready[index] {
                if self.session.ending().is_some() {
                    // It has searched nothing, and may have minutes of deriving ahead.
                    self.processes[index] = None;
                }
                self.listen();
            }
        }
    }

    fn search(&mut self, time: Option<Duration>) -> Result<Ending> {
        let (started, earlier_s) = (Instant::now(), self.session.folder.record.elapsed_s);
        let mut figures_due = Duration::ZERO;
        loop {
            let (now, is_served) = (started.elapsed(), self.scheduler.has_served_all());
            self.session.folder.record.elapsed_s = earlier_s + now.as_secs_f64();
            if now >= figures_due {
                figures_due = now + FIGURES_PERIOD;
                self.session.show_figures()?;
            }
            if let Some(why) = self.session.ending() {
                return Ok(why);
            } else if is_served && time.is_some_and(|time| now >= time) {
                return Ok(Ending::Time);
            } else if (is_served && self.scheduler.has_spent_runs()) || self.alive() == 0 {
                return Ok(Ending::Runs);
            }
            while let Some((index, turn)) = self.scheduler.next_turn() {
                self.processes[index].iter_mut().for_each(|process| process.order(&Order::Turn(turn)));
            }
            self.listen();
        }
    }

    /// Their closing work has limits by the clock, so no more do it at once than there are cores.
    fn end(&mut self, why: Ending, at_once: usize) {
        // Those that have a turn go first, or they would search on.
        let mut untold: Vec<_> = (0..self.processes.len()).collect();
        untold.sort_by_key(|&index| self.scheduler.is_running(index));
        while self.alive() > 0 {
            untold.retain(|&index| self.processes[index].is_some());
            let is_interrupted = self.session.ending() == Some(Ending::Interrupt);
            if (is_interrupted || self.alive() - untold.len() < at_once)
                && let Some(process) = untold.pop().and_then(|index| self.processes[index].as_mut())
            {
                process.order(&Order::End(if is_interrupted { Ending::Interrupt } else { why }));
            } else {
                self.listen();
            }
        }
    }

    fn alive(&self) -> usize {
        self.processes.iter().flatten().count()
    }

    /// Takes one post, if it comes soon.
    fn listen(&mut self) {
        let Ok((index, message)) = self.posts.1.recv_timeout(TICK) else { return };
        let number = self.numbers[index];
        match message {
            Some(Message::Turns(TurnNews { ended, wants_turn })) => {
                ended.into_iter().for_each(|spent| self.scheduler.end_turn(index, spent));
                if wants_turn {
                    self.scheduler.add_waiting(index);
                    self.is_ready[index] = true;
                }
            }
            Some(message) => self.session.take(number, message),
            None => {
                self.scheduler.remove(index);
                if let Some(why) = self.processes[index].take().map(Process::reap)
                    && matches!(self.session.members[number].outcome, Outcome::NotRun)
                {
                    self.session.take(number, Message::Failed(why));
                }
            }
        }
    }
}
