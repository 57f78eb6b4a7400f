//! Cuts a function's main line into steps, such that only variables carry values from one to another.

use std::collections::{HashMap, HashSet};

use petgraph::algo::{dominators, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use super::purity::{Purity, ends_life};
use crate::llvm::{Block, Opcode, Value};
use crate::passes::flow;

/// The analysis takes cubic time, and no harness's start is longer.
const MAX_STEPS: usize = 400;

#[derive(Default)]
pub struct Effects {
    pub variables: HashSet<Value>,
    pub is_impure: bool,
    pub calls_impure: bool,
}

/// It is entered at its start, at most once in a call, and ends where the next one starts.
pub struct Step {
    pub start: Value,
    pub body: Effects,
    /// Of the code that leaves it, never to reach the next.
    pub way_out: Effects,
    pub may_return: bool,
}

/// The last step is all the rest, and says only where that starts.
pub fn cut(function: Value, input: [Value; 2], purity: &mut Purity) -> Option<Vec<Step>> {
    let (blocks, predecessors) = flow::walk(function);
    // A jump to a computed label would miss the first half of a block that has been split.
    if blocks
        .iter()
        .any(|block| block.terminator().opcode() == Opcode::Other && !block.successors().is_empty())
    {
        return None;
    }
    let line = main_line(&blocks, purity);
    let places: Vec<Value> = line.iter().flat_map(|block| block.instructions()).collect();
    let can_start = starts(&line, &places, input);

    let mut steps: Vec<Step> = Vec::new();
    for (&place, can_start) in places.iter().zip(can_start) {
        if can_start && steps.len() < MAX_STEPS {
            steps.push(Step {
                start: place,
                body: Effects::default(),
                way_out: Effects::default(),
                may_return: false,
            });
        }
        let Some(step) = steps.last_mut() else { continue };
        let mut body = vec![place];
        let next = line.iter().skip_while(|&&block| block.terminator() != place).nth(1);
        if let Some(&next) = next {
            let leads_on = reach(vec![next], |block| predecessors[&block].clone());
            let but_next =
                |blocks: Vec<Block>| blocks.into_iter().filter(|&it| it != next).collect::<Vec<_>>();
            let all = reach(but_next(place.block().successors()), |block| but_next(block.successors()));
            body.extend(all.intersection(&leads_on).flat_map(|block| block.instructions()));
            // Pure code throws only when memory runs out.
            let usual =
                reach(but_next(usual_successors(place.block())), |block| but_next(usual_successors(block)));
            for instruction in usual.difference(&leads_on).flat_map(|block| block.instructions()) {
                step.may_return |= instruction.opcode() == Opcode::Return;
                if !ends_life(instruction) {
                    step.way_out.add(instruction, purity);
                }
            }
        }
        // A jump back to `setjmp` expects the variables as they were then.
        let returns_twice =
            |callee: Value| callee.has_attribute("returns_twice") || callee.name().ends_with("setjmp");
        if body.iter().filter_map(|it| it.callee()).any(returns_twice) {
            break;
        }
        body.into_iter().for_each(|instruction| step.body.add(instruction, purity));
    }
    Some(steps)
}

impl Effects {
    fn add(&mut self, instruction: Value, purity: &mut Purity) {
        let is_impure = !purity.of(instruction);
        self.is_impure |= is_impure;
        self.calls_impure |= is_impure && instruction.is_call();
        self.variables
            .extend(instruction.operands().into_iter().filter(|&it| is_variable(it) && !is_scratch(it)));
    }
}

fn is_variable(value: Value) -> bool {
    value.is_instruction()
        && value.opcode() == Opcode::Alloca
        && value.operand(0).is_constant()
        && value.function().blocks().next() == Some(value.block())
}

/// Clang's own variables for leaving scopes. Each way out writes them anew, so they tie no steps together.
fn is_scratch(variable: Value) -> bool {
    variable.name() == "retval" || variable.name().starts_with("cleanup.dest.slot")
}

/// The instructions that can run after this one.
pub fn after(instruction: Value) -> HashSet<Value> {
    let blocks = reach(usual_successors(instruction.block()), Block::successors);
    let rest = std::iter::successors(instruction.next(), |it| it.next());
    rest.chain(blocks.into_iter().flat_map(Block::instructions)).collect()
}

/// The instructions of a function that can run without an exception.
pub fn usual_code(function: Value) -> impl Iterator<Item = Value> {
    let usual = reach(function.blocks().take(1).collect(), usual_successors);
    function.blocks().filter(move |block| usual.contains(block)).flat_map(Block::instructions)
}

fn usual_successors(block: Block) -> Vec<Block> {
    let mut successors = block.successors();
    if block.terminator().opcode() == Opcode::Invoke {
        successors.truncate(1);
    }
    successors
}

fn reach(mut waiting: Vec<Block>, next: impl Fn(Block) -> Vec<Block>) -> HashSet<Block> {
    let mut seen = HashSet::new();
    while let Some(block) = waiting.pop() {
        if seen.insert(block) {
            waiting.extend(next(block));
        }
    }
    seen
}

/// Blocks in no loop, each of which dominates the next. Where they fork, the line goes where most calls are.
fn main_line(blocks: &[Block], purity: &mut Purity) -> Vec<Block> {
    let index: HashMap<Block, u32> = blocks.iter().copied().zip(0..).collect();
    let mut graph = DiGraph::<(), ()>::new();
    let entry = graph.add_node(());
    for from in blocks {
        graph.extend_with_edges(from.successors().iter().map(|to| (index[from], index[to])));
    }
    let dominators = dominators::simple_fast(&graph, entry);
    let is_usual = reach(vec![blocks[0]], usual_successors);
    // A block comes after its dominator.
    let (mut weights, mut heaviest) = (vec![0; blocks.len()], vec![None::<(usize, usize)>; blocks.len()]);
    for at in (1..blocks.len()).rev().filter(|&at| is_usual.contains(&blocks[at])) {
        weights[at] += blocks[at].instructions().filter(|&it| it.is_call() && !purity.of(it)).count();
        let parent = dominators.immediate_dominator(NodeIndex::new(at)).expect("it can be reached").index();
        weights[parent] += weights[at];
        heaviest[parent] = heaviest[parent].max(Some((weights[at], at)));
    }
    let is_loop = |part: &Vec<NodeIndex>| part.len() > 1 || graph.contains_edge(part[0], part[0]);
    let in_loop: HashSet<usize> =
        kosaraju_scc(&graph).into_iter().filter(is_loop).flatten().map(NodeIndex::index).collect();
    let line = std::iter::successors(Some(0), |&at| heaviest[at].map(|(_, next)| next));
    line.filter(|at| !in_loop.contains(at)).map(|at| blocks[at]).collect()
}

/// For each instruction of the line, whether no value passes it but in a variable.
fn starts(line: &[Block], places: &[Value], input: [Value; 2]) -> Vec<bool> {
    // The last place that each instruction can be reached from.
    let mut ranks: HashMap<Value, usize> = places.iter().copied().zip(0..).collect();
    for block in line.iter().rev() {
        let rank = ranks[&block.terminator()];
        for instruction in
            reach(block.successors(), Block::successors).into_iter().flat_map(Block::instructions)
        {
            ranks.entry(instruction).or_insert(rank);
        }
    }
    // The variables stay in the first block, and the parameters are stored before any step.
    let is_prologue = |&place: &Value| {
        is_variable(place)
            || (place.opcode() == Opcode::Store && place.function().parameters().contains(&place.operand(0)))
    };
    let first =
        places.iter().rposition(|it| it.block() == line[0] && is_prologue(it)).map_or(0, |last| last + 1);
    let is_stored = input.iter().all(|variable| variable.users().any(|it| places[..first].contains(&it)));
    let is_leading = |place: Value| matches!(place.opcode(), Opcode::Phi | Opcode::LandingPad);
    let mut can_start: Vec<_> = places
        .iter()
        .enumerate()
        .map(|(at, &place)| is_stored && at >= first && !is_leading(place))
        .collect();
    for (&user, &rank) in &ranks {
        for operand in user.operands().into_iter().filter(|operand| operand.is_instruction()) {
            let made = match is_variable(operand) {
                false => ranks.get(&operand).copied(),
                true if is_scratch(operand) && user.opcode() == Opcode::Load => {
                    let stores = operand.users().filter(|it| it.opcode() == Opcode::Store);
                    stores.filter_map(|store| ranks.get(&store).copied()).filter(|&at| at <= rank).max()
                }
                true => None,
            };
            (made.map_or(rank, |at| at.min(rank)) + 1..=rank).for_each(|at| can_start[at] = false);
        }
    }
    can_start
}
