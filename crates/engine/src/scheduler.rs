//! Which entry is mutated next.
//!
//! Every covered edge and feature pays its favourite entry in inverse proportion to its heat. So time goes to
//! small, fast inputs with something rare or new, and moves on as that becomes common.

use std::collections::VecDeque;

use asiago_mutate::Rng;

use crate::coverage::{Covered, CoveredSet};
use crate::{Corpus, Coverage, Directed, Entry, EntryId, Guide, cost};

/// What a hit count is worth beside an edge.
const FEATURE_WORTH: f64 = 0.1;

/// One pick in so many ignores coverage, since a favourite may be a dead end that a larger input is not.
const ANY_ENTRY_ODDS: usize = 10;

/// An entry counts as slow from this many times the median cost.
const SLOW: f64 = 4.0;

/// An entry counts as long from this many times the median length of those with a new edge, and so many bytes more.
const LONG: f64 = 2.0;
const NEVER_LONG: f64 = 64.0;

/// How many rounds an entry with a new edge gets ahead of the others.
const FOLLOW_UP_ROUNDS: u32 = 4;

/// With chosen targets, one pick in so many is made as if there were none.
const UNDIRECTED_ODDS: usize = 5;

/// Among the closest entries, one that is nobody's favourite has this share of the mean weight.
const CLOSE_FLOOR: f64 = 0.25;

#[derive(Debug, Default)]
struct Ranking {
    /// From [`Directed::order`].
    order: Vec<(EntryId, usize)>,
    /// Running sums of their weights.
    sums: Vec<f64>,
}

impl Ranking {
    /// Picks by weight among the closest so many entries, where each number of digits of "so many" is equally
    /// likely, and the less of two draws counts. So the closest get most, whether they are 3 or 3,000.
    fn pick(&self, rng: &mut Rng) -> Option<EntryId> {
        let count = rng.magnitude(self.order.len()).min(rng.magnitude(self.order.len()));
        let end = self.order.get(count.checked_sub(1)?)?.1;
        let point = rng.fraction() * self.sums[end - 1];
        Some(self.order[self.sums[..end - 1].partition_point(|&sum| sum <= point)].0)
    }
}

#[derive(Debug, Default)]
pub struct Scheduler {
    /// Running sums of the entries' weights.
    sums: Vec<f64>,
    /// When the weights are next due, in work.
    due: u64,
    /// Entries with a new edge, and how many rounds each is still owed.
    fresh: VecDeque<(EntryId, u32)>,
    /// The cost that nine favourites in ten stay within.
    high_cost: u64,
    /// Empty unless targets are chosen.
    ranking: Ranking,
    /// Running sums of the weights of what is covered, each with its favourite and its edge. Empty without guidance.
    covered: Vec<(f64, EntryId, u32)>,
}

impl Scheduler {
    pub fn follow_up(&mut self, id: EntryId) {
        self.fresh.push_back((id, FOLLOW_UP_ROUNDS));
    }

    /// Has the entries weighed again before the next pick.
    pub fn expire(&mut self) {
        self.due = 0;
    }

    /// The corpus must not be empty.
    pub fn pick(&mut self, corpus: &Corpus, rng: &mut Rng) -> EntryId {
        if let Some(close) = self.ranking.pick(rng).filter(|_| !rng.one_in(UNDIRECTED_ODDS)) {
            return close;
        }
        if rng.one_in(2)
            && let Some((id, rounds)) = self.fresh.pop_back()
        {
            if rounds > 1 {
                self.fresh.push_front((id, rounds - 1));
            }
            return id;
        }
        let any = corpus.id(rng.below(corpus.entries().len()));
        if rng.one_in(ANY_ENTRY_ODDS)
            && rng.fraction() * corpus[any].mutant_cost as f64 <= self.high_cost as f64
        {
            return any;
        }
        self.weighted(corpus, rng).unwrap_or(any)
    }

    /// An edge that has had little attention, and an entry that takes it.
    pub fn pick_rare_edge(&self, rng: &mut Rng) -> Option<(EntryId, usize)> {
        let point = rng.fraction() * self.covered.last()?.0;
        let &(_, entry, edge) = self.covered.get(self.covered.partition_point(|item| item.0 <= point))?;
        Some((entry, edge as usize))
    }

