//! Lets a unit that was built at `-O0` be optimized without losing its bugs.
//!
//! The optimizer deletes a store that nothing reads, even one out of bounds, and a `malloc` whose result
//! is not needed, even one that leaks. So the program's accesses become volatile, and libc becomes
//! opaque. What remains for the optimizer is registers, inlining and branches: most of the speed.

use std::collections::HashSet;

use crate::llvm::{Module, Opcode, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Uninitialized {
    /// A variable that is read before it is written gives zero. Otherwise the optimizer may take the
    /// read for dead code, and make a crash that the user's build does not have.
    Zero,
    /// For MSan, which is about to look for such reads.
    Keep,
}

pub fn protect(module: &Module, uninitialized: Uninitialized) {
    for function in module.functions() {
        if function.is_declaration() {
            if !function.name().starts_with("llvm.") {
                module.add_attribute(function, "nobuiltin");
                // The optimizer drops an unused `strlen`, and the overflow in it.
                function.remove_attribute("memory");
                function.calls().into_iter().for_each(|call| call.remove_call_attribute("memory"));
            }
            continue;
        }
        module.add_attribute(function, "null_pointer_is_valid");
        module.add_string_attribute(function, "no-builtins", "");
        // Endless recursion must overflow the stack, not turn into a loop.
        module.add_string_attribute(function, "disable-tail-calls", "true");

        let instructions = function.instructions();
        let plain: Vec<_> = instructions.iter().copied().filter(|&value| is_plain_variable(value)).collect();
        let is_plain: HashSet<_> = plain.iter().collect();
        for &instruction in instructions.iter().filter(|&&instruction| !module.is_check(instruction)) {
            match instruction.opcode() {
                Opcode::Load if !is_plain.contains(&instruction.operand(0)) => instruction.make_volatile(),
                Opcode::Store if !is_plain.contains(&instruction.operand(1)) => instruction.make_volatile(),
                // A `new` expression may be left out only if its call says so.
                Opcode::Call | Opcode::Invoke => instruction.remove_call_attribute("builtin"),
                _ => {}
            }
        }
        if uninitialized == Uninitialized::Zero {
            let is_read = |variable: &Value| variable.users().any(|user| user.opcode() == Opcode::Load);
            for variable in plain.into_iter().filter(is_read) {
                variable
                    .users()
                    .filter(|&user| marks_lifetime(user))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(Value::erase);
                let after = variable.next().expect("a block does not end with an alloca");
                module.before(after).store(variable.allocated().zero(), variable);
            }
        }
    }
}

/// A local that is only read and written whole, so that no access to it can be wrong.
fn is_plain_variable(value: Value) -> bool {
    let is_whole_access = |user: Value| match user.opcode() {
        Opcode::Load => user.kind() == value.allocated() && !user.is_volatile(),
        Opcode::Store => {
            user.operand(0) != value && user.operand(0).kind() == value.allocated() && !user.is_volatile()
        }
        _ => marks_lifetime(user),
    };
    value.opcode() == Opcode::Alloca
        && value.operand(0).constant() == Some(1)
        && value.users().all(is_whole_access)
}

fn marks_lifetime(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().starts_with("llvm.lifetime."))
}
