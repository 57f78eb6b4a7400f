//! Which program has the next turn, and how long that is. It reads no clock.

use std::time::Duration;

use asiago_campaign::{Spent, Turn};

/// This part of the budget is divided equally, so that none starves. The rest goes by recent gain.
const EQUAL_PART: f64 = 0.3;
/// A small budget is cut into about so many turns for each program.
const TURNS_EACH: f64 = 20.0;
const SHORTEST_TURN_S: f64 = 0.01;
const LONGEST_TURN_S: f64 = 1.0;
const LONGEST_TURN_RUNS: u64 = 50_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub time: Option<Duration>,
    pub runs: Option<u64>,
}

#[derive(Default)]
struct Account {
    /// How many of its workers want a turn, and how many have one.
    waiting: usize,
    running: usize,
    has_left: bool,
    turns: u64,
    runs: u64,
    /// In seconds, or in runs if only those are limited, which keeps one worker's campaign repeatable.
    cost: f64,
    /// What it is owed of the cost of all turns so far; negative if it has had more.
    credit: f64,
    /// Its cost when its corpus was loaded, and whenever it gained edges since, with how many.
    gains: Vec<(f64, usize)>,
}

impl Account {
    /// Edges for each unit of cost, over the latter half of its search. `None` before it has searched.
    fn rate(&self) -> Option<f64> {
        let (&(start, _), &(_, edges)) = (self.gains.first()?, self.gains.last()?);
        let half = Some((self.cost - start) / 2.0).filter(|half| *half > 0.0)?;
        let earlier = self.gains.partition_point(|&(cost, _)| cost <= start + half).max(1);
        Some((edges - self.gains[earlier - 1].1) as f64 / half)
    }
}

pub struct Scheduler {
    accounts: Vec<Account>,
    jobs: usize,
    runs: Option<u64>,
    /// Without its `most_runs`.
    turn: Turn,
}

impl Scheduler {
    pub fn new(programs: usize, jobs: usize, budget: Budget) -> Self {
        let turns = programs.max(1) as f64 * TURNS_EACH;
        let seconds = budget.time.map_or(LONGEST_TURN_S, |time| time.as_secs_f64() * jobs as f64 / turns);
        let turn = Turn {
            time: (budget.time.is_some() || budget.runs.is_none())
                .then(|| Duration::from_secs_f64(seconds.clamp(SHORTEST_TURN_S, LONGEST_TURN_S))),
            runs: budget.runs.map(|runs| ((runs as f64 / turns) as u64).clamp(1, LONGEST_TURN_RUNS)),
            most_runs: None,
        };
        Self { accounts: (0..programs).map(|_| Account::default()).collect(), jobs, runs: budget.runs, turn }
    }

    pub fn add_waiting(&mut self, program: usize) {
        self.accounts[program].waiting += 1;
    }

    pub fn remove(&mut self, program: usize) {
        let account = &mut self.accounts[program];
        (account.waiting, account.running, account.has_left) = (0, 0, true);
    }

    pub fn runs(&self) -> u64 {
        self.accounts.iter().map(|account| account.runs).sum()
    }

    pub fn is_running(&self, program: usize) -> bool {
        self.accounts[program].running > 0
    }

    pub fn has_served_all(&self) -> bool {
        self.accounts.iter().all(|account| account.has_left || account.turns > 0)
    }

    pub fn has_spent_runs(&self) -> bool {
        self.runs.is_some_and(|runs| self.runs() >= runs)
    }

    pub fn end_turn(&mut self, program: usize, spent: Spent) {
        let cost = if self.turn.time.is_some() { spent.time.as_secs_f64() } else { spent.runs.max(1) as f64 };
        let shares = self.shares();
        for (account, share) in self.accounts.iter_mut().zip(shares) {
            account.credit += cost * share;
        }
        let account = &mut self.accounts[program];
        account.running = account.running.saturating_sub(1);
        (account.turns, account.runs) = (account.turns + 1, account.runs + spent.runs);
        if let Some(edges) = spent.new_edges {
            if account.gains.is_empty() {
                account.gains.push((account.cost, 0));
            }
            if account.gains.last().is_some_and(|&(_, before)| edges > before) {
                account.gains.push((account.cost + cost, edges));
            }
        }
        (account.cost, account.credit) = (account.cost + cost, account.credit - cost);

        // A program with fewer workers than its share must not save up for a time when it no longer gains.
        let most = TURNS_EACH * self.turn_cost();
        let excess: f64 = self.accounts.iter().map(|account| (account.credit - most).max(0.0)).sum();
        let staying = self.accounts.iter().filter(|account| !account.has_left).count().max(1) as f64;
        for account in self.accounts.iter_mut().filter(|account| !account.has_left) {
            account.credit = account.credit.min(most) + excess / staying;
        }
    }

