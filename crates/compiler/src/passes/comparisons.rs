//! Finds the program's comparisons, to trace them and to collect their constant strings.

use super::numbering::Numbering;
use super::sites::Sites;
use super::traced::{ByteComparison, TERMINATED, byte_comparison, is_traced, sounds_like_comparison};
use crate::llvm::{Module, Opcode, Value};

/// The sizes of string that are worth a place in the dictionary.
const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 2..=32;

/// Inserts the hooks. The blocks must still be the numbered ones.
pub fn trace(module: &Module, numbering: &Numbering) {
    for function in &numbering.functions {
        let mut sites = Sites::new(module, numbering, function);
        for (node, block) in function.blocks() {
            let traced: Vec<_> =
                block.instructions().filter(|&instruction| is_traced(module, instruction)).collect();
            for instruction in traced {
                let site = sites.next(node);
                match instruction.opcode() {
                    Opcode::Compare => trace_integers(module, site, instruction),
                    Opcode::Switch => trace_switch(module, site, instruction),
                    _ => trace_bytes(module, site, instruction),
                };
            }
        }
    }
}

/// The constant strings that a call compares with.
pub fn tokens(call: Value) -> Vec<Vec<u8>> {
    let Some(callee) = call.callee() else { return Vec::new() };
    let comparison = byte_comparison(call);
    let mut constants: Vec<_> = call.arguments().into_iter().filter_map(Value::constant_bytes).collect();
    // The name covers `std::string`'s operators and the like, whose other side is no plain pointer.
    if constants.is_empty() || (comparison.is_none() && !sounds_like_comparison(&callee.name())) {
        return Vec::new();
    }
    let limit = comparison.as_ref().and_then(|comparison| comparison.limit?.constant());
    let is_terminated = comparison.is_none_or(|comparison| comparison.flags & TERMINATED != 0);
    for bytes in &mut constants {
        match limit {
            Some(limit) => bytes.truncate(limit as usize),
            None => drop(bytes.pop_if(|last| *last == 0)),
        }
        if is_terminated {
            bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        }
    }
    constants.retain(|bytes| TOKEN_LENGTHS.contains(&bytes.len()));
    constants
}

/// The fewest bits that hold all the operands as they were before C's promotions.
fn source_bits(operands: &[Value], constants: &[u64]) -> u32 {
    let full = operands[0].kind().bits().expect("only integers are traced");
    let mut bits = 8;
    let mut extensions = Vec::new();
    for &operand in operands {
        let mut source = operand;
        while matches!(source.opcode(), Opcode::ZeroExtend | Opcode::SignExtend) {
            extensions.push(source.opcode());
            source = source.operand(0);
        }
        bits = bits.max(source.kind().bits().unwrap_or(full));
    }
    let is_signed = extensions.contains(&Opcode::SignExtend);
    let fits = |&constant: &u64| {
        let signed = (constant << (64 - full)).cast_signed() >> (64 - full);
        if is_signed { matches!(signed >> (bits - 1), 0 | -1) } else { constant >> bits == 0 }
    };
    if bits < full && constants.iter().all(fits) { bits } else { full }
}

fn trace_integers(module: &Module, [site, nth]: [Value; 2], comparison: Value) -> Option<()> {
    let (mut left, mut right) = (comparison.operand(0), comparison.operand(1));
    let mut predicate = comparison.predicate();
    const UNSIGNED: std::ops::RangeInclusive<u32> = 34..=37;
    const SIGNED: std::ops::RangeInclusive<u32> = 38..=41;
    if left.constant().is_some() {
        (left, right) = (right, left);
        // Each range is >, >=, <, <=.
        if UNSIGNED.contains(&predicate) || SIGNED.contains(&predicate) {
            predicate = UNSIGNED.start() + ((predicate - UNSIGNED.start()) ^ 2);
        }
    }
    if left.constant().is_some() {
        return None;
    }
    let bits = match right.constant() {
        Some(constant) => source_bits(&[left], &[constant]),
        None => source_bits(&[left, right], &[]),
    };
    // Bytes that were promoted to `int` are compared as signed, but their order is the unsigned one.
    if Some(bits) != left.kind().bits() && left.opcode() == Opcode::ZeroExtend && SIGNED.contains(&predicate)
    {
        predicate -= SIGNED.start() - UNSIGNED.start();
    }
    let info = width(bits) | u64::from(right.constant().is_some()) << 8 | u64::from(predicate) << 16;
    let cursor = module.before(comparison);
    let [left, right] = [left, right].map(|operand| cursor.resize(cursor.resize(operand, bits), 64));
    cursor.call("__asiago_compare", None, &[site, left, right, module.int(32, info), nth]);
    Some(())
}

fn trace_switch(module: &Module, [site, nth]: [Value; 2], switch: Value) -> Option<()> {
    let (value, mut cases) = (switch.operand(0), switch.cases());
    if value.constant().is_some() || cases.is_empty() {
        return None;
    }
    let bits = source_bits(&[value], &cases);
    cases.iter_mut().for_each(|case| *case &= u64::MAX >> (64 - bits));
    let cursor = module.before(switch);
    let value = cursor.resize(cursor.resize(value, bits), 64);
    let (table, count) = (module.table(&cases), module.int(32, cases.len() as u64));
    cursor.call("__asiago_switch", None, &[site, value, module.int(32, width(bits)), table, count, nth]);
    Some(())
}

/// In bytes: 1, 2, 4 or 8.
fn width(bits: u32) -> u64 {
    bits.div_ceil(8).next_power_of_two().into()
}

fn trace_bytes(module: &Module, [site, nth]: [Value; 2], call: Value) -> Option<()> {
    let ByteComparison { left, right, limit, flags } = byte_comparison(call)?;
    let cursor = module.before(call);
    let limit = limit.map_or(module.int(64, u64::MAX), |limit| cursor.resize(limit, 64));
    cursor.call("__asiago_compare_bytes", None, &[site, left, right, limit, module.int(32, flags), nth]);
    Some(())
}
