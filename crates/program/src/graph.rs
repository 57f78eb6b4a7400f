//! The flow graph of the whole program: branches, unwinding and direct calls.
//!
//! A call leads both into the callee and on to the calling block's successors, so there are no return edges.

use crate::{Block, BlockId, Program};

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

    pub(crate) fn blocks(&self) -> usize {
        self.sides.len()
    }

    /// The sides that a conditional chooses between, and what follows the block with no choice.
    pub(crate) fn next(&self, block: BlockId) -> (&[BlockId], &[BlockId]) {
        self.forward.of(block).split_at(self.sides[block.index()] as usize)
    }

    pub(crate) fn previous(&self, block: BlockId) -> &[BlockId] {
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
        Self { starts, items }
    }

    fn of(&self, block: BlockId) -> &[BlockId] {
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
