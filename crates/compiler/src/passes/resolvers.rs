//! Puts off the resolvers of `ifunc` and `target_clones` functions until the runtime has started.
//!
//! The loader calls a resolver while it relocates the program, when neither the checks nor the hooks in it,
//! or in what it calls, can work. So the loader gets a stub that jumps through a slot, and a constructor
//! that comes right after the sanitizers' own fills that slot.

use crate::llvm::Module;

/// It must come after all instrumentation.
pub fn defer(module: &Module) {
    for (index, ifunc) in module.ifuncs().into_iter().enumerate() {
        let [resolver, stub] = ["resolver", "stub"].map(|part| format!("__asiago_ifunc.{index}.{part}"));
        module.global(ifunc.operand(0)).rename(&resolver);
        ifunc.set_operand(0, module.function_returning(module.address(&stub, 0)));
        module.add_assembly(&format!(
            ".pushsection .bss\n.balign 8\n1: .zero 8\n\
             .text\n{stub}: jmpq *1b(%rip)\n\
             2: pushq %rax\ncallq *{resolver}(%rip)\nmovq %rax, 1b(%rip)\npopq %rax\nretq\n\
             .section .init_array.2, \"aw\", @init_array\n.balign 8\n.quad 2b\n.popsection\n"
        ));
    }
}
