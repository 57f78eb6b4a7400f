//! Whether code touches only what it is handed, its own variables, constants and new blocks.

use std::collections::HashMap;

use crate::llvm::{Module, Opcode, Value};

/// Deeper calls count as impure.
const MAX_DEPTH: usize = 64;

#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "malloc", "calloc", "realloc", "free", "strdup", "strndup", "memcpy", "memmove", "memset", "memchr", "memrchr",
    "memcmp", "bcmp", "memmem", "strlen", "strnlen", "strcpy", "strncpy", "strcat", "strncat", "strchr", "strrchr",
    "strstr", "strcmp", "strncmp", "strspn", "strcspn", "strpbrk", "__memcpy_chk", "__memmove_chk", "__memset_chk",
    "__strncpy_chk", "__ctype_b_loc", "isprint", "isspace", "isdigit", "isalpha", "isalnum", "isascii", "abort",
    "__assert_fail",
];

/// The checks; `new` and `delete`; strings and their allocators; and what the C++ libraries throw with.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "llvm.", "__ubsan_handle_", "__asan_", "__sanitizer_", "_Znw", "_Zna", "_Zdl", "_Zda",
    "_ZNSt7__cxx1112basic_string", "_ZNKSt7__cxx1112basic_string", "_ZNSaI", "_ZNSt3__112basic_string",
    "_ZNKSt3__112basic_string",
];
const THROWERS: &[&str] = &["__throw_", "__glibcxx_assert_fail", "__libcpp_verbose_abort"];

pub struct Purity<'a> {
    module: &'a Module,
    functions: HashMap<Value, bool>,
    depth: usize,
}

impl<'a> Purity<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, functions: HashMap::new(), depth: 0 }
    }

    pub fn of(&mut self, instruction: Value) -> bool {
        if !instruction.is_call() {
            return self.module.is_check(instruction)
                || instruction.operands().into_iter().all(leads_nowhere);
        }
        let Some(callee) = instruction.callee() else { return false };
        // A check's arguments describe it.
        callee.name().starts_with("__ubsan_handle_")
            || (instruction.arguments().into_iter().all(leads_nowhere) && self.of_function(callee))
    }

    fn of_function(&mut self, function: Value) -> bool {
        if let Some(&known) = self.functions.get(&function) {
            return known;
        }
        // One that calls itself counts as impure.
        self.functions.insert(function, false);
        self.depth += 1;
        let name = function.name();
        let throws = THROWERS.iter().any(|part| name.contains(part));
        let is_pure = match function.is_declaration() {
            _ if throws => true,
            true => {
                FUNCTIONS.contains(&name.as_str()) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            }
            false => self.depth < MAX_DEPTH && super::steps::usual_code(function).all(|it| self.of(it)),
        };
        self.depth -= 1;
        self.functions.insert(function, is_pure);
        is_pure
    }
}

/// Whether an operand is no way to memory that other code may write.
fn leads_nowhere(operand: Value) -> bool {
    if !operand.is_constant() || operand.as_function().is_some() {
        return true;
    }
    match operand.is_global() {
        true => operand.initializer().is_some_and(is_plain_data) && operand.is_read_only(),
        false => operand.operands().into_iter().all(leads_nowhere),
    }
}

fn is_plain_data(constant: Value) -> bool {
    !constant.is_global() && constant.operands().into_iter().all(is_plain_data)
}

pub fn ends_life(instruction: Value) -> bool {
    instruction.opcode() == Opcode::Call
        && instruction.callee().is_some_and(|callee| callee.name().starts_with("llvm.lifetime.end"))
}
