//! What is covered, by which input at least cost, and how much attention it has had.

use asiago_exec::bucket;

use crate::corpus::{Entry, EntryId};

/// An edge together with the bucket of its hit count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature(u32);

impl Feature {
    pub fn new((edge, count): (u32, u32)) -> Self {
        Self(edge * 8 + bucket(count.max(1)).trailing_zeros())
    }

    pub fn edge(self) -> usize {
        self.0 as usize / 8
    }
}

/// Something covered: an edge, or a feature.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    /// The entry of least bulk that covers it.
    pub favourite: EntryId,
    bulk: f32,
    pub edge: u32,
    /// The work spent on mutating inputs that cover it, and on running mutants that do.
    pub heat: f32,
}

/// Goals in the order of their discovery, found by a sparse number.
#[derive(Debug)]
pub struct Goals {
    slots: Vec<u32>,
    goals: Vec<Goal>,
}

impl Goals {
    const UNCOVERED: u32 = u32::MAX;

    fn new(numbers: usize) -> Self {
        Self { slots: vec![Self::UNCOVERED; numbers], goals: Vec::new() }
    }

    pub fn all(&self) -> &[Goal] {
        &self.goals
    }

    fn offer(&mut self, number: usize, edge: usize, id: EntryId, bulk: f32) {
        match self.goals.get_mut(self.slots[number] as usize) {
            Some(goal) if bulk < goal.bulk => (goal.favourite, goal.bulk) = (id, bulk),
            Some(_) => {}
            None => {
                self.slots[number] = self.goals.len() as u32;
                self.goals.push(Goal { favourite: id, bulk, edge: edge as u32, heat: 0.0 });
            }
        }
    }

    fn favours(&self, number: usize, id: EntryId) -> bool {
        self.goals.get(self.slots[number] as usize).is_some_and(|goal| goal.favourite == id)
    }

    fn warm(&mut self, number: usize, work: f32) {
        if let Some(goal) = self.goals.get_mut(self.slots[number] as usize) {
            goal.heat += work;
        }
    }
}

#[derive(Debug)]
pub struct Coverage {
    pub edges: Goals,
    pub features: Goals,
}

impl Coverage {
    pub fn new(edges: usize) -> Self {
        Self { edges: Goals::new(edges), features: Goals::new(edges * 8) }
    }

    /// Makes the entry the favourite of whatever it covers with less bulk than any before.
    pub fn offer(&mut self, id: EntryId, entry: &Entry) {
        let bulk = entry.bulk();
        for feature in &entry.features {
            self.edges.offer(feature.edge(), feature.edge(), id, bulk);
            self.features.offer(feature.0 as usize, feature.edge(), id, bulk);
        }
    }

    /// The edges of which the entry is the favourite, or of one of whose features.
    pub fn favoured_by(&self, id: EntryId, entry: &Entry) -> impl Iterator<Item = usize> {
        let is_favoured = move |feature: &&Feature| {
            self.edges.favours(feature.edge(), id) || self.features.favours(feature.0 as usize, id)
        };
        entry.features.iter().filter(is_favoured).map(|feature| feature.edge())
    }

    /// Lets the next offers choose the favourites anew, since the entries' costs have changed.
    pub fn reopen(&mut self) {
        let goals = self.edges.goals.iter_mut().chain(&mut self.features.goals);
        goals.for_each(|goal| goal.bulk = f32::INFINITY);
    }

    pub fn warm(&mut self, features: impl IntoIterator<Item = Feature>, work: u64) {
        for feature in features {
            self.edges.warm(feature.edge(), work as f32);
            self.features.warm(feature.0 as usize, work as f32);
        }
    }
}
