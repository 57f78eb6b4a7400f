//! The range of each integer and the place of each pointer in one function.
//!
//! Nothing is known of what comes from memory, a parameter or a call. Nor is a check taken to have passed,
//! since UBSan goes on after a report.

use std::collections::HashMap;

use asiago_abi::Predicate;
use asiago_program::Proof;

use super::order::Order;
use super::range::{Range, Relation};
use crate::llvm::{Linkage, Module, Opcode, Operator, Value};

/// How many operations deep a value is followed.
const MOST_DEPTH: u32 = 40;
/// If the variables of the loops have not settled by then, nothing is known of them.
const MOST_ROUNDS: usize = 10;
/// Where a variable can lie.
const ADDRESSES: (i128, i128) = (1 << 12, 1 << 57);

/// A comparison that holds in a block and in all that it dominates.
#[derive(Clone, Copy)]
struct Fact {
    block: usize,
    left: Value,
    relation: Relation,
    right: Value,
}

/// A pointer, as an offset from one that is not known to be an offset itself.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Value,
    pub offset: Range,
    /// How many low bits of the offset are zero.
    zeros: u32,
}

pub struct Values<'a> {
    module: &'a Module,
    order: &'a Order,
    /// By what their left side is an extension of.
    facts: HashMap<Value, Vec<Fact>>,
    /// Of the phis at the heads of loops.
    assumed: HashMap<Value, Range>,
    /// By value and block.
    known: HashMap<(Value, usize), Range>,
    depth: u32,
}

impl<'a> Values<'a> {
    pub fn new(module: &'a Module, order: &'a Order) -> Self {
        let (facts, assumed, known) = Default::default();
        let mut values = Self { module, order, facts, assumed, known, depth: 0 };
        for (block, from) in order.predecessors.iter().enumerate() {
            let &[from] = &from[..] else { continue };
            let (branch, sides) = (order.blocks[from].terminator(), order.blocks[from].successors());
            if branch.opcode() == Opcode::Branch
                && sides.len() == 2
                && sides[0] != sides[1]
                && !module.is_check(branch)
            {
                values.learn(branch.operand(0), sides[0] == order.blocks[block], block);
            }
        }
        values.settle_loops();
        values
    }

    fn learn(&mut self, condition: Value, holds: bool, block: usize) {
        if condition.operator() == Some(Operator::Xor) && condition.operand(1).constant() == Some(1) {
            return self.learn(condition.operand(0), !holds, block);
        }
        let Some(relation) = relation(condition) else { return };
        let relation = if holds { relation } else { relation.negated() };
        let (left, right) = (condition.operand(0), condition.operand(1));
        let truth = unextended(unexpected(left));
        if truth.kind().bits() == Some(1) && right.constant() == Some(0) && relation.less == relation.greater
        {
            return self.learn(truth, !relation.equal, block);
        }
        for (left, relation, right) in [(left, relation, right), (right, relation.mirrored(), left)] {
            if !left.is_constant() && left.kind().bits().is_some_and(|bits| bits <= 64) {
                self.facts.entry(unextended(left)).or_default().push(Fact { block, left, relation, right });
            }
        }
    }

    /// Widens the loops' variables until each holds all that can flow into it.
    fn settle_loops(&mut self) {
        let heads = (0..self.order.blocks.len()).filter(|&block| self.heads_a_loop(block));
        let phis =
            heads.flat_map(|block| self.order.blocks[block].phis().into_iter().map(move |phi| (phi, block)));
        let phis: Vec<_> = phis.filter(|(phi, _)| phi.kind().bits().is_some()).collect();
        for &(phi, block) in &phis {
            let start = self.incoming(phi, block);
            self.assumed.extend(start.map(|start| (phi, start)));
        }
        for _ in 0..MOST_ROUNDS {
            self.known.clear();
            let mut has_grown = false;
            for &(phi, _) in &phis {
                let (Some(new), Some(old)) = (self.incoming(phi, usize::MAX), self.assumed.get_mut(&phi))
                else {
                    continue;
                };
                if !old.contains(new) {
                    (*old, has_grown) = (old.widen(new), true);
                }
            }
            if !has_grown {
                return;
            }
        }
        self.assumed.clear();
        self.known.clear();
    }

    fn heads_a_loop(&self, block: usize) -> bool {
        self.order.predecessors[block].iter().any(|&from| from >= block)
    }

    /// What a phi gets from the blocks before this one.
    fn incoming(&mut self, phi: Value, before: usize) -> Option<Range> {
        let order = self.order;
        let edges =
            phi.incoming().into_iter().filter_map(|(value, from)| Some((value, *order.numbers.get(&from)?)));
        edges
            .filter(|&(_, from)| from < before)
            .filter_map(|(value, from)| self.at(value, from))
            .reduce(Range::join)
    }

