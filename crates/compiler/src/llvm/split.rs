//! Splits blocks, and tells what code can be moved past.

use super::c::*;
use super::c_string;
use super::module::Module;

impl Module {
    /// Moves what comes before `at` to a new block, which takes the old one's place. Gives its branch to the rest.
    pub fn split_before(&self, at: Value) -> Value {
        let (tail, blocks) = (at.block(), at.function().blocks().collect::<Vec<_>>());
        let head = self.block_leading_to(tail, at);
        for from in blocks {
            let edges = from.successors().into_iter().enumerate();
            edges.filter(|&(_, to)| to == tail).for_each(|(index, _)| from.set_successor(index, head));
        }
        let (branch, moved) =
            (head.terminator(), tail.instructions().take_while(|&it| it != at).collect::<Vec<_>>());
        for instruction in moved {
            let name = c_string(&instruction.name());
            LLVMPositionBuilderBefore(self.builder, branch);
            LLVMSetCurrentDebugLocation2(self.builder, LLVMInstructionGetDebugLoc(instruction));
            LLVMInstructionRemoveFromParent(instruction);
            LLVMInsertIntoBuilderWithName(self.builder, instruction, name.as_ptr());
        }
        branch
    }
}

impl Value {
    /// A variable, a function or an alias.
    pub fn is_global(self) -> bool {
        LLVMIsAGlobalValue(self).is_some()
    }
}
