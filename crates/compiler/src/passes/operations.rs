//! Hands the operands of UBSan's arithmetic, shift and index checks to the runtime, for their margins.
//!
//! The checks are read before they are dropped, since only they still know the types of the source.

use asiago_abi::{Operation, Predicate};

use super::numbering::Numbering;
use super::sites::Sites;
use crate::llvm::{Block, Module, Opcode, Value};

/// One operand of a handler, and its type in the source.
#[derive(Clone, Copy)]
struct Operand {
    value: Value,
    bits: u32,
    is_signed: bool,
}

/// Gives each function's sites, for the other checks to go on with.
pub fn hook<'a>(module: &'a Module, numbering: &Numbering, by_caller: bool) -> Vec<Sites<'a>> {
    let hook_function = |function| {
        let mut sites = Sites::new(module, numbering, function).by_caller(by_caller);
        for (node, block) in function.blocks() {
            let Some((operation, operands)) = guarded(module, block) else { continue };
            let cursor = module.before(block.terminator());
            let [left, right] = operands.map(|Operand { value, bits, is_signed }| {
                let value = cursor.resize(value, bits);
                if is_signed { cursor.signed_word(value) } else { cursor.word(value) }
            });
            let [site, tag] = sites.check(node, block.terminator(), false);
            let info = operation as u32 | operands[0].bits << 8;
            cursor.call("__asiago_operation", None, &[site, tag, left, right, module.int(32, info.into())]);
        }
        sites
    };
    numbering.functions.iter().map(hook_function).collect()
}

/// What the check at the end of a block guards, if it has a margin that can change.
fn guarded(module: &Module, block: Block) -> Option<(Operation, [Operand; 2])> {
    let branch = block.terminator();
    let &[_, failed] = &block.successors()[..] else { return None };
    if branch.opcode() != Opcode::Branch || !module.is_check(branch) {
        return None;
    }
    let handler = failed.instructions().find(|instruction| instruction.is_call())?;
    let name = handler.callee()?.name();
    let operand = |argument, kind| operand(handler, failed, argument, kind);
    let signed = |argument| operand(argument, 0).filter(|operand| operand.is_signed);
    let (operation, operands) = match name.strip_prefix("__ubsan_handle_")?.trim_end_matches("_abort") {
        "add_overflow" => (Operation::Add, [signed(1)?, signed(2)?]),
        "sub_overflow" => (Operation::Subtract, [signed(1)?, signed(2)?]),
        "mul_overflow" => (Operation::Multiply, [signed(1)?, signed(2)?]),
        "negate_overflow" => {
            (Operation::Subtract, [Operand { value: module.int(64, 0), ..signed(1)? }, signed(1)?])
        }
        "divrem_overflow" => (
            Operation::Divide,
            [operand(1, 0)?, operand(2, 0).filter(|divisor| !divisor.value.is_constant())?],
        ),
        "shift_out_of_bounds" => (shift(module, block), [operand(1, 0)?, operand(2, 1)?]),
        "out_of_bounds" => index(branch)?,
        _ => return None,
    };
    operands.iter().any(|operand| !operand.value.is_constant()).then_some((operation, operands))
}

/// A handler's first argument describes the check: a place, then types, each a kind and a width with a sign.
fn operand(handler: Value, failed: Block, argument: usize, kind: usize) -> Option<Operand> {
    const INTEGER: u64 = 0;
    let arguments = handler.arguments();
    let kind = arguments.first()?.initializer()?.operands().get(1 + kind)?.initializer()?.operands();
    let info =
        kind.get(1)?.constant().filter(|&info| kind[0].constant() == Some(INTEGER) && info >> 1 <= 6)?;
    // It is widened for the handler only once the check has failed.
    let mut value = *arguments.get(argument)?;
    if failed.instructions().any(|instruction| instruction == value) {
        value = (value.opcode() == Opcode::ZeroExtend).then(|| value.operand(0))?;
    }
    value.kind().bits().map(|_| Operand { value, bits: 1 << (info >> 1), is_signed: info & 1 != 0 })
}

/// Clang checks what is shifted in a block of its own, by shifting it right: once in C, twice in C++.
fn shift(module: &Module, block: Block) -> Operation {
    let is_shift = |value: &Value| value.opcode() == Opcode::ShiftRight && module.is_check(*value);
    let incoming = block.phis().into_iter().filter(|&phi| module.is_check(phi)).flat_map(Value::incoming);
    let tests = incoming.map(|(test, _)| test).filter(|test| test.opcode() == Opcode::Compare);
    match tests.map(|test| test.operand(0)).find(is_shift) {
        Some(last) if is_shift(&last.operand(0)) => Operation::ShiftIntoSign,
        Some(_) => Operation::ShiftBelowSign,
        None => Operation::Shift,
    }
}

/// The handler is not told the array's length, so it is taken from the test: `index < length || !guard`.
fn index(branch: Value) -> Option<(Operation, [Operand; 2])> {
    let condition = Some(branch.operand(0)).filter(|condition| !condition.is_constant())?;
    let test = condition.operands().into_iter().find(|test| test.opcode() == Opcode::Compare)?;
    let operation = match Predicate::from_wire(test.predicate())? {
        Predicate::UnsignedLess => Operation::Index,
        Predicate::UnsignedLessOrEqual => Operation::IndexOrEnd,
        _ => return None,
    };
    let bits = test.operand(0).kind().bits().filter(|&bits| bits <= 64)?;
    Some((operation, [0, 1].map(|side| Operand { value: test.operand(side), bits, is_signed: true })))
}