    fn turn_cost(&self) -> f64 {
        self.turn.time.map_or(self.turn.runs.unwrap_or(1) as f64, |time| time.as_secs_f64())
    }

    /// They add up to 1. The root of the rate keeps one lucky turn from taking everything.
    fn shares(&self) -> Vec<f64> {
        let staying = || self.accounts.iter().filter(|account| !account.has_left);
        let best = staying().filter_map(Account::rate).fold(f64::MIN_POSITIVE, f64::max);
        let weight = |account: &Account| account.rate().unwrap_or(best).sqrt();
        let (total, equal) = (staying().map(weight).sum::<f64>(), 1.0 / staying().count().max(1) as f64);
        let share = |account: &Account| match () {
            () if account.has_left => 0.0,
            () if total == 0.0 => equal,
            () => EQUAL_PART * equal + (1.0 - EQUAL_PART) * weight(account) / total,
        };
        self.accounts.iter().map(share).collect()
    }

    /// `None` while no core is free or nobody waits.
    pub fn next_turn(&mut self) -> Option<(usize, Turn)> {
        if self.accounts.iter().map(|account| account.running).sum::<usize>() >= self.jobs {
            return None;
        }
        let claim = |account: &Account| {
            (
                account.turns + account.running as u64 == 0,
                account.credit - account.running as f64 * self.turn_cost(),
            )
        };
        let waiting = self.accounts.iter().enumerate().filter(|(_, account)| account.waiting > 0);
        let (program, _) = waiting.rev().max_by(|(_, a), (_, b)| {
            let (a, b) = (claim(a), claim(b));
            a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
        })?;
        let most_runs = self.runs.map(|runs| self.most_runs(program, runs));
        let account = &mut self.accounts[program];
        (account.waiting, account.running) = (account.waiting - 1, account.running + 1);
        Some((program, Turn { most_runs, ..self.turn }))
    }

    /// One batch can be more than a small budget, so it must leave the others their part.
    fn most_runs(&self, program: usize, runs: u64) -> u64 {
        let equal = runs / self.accounts.len() as u64;
        let reserved = |(index, account): (usize, &Account)| {
            let least = match () {
                () if index == program || account.has_left => 0,
                () if account.gains.is_empty() => equal,
                () => (equal as f64 * EQUAL_PART) as u64,
            };
            least.saturating_sub(account.runs).max(account.running as u64 * self.turn.runs.unwrap_or(0))
        };
        let reserved: u64 = self.accounts.iter().enumerate().map(reserved).sum();
        runs.saturating_sub(self.runs() + reserved).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The turns that each program gets of 900, given its edges after so many turns of its own.
    fn turns(edges: [fn(usize) -> usize; 3]) -> [usize; 3] {
        let (mut scheduler, mut turns) = (Scheduler::new(3, 1, Budget::default()), [0; 3]);
        (0..3).for_each(|program| scheduler.add_waiting(program));
        for _ in 0..900 {
            let (program, turn) = scheduler.next_turn().unwrap();
            assert!(scheduler.next_turn().is_none());
            turns[program] += 1;
            let new_edges = Some(edges[program](turns[program]));
            scheduler.end_turn(program, Spent { time: turn.time.unwrap(), runs: 1, new_edges });
            scheduler.add_waiting(program);
        }
        turns
    }

    #[test]
    fn time_goes_to_those_that_gain_and_none_starves() {
        let [idle, done, gaining] = turns([|_| 0, |turn| 100 * turn.min(3), |turn| turn]);
        assert!(idle >= 85 && done >= 85 && gaining >= 680, "{idle} {done} {gaining}");
    }

    #[test]
    fn without_any_gain_the_time_is_divided_equally() {
        assert!(turns([|_| 0; 3]).iter().all(|turns| (295..305).contains(turns)));
    }

    #[test]
    fn a_late_breakthrough_wins_time_back() {
        let [late, steady, _] = turns([|turn| 50 * turn.saturating_sub(20), |turn| turn, |_| 0]);
        assert!(late > steady, "{late} {steady}");
    }
}
