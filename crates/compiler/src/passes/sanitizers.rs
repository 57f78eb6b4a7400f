//! The capture is ready for every sanitizer at once. These functions take out the ones not wanted.

use std::ops::Range;

use anyhow::Result;

use crate::llvm::{Module, Opcode, Value};

/// Clang asks this intrinsic before each of UBSan's checks.
pub const UNDEFINED_GUARD: &str = "llvm.allow.ubsan.check";

/// Clang puts this word, and then a hash of the function's type, before each function.
const FUNCTION_SIGNATURE: u64 = 0xc105_cafe;
/// Where the code of a variant lies.
const EXECUTABLE: Range<u64> = 0x20_0000..1 << 30;

/// All checks but those with the numbers in `dropped`.
pub fn keep_undefined(module: &Module, dropped: &[u64]) {
    for guard in module.calls_to(UNDEFINED_GUARD) {
        let is_dropped = guard.operand(0).constant().is_some_and(|number| dropped.contains(&number));
        guard.replace_with(module.int(1, u64::from(!is_dropped)));
    }
    // The checks' descriptors can outweigh the program's data (1.2 MB in SQLite), and only the stock
    // runtime writes to them. In this section they are read-only, and so outside every snapshot,
    // unless the link says `-z norelro`.
    for call in module.calls_to("__ubsan_handle_") {
        call.operand(0).move_to_section(c".data.rel.ro.checks");
    }
    // The runtime looks first, even in a stock variant, since clang's handler takes a class without RTTI
    // for the wrong one.
    for function in module.functions() {
        if function.name() == "__ubsan_handle_dynamic_type_cache_miss" {
            function.rename("__asiago_dynamic_type_cache_miss");
        }
    }
    confine_signature_reads(module);
}

/// The `function` check reads the bytes before the callee, and before code that was made at run time there
/// may be none. Only functions of the executable have a signature, so for the others it reads the ELF header.
fn confine_signature_reads(module: &Module) {
    let is_signature_read = |load: &Value| {
        let tests_it = |user: Value| {
            user.opcode() == Opcode::Compare && user.operand(1).constant() == Some(FUNCTION_SIGNATURE)
        };
        load.opcode() == Opcode::Load && module.is_check(*load) && load.users().any(tests_it)
    };
    for load in module.definitions().into_iter().flat_map(Value::instructions).filter(is_signature_read) {
        let (cursor, address) = (module.before(load), load.operand(0));
        let offset = cursor.add(cursor.word(address), module.int(64, EXECUTABLE.start.wrapping_neg()));
        let is_inside = cursor.less(offset, module.int(64, EXECUTABLE.end - EXECUTABLE.start));
        load.set_operand(0, cursor.select(is_inside, address, module.address("__ehdr_start", 0)));
    }
}

/// Leaves the blocks as they are: a check becomes a branch that is never taken.
pub fn drop_undefined(module: &Module) -> Result<()> {
    module.calls_to(UNDEFINED_GUARD).into_iter().for_each(|guard| guard.replace_with(module.int(1, 0)));
    erase_calls(module, "__ubsan_handle_");
    // The signature would come between a function and the word that the trace variant puts before it.
    module.functions().into_iter().for_each(|function| module.remove_metadata(function, "func_sanitize"));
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

pub fn drop_thread(module: &Module) {
    drop_attribute(module, "sanitize_thread");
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
