//! Lets the trace variant log comparisons of strings that no call by name shows.

use super::numbering::Numbering;
use super::sites::Sites;
use super::traced::is_traced;
use crate::llvm::{Module, Opcode, Value};
use asiago_abi::Predicate;

/// Variables must be in registers.
pub fn hook(module: &Module, numbering: &Numbering) {
    for function in &numbering.functions {
        let sites = Sites::new(module, numbering, function);
        for (node, block) in function.blocks() {
            for instruction in block.instructions().collect::<Vec<_>>() {
                if instruction.opcode() == Opcode::Compare && is_traced(module, instruction) {
                    hook_characters(module, sites.block(node), instruction);
                } else {
                    hook_call(module, sites.block(node), instruction);
                }
            }
        }
    }
    for function in module.definitions().into_iter().filter(|function| numbering.folded.contains(function)) {
        function.instructions().into_iter().for_each(|call| hook_call(module, module.null(), call));
    }
}

/// A loop that compares a character at a time shows one of them. With their addresses, the rest can be read.
fn hook_characters(module: &Module, site: Value, comparison: Value) {
    let operands = [comparison.operand(0), comparison.operand(1)];
    let addresses = operands.map(|operand| address_of_byte(operand).filter(|&at| module.is_address(at)));
    let is_equality =
        matches!(Predicate::from_wire(comparison.predicate()), Some(Predicate::Equal | Predicate::NotEqual));
    if is_equality && addresses != [None; 2] && !operands.iter().any(|operand| operand.is_constant()) {
        let cursor = module.before(comparison);
        let [left, right] = operands.map(|operand| cursor.word(operand));
        let [left_at, right_at] = addresses.map(|address| address.unwrap_or(module.null()));
        cursor.call("__asiago_compare_characters", None, &[site, left, right, left_at, right_at]);
    }
}

/// Where the value was loaded from as one byte, perhaps before its case was changed.
fn address_of_byte(value: Value) -> Option<Value> {
    let changes_case = |callee: Value| matches!(callee.name().as_str(), "tolower" | "toupper");
    match value.opcode() {
        Opcode::ZeroExtend | Opcode::SignExtend => address_of_byte(value.operand(0)),
        Opcode::Call if value.callee().is_some_and(changes_case) => {
            address_of_byte(*value.arguments().first()?)
        }
        Opcode::Load if value.kind().bits() == Some(8) => Some(value.operand(0)),
        _ => None,
    }
}

/// A call through a pointer that could lead to `memcmp`, `strcmp` or their kin.
fn hook_call(module: &Module, site: Value, call: Value) {
    if !call.is_indirect_call() || !module.is_address(call.called()) || call.kind().bits().is_none() {
        return;
    }
    let (left, right, limit) = match call.arguments()[..] {
        [left, right] => (left, right, module.int(64, u64::MAX)),
        [left, right, limit] if limit.kind().bits().is_some() => (left, right, limit),
        _ => return,
    };
    if module.is_address(left) && module.is_address(right) {
        let cursor = module.before(call);
        cursor.call(
            "__asiago_compare_through",
            None,
            &[site, call.called(), left, right, cursor.word(limit)],
        );
    }
}
