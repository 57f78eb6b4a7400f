//! Lets the trace variant log comparisons of strings that no call by name shows.

use asiago_abi::{Predicate, UNNUMBERED};

use super::numbering::Numbering;
use super::sites::Sites;
use super::traced::{MAY_BE_INVALID, TERMINATED, is_traced};
use crate::llvm::{Module, Opcode, Value};

/// Variables must be in registers.
pub fn hook(module: &Module, numbering: &Numbering) {
    for function in &numbering.functions {
        let sites = Sites::new(module, numbering, function);
        for (node, block) in function.blocks() {
            for instruction in block.instructions().collect::<Vec<_>>() {
                if instruction.opcode() == Opcode::Compare && is_traced(module, instruction) {
                    hook_characters(module, sites.block(node), instruction);
                } else {
                    hook_string(module, sites.block(node), instruction);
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

/// libstdc++ has these members of `std::string` in its shared library, where no hook sees their `memcmp`.
fn hook_string(module: &Module, site: Value, call: Value) -> Option<()> {
    const STRING: &str = "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
    let name = call.callee().filter(|callee| callee.is_declaration())?.name();
    let member = name.strip_prefix(STRING)?;
    let cursor = module.before(call);
    // A string starts with the address of its characters, which end in a NUL.
    let text = |string: Value| cursor.load(module.null().kind(), string);
    let from = |string: Value, start: Value| cursor.element(module.int_type(8), text(string), start);
    let whole = module.int(64, u64::MAX);
    let (left, right, limit) = match (member, &call.arguments()[..]) {
        ("7compareEPKc", &[string, other]) => (text(string), other, whole),
        ("7compareERKS4_", &[string, other]) => (text(string), text(other), whole),
        ("7compareEmmPKc", &[string, start, len, other]) => (from(string, start), other, len),
        ("4findEPKcmm", &[string, other, start, len]) => (from(string, start), other, len),
        _ => return None,
    };
    let [flags, nth] = [TERMINATED | MAY_BE_INVALID, UNNUMBERED.into()].map(|value| module.int(32, value));
    cursor.call("__asiago_compare_bytes", None, &[site, left, right, limit, flags, nth]);
    Some(())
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
