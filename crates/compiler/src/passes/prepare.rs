//! What is done to a unit before its blocks are numbered, the same for every variant.

use std::collections::HashSet;

use anyhow::Result;

use crate::llvm::{Block, Linkage, Module, Opcode, Value};

/// Returns the functions that other units may have copies of, although they are local now.
pub fn prepare(module: &Module) -> Result<HashSet<String>> {
    // A copy for inlining would count coverage only where the optimizer happened to inline it. As a
    // local function it always does, and it is checked and inlined as in a stock build.
    let mut copies = HashSet::new();
    for function in module.definitions() {
        if function.linkage() == Linkage::AvailableExternally && function.is_only_called() {
            function.make_local();
            copies.insert(function.name());
        }
    }
    // `__builtin_constant_p` would take another branch in a variant that is optimized less.
    for call in module.calls_to("llvm.is.constant.") {
        call.replace_with(module.int(1, 0));
    }
    // So would a coroutine whose frame the optimizer keeps off the heap.
    for call in module.calls_to("llvm.coro.alloc").into_iter().filter(|call| call.kind().bits() == Some(1)) {
        call.replace_with(module.int(1, 1));
    }
    // The counters are about to use this intrinsic.
    for call in module.calls_to("llvm.annotation.") {
        call.replace_with(call.operand(0));
    }
    module.run("always-inline,elim-avail-extern,globaldce")?;

    for function in module.definitions() {
        // With a counter in it, a function is no longer pure.
        function.remove_attribute("memory");
        function.calls().into_iter().for_each(|call| call.remove_call_attribute("memory"));
        function.blocks().for_each(|block| bypass_cleanups(module, block));
    }
    Ok(copies)
}

/// Clang leaves a scope by storing a number and branching to a block that ends the variables' lives and
/// switches on the number. That switch is no decision of the program's, yet it would cost a counter in
/// most loops. So do the clean-up here, and branch straight to where the switch would go.
fn bypass_cleanups(module: &Module, from: Block) {
    let is_store_to_slot = |store: &Value| store.opcode() == Opcode::Store && is_slot(store.operand(1));
    let Some(store) = from.instructions().filter(is_store_to_slot).last() else { return };
    let (Some(number), &[mut next]) = (store.operand(0).constant(), &from.successors()[..]) else { return };
    if from.terminator().opcode() != Opcode::Branch {
        return;
    }
    let (mut ends, mut seen) = (Vec::new(), HashSet::new());
    while seen.insert(next) {
        let (terminator, successors) = (next.terminator(), next.successors());
        let mut load = None;
        for instruction in next.instructions().filter(|&instruction| instruction != terminator) {
            match instruction.opcode() {
                Opcode::Call if ends_a_life(instruction) => ends.push(instruction),
                Opcode::Load if instruction.operand(0) == store.operand(1) => load = Some(instruction),
                _ => return,
            }
        }
        match terminator.opcode() {
            Opcode::Branch if successors.len() == 1 && load.is_none() => next = successors[0],
            Opcode::Switch if load == Some(terminator.operand(0)) => {
                let case = terminator.cases().iter().position(|&case| case == number);
                next = successors[case.map_or(0, |case| case + 1)];
                if !next.phis().is_empty() {
                    return;
                }
                let cursor = module.before(from.terminator());
                ends.drain(..).for_each(|end| cursor.copy(end));
                from.set_successor(0, next);
            }
            _ => return,
        }
    }
}

fn is_slot(pointer: Value) -> bool {
    pointer.opcode() == Opcode::Alloca && pointer.name().starts_with("cleanup.dest.slot")
}

fn ends_a_life(call: Value) -> bool {
    call.callee().is_some_and(|callee| callee.name().starts_with("llvm.lifetime.end"))
}
