//! A function's blocks by number, each after the blocks that dominate it.

use std::collections::HashMap;
use std::ops::Range;

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::llvm::{Block, Value};
use crate::passes::flow;

pub struct Order {
    /// Only those that can be reached.
    pub blocks: Vec<Block>,
    pub numbers: HashMap<Block, usize>,
    pub predecessors: Vec<Vec<usize>>,
    pub successors: Vec<Vec<usize>>,
    /// A block dominates those whose spans lie within its own.
    spans: Vec<Range<usize>>,
}

impl Order {
    pub fn new(function: Value) -> Self {
        let (blocks, predecessors) = flow::walk(function);
        let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let numbered = |block| predecessors[block].iter().map(|from| numbers[from]).collect();
        let predecessors: Vec<Vec<usize>> = blocks.iter().map(numbered).collect();

        let mut successors = vec![Vec::new(); blocks.len()];
        for (to, from) in predecessors.iter().enumerate() {
            from.iter().for_each(|&from| successors[from].push(to));
        }

        let mut graph = DiGraph::<(), ()>::new();
        let entry = graph.add_node(());
        for (to, from) in (0_u32..).zip(&predecessors) {
            graph.extend_with_edges(from.iter().map(|&from| (from as u32, to)));
        }
        let dominators = dominators::simple_fast(&graph, entry);
        let above = |block| dominators.immediate_dominator(NodeIndex::new(block)).map_or(0, NodeIndex::index);
        let mut sizes = vec![1; blocks.len()];
        (1..blocks.len()).rev().for_each(|block| sizes[above(block)] += sizes[block]);
        let mut spans = vec![0..1; blocks.len()];
        for block in 1..blocks.len() {
            let start = spans[above(block)].end;
            spans[above(block)].end += sizes[block];
            spans[block] = start..start + 1;
        }
        Self { blocks, numbers, predecessors, successors, spans }
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.spans[above].contains(&self.spans[below].start)
    }
}
