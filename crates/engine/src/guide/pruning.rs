//! Which targets the corpus passes so often that they are unlikely to hide a bug.

use asiago_program::{BlockId, FunctionId, Program, pruned};

use crate::Corpus;

/// What pruning costs per target and per block.
const WORK_PER_ITEM: u64 = 50;

pub struct Pruning {
    /// Each counter's hits, summed over the corpus.
    profile: Vec<u64>,
    /// For each block, whether it holds a target that is not pruned.
    blocks: Vec<bool>,
    /// The same for each function.
    functions: Vec<bool>,
    targets_pruned: usize,
    /// The size of the corpus from which the profile is read again.
    due: usize,
}

impl Pruning {
    pub fn new(program: &Program) -> Self {
        let (profile, blocks) = (vec![0; program.edges as usize], vec![true; program.blocks.len()]);
        Self { profile, blocks, functions: vec![true; program.functions.len()], targets_pruned: 0, due: 1 }
    }

    /// Adds a new entry to the profile.
    pub fn count(&mut self, hits: &[(u32, u32)]) {
        for &(edge, count) in hits {
            if let Some(sum) = self.profile.get_mut(edge as usize) {
                *sum += u64::from(count);
            }
        }
    }

    /// Prunes anew each time the corpus has grown by a quarter, and returns the work if it did.
    pub fn refresh(&mut self, program: &Program, corpus: &Corpus) -> Option<u64> {
        if corpus.stored() < self.due {
            return None;
        }
        self.due = corpus.stored() + corpus.stored() / 4 + 1;
        self.blocks.fill(false);
        self.functions.fill(false);
        self.targets_pruned = 0;
        for (target, is_pruned) in program.targets.iter().zip(pruned(program, &self.profile)) {
            self.blocks[target.block.index()] |= !is_pruned;
            self.functions[program.blocks[target.block.index()].function.index()] |= !is_pruned;
            self.targets_pruned += usize::from(is_pruned);
        }
        Some(WORK_PER_ITEM * (program.targets.len() + program.blocks.len()) as u64)
    }

    pub fn keeps(&self, block: BlockId) -> bool {
        self.blocks[block.index()]
    }

    pub fn keeps_any_in(&self, function: FunctionId) -> bool {
        self.functions[function.index()]
    }

    pub fn targets_pruned(&self) -> usize {
        self.targets_pruned
    }
}
