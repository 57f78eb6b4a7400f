//! Hooks for the margins that no single access has: the sizes of allocations and copies, the depth of the stack,
//! and pointers to blocks that may have been freed.

use std::collections::HashSet;

use asiago_abi::Operation;

use super::numbering::{Function, Numbering};
use super::sites::Sites;
use crate::llvm::{Cursor, Module, Opcode, Value};

/// `sites` has one for each function.
pub fn hook_sizes(module: &Module, numbering: &Numbering, sites: &mut [Sites]) {
    let hook = |cursor: Cursor, [site, tag]: [Value; 2], (operation, factors): (Operation, [Value; 2])| {
        let [left, right] = factors.map(|factor| cursor.word(factor));
        let info = module.int(32, operation as u64 | 64 << 8);
        cursor.call("__asiago_operation", None, &[site, tag, left, right, info]);
    };

    // A folded function has no blocks, so its allocations count as those of whoever called it.
    let (mut allocating, mut pending) = (HashSet::new(), Vec::new());
    for function in module.definitions().into_iter().filter(|function| numbering.folded.contains(function)) {
        for call in function.instructions() {
            if let Some(size @ (Operation::Allocate, _)) = size(module, call) {
                hook(module.before(call), [module.null(), module.int(32, 0)], size);
                pending.push(function);
            }
        }
    }
    while let Some(function) = pending.pop() {
        if allocating.insert(function) {
            let callers = function.calls().into_iter().map(Value::function);
            pending.extend(callers.filter(|caller| numbering.folded.contains(caller)));
        }
    }

    for (function, sites) in numbering.functions.iter().zip(sites) {
        for (node, call) in instructions(function) {
            if let Some(size) = size(module, call) {
                // A block of a constant size still adds to the heap.
                let place = sites.check(node, call, false);
                hook(module.before(call), place, size);
            } else if call.callee().is_some_and(|callee| allocating.contains(&callee)) {
                let place = sites.check(node, call, false);
                module.before(call).call("__asiago_caller", None, &place);
            }
        }
    }
}

/// Only for the trace variant, since no label reaches these margins. It must come after all other hooks of checks.
pub fn hook_lifetimes(module: &Module, numbering: &Numbering, sites: &mut [Sites]) {
    for (function, sites) in numbering.functions.iter().zip(sites) {
        let instructions = instructions(function);
        for &(node, load) in instructions.iter().filter(|(_, load)| fetches_pointer(module, *load)) {
            let Some(next) = load.next() else { continue };
            let [site, tag] = sites.check(node, load, false);
            module.before(next).call("__asiago_pointer", None, &[site, tag, load]);
        }
        if instructions.iter().any(|&(_, call)| is_own_call(call)) {
            let cursor = module.before(function.nodes[0].blocks[0].start());
            let frame = cursor.call("llvm.frameaddress.p0", Some(module.null().kind()), &[module.int(32, 0)]);
            cursor.call("__asiago_enter", None, &[&sites.next(0)[..], &[frame]].concat());
        }
    }
}

fn instructions(function: &Function) -> Vec<(u32, Value)> {
    function.blocks().flat_map(|(node, block)| block.instructions().map(move |one| (node, one))).collect()
}

/// What a call allocates or copies, as the product of two numbers.
fn size(module: &Module, call: Value) -> Option<(Operation, [Value; 2])> {
    let (name, arguments) = (call.callee()?.name(), call.arguments());
    let integer =
        |index: usize| arguments.get(index).copied().filter(|argument| argument.kind().bits().is_some());
    let one = module.int(64, 1);
    let factors = match name.strip_prefix("llvm.").and_then(|name| name.split('.').next()).unwrap_or(&name) {
        "malloc" | "valloc" => [integer(0)?, one],
        "realloc" | "aligned_alloc" | "memalign" => [integer(1)?, one],
        "posix_memalign" => [integer(2)?, one],
        "calloc" => [integer(0)?, integer(1)?],
        "reallocarray" => [integer(1)?, integer(2)?],
        // With a pointer as well, `new` places an object and allocates nothing.
        "_ZnwmPv" | "_ZnamPv" => return None,
        name if name.starts_with("_Znwm") || name.starts_with("_Znam") => [integer(0)?, one],
        "memcpy" | "memmove" | "memset" | "__memcpy_chk" | "__memmove_chk" | "__memset_chk" => {
            return Some((Operation::Copy, [integer(2).filter(|len| !len.is_constant())?, one]));
        }
        _ => return None,
    };
    Some((Operation::Allocate, factors))
}

/// A pointer that stays in a register between its free and its use takes one path, which coverage finds.
fn fetches_pointer(module: &Module, load: Value) -> bool {
    let uses = |user: Value| match user.opcode() {
        Opcode::Load | Opcode::Offset => user.operand(0) == load,
        Opcode::Store => user.operand(1) == load,
        _ => is_own_call(user) && user.called() != load,
    };
    load.opcode() == Opcode::Load
        && module.is_address(load)
        && !module.is_check(load)
        && load.users().any(uses)
}

/// Whether it is a call, and neither of an intrinsic nor of a hook.
fn is_own_call(call: Value) -> bool {
    let is_added =
        |callee: Value| ["llvm.", "__asiago_"].iter().any(|start| callee.name().starts_with(start));
    call.is_call() && !call.callee().is_some_and(is_added)
}