    /// None unless the value is a pointer or an integer of up to 64 bits.
    pub fn at(&mut self, value: Value, block: usize) -> Option<Range> {
        let bits = if self.module.is_address(value) {
            64
        } else {
            value.kind().bits().filter(|&bits| bits <= 64)?
        };
        if let Some(constant) = value.constant().or((value == self.module.null()).then_some(0)) {
            return Some(Range::exactly(constant, bits));
        }
        if let Some(&known) = self.known.get(&(value, block)) {
            return Some(known);
        }
        if self.depth == MOST_DEPTH {
            return Some(Range::any(bits));
        }
        self.depth += 1;
        let home = value.is_instruction().then(|| self.order.numbers.get(&value.block()).copied()).flatten();
        let range = match (value.operator(), home) {
            (Some(Operator::Extend { is_signed }), _) => {
                self.at(value.operand(0), block).map(|narrow| narrow.extend(bits, is_signed))
            }
            (_, Some(home)) if home != block => self.at(value, home),
            _ => self.compute(value, bits, block),
        };
        let range = self.refine(value, range.unwrap_or(Range::any(bits)), block);
        self.depth -= 1;
        self.known.insert((value, block), range);
        Some(range)
    }

    fn refine(&mut self, value: Value, mut range: Range, block: usize) -> Range {
        let facts = self.facts.get(&value).into_iter().flatten();
        let facts: Vec<Fact> =
            facts.filter(|fact| self.order.dominates(fact.block, block)).copied().collect();
        for fact in facts {
            let bound = self.at(fact.right, self.order.predecessors[fact.block][0]);
            if let Some(left) =
                bound.and_then(|bound| extended(fact.left, range).restrict(fact.relation, bound))
            {
                range = range.narrower(left.truncate(range.bits));
            }
        }
        range
    }

    fn compute(&mut self, value: Value, bits: u32, block: usize) -> Option<Range> {
        if self.module.is_address(value) {
            let place = self.place(value, block);
            self.size_of(place.base)?;
            return Some(Range::new(ADDRESSES, 64, Proof::Constant).apply(Operator::Add, place.offset));
        }
        match (value.operator(), value.opcode()) {
            (Some(Operator::Truncate | Operator::PointerToInteger), _) => {
                Some(self.at(value.operand(0), block)?.truncate(bits))
            }
            (Some(Operator::Extract), _) => self.with_overflow(value.operand(0), bits, block),
            (Some(Operator::And), _) if self.is_aligned(value, block) => Some(Range::exactly(0, bits)),
            (Some(operator), _) => {
                Some(self.at(value.operand(0), block)?.apply(operator, self.at(value.operand(1), block)?))
                    .map(|range| self.explain(value, range, block))
            }
            (_, Opcode::Compare) => self.compare(value, block),
            (_, Opcode::Select) => match self.at(value.operand(0), block)?.constant() {
                Some(truth) => self.at(value.operand(2 - truth as u32), block),
                None => Some(self.at(value.operand(1), block)?.join(self.at(value.operand(2), block)?)),
            },
            (_, Opcode::Phi) if self.heads_a_loop(block) => self.assumed.get(&value).copied(),
            (_, Opcode::Phi) => self.incoming(value, block),
            _ => None,
        }
    }

    /// A check is `test || !guard`, and its proof is the test's alone.
    fn explain(&mut self, value: Value, range: Range, block: usize) -> Range {
        let is_guarded = value.operator() == Some(Operator::Or) && range.bits == 1;
        self.at(value.operand(0), block)
            .filter(|test| is_guarded && test.constant() == Some(1))
            .unwrap_or(range)
    }

    /// The result of such an intrinsic, or with one bit whether it has overflowed.
    fn with_overflow(&mut self, call: Value, bits: u32, block: usize) -> Option<Range> {
        let name = call.callee()?.name();
        let (sign, name) =
            name.strip_prefix("llvm.")?.split_once(".with.overflow.")?.0.split_at_checked(1)?;
        let operator = match name {
            "add" => Operator::Add,
            "sub" => Operator::Subtract,
            "mul" => Operator::Multiply,
            _ => return None,
        };
        let (left, right) = (self.at(call.operand(0), block)?, self.at(call.operand(1), block)?);
        match (left.bits, bits) {
            (1, _) => None,
            (_, 1) => left
                .fits(operator, right, sign == "s")
                .then(|| Range::of_truth(Some(false), left.why.max(right.why))),
            _ => Some(left.apply(operator, right)),
        }
    }

