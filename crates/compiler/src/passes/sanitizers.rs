//! The capture is ready for every sanitizer at once. These functions take out the ones not wanted.

use anyhow::Result;

use crate::llvm::{Module, Opcode};

/// Clang asks this intrinsic before each of UBSan's checks.
pub const UNDEFINED_GUARD: &str = "llvm.allow.ubsan.check";

pub fn keep_undefined(module: &Module) {
    module.calls_to(UNDEFINED_GUARD).into_iter().for_each(|guard| guard.replace_with(module.int(1, 1)));
    // The checks' descriptors can outweigh the program's data (1.2 MB in SQLite), and only the stock
    // runtime writes to them. In this section they are read-only, and so outside every snapshot,
    // unless the link says `-z norelro`.
    for call in module.calls_to("__ubsan_handle_") {
        call.operand(0).move_to_section(c".data.rel.ro.checks");
    }
}

/// Leaves the blocks as they are: a check becomes a branch that is never taken.
pub fn drop_undefined(module: &Module) -> Result<()> {
    module.calls_to(UNDEFINED_GUARD).into_iter().for_each(|guard| guard.replace_with(module.int(1, 0)));
    erase_calls(module, "__ubsan_handle_");
    // The checks' operands would keep variables in memory.
    module.run("function(instsimplify,dce)")
}

pub fn drop_address(module: &Module) {
    drop_attribute(module, "sanitize_address");
    erase_calls(module, "__asan_handle_no_return");
    erase_calls(module, "__asan_poison_cxx_array_cookie");
    for call in module.calls_to("__asan_load_cxx_array_cookie") {
        call.replace_with(module.before(call).load(call.kind(), call.operand(0)));
    }
}

pub fn drop_memory(module: &Module) {
    drop_attribute(module, "sanitize_memory");
    erase_calls(module, "__sanitizer_dtor_callback");
}

/// TySan's mark also keeps the optimizer from relying on types. Code built at `-O0` has its types described
/// for TySan alone, and may well break the rules, so there every function gets the mark.
pub fn drop_type(module: &Module, is_optimized: bool) {
    if is_optimized {
        drop_attribute(module, "sanitize_type");
    } else {
        module.definitions().into_iter().for_each(|function| module.add_attribute(function, "sanitize_type"));
    }
}

fn drop_attribute(module: &Module, name: &str) {
    module.functions().into_iter().for_each(|function| function.remove_attribute(name));
}

fn erase_calls(module: &Module, prefix: &str) {
    for call in module.calls_to(prefix) {
        if call.opcode() == Opcode::Call && call.users().next().is_none() {
            call.erase();
        }
    }
}
