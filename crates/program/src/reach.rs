//! Which blocks have run, and which targets are reached, given the counters that were hit.

use crate::{BlockId, EdgeId, Program};

/// Every method must be given the program that it was made for.
#[derive(Clone, Debug)]
pub struct Reach {
    block_of_counter: Vec<Option<BlockId>>,
    targets_in_block: Vec<u32>,
    has_run: Vec<bool>,
    /// The blocks that have run, in the order in which that became known.
    order: Vec<BlockId>,
    targets_reached: usize,
}

impl Reach {
    /// Nothing has run.
    pub fn new(program: &Program) -> Self {
        let mut block_of_counter = vec![None; program.edges as usize];
        for (id, block) in (0..).map(BlockId).zip(&program.blocks) {
            if let Some(counter) = block.counter {
                block_of_counter[counter.index()] = Some(id);
            }
        }
        let mut targets_in_block = vec![0; program.blocks.len()];
        program.targets.iter().for_each(|target| targets_in_block[target.block.index()] += 1);
        let has_run = vec![false; program.blocks.len()];
        Self { block_of_counter, targets_in_block, has_run, order: Vec::new(), targets_reached: 0 }
    }

    /// Notes that a counter was hit, and returns the blocks that were not known to have run before.
    pub fn cover(&mut self, program: &Program, edge: EdgeId) -> &[BlockId] {
        let known = self.order.len();
        if let Some(&Some(block)) = self.block_of_counter.get(edge.index()) {
            self.note_run(block);
        }
        let mut done = known;
        while let Some(block) = self.order.get(done).map(|block| &program.blocks[block.index()]) {
            // A block with a counter speaks for itself: a call may never return to reach it.
            let only_successor = block.successors.first().filter(|_| !block.is_conditional());
            let follows = only_successor.filter(|next| program.blocks[next.index()].counter.is_none());
            block.dominator.iter().chain(follows).for_each(|&implied| self.note_run(implied));
            done += 1;
        }
        &self.order[known..]
    }

    /// Goes back to nothing having run, at the cost of what has.
    pub fn clear(&mut self) {
        self.order.drain(..).for_each(|block| self.has_run[block.index()] = false);
        self.targets_reached = 0;
    }

    fn note_run(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.has_run[block.index()], true) {
            self.order.push(block);
            self.targets_reached += self.targets_in_block[block.index()] as usize;
        }
    }

    pub fn has_run(&self, block: BlockId) -> bool {
        self.has_run[block.index()]
    }

    /// How many targets lie in blocks that have run.
    pub fn targets_reached(&self) -> usize {
        self.targets_reached
    }

    /// The blocks that hold a target and have not run.
    pub fn unreached_targets(&self) -> impl Iterator<Item = BlockId> {
        let blocks = (0..self.has_run.len() as u32).map(BlockId);
        blocks.filter(|&block| self.targets_in_block[block.index()] > 0 && !self.has_run(block))
    }

    /// The sides of a conditional that have not run; none for any other block.
    pub fn open_sides(&self, program: &Program, block: BlockId) -> impl Iterator<Item = BlockId> {
        let block = &program.blocks[block.index()];
        block.successors.iter().copied().filter(|&side| block.is_conditional() && !self.has_run(side))
    }
}
