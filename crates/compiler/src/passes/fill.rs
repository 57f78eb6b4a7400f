//! Lets MSan work beside a C++ library that is not instrumented. The runtime's `fill.rs` says how.
//!
//! Poisoned memory is filled wherever the program makes some, and looked at again before its shadow is read.

use anyhow::Result;

use crate::llvm::{Module, Opcode, Value};

const BEFORE_LOAD: &str = "__asiago_before_load";
const AFTER_STORE: &str = "__asiago_after_store";
const FILL: &str = "__asiago_fill";

/// The intrinsics that load a vector from their first argument.
const VECTOR_LOADS: [&str; 6] = [
    "llvm.masked.load",
    "llvm.masked.expandload",
    "llvm.x86.avx.maskload",
    "llvm.x86.avx2.maskload",
    "llvm.x86.avx.ldu",
    "llvm.x86.sse3.ldu",
];

/// As much of a result as the library's functions return in registers.
const RESULT_BITS: u32 = 256;

/// Runs MSan's `pass`, with what the fill needs around it.
pub fn instrument(module: &Module, pass: &str) -> Result<()> {
    let called_back: Vec<_> = module.definitions().into_iter().filter(|&it| library_may_call(it)).collect();
    for function in module.definitions().into_iter().filter(|it| it.has_attribute("sanitize_memory")) {
        hook_accesses(module, function);
    }
    module.run(pass)?;
    called_back.into_iter().for_each(|function| pass_no_shadow(module, function));
    let is_realloc = |function: &Value| function.is_declaration() && function.name() == "realloc";
    module.functions().into_iter().filter(is_realloc).for_each(|it| it.rename("__asiago_filled_realloc"));
    module.link_text(include_str!("fill.ll"))?;
    module.run("always-inline,globaldce")
}

/// Through a pointer, or because it has an instance of the same template, which this one replaces.
fn library_may_call(function: Value) -> bool {
    let name = function.name();
    let is_standard = ["_ZSt", "_ZNS", "_ZNKS"].iter().any(|prefix| name.starts_with(prefix));
    // The library has instances only for its strings, streams and locales.
    let has_characters = ["char_traits", "Ic", "Iw", "Si", "So", "Sd"].iter().any(|part| name.contains(part));
    !function.is_only_called() || (is_standard && has_characters)
}

/// MSan reads the shadow after a load, and writes it before a store and right after a variable's life starts.
fn hook_accesses(module: &Module, function: Value) {
    let is_life_start = |call: Value| is_call_to(call, "llvm.lifetime.start");
    for instruction in function.instructions().into_iter().filter(|&it| !module.is_check(it)) {
        let before =
            |address, kind| hook(module, instruction, BEFORE_LOAD, address, module.accessed_bytes(kind));
        let next = || instruction.next().expect("it is no terminator");
        let fill_local = |local: Value, place: Value| {
            hook(module, place, FILL, local, module.before(place).size_of_local(local))
        };
        match instruction.opcode() {
            Opcode::Load => before(instruction.operand(0), instruction.kind()),
            Opcode::Store if instruction.operand(0).constant().is_none() => {
                let size = module.accessed_bytes(instruction.operand(0).kind());
                hook(module, next(), AFTER_STORE, instruction.operand(1), size);
            }
            Opcode::Alloca if !instruction.users().any(is_life_start) => fill_local(instruction, next()),
            Opcode::Call if is_life_start(instruction) => {
                let local = instruction.arguments().pop().filter(|local| local.opcode() == Opcode::Alloca);
                local.into_iter().for_each(|local| fill_local(local, next()));
            }
            Opcode::Call if VECTOR_LOADS.iter().any(|name| is_call_to(instruction, name)) => {
                before(instruction.operand(0), instruction.kind())
            }
            _ => {}
        }
    }
}

fn hook(module: &Module, place: Value, name: &str, address: Value, size: Value) {
    if module.is_address(address) {
        module.mark_as_check(module.before(place).call(name, None, &[address, size]));
    }
}

fn is_call_to(call: Value, prefix: &str) -> bool {
    call.callee().is_some_and(|callee| callee.name().starts_with(prefix))
}

/// The shadow of a structure in registers travels in thread-local variables. The library does not set them, so
/// a function that it calls would find an earlier call's there, and leave its own for the library's caller.
fn pass_no_shadow(module: &Module, function: Value) {
    for instruction in function.instructions() {
        if instruction.opcode() == Opcode::Load && points_into(instruction.operand(0), "__msan_param_tls") {
            instruction.replace_with(instruction.kind().zero());
        }
    }
    let Some(results) = module.variable("__msan_retval_tls") else { return };
    for block in function.blocks().filter(|block| block.terminator().opcode() == Opcode::Return) {
        if !block.instructions().any(Value::must_be_last) {
            module.before(block.terminator()).store_unaligned(module.int(RESULT_BITS, 0), results);
        }
    }
}

/// Whether the address is a constant offset from that variable.
fn points_into(address: Value, variable: &str) -> bool {
    let is_expression =
        || address.is_constant() && address.name().is_empty() && address.initializer().is_none();
    address.name() == variable
        || (is_expression() && address.operands().first().is_some_and(|&base| points_into(base, variable)))
}