    /// Whether a mask keeps only bits that are zero in a variable's address.
    fn is_aligned(&mut self, and: Value, block: usize) -> bool {
        let (address, Some(mask)) = (and.operand(0), and.operand(1).constant()) else { return false };
        address.operator() == Some(Operator::PointerToInteger) && {
            let Place { base, zeros, .. } = self.place(address.operand(0), block);
            self.size_of(base).is_some()
                && mask < u64::from(base.stated_alignment())
                && mask >> zeros.min(63) == 0
        }
    }

    fn compare(&mut self, comparison: Value, block: usize) -> Option<Range> {
        let (relation, left, right) = (relation(comparison)?, comparison.operand(0), comparison.operand(1));
        let bound = self.at(right, block)?;
        if relation == Relation::of(Predicate::UnsignedGreaterOrEqual) {
            // UBSan asks so whether an address has wrapped, and whether an object is large enough.
            if left.operator() == Some(Operator::Add) && left.operand(0) == right {
                let offset = self.at(left.operand(1), block)?;
                return bound
                    .fits(Operator::Add, offset, false)
                    .then(|| Range::of_truth(Some(true), offset.why));
            }
            if left.callee().is_some_and(|callee| callee.name().starts_with("llvm.objectsize.")) {
                let place = self.place(left.operand(0), block);
                return self.holds(place, bound).map(|why| Range::of_truth(Some(true), why));
            }
        }
        let range = self.at(left, block)?;
        Some(Range::of_truth(range.compare(relation, bound), range.why.max(bound.why)))
    }

    pub fn place(&mut self, pointer: Value, block: usize) -> Place {
        let mut place = Place { base: pointer, offset: Range::exactly(0, 64), zeros: 64 };
        let mut add = |count: Range, bytes: u64| {
            let step = count.apply(Operator::Multiply, Range::exactly(bytes, 64));
            place.offset = place.offset.apply(Operator::Add, step);
            place.zeros = place.zeros.min(step.constant().unwrap_or(bytes).trailing_zeros());
        };
        let mut base = pointer;
        while base.operator() == Some(Operator::Offset) && self.module.is_address(base) {
            let mut kind = base.indexed();
            for (nth, index) in base.operands().into_iter().skip(1).enumerate() {
                if let Some(field) = index.constant().filter(|_| nth > 0 && kind.is_structure()) {
                    add(Range::exactly(1, 64), self.module.field_offset(kind, field as u32));
                    kind = kind.field_type(field as u32);
                } else {
                    kind = if nth > 0 { kind.element_type() } else { kind };
                    let count = self.at(index, block).map_or(Range::any(64), |index| index.extend(64, true));
                    add(count, self.module.size_of(kind));
                }
            }
            base = base.operand(0);
        }
        Place { base, ..place }
    }

    /// Why so many bytes at the place lie within its variable, if they do.
    pub fn holds(&self, place: Place, bytes: Range) -> Option<Proof> {
        let (size, (first, last)) = (self.size_of(place.base)?, place.offset.ends(true));
        (first >= 0 && last + bytes.ends(false).1 <= size.into()).then(|| place.offset.why.max(bytes.why))
    }

    /// Of a variable of the function's own frame, or of a global that the linker cannot replace.
    fn size_of(&self, base: Value) -> Option<u64> {
        if base.opcode() == Opcode::Alloca {
            let is_fixed = base.operand(0).constant() == Some(1) && base.block() == self.order.blocks[0];
            return is_fixed.then(|| self.module.size_of(base.allocated()));
        }
        let contents = base.initializer()?;
        let is_final = matches!(base.linkage(), Linkage::Local | Linkage::Strong) && base.has_fixed_place();
        (is_final && self.module.is_address(base)).then(|| self.module.size_of(contents.kind()))
    }
}

fn relation(comparison: Value) -> Option<Relation> {
    (comparison.opcode() == Opcode::Compare)
        .then(|| Predicate::from_wire(comparison.predicate()))?
        .map(Relation::of)
}

fn unextended(value: Value) -> Value {
    if matches!(value.operator(), Some(Operator::Extend { .. })) {
        unextended(value.operand(0))
    } else {
        value
    }
}

/// The range of a value, given that of what it is an extension of.
fn extended(value: Value, narrow: Range) -> Range {
    match (value.operator(), value.kind().bits()) {
        (Some(Operator::Extend { is_signed }), Some(bits)) => {
            extended(value.operand(0), narrow).extend(bits, is_signed)
        }
        _ => narrow,
    }
}

/// Without `__builtin_expect`.
fn unexpected(value: Value) -> Value {
    if value.callee().is_some_and(|callee| callee.name().starts_with("llvm.expect.")) {
        value.operand(0)
    } else {
        value
    }
}
