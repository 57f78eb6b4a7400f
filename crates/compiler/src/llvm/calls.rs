//! What passes between a call and a function.

use super::Opcode;
use super::c::*;
use super::value::attribute_kind;

impl Value {
    /// The function or the pointer that a call calls.
    pub fn called(self) -> Value {
        LLVMGetCalledValue(self)
    }

    /// How many of a call's arguments are not variadic.
    pub fn fixed_arguments(self) -> usize {
        LLVMCountParamTypes(LLVMGetCalledFunctionType(self)) as usize
    }

    /// Whether this is a call after which nothing but the return may come.
    pub fn must_be_last(self) -> bool {
        const MUST_TAIL: i32 = 2;
        self.opcode() == Opcode::Call && LLVMGetTailCallKind(self) == MUST_TAIL
    }

    pub fn parameters(self) -> Vec<Value> {
        (0..LLVMCountParams(self)).map(|index| LLVMGetParam(self, index)).collect()
    }

    /// Of a call or a function: the type that an argument points to, if the call copies that.
    pub fn passed_by_value(self, argument: usize) -> Option<Type> {
        let get = if self.is_call() { LLVMGetCallSiteEnumAttribute } else { LLVMGetEnumAttributeAtIndex };
        get(self, argument as u32 + 1, attribute_kind("byval")).map(LLVMGetTypeAttributeValue)
    }

    /// Puts a constant right before a function's code.
    pub fn set_prefix(self, data: Value) {
        LLVMSetPrefixData(self, data);
    }
}