    fn weighted(&self, corpus: &Corpus, rng: &mut Rng) -> Option<EntryId> {
        let point = rng.fraction() * self.sums.last().filter(|&&total| total > 0.0)?;
        Some(corpus.id(self.sums.partition_point(|&sum| sum <= point).min(self.sums.len() - 1)))
    }

    pub fn high_cost(&self) -> u64 {
        self.high_cost
    }

    /// Weighs the entries again if that is due: seldom enough to take about a hundredth of the time.
    pub fn refresh(&mut self, corpus: &Corpus, coverage: &Coverage, guide: Option<&Guide>, now: u64) {
        if now < self.due {
            return;
        }
        let (entries, directed) = (corpus.entries(), guide.and_then(|guide| guide.directed.as_ref()));
        self.due = now + 200 * (coverage.features.all().len() + 4 * entries.len()) as u64;
        self.sums.clear();
        self.sums.resize(entries.len(), 0.0);
        self.pay(&coverage.edges, 1.0, directed);
        let favourites = entries.iter().zip(&self.sums).filter(|&(_, &weight)| weight > 0.0);
        let mut costs: Vec<u64> = favourites.map(|(entry, _)| entry.cost()).collect();
        let median = quantile(&mut costs, 0.5) as f64;
        self.high_cost = quantile(&mut costs, 0.9);
        self.pay(&coverage.features, FEATURE_WORTH, directed);
        let mean = self.sums.iter().sum::<f64>() / entries.len() as f64;
        let pioneers = entries.iter().filter(|entry| entry.has_new_edge);
        let mut lens: Vec<u64> = pioneers.map(|entry| entry.bytes.len() as u64).collect();
        let long = LONG * quantile(&mut lens, 0.5) as f64 + NEVER_LONG;
        let pace = |entry: &Entry| {
            let cost = entry.mutant_cost as f64;
            // Length raises hit counts by itself, so the long children of such an entry would be kept too.
            let brevity = if entry.has_new_edge { 1.0 } else { (long / entry.bytes.len() as f64).min(1.0) };
            // A round is at least one run, so a very slow entry must be picked less often for the same time.
            brevity * (SLOW * median / cost).min(1.0).sqrt() / (cost / crate::havoc::ROUND as f64).max(1.0)
        };
        if let Some((order, work)) = directed.map(Directed::order) {
            self.due += 100 * work;
            let weights =
                order.iter().map(|&(id, _)| (self.sums[id.index()] + CLOSE_FLOOR * mean) * pace(&corpus[id]));
            let sums = weights.scan(0.0, |sum, weight| {
                *sum += weight;
                Some(*sum)
            });
            self.ranking = Ranking { sums: sums.collect(), order };
        }
        if let Some(guide) = guide {
            let paces: Vec<f64> = entries.iter().map(pace).collect();
            let mut sum = 0.0;
            self.covered.clear();
            for (covered, worth) in [(&coverage.edges, 1.0), (&coverage.features, FEATURE_WORTH)] {
                for item in covered.all() {
                    let worth = worth * guide.promise(item.edge as usize) * paces[item.favourite.index()];
                    sum += pay(item, worth, directed);
                    self.covered.push((sum, item.favourite, item.edge));
                }
            }
        }
        let mut sum = 0.0;
        for (weight, entry) in self.sums.iter_mut().zip(entries) {
            // What an input that does not run clean covers is unknown.
            if entry.is_unclean() {
                *weight = mean;
            }
            sum += *weight * pace(entry);
            *weight = sum;
        }
    }

    fn pay(&mut self, covered: &CoveredSet, worth: f64, directed: Option<&Directed>) {
        for item in covered.all() {
            self.sums[item.favourite.index()] += pay(item, worth, directed);
        }
    }
}

fn pay(item: &Covered, worth: f64, directed: Option<&Directed>) -> f64 {
    let worth = directed.map_or(worth, |directed| worth * directed.worth(item.edge as usize));
    worth / (f64::from(item.heat) + cost::BATCH as f64)
}

fn quantile(values: &mut [u64], share: f64) -> u64 {
    let rank = (values.len().saturating_sub(1) as f64 * share) as usize;
    if values.is_empty() { 0 } else { *values.select_nth_unstable(rank).1 }
}
