//! Coverage counters.
//!
//! Until the optimizer and the sanitizer are done, a counter is a call to `llvm.annotation`. That is
//! never removed, costs the inliner nothing, touches no memory that the program can see, and gets no check.

use super::numbering::Numbering;
use crate::llvm::Module;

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

pub fn lower(module: &Module) {
    for marker in module.calls_to(MARKER) {
        let (cursor, amount, address) = (module.before(marker), marker.operand(0), marker.operand(1));
        cursor.store(cursor.add(cursor.load(amount.kind(), address), amount), address);
        marker.replace_with(amount);
    }
}
