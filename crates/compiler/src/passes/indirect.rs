//! Lets the runtime see where indirect and virtual calls lead.

use std::collections::HashSet;

use asiago_abi::FUNCTION_MARK;

use super::numbering::Numbering;
use super::sites::Sites;
use crate::llvm::{Module, Value};

pub fn hook(module: &Module, numbering: &Numbering) {
    let hook = |call: Value, site: Value, callee: Value| {
        module.before(call).call("__asiago_call", None, &[site, callee]);
    };
    let is_indirect = |call: &Value| call.is_indirect_call() && module.is_address(call.called());

    // A folded function has no blocks, so its calls count as those of whoever called it.
    let (mut passing_on, mut pending) = (HashSet::new(), Vec::new());
    for function in module.definitions().into_iter().filter(|function| numbering.folded.contains(function)) {
        for call in function.instructions().into_iter().filter(is_indirect) {
            hook(call, module.null(), call.called());
            pending.push(function);
        }
    }
    while let Some(function) = pending.pop() {
        if passing_on.insert(function) {
            let callers = function.calls().into_iter().map(Value::function);
            pending.extend(callers.filter(|caller| numbering.folded.contains(caller)));
        }
    }

    for function in &numbering.functions {
        let sites = Sites::new(module, numbering, function);
        function.value.set_prefix(module.structure(&[module.int(64, FUNCTION_MARK), sites.block(0)]));
        for (node, block) in function.blocks() {
            for call in block.instructions().filter(|call| call.is_call()).collect::<Vec<_>>() {
                if is_indirect(&call) {
                    hook(call, sites.block(node), call.called());
                } else if call.callee().is_some_and(|callee| passing_on.contains(&callee)) {
                    hook(call, sites.block(node), module.null());
                }
            }
        }
    }
}
