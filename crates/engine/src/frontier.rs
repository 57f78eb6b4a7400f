//! ParmeSan's queue: conditionals with an open side that leads to an unreached target, by runs, then distance.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use asiago_program::{BlockId, Distances, Graph, Program, Reach};

use crate::corpus::EntryId;

/// The work between two calculations of the distances, per block: they take about a hundredth of the time.
const WORK_PER_BLOCK: u64 = 3_000;

/// The fields are in the order of their priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    runs: u32,
    /// The bits of a positive `f32`, which order as it does.
    distance: u32,
    conditional: BlockId,
    /// The entry that first reached the conditional.
    seed: EntryId,
}

#[derive(Debug)]
pub struct Frontier {
    program: Arc<Program>,
    graph: Graph,
    distances: Distances,
    /// How many targets were reached when the distances were calculated.
    reached: usize,
    due: u64,
    queue: BinaryHeap<Reverse<Item>>,
}

impl Frontier {
    pub fn new(program: Arc<Program>, reach: &Reach) -> Self {
        let graph = Graph::new(&program);
        let distances = Distances::new(&graph, reach.unreached_targets());
        Self { program, graph, distances, reached: reach.targets_reached(), due: 0, queue: BinaryHeap::new() }
    }

    /// Queues a block that has run for the first time, if it is a conditional worth flipping.
    pub fn add(&mut self, conditional: BlockId, seed: EntryId, reach: &Reach) {
        self.push(Item { runs: 0, distance: 0, conditional, seed }, reach);
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The next conditional and its seed. It stays queued, with one more run, until it is flipped.
    pub fn next(&mut self, reach: &Reach, now: u64) -> Option<(BlockId, EntryId)> {
        self.refresh(reach, now);
        while let Some(Reverse(item)) = self.queue.pop() {
            if self.push(Item { runs: item.runs + 1, ..item }, reach) {
                return Some((item.conditional, item.seed));
            }
        }
        None
    }

    /// Targets only ever leave, so a conditional that has no distance now never has one again.
    fn push(&mut self, item: Item, reach: &Reach) -> bool {
        let distance = self.distances.through(reach.open_sides(&self.program, item.conditional));
        self.queue.extend(distance.map(|distance| Reverse(Item { distance: distance.to_bits(), ..item })));
        distance.is_some()
    }

    fn refresh(&mut self, reach: &Reach, now: u64) {
        if now < self.due || self.reached == reach.targets_reached() {
            return;
        }
        self.due = now + WORK_PER_BLOCK * self.program.blocks.len() as u64;
        self.reached = reach.targets_reached();
        self.distances = Distances::new(&self.graph, reach.unreached_targets());
        for Reverse(item) in std::mem::take(&mut self.queue) {
            self.push(item, reach);
        }
    }
}
