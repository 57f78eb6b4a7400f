//! Where in a function each local variable is sure to be in scope.

use std::collections::HashMap;

use super::order::Order;
use crate::llvm::{Opcode, Value};

/// A block's number, and an instruction's place in it.
pub type Position = (usize, usize);

pub struct Scopes<'a> {
    order: &'a Order,
    /// Where each variable's life starts (true) or ends, in order. `None` if one of them names no variable.
    marks: Option<HashMap<Value, Vec<(Position, bool)>>>,
    /// For each block, whether the variable may be dead when it is entered.
    dead: HashMap<Value, Vec<bool>>,
}

impl<'a> Scopes<'a> {
    pub fn new(order: &'a Order) -> Self {
        let mut marks: HashMap<_, Vec<_>> = HashMap::new();
        for (number, block) in order.blocks.iter().enumerate() {
            for (nth, instruction) in block.instructions().enumerate() {
                let name = instruction.callee().map(Value::name).unwrap_or_default();
                if let Some(rest) = name.strip_prefix("llvm.lifetime.")
                    && let Some(variable) = instruction.arguments().pop()
                {
                    marks.entry(variable).or_default().push(((number, nth), rest.starts_with("start")));
                }
            }
        }
        let are_plain = marks.keys().all(|variable| variable.opcode() == Opcode::Alloca);
        Self { order, marks: are_plain.then_some(marks), dead: HashMap::new() }
    }

    pub fn is_alive(&mut self, variable: Value, at: Position) -> bool {
        let Some(marks) = &self.marks else { return false };
        let Some(marks) = marks.get(&variable) else { return true };
        let last_before = |at: Position| {
            let earlier = &marks[..marks.partition_point(|&(position, _)| position < at)];
            earlier.last().filter(|((block, _), _)| *block == at.0).map(|&(_, starts)| starts)
        };
        let order = self.order;
        let spread = || {
            let mut dead = vec![false; order.blocks.len()];
            let successors = |block: usize| order.successors[block].iter().copied();
            let ends = marks.iter().map(|&((block, _), _)| block);
            let ends = ends.filter(|&block| last_before((block, usize::MAX)) == Some(false));
            let mut waiting: Vec<_> = ends.flat_map(successors).chain([0]).collect();
            while let Some(block) = waiting.pop() {
                if !std::mem::replace(&mut dead[block], true) && last_before((block, usize::MAX)).is_none() {
                    waiting.extend(successors(block));
                }
            }
            dead
        };
        last_before(at).unwrap_or_else(|| !self.dead.entry(variable).or_insert_with(spread)[at.0])
    }
}
