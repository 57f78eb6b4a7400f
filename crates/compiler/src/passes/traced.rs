//! Which instructions count as comparisons.

use crate::llvm::{self, Module, Opcode, Value};

/// The flags of `__asiago_compare_bytes`.
pub const TERMINATED: u64 = 1;
pub const MAY_BE_INVALID: u64 = 2;

/// A call that compares two runs of bytes.
pub struct ByteComparison {
    pub left: Value,
    pub right: Value,
    pub limit: Option<Value>,
    pub flags: u64,
}

/// Whether an instruction gets a hook in the trace variant.
pub fn is_traced(module: &Module, instruction: Value) -> bool {
    match instruction.opcode() {
        Opcode::Compare => !module.is_check(instruction) && traced_bits(instruction.operand(0)).is_some(),
        Opcode::Switch => {
            traced_bits(instruction.operand(0)).is_some()
                && !instruction.operand(0).name().starts_with("cleanup.dest")
        }
        _ => byte_comparison(instruction).is_some(),
    }
}

fn traced_bits(value: Value) -> Option<u32> {
    value.kind().bits().filter(|bits| (8..=64).contains(bits))
}

pub fn byte_comparison(call: Value) -> Option<ByteComparison> {
    let name = call.callee()?.name();
    let arguments = call.arguments();
    let pointer =
        |index: usize| arguments.get(index).copied().filter(|argument| argument.kind().is_pointer());
    let integer =
        |index: usize| arguments.get(index).copied().filter(|argument| argument.kind().bits().is_some());
    let (right, limit, flags) = match name.as_str() {
        "memcmp" | "bcmp" | "__memcmpeq" | "timingsafe_bcmp" | "timingsafe_memcmp" | "CRYPTO_memcmp" => {
            (pointer(1)?, Some(integer(2)?), 0)
        }
        "strcmp" | "strcasecmp" | "strcoll" | "strverscmp" | "strstr" | "strcasestr" => {
            (pointer(1)?, None, TERMINATED)
        }
        "strncmp" | "strncasecmp" | "strnstr" => (pointer(1)?, Some(integer(2)?), TERMINATED),
        // The haystack may be shorter than the needle.
        "memmem" => (pointer(2)?, Some(integer(3)?), MAY_BE_INVALID),
        _ => {
            let right = pointer(1)?;
            // The C++ library compares objects, not bytes, and its strings end up in memcmp.
            let is_library = ["llvm.", "__", "_ZSt", "_ZNS", "_ZNKS", "_ZN9__gnu"]
                .iter()
                .any(|start| name.starts_with(start));
            if is_library || !sounds_like_comparison(&name) {
                return None;
            }
            (right, None, TERMINATED | MAY_BE_INVALID)
        }
    };
    Some(ByteComparison { left: pointer(0)?, right, limit, flags })
}

pub fn sounds_like_comparison(symbol: &str) -> bool {
    // Only the function's own name counts, not its class or its parameters' types.
    let full = llvm::demangle(symbol);
    let mut depth = 0;
    let outside_templates = |c: &char| {
        let was_outside = depth == 0;
        depth += i32::from(*c == '<') - i32::from(*c == '>');
        was_outside && depth == 0
    };
    let plain: String = full.replace("(anonymous namespace)", "").chars().filter(outside_templates).collect();
    let name = plain.split('(').next().and_then(|name| name.rsplit([':', ' ']).next()).unwrap_or_default();
    let name = name.to_ascii_lowercase();
    // "eq" also stands in "request", "sequence" and "freq".
    let has_eq =
        name.match_indices("eq").any(|(at, _)| !name[..at].ends_with('s') && !name[at..].starts_with("equ"));
    let words = [
        "cmp",
        "equal",
        "compare",
        "match",
        "startswith",
        "starts_with",
        "prefix",
        "operator==",
        "operator!=",
    ];
    words.iter().any(|word| name.contains(word))
        || (has_eq && !name.contains("freq") && !name.contains("_req"))
}
