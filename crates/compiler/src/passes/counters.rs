//! Coverage counters.
//!
//! Until the optimizer and the sanitizer are done, a counter is a call to `llvm.annotation`. That is
//! never removed, costs the inliner nothing, touches no memory that the program can see, and gets no check.

use std::collections::HashMap;

use super::numbering::Numbering;
use crate::llvm::{Module, Value};

const MARKER: &str = "llvm.annotation.i32.p0";
const COUNTER_BYTES: u64 = 4;

pub fn mark(module: &Module, numbering: &Numbering) {
    for function in &numbering.functions {
        let symbol = numbering.groups[function.group].counters_symbol();
        for (node, counter) in function.nodes.iter().zip(function.counters()) {
            let Some(counter) = counter else { continue };
            let address = module.address(&symbol, u64::from(counter) * COUNTER_BYTES);
            let arguments = [module.int(32, 1), address, module.null(), module.int(32, 0)];
            module.before(node.blocks[0].start()).call(MARKER, Some(module.int_type(32)), &arguments);
        }
    }
}

/// An unrolled loop counts one edge many times in a row, and each increment would wait for the last.
pub fn merge(module: &Module) {
    for block in module.definitions().into_iter().flat_map(Value::blocks) {
        let mut firsts = HashMap::<Value, Value>::new();
        for call in block.instructions().filter(|instruction| instruction.is_call()).collect::<Vec<_>>() {
            if call.callee().is_none_or(|callee| callee.name() != MARKER) {
                // It may never return.
                firsts.clear();
            } else if let Some(amount) = call.operand(0).constant() {
                let first = *firsts.entry(call.operand(1)).or_insert(call);
                if let Some(earlier) = first.operand(0).constant().filter(|_| first != call) {
                    first.set_operand(0, module.int(32, earlier + amount));
                    call.replace_with(call.operand(0));
                }
            }
        }
    }
}

pub fn lower(module: &Module) {
    for marker in module.calls_to(MARKER) {
        let (cursor, amount, address) = (module.before(marker), marker.operand(0), marker.operand(1));
        cursor.store(cursor.add(cursor.load(amount.kind(), address), amount), address);
        marker.replace_with(amount);
    }
}
