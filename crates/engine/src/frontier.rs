//! ParmeSan's queue: conditionals with a side that has not run, each with a seed, by runs and distance.

use std::collections::BTreeMap;

use asiago_program::{BlockId, Program, Reach};

/// A place in the queue; the least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u32, u32);

impl Rank {
    /// Neither may be negative: then their bits order as they do.
    pub fn new(turn: f32, distance: f32) -> Self {
        Self(turn.to_bits(), distance.to_bits())
    }
}

#[derive(Clone, Debug)]
pub struct Item<Seed> {
    pub conditional: BlockId,
    /// How often it has been taken from the queue.
    pub runs: u32,
    pub seed: Seed,
}

impl<Seed> Item<Seed> {
    pub fn is_open(&self, program: &Program, reach: &Reach) -> bool {
        reach.open_sides(program, self.conditional).next().is_some()
    }
}

pub struct Frontier<Seed> {
    queue: BTreeMap<(Rank, u64), Item<Seed>>,
    /// Those without a rank, which a new edge in the graph may give them.
    dormant: Vec<Item<Seed>>,
    pushed: u64,
}

impl<Seed> Default for Frontier<Seed> {
    fn default() -> Self {
        Self { queue: BTreeMap::new(), dormant: Vec::new(), pushed: 0 }
    }
}

impl<Seed> Frontier<Seed> {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn push(&mut self, item: Item<Seed>, rank: Option<Rank>) {
        self.pushed += 1;
        match rank {
            Some(rank) => drop(self.queue.insert((rank, self.pushed), item)),
            None => self.dormant.push(item),
        }
    }

    /// The first item that is still open, with one more run.
    pub fn pop(&mut self, program: &Program, reach: &Reach) -> Option<Item<Seed>> {
        let mut items = std::iter::from_fn(|| self.queue.pop_first()).map(|(_, item)| item);
        items.find(|item| item.is_open(program, reach)).map(|item| Item { runs: item.runs + 1, ..item })
    }

    /// Ranks all items anew, and returns the work.
    pub fn reorder(
        &mut self,
        program: &Program,
        reach: &Reach,
        rank: impl Fn(&Item<Seed>) -> Option<Rank>,
    ) -> u64 {
        let items = std::mem::take(&mut self.queue).into_values().chain(std::mem::take(&mut self.dormant));
        for item in items.filter(|item| item.is_open(program, reach)) {
            let rank = rank(&item);
            self.push(item, rank);
        }
        30 * (self.queue.len() + self.dormant.len()) as u64
    }
}
