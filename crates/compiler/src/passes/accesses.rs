//! Hands the accesses that the input could move or stretch to the runtime, for their margins.

use super::numbering::Numbering;
use super::sites::Sites;
use crate::llvm::{Module, Opcode, Value};

enum Extent {
    Bytes(Value),
    /// A string of up to `limit` characters with its terminator, perhaps after the string that is there.
    String {
        from: Value,
        limit: Option<Value>,
        appends: bool,
    },
}

/// `sites` has one for each function. Variables must be in registers.
pub fn hook(module: &Module, numbering: &Numbering, sites: &mut [Sites]) {
    for (function, sites) in numbering.functions.iter().zip(sites) {
        for (node, block) in function.blocks() {
            for instruction in block.instructions().collect::<Vec<_>>() {
                for (address, extent) in accesses(module, instruction) {
                    let [site, tag] = sites.check(node, instruction, writes(instruction, address));
                    let cursor = module.before(instruction);
                    let common = [site, tag, base(address), address];
                    match extent {
                        Extent::Bytes(len) => {
                            cursor.call("__asiago_access", None, &[&common[..], &[cursor.word(len)]].concat())
                        }
                        Extent::String { from, limit, appends } => {
                            let limit = cursor.word(limit.unwrap_or(module.int(64, u64::MAX)));
                            let rest = [from, limit, module.int(32, appends.into())];
                            cursor.call("__asiago_access_string", None, &[&common[..], &rest].concat())
                        }
                    };
                }
            }
        }
    }
}

fn writes(instruction: Value, address: Value) -> bool {
    let only_reads = |callee: Value| ["cmp", "strlen"].iter().any(|word| callee.name().contains(word));
    match instruction.callee() {
        Some(callee) => !only_reads(callee) && instruction.operand(0) == address,
        None => instruction.opcode() == Opcode::Store,
    }
}

fn accesses(module: &Module, instruction: Value) -> Vec<(Value, Extent)> {
    let plain = |address: Value, value: Value| {
        // A field, or a pointer behind a pointer, is as good as its type. These are most of all accesses.
        let is_field = address.opcode() == Opcode::Offset && address.indexed().is_structure();
        let is_typed = !is_indexed(address) && (is_field || value.kind().is_pointer());
        let is_wanted = !is_typed && !module.is_check(instruction);
        Vec::from_iter(is_wanted.then(|| (address, Extent::Bytes(module.accessed_bytes(value.kind())))))
    };
    let mut accesses = match instruction.opcode() {
        Opcode::Load => plain(instruction.operand(0), instruction),
        Opcode::Store => plain(instruction.operand(1), instruction.operand(0)),
        _ => of_call(module, instruction).unwrap_or_default(),
    };
    accesses.retain(|(address, extent)| {
        let is_fixed = !is_indexed(*address)
            && (base(*address).is_constant() || base(*address).opcode() == Opcode::Alloca);
        module.is_address(*address)
            && !(is_fixed && matches!(extent, Extent::Bytes(len) if len.is_constant()))
    });
    accesses
}

fn of_call(module: &Module, call: Value) -> Option<Vec<(Value, Extent)>> {
    let (name, arguments) = (call.callee()?.name(), call.arguments());
    let name = match name.strip_prefix("llvm.") {
        Some(intrinsic) => intrinsic.split('.').next()?,
        None => name.trim_start_matches('_').trim_end_matches("_chk"),
    };
    let pointer =
        |index: usize| arguments.get(index).copied().filter(|&argument| module.is_address(argument));
    let integer =
        |index: usize| arguments.get(index).copied().filter(|argument| argument.kind().bits().is_some());
    let bytes = |index| Some((pointer(index)?, Extent::Bytes(integer(2)?)));
    let string =
        |from, limit, appends| Some((pointer(0)?, Extent::String { from: pointer(from)?, limit, appends }));
    Some(match name {
        "memcpy" | "memmove" | "mempcpy" | "memcmp" | "bcmp" => vec![bytes(0)?, bytes(1)?],
        "memset" | "strncpy" | "stpncpy" => vec![bytes(0)?],
        "strlen" => vec![string(0, None, false)?],
        "strcpy" | "stpcpy" => vec![string(1, None, false)?],
        "strcat" => vec![string(1, None, true)?],
        "strncat" => vec![string(1, Some(integer(2)?), true)?],
        _ => return None,
    })
}

/// The address, and then each pointer that it is an offset from.
fn derivation(address: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(Some(address), |step| (step.opcode() == Opcode::Offset).then(|| step.operand(0)))
}

fn base(address: Value) -> Value {
    derivation(address).last().unwrap_or(address)
}

fn is_indexed(address: Value) -> bool {
    let mut offsets = derivation(address).filter(|step| step.opcode() == Opcode::Offset);
    offsets.any(|offset| !offset.operands()[1..].iter().all(|index| index.is_constant()))
}
