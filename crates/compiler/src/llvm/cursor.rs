//! A place in a function, and the instructions that can be added there.

use super::c::*;
use super::c_string;
use super::module::{Module, UNNAMED};

pub struct Cursor<'a>(&'a Module);

impl Module {
    /// Inserts before an instruction, at its source location.
    pub fn before(&self, instruction: Value) -> Cursor<'_> {
        LLVMPositionBuilderBefore(self.builder, instruction);
        LLVMSetCurrentDebugLocation2(self.builder, LLVMInstructionGetDebugLoc(instruction));
        Cursor(self)
    }
}

impl Cursor<'_> {
    /// Calls a function that never throws, declaring it if need be.
    pub fn call(&self, name: &str, result: Option<Type>, arguments: &[Value]) -> Value {
        let (Cursor(module), name, count) = (self, c_string(name), arguments.len() as u32);
        let function = LLVMGetNamedFunction(module.module, name.as_ptr()).unwrap_or_else(|| {
            let parameters: Vec<_> = arguments.iter().map(|argument| argument.kind()).collect();
            let result = result.unwrap_or_else(|| LLVMVoidTypeInContext(module.context));
            let kind = LLVMFunctionType(result, parameters.as_ptr(), count, 0);
            let function = LLVMAddFunction(module.module, name.as_ptr(), kind);
            module.add_attribute(function, "nounwind");
            function
        });
        LLVMBuildCall2(
            module.builder,
            LLVMGlobalGetValueType(function),
            function,
            arguments.as_ptr(),
            count,
            UNNAMED,
        )
    }

    pub fn load(&self, kind: Type, pointer: Value) -> Value {
        LLVMBuildLoad2(self.0.builder, kind, pointer, UNNAMED)
    }

    pub fn store(&self, value: Value, pointer: Value) {
        LLVMBuildStore(self.0.builder, value, pointer);
    }

    pub fn store_unaligned(&self, value: Value, pointer: Value) {
        LLVMSetAlignment(LLVMBuildStore(self.0.builder, value, pointer), 1);
    }

    pub fn add(&self, left: Value, right: Value) -> Value {
        LLVMBuildAdd(self.0.builder, left, right, UNNAMED)
    }

    pub fn multiply(&self, left: Value, right: Value) -> Value {
        LLVMBuildMul(self.0.builder, left, right, UNNAMED)
    }

    /// The bits that the mask has. It has no others even if the optimizer has made the value undefined.
    pub fn masked(&self, value: Value, mask: Value) -> Value {
        LLVMBuildAnd(self.0.builder, LLVMBuildFreeze(self.0.builder, value, UNNAMED), mask, UNNAMED)
    }

    /// The address of an array's element.
    pub fn element(&self, kind: Type, array: Value, index: Value) -> Value {
        LLVMBuildGEP2(self.0.builder, kind, array, &index, 1, UNNAMED)
    }

    pub fn equal(&self, left: Value, right: Value) -> Value {
        LLVMBuildICmp(self.0.builder, asiago_abi::Predicate::Equal as u32, left, right, UNNAMED)
    }

    /// Without signs.
    pub fn less(&self, left: Value, right: Value) -> Value {
        LLVMBuildICmp(self.0.builder, asiago_abi::Predicate::UnsignedLess as u32, left, right, UNNAMED)
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        LLVMBuildSelect(self.0.builder, condition, yes, no, UNNAMED)
    }

    /// A pointer or an integer as 64 bits.
    pub fn word(&self, value: Value) -> Value {
        match value.kind().is_pointer() {
            true => LLVMBuildPtrToInt(self.0.builder, value, self.0.int_type(64), UNNAMED),
            false => self.resize(value, 64),
        }
    }

    /// An integer, sign-extended to 64 bits.
    pub fn signed_word(&self, value: Value) -> Value {
        LLVMBuildIntCast2(self.0.builder, value, self.0.int_type(64), 1, UNNAMED)
    }

    /// How many bytes an `alloca` takes.
    pub fn size_of_local(&self, local: Value) -> Value {
        self.multiply(self.word(local.operand(0)), self.0.int(64, self.0.size_of(local.allocated())))
    }

    /// A new `alloca` of so many bytes.
    pub fn local(&self, bytes: Value, aligned_as: Value) -> Value {
        let local = LLVMBuildArrayAlloca(self.0.builder, self.0.int_type(8), bytes, UNNAMED);
        LLVMSetAlignment(local, LLVMGetAlignment(aligned_as));
        local
    }

    /// Truncates or zero-extends.
    pub fn resize(&self, value: Value, bits: u32) -> Value {
        LLVMBuildIntCast2(self.0.builder, value, self.0.int_type(bits), 0, UNNAMED)
    }

    pub fn phi(&self, kind: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = LLVMBuildPhi(self.0.builder, kind, UNNAMED);
        incoming.iter().for_each(|(value, block)| LLVMAddIncoming(phi, value, block, 1));
        phi
    }

    pub fn branch(&self, condition: Value, yes: Block, no: Block) {
        LLVMBuildCondBr(self.0.builder, condition, yes, no);
    }

    pub fn copy(&self, instruction: Value) {
        LLVMInsertIntoBuilder(self.0.builder, LLVMInstructionClone(instruction));
    }
}
