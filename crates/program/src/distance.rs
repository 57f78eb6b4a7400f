//! How many conditionals lie between a block and the targets, after "ParmeSan: Sanitizer-guided Greybox
//! Fuzzing".
//!
//! - A block that holds a target is at distance 0.
//! - A conditional is at the harmonic mean of its sides' distances, plus 1. Sides with no path to a target are
//!   left out. A side at distance 0 makes the mean 0, which is its limit, and so the distance 1.
//! - What follows a block with no choice (its only successor, a callee, a handler) costs nothing: the block
//!   is as near as the nearest of those. This contracts the flow graph to the graph of conditionals.
//! - An edge on a cycle counts only if it leads to a block that is fewer edges from a target. That breaks
//!   every cycle, keeps every shortest path, and does not depend on the order of the blocks.

use std::collections::{BTreeSet, VecDeque};

use crate::{BlockId, Graph, Growth};

#[derive(Clone, Debug, PartialEq)]
pub struct Distances {
    values: Vec<f32>,
    /// The fewest edges to a target.
    hops: Vec<u32>,
}

impl Distances {
    /// Distances to the given blocks.
    pub fn new(graph: &Graph, targets: impl IntoIterator<Item = BlockId>) -> Self {
        let (hops, mut order) = search_backwards(graph, targets);
        // The sort is stable, so every edge that counts leads to a block earlier in the order.
        order.sort_by_key(|&block| graph.component(block));
        let mut distances = Self { values: vec![f32::INFINITY; graph.blocks()], hops };
        for block in order {
            distances.values[block.index()] = distances.calculate(graph, block);
        }
        distances
    }

    /// Follows a growth of the graph, visiting only what it affects. Returns how many blocks that was.
    pub fn update(&mut self, graph: &Graph, growth: &Growth) -> usize {
        let mut stale: Vec<_> = growth.edges.iter().map(|&(from, _)| from).collect();
        stale.extend(&growth.on_cycles);
        let mut edges: VecDeque<_> = growth.edges.iter().copied().collect();
        while let Some((from, to)) = edges.pop_front() {
            let hops = self.hops[to.index()].saturating_add(1);
            if hops < self.hops[from.index()] {
                self.hops[from.index()] = hops;
                edges.extend(graph.previous(from).iter().map(|&previous| (previous, from)));
                // Which of the edges into it count may have changed as well.
                stale.push(from);
                stale.extend(graph.previous(from));
            }
        }
        let rank = |hops: &[u32], block: BlockId| (graph.component(block), hops[block.index()], block);
        let mut queue: BTreeSet<_> = stale.into_iter().map(|block| rank(&self.hops, block)).collect();
        let mut visited = 0;
        while let Some((_, _, block)) = queue.pop_first() {
            visited += 1;
            let value = self.calculate(graph, block);
            if std::mem::replace(&mut self.values[block.index()], value) != value {
                queue.extend(graph.previous(block).iter().map(|&previous| rank(&self.hops, previous)));
            }
        }
        visited
    }

    fn calculate(&self, graph: &Graph, block: BlockId) -> f32 {
        let through = |&next: &BlockId| {
            let counts = graph.component(next) != graph.component(block)
                || self.hops[next.index()] < self.hops[block.index()];
            if counts { self.values[next.index()] } else { f32::INFINITY }
        };
        let (sides, certain) = graph.next(block);
        match self.hops[block.index()] {
            0 => 0.0,
            _ => certain.iter().map(through).fold(choice(sides.iter().map(through)), f32::min),
        }
    }

    /// `None` if the block has no path to a target.
    pub fn of(&self, block: BlockId) -> Option<f32> {
        Some(self.values[block.index()]).filter(|distance| distance.is_finite())
    }

    /// The distance of a conditional that had only these sides.
    pub fn through(&self, sides: impl IntoIterator<Item = BlockId>) -> Option<f32> {
        Some(choice(sides.into_iter().map(|side| self.values[side.index()])))
            .filter(|distance| distance.is_finite())
    }
}

/// How many blocks have no path to any of the given ones.
pub fn blocks_off_path(graph: &Graph, targets: impl IntoIterator<Item = BlockId>) -> usize {
    graph.blocks() - search_backwards(graph, targets).1.len()
}

fn choice(sides: impl Iterator<Item = f32>) -> f32 {
    let finite = sides.filter(|distance| distance.is_finite());
    // The inverse of 0 is infinite, which makes the mean 0.
    let (count, inverses) =
        finite.fold((0.0, 0.0), |(count, sum), distance| (count + 1.0, sum + 1.0 / distance));
    if count == 0.0 { f32::INFINITY } else { count / inverses + 1.0 }
}

/// The fewest edges from each block to a target, and the blocks that have a path to one, nearest first.
fn search_backwards(graph: &Graph, targets: impl IntoIterator<Item = BlockId>) -> (Vec<u32>, Vec<BlockId>) {
    let mut hops = vec![u32::MAX; graph.blocks()];
    let mut order: Vec<_> =
        targets.into_iter().filter(|target| std::mem::replace(&mut hops[target.index()], 0) != 0).collect();
    let mut done = 0;
    while let Some(&block) = order.get(done) {
        for &previous in graph.previous(block) {
            if hops[previous.index()] == u32::MAX {
                hops[previous.index()] = hops[block.index()] + 1;
                order.push(previous);
            }
        }
        done += 1;
    }
    (hops, order)
}
