//! A copy of a unit with its plain variables in registers, for the analyses to follow values through.

use anyhow::Result;

use crate::llvm::{Block, Module, Opcode};

/// The unit must be tagged. What the copy adds has no tag.
pub fn copy(module: &Module) -> Result<Module> {
    let copy = module.copy();
    // LLVM would take a variable that is read before it is written for whatever value suits it.
    let unknown = copy.address("__asiago_unknown", 0);
    for entry in copy.definitions().into_iter().filter_map(|function| function.blocks().next()) {
        let variables = entry.instructions().filter(|variable| {
            variable.opcode() == Opcode::Alloca
                && (variable.allocated().bits().is_some() || variable.allocated().is_pointer())
        });
        for variable in variables.collect::<Vec<_>>() {
            let cursor = copy.before(variable.next().expect("a block does not end with an alloca"));
            cursor.store(cursor.load(variable.allocated(), unknown), variable);
        }
    }
    copy.run("function(mem2reg)")?;
    Ok(copy)
}

/// The index of a block's node; none for one that is never run.
pub fn node_of(module: &Module, block: Block) -> Option<u32> {
    module.tag(block.terminator()).filter(|&node| node != super::diff::UNREACHED)
}
