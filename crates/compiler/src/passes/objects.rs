//! Tells the runtime where the arrays on the stack and among the globals are, for margins.

use asiago_abi::STACK_PADDING;

use crate::llvm::{Linkage, Module, Opcode, Value};

/// It must come after all optimization, so that it keeps nothing alive.
pub fn list(module: &Module) {
    module.definitions().into_iter().for_each(|function| list_locals(module, function));

    let mut pairs = Vec::new();
    for variable in module.variables() {
        let is_ours = matches!(variable.linkage(), Linkage::Strong | Linkage::Local)
            && variable.has_fixed_place()
            && module.is_address(variable)
            && !variable.name().starts_with("llvm.");
        if let Some(contents) =
            variable.initializer().filter(|contents| is_ours && contents.kind().holds_array())
        {
            pairs.extend([variable, module.int(64, module.size_of(contents.kind()))]);
        }
    }
    if !pairs.is_empty() {
        module.global(module.structure(&pairs)).move_to_section(c"asiago_globals");
    }
}

fn list_locals(module: &Module, function: Value) {
    let instructions = function.instructions();
    let is_array = |local: &&Value| {
        local.opcode() == Opcode::Alloca
            && (local.allocated().holds_array() || local.operand(0).constant() != Some(1))
    };
    let arrays: Vec<_> = instructions.iter().filter(is_array).copied().collect();
    if arrays.is_empty() || instructions.iter().any(|instruction| instruction.must_be_last()) {
        return;
    }
    let frame = module.before(instructions[0]).call(
        "llvm.frameaddress.p0",
        Some(module.null().kind()),
        &[module.int(32, 0)],
    );
    for &exit in instructions.iter().filter(|exit| exit.opcode() == Opcode::Return) {
        module.before(exit).call("__asiago_leave", None, &[frame]);
    }
    for array in arrays {
        // With room after it, a pointer that has run off its end is not yet in the next one.
        let cursor = module.before(array);
        let size = cursor.size_of_local(array);
        let padded = cursor.local(cursor.add(size, module.int(64, STACK_PADDING as u64)), array);
        cursor.call("__asiago_local", None, &[frame, padded, size]);
        array.replace_with(padded);
    }
}
