//! The flow graph of the whole program: branches, unwinding, direct calls, and the indirect calls seen so far.
//!
//! A call leads both into the callee and on to the calling block's successors, so there are no return edges.

use std::collections::BTreeMap;

use crate::{Block, BlockId, FunctionId, Program};

/// The part of a distance calculation that does not depend on the targets.
#[derive(Clone, Debug)]
pub struct Graph {
    /// Each block's successors, then the other blocks that it leads to.
    forward: Lists,
    backward: Lists,
    /// How many of a block's forward edges are the sides of a conditional.
    sides: Vec<u32>,
    /// Blocks on a common cycle share a component, and no edge leads to a higher one.
    component: Vec<u32>,
}

/// What new edges have changed, for [`Distances::update`](crate::Distances::update).
#[derive(Clone, Debug, Default)]
pub struct Growth {
    pub(crate) edges: Vec<(BlockId, BlockId)>,
    /// The blocks of the cycles that the edges lie on.
    pub(crate) on_cycles: Vec<BlockId>,
}

impl Block {
    pub fn is_conditional(&self) -> bool {
        self.successors.len() > 1
    }
}

impl Graph {
    pub fn new(program: &Program) -> Self {
        let mut edges = Vec::new();
        let mut sides = Vec::with_capacity(program.blocks.len());
        let mut distinct = Vec::new();
        for (from, block) in (0..).map(BlockId).zip(&program.blocks) {
            // Several cases of a switch may share a block, which is still one side.
            distinct.clone_from(&block.successors);
            distinct.sort_unstable();
            distinct.dedup();
            sides.push(if block.is_conditional() { distinct.len() as u32 } else { 0 });
            let callees = block.calls.iter().map(|callee| &program.functions[callee.index()].entry);
            edges.extend(distinct.iter().chain(&block.unwinds_to).chain(callees).map(|&to| (from, to)));
        }
        let forward = Lists::new(sides.len(), edges.iter().copied());
        let backward = Lists::new(sides.len(), edges.iter().map(|&(from, to)| (to, from)));
        let component = components(&forward, sides.len());
        Self { forward, backward, sides, component }
    }

    /// Adds edges from calling blocks to their callees' entries.
    pub fn add_calls(&mut self, calls: &[(BlockId, BlockId)]) -> Growth {
        let mut growth = Growth::default();
        for &(from, to) in calls {
            if !self.next(from).1.contains(&to) {
                self.forward.push(from, to);
                self.backward.push(to, from);
                growth.edges.push((from, to));
            }
        }
        // An edge that keeps to the order of the components closes no new cycle.
        growth.on_cycles = if growth.edges.iter().any(|&(from, to)| self.component(to) > self.component(from))
        {
            self.component = components(&self.forward, self.blocks());
            let mut is_touched = vec![false; self.blocks()];
            for &(from, to) in &growth.edges {
                is_touched[self.component(from) as usize] |= self.component(from) == self.component(to);
            }
            let blocks = (0..self.blocks() as u32).map(BlockId);
            blocks.filter(|&block| is_touched[self.component(block) as usize]).collect()
        } else {
            Vec::new()
        };
        growth
    }

    /// For each block, whether a path leads to it from one of these.
    pub fn reachable_from(&self, starts: impl IntoIterator<Item = BlockId>) -> Vec<bool> {
        let mut is_reached = vec![false; self.blocks()];
        let mut waiting: Vec<_> = starts.into_iter().collect();
        while let Some(block) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[block.index()], true) {
                waiting.extend(self.forward.of(block));
            }
        }
        is_reached
    }

    /// The functions that a block calls directly, or has been seen to call.
    pub fn callees(&self, program: &Program, block: BlockId) -> impl Iterator<Item = FunctionId> {
        self.next(block).1.iter().filter_map(|&next| {
            let function = program.blocks[next.index()].function;
            (program.functions[function.index()].entry == next).then_some(function)
        })
    }

    pub(crate) fn blocks(&self) -> usize {
        self.sides.len()
    }

    /// The sides that a conditional chooses between, and what follows the block with no choice.
    pub(crate) fn next(&self, block: BlockId) -> (&[BlockId], &[BlockId]) {
        self.forward.of(block).split_at(self.sides[block.index()] as usize)
    }

    /// The blocks with an edge to this one.
    pub fn previous(&self, block: BlockId) -> &[BlockId] {
        self.backward.of(block)
    }

    pub(crate) fn component(&self, block: BlockId) -> u32 {
        self.component[block.index()]
    }
}

/// A list of blocks for each block, stored end to end.
#[derive(Clone, Debug)]
struct Lists {
    starts: Vec<u32>,
    items: Vec<BlockId>,
    /// The few lists that have grown, each whole.
    grown: BTreeMap<BlockId, Vec<BlockId>>,
    has_grown: Vec<bool>,
}

impl Lists {
    fn new(blocks: usize, edges: impl Iterator<Item = (BlockId, BlockId)> + Clone) -> Self {
        let mut starts = vec![0u32; blocks + 1];
        edges.clone().for_each(|(from, _)| starts[from.index() + 1] += 1);
        (0..blocks).for_each(|block| starts[block + 1] += starts[block]);
        let mut items = vec![BlockId(0); starts[blocks] as usize];
        let mut free = starts.clone();
        for (from, to) in edges {
            items[free[from.index()] as usize] = to;
            free[from.index()] += 1;
        }
        Self { starts, items, grown: BTreeMap::new(), has_grown: vec![false; blocks] }
    }

    fn push(&mut self, block: BlockId, item: BlockId) {
        let list = self.grown.remove(&block);
        let mut list = list.unwrap_or_else(|| self.of(block).to_vec());
        list.push(item);
        self.grown.insert(block, list);
        self.has_grown[block.index()] = true;
    }

    fn of(&self, block: BlockId) -> &[BlockId] {
        if self.has_grown[block.index()] {
            return &self.grown[&block];
        }
        &self.items[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}

/// Tarjan's strongly connected components, without recursion since a path may be as long as the program.
fn components(forward: &Lists, blocks: usize) -> Vec<u32> {
    const NONE: u32 = u32::MAX;
    let mut component = vec![NONE; blocks];
    let mut order = vec![NONE; blocks];
    let mut low = vec![NONE; blocks];
    let (mut visited, mut finished) = (0, 0);
    let mut unassigned = Vec::new();
    let mut path = Vec::new();
    for root in 0..blocks {
        if order[root] == NONE {
            path.push((root, 0));
        }
        while let Some((block, edge)) = path.pop() {
            if edge == 0 {
                (order[block], low[block]) = (visited, visited);
                visited += 1;
                unassigned.push(block);
            }
            if let Some(next) = forward.of(BlockId(block as u32)).get(edge).map(|next| next.index()) {
                path.push((block, edge + 1));
                if order[next] == NONE {
                    path.push((next, 0));
                } else if component[next] == NONE {
                    low[block] = low[block].min(order[next]);
                }
            } else if low[block] == order[block] {
                while let Some(member) = unassigned.pop_if(|member| order[*member] >= order[block]) {
                    component[member] = finished;
                }
                finished += 1;
            } else if let Some(&(parent, _)) = path.last() {
                low[parent] = low[parent].min(low[block]);
            }
        }
    }
    component
}
