//! A function's control flow as its author wrote it, and the fewest counters that tell its edges apart.

use std::collections::{HashMap, HashSet};

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::llvm::{Block, Module, Opcode, Value};

/// One block of the program's description: a run of LLVM's blocks with no decision but UBSan's.
#[derive(Default)]
pub struct Node {
    /// The first is where it is entered.
    pub blocks: Vec<Block>,
    pub successors: Vec<usize>,
    pub unwinds_to: Vec<usize>,
    pub dominator: Option<usize>,
    pub is_counted: bool,
}

/// Splits the function's critical edges, and returns its nodes with the entry first.
pub fn analyze(module: &Module, function: Value) -> Vec<Node> {
    split_critical_edges(module, function);
    let mut nodes = group(module, function);
    find_dominators(&mut nodes);
    place_counters(&mut nodes);
    nodes
}

/// The blocks that can be reached, each after a predecessor, and their distinct predecessors.
pub fn walk(function: Value) -> (Vec<Block>, HashMap<Block, Vec<Block>>) {
    let entry = function.blocks().next().expect("it is a definition");
    let mut predecessors = HashMap::from([(entry, Vec::new())]);
    let (mut order, mut stack) = (Vec::new(), vec![(entry, distinct(entry.successors()))]);
    while let Some((block, pending)) = stack.last_mut() {
        let (block, Some(next)) = (*block, pending.pop()) else {
            order.push(*block);
            stack.pop();
            continue;
        };
        let known = predecessors.entry(next).or_default();
        known.push(block);
        if known.len() == 1 {
            stack.push((next, distinct(next.successors())));
        }
    }
    order.reverse();
    (order, predecessors)
}

fn distinct<T: Copy + Eq + std::hash::Hash>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|&item| seen.insert(item));
    items
}

fn is_never_run(block: Block) -> bool {
    block.instructions().next().is_some_and(|first| first.opcode() == Opcode::Unreachable)
}

fn split_critical_edges(module: &Module, function: Value) {
    let (order, predecessors) = walk(function);
    for from in order {
        let (terminator, successors) = (from.terminator(), from.successors());
        let sides = distinct(successors.clone());
        let decides = matches!(terminator.opcode(), Opcode::Branch | Opcode::Switch) && sides.len() > 1;
        if !decides || module.is_check(terminator) {
            continue;
        }
        for to in sides.into_iter().filter(|to| predecessors[to].len() > 1 && !is_never_run(*to)) {
            split_edge(module, from, to);
        }
    }
}

/// Gives the new block between the two.
pub fn split_edge(module: &Module, from: Block, to: Block) -> Block {
    let (terminator, successors) = (from.terminator(), from.successors());
    let edge = module.block_leading_to(to, terminator);
    for index in (0..successors.len()).filter(|&index| successors[index] == to) {
        from.set_successor(index, edge);
    }
    for phi in to.phis() {
        let (mut through, mut incoming): (Vec<_>, Vec<_>) =
            phi.incoming().into_iter().partition(|&(_, block)| block == from);
        incoming.extend(through.pop().map(|(value, _)| (value, edge)));
        phi.replace_with(module.before(phi).phi(phi.kind(), &incoming));
    }
    edge
}

/// Where control goes from a block, apart from where an exception does.
fn exits(block: Block) -> (Vec<Block>, Option<Block>) {
    let mut successors = block.successors();
    let landing = (block.terminator().opcode() == Opcode::Invoke).then(|| successors.remove(1));
    (distinct(successors), landing)
}

fn group(module: &Module, function: Value) -> Vec<Node> {
    let (order, predecessors) = walk(function);
    let mut nodes: Vec<Node> = Vec::new();
    let mut node_of = HashMap::new();
    for &block in &order {
        let from = &predecessors[&block];
        let falls_through = matches!(from[..], [only] if exits(only).0 == [block]);
        let is_inside_check = from.iter().all(|from| module.is_check(from.terminator()));
        let shared = from.first().and_then(|first| node_of.get(first).copied());
        let index = shared
            .filter(|shared| {
                (falls_through || is_inside_check)
                    && from.iter().all(|from| node_of.get(from) == Some(shared))
            })
            .unwrap_or(nodes.len());
        if index == nodes.len() {
            nodes.push(Node::default());
        }
        nodes[index].blocks.push(block);
        node_of.insert(block, index);
    }
    let heads: HashMap<Block, usize> =
        nodes.iter().enumerate().map(|(index, node)| (node.blocks[0], index)).collect();
    for node in &mut nodes {
        let (successors, landings): (Vec<_>, Vec<_>) = node.blocks.iter().map(|&block| exits(block)).unzip();
        node.successors =
            distinct(successors.iter().flatten().filter_map(|to| heads.get(to).copied()).collect());
        node.unwinds_to =
            distinct(landings.iter().flatten().filter_map(|to| heads.get(to).copied()).collect());
    }
    nodes
}

fn find_dominators(nodes: &mut [Node]) {
    let mut graph = DiGraph::<(), ()>::new();
    let entry = graph.add_node(());
    graph.extend_with_edges(nodes.iter().enumerate().flat_map(|(from, node)| {
        node.successors.iter().chain(&node.unwinds_to).map(move |&to| (from as u32, to as u32))
    }));
    let dominators = dominators::simple_fast(&graph, entry);
    for (index, node) in nodes.iter_mut().enumerate() {
        node.dominator = dominators.immediate_dominator(NodeIndex::new(index)).map(NodeIndex::index);
    }
}

/// A node needs no counter if it dominates all its successors and their counts are known, since it runs
/// as often as it enters them. Nor does one that is entered only from nodes with no other successor.
/// That leaves about one counter for each side of a conditional that leads to no further one.
fn place_counters(nodes: &mut [Node]) {
    let mut entered_from = vec![Vec::new(); nodes.len()];
    for (from, node) in nodes.iter().enumerate() {
        node.successors.iter().for_each(|&to| entered_from[to].push(from));
    }
    // Whether a counter in or below the node says that it ran. A node comes before those it dominates.
    let mut is_seen = vec![false; nodes.len()];
    for index in (0..nodes.len()).rev() {
        let (node, from) = (&nodes[index], &entered_from[index]);
        if is_never_run(node.blocks[0]) && index != 0 {
            continue;
        }
        let mut live = node.successors.iter().filter(|&&to| !is_never_run(nodes[to].blocks[0])).peekable();
        let is_implied_from_below =
            live.peek().is_some() && live.all(|&to| nodes[to].dominator == Some(index) && is_seen[to]);
        let heads_a_loop = from.iter().any(|&from| from >= index);
        let is_implied_from_above =
            from.len() > 1 && !heads_a_loop && from.iter().all(|&from| nodes[from].successors.len() == 1);
        nodes[index].is_counted = !is_implied_from_below && !is_implied_from_above;
        is_seen[index] = is_implied_from_below || nodes[index].is_counted;
    }
}
