//! Holds the loaded LLVM to what the passes take for granted. A number that has changed would otherwise
//! cost coverage or checks in silence.

use anyhow::{Context as _, Result, ensure};
use memchr::memmem;

use super::c::*;
use super::{Linkage, Module, Opcode};

/// Each instruction of ours, with its opcode or its operator in a comment.
const SAMPLE: &str = include_str!("sample.ll");

pub fn check_library() -> Result<()> {
    let parse =
        |context, buffer, module| LLVMParseIRInContext(context, buffer, module, &mut std::ptr::null());
    let module = Module::read(SAMPLE.as_bytes(), parse)?;
    let differs = |what: &str| format!("LLVM {} has changed {what}; use another version", version());
    let function = module.definitions().pop().with_context(|| differs("its functions"))?;
    let instructions = function.instructions();
    let expected = SAMPLE.lines().filter_map(|line| Some(line.split_once(" ; ")?.1));
    for (instruction, name) in instructions.iter().zip(expected) {
        ensure!(format!("{:?}", instruction.opcode()) == name, differs(&format!("the opcode of {name}")));
    }

    let operators = module.definitions()[0].instructions().into_iter().filter_map(Value::operator);
    let operators: Vec<_> = operators.map(|operator| format!("{operator:?}")).collect();
    let expected: Vec<_> = SAMPLE.lines().filter_map(|line| Some(line.split_once(" ;; ")?.1)).collect();
    ensure!(operators == expected, differs("the opcodes of its arithmetic"));

    let first = |opcode| instructions.iter().find(|it| it.opcode() == opcode).copied();
    ensure!(first(Opcode::Switch).is_some_and(|switch| switch.cases() == [3, 5]), differs("switches"));
    let condition = first(Opcode::Branch).map(|branch| branch.operand(0));
    ensure!(condition == first(Opcode::Compare), differs("the operands of a branch"));
    let predicate = first(Opcode::Compare).map(Value::predicate);
    ensure!(predicate == Some(asiago_abi::Predicate::UnsignedLess as u32), differs("its predicates"));
    let linkages: Vec<_> = module.variables().into_iter().map(Value::linkage).collect();
    let known = [Linkage::Strong, Linkage::AvailableExternally, Linkage::Weak, Linkage::Local];
    ensure!(linkages == known && function.is_inline(), differs("its linkages"));
    Ok(())
}

/// An older LLVM cannot read the bitcode, and a newer one may number its blocks otherwise than the variants
/// in the cache do.
pub fn check_producer(bitcode: &[u8]) -> Result<()> {
    const NAME: &[u8] = b"clang version ";
    let major = |at| {
        let digits = bitcode[at + NAME.len()..].split(|&byte| byte == b'.').next()?;
        str::from_utf8(digits).ok()?.parse::<u32>().ok()
    };
    let producers: Vec<_> = memmem::find_iter(bitcode, NAME).filter_map(major).collect();
    ensure!(
        producers.is_empty() || producers.contains(&version()),
        "it was compiled with LLVM {}, and LLVM {} is in use now; rebuild it, or set ASIAGO_LLVM to the \
         folder of the former",
        producers[0],
        version()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installed_library_conforms() {
        check_library().unwrap();
        check_producer(format!("Debian clang version {}.1.0", version()).as_bytes()).unwrap();
        assert!(check_producer(b"clang version 14.0.6").unwrap_err().to_string().contains("LLVM 14,"));
    }
}
