//! What is covered, by which input at least cost, and how much attention it has had.

use asiago_batch::bucket;

use crate::{Entry, EntryId};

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

    /// The hits are in the order of their edges.
    pub fn is_among(self, hits: &[(u32, u32)]) -> bool {
        hits.binary_search_by_key(&self.edge(), |hit| hit.0 as usize)
            .is_ok_and(|at| Self::new(hits[at]) == self)
    }
}

/// Something covered: an edge, or a feature.
#[derive(Clone, Copy, Debug)]
pub struct Covered {
    /// The entry of least penalty that covers it.
    pub favourite: EntryId,
    penalty: f32,
    pub edge: u32,
    /// The work spent on mutating inputs that cover it, and on running mutants that do.
    pub heat: f32,
}

/// In the order of discovery, and found by a sparse number.
#[derive(Debug)]
pub struct CoveredSet {
    slots: Vec<u32>,
    covered: Vec<Covered>,
}

impl CoveredSet {
    const UNCOVERED: u32 = u32::MAX;

    fn new(numbers: usize) -> Self {
        Self { slots: vec![Self::UNCOVERED; numbers], covered: Vec::new() }
    }

    pub fn all(&self) -> &[Covered] {
        &self.covered
    }

    fn offer(&mut self, number: usize, edge: usize, id: EntryId, penalty: f32) {
        match self.covered.get_mut(self.slots[number] as usize) {
            Some(item) if penalty < item.penalty => (item.favourite, item.penalty) = (id, penalty),
            Some(_) => {}
            None => {
                self.slots[number] = self.covered.len() as u32;
                self.covered.push(Covered { favourite: id, penalty, edge: edge as u32, heat: 0.0 });
            }
        }
    }

    fn favours(&self, number: usize, id: EntryId) -> bool {
        self.covered.get(self.slots[number] as usize).is_some_and(|item| item.favourite == id)
    }

    fn warm(&mut self, number: usize, work: f32) {
        if let Some(item) = self.covered.get_mut(self.slots[number] as usize) {
            item.heat += work;
        }
    }
}

#[derive(Debug)]
pub struct Coverage {
    pub edges: CoveredSet,
    pub features: CoveredSet,
}

impl Coverage {
    pub fn new(edges: usize) -> Self {
        Self { edges: CoveredSet::new(edges), features: CoveredSet::new(edges * 8) }
    }

    /// Makes the entry the favourite of whatever it covers with less penalty than any before.
    pub fn offer(&mut self, id: EntryId, entry: &Entry) {
        if entry.secondary.is_some() {
            return;
        }
        let penalty = entry.penalty();
        for feature in &entry.features {
            self.edges.offer(feature.edge(), feature.edge(), id, penalty);
            self.features.offer(feature.0 as usize, feature.edge(), id, penalty);
        }
    }

    /// The entry's features of which it is the favourite, or of whose edges.
    pub fn favoured_by(&self, id: EntryId, entry: &Entry) -> impl Iterator<Item = Feature> {
        let is_favoured = move |feature: &&Feature| {
            self.edges.favours(feature.edge(), id) || self.features.favours(feature.0 as usize, id)
        };
        entry.features.iter().filter(is_favoured).copied()
    }

    /// Lets the next offers choose the favourites anew, since the entries' costs have changed.
    pub fn reopen(&mut self) {
        let covered = self.edges.covered.iter_mut().chain(&mut self.features.covered);
        covered.for_each(|item| item.penalty = f32::INFINITY);
    }

    pub fn warm(&mut self, features: impl IntoIterator<Item = Feature>, work: u64) {
        for feature in features {
            self.edges.warm(feature.edge(), work as f32);
            self.features.warm(feature.0 as usize, work as f32);
        }
    }
}
