//! Byte-level taint: gives each value that may depend on the input a label, which the runtime combines.
//!
//! The pass adds no branches, and leaves the work to calls, so that its code is quick to make. A vector or a
//! structure in a register has one label. It runs on code that has the trace variant's hooks.

use std::collections::{HashMap, HashSet};

use super::labels::Labels;
use super::{flow, taint_calls};
use crate::llvm::{Module, Opcode, Value};

/// False if it met code that it cannot handle, and left the module invalid.
pub fn instrument(module: &Module) -> bool {
    for function in module.definitions().into_iter().filter(|function| !function.has_attribute("naked")) {
        instrument_function(module, function);
    }
    module.is_valid()
}

fn instrument_function(module: &Module, function: Value) {
    taint_calls::split_invoke_edges(module, function);
    // Each value comes before its uses, but for those in phis.
    let instructions: Vec<_> =
        flow::walk(function).0.into_iter().flat_map(|block| block.instructions()).collect();
    let reached = reached_by_labels(function, &instructions);
    let mut labels = Labels { module, known: HashMap::new() };
    let variadic = taint_calls::enter(&mut labels, function);

    let (mut phis, mut replaced) = (Vec::new(), Vec::new());
    for (at, &instruction) in instructions.iter().enumerate() {
        let label = match instruction.opcode() {
            Opcode::Phi if reached.contains(&instruction) => {
                phis.push(instruction);
                Some(module.before(instruction).phi(labels.none().kind(), &[]))
            }
            Opcode::Phi | Opcode::LandingPad => None,
            Opcode::Call | Opcode::Invoke if taint_calls::replace(&labels, instruction) => {
                replaced.push(instruction);
                None
            }
            Opcode::Call | Opcode::Invoke => taint_calls::call(&labels, instruction, variadic),
            Opcode::Return if at > 0 && instructions[at - 1].must_be_last() => None,
            Opcode::Return => {
                taint_calls::leave(&labels, function, instruction);
                None
            }
            _ => plain(&labels, instruction),
        };
        labels.set(instruction, label);
    }
    for phi in phis {
        for (value, from) in phi.incoming() {
            labels.or_none(phi).add_incoming(labels.or_none(value), from);
        }
    }
    // Not before now, or a new value might get the address of one that has a label.
    replaced.into_iter().for_each(Value::erase);
}

/// Follows the uses of all that comes from outside. What is left, such as most loop counters, costs nothing.
fn reached_by_labels(function: Value, instructions: &[Value]) -> HashSet<Value> {
    let is_source =
        |value: &Value| value.is_call() || matches!(value.opcode(), Opcode::Load | Opcode::Atomic);
    let mut pending: Vec<_> =
        instructions.iter().copied().filter(is_source).chain(function.parameters()).collect();
    let mut reached = HashSet::new();
    while let Some(value) = pending.pop() {
        if reached.insert(value) {
            pending.extend(value.users());
        }
    }
    reached
}

/// The label of any other instruction.
fn plain(labels: &Labels, instruction: Value) -> Option<Value> {
    let (module, operands) = (labels.module, instruction.operands());
    let cursor = module.before(instruction);
    match (instruction.opcode(), &operands[..]) {
        (Opcode::Load, &[address]) => {
            labels.load(&cursor, address, module.accessed_bytes(instruction.kind()))
        }
        (Opcode::Store, &[value, address]) => {
            labels.store(&cursor, address, module.accessed_bytes(value.kind()), labels.get(value));
            None
        }
        (Opcode::Atomic, &[address, .., value]) => {
            let len = module.accessed_bytes(value.kind());
            let old = labels.load(&cursor, address, len)?;
            let new = labels.ask(&cursor, "__asiago_taint_union", &[old, labels.or_none(value)]);
            labels.store(&cursor, address, len, Some(new));
            Some(old)
        }
        // Uninstrumented code may fill it, and must not leave an earlier frame's labels there.
        (Opcode::Alloca, _) => {
            let cursor = module.before(instruction.next()?);
            labels.store(&cursor, instruction, cursor.size_of_local(instruction), None);
            None
        }
        (Opcode::Select, &[condition, yes, no]) if condition.kind().bits().is_some() => {
            match labels.get(yes).or(labels.get(no)) {
                Some(_) => Some(cursor.select(condition, labels.or_none(yes), labels.or_none(no))),
                None => labels.get(condition),
            }
        }
        _ if instruction.users().all(|user| user.opcode() == Opcode::Branch) => None,
        _ => labels.union(&cursor, &operands),
    }
}
