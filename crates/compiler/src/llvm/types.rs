//! Questions to types.

use super::c::*;

const VOID: i32 = 0;
const FLOATS: std::ops::RangeInclusive<i32> = 1..=6;
const INTEGER: i32 = 8;
const STRUCTURE: i32 = 10;
const ARRAY: i32 = 11;
const POINTER: i32 = 12;
const VECTOR: i32 = 13;
const TOKEN: i32 = 16;

impl Type {
    pub fn bits(self) -> Option<u32> {
        (LLVMGetTypeKind(self) == INTEGER).then(|| LLVMGetIntTypeWidth(self))
    }

    pub fn is_pointer(self) -> bool {
        LLVMGetTypeKind(self) == POINTER
    }

    pub fn is_structure(self) -> bool {
        LLVMGetTypeKind(self) == STRUCTURE
    }

    pub fn is_float_or_vector(self) -> bool {
        FLOATS.contains(&LLVMGetTypeKind(self)) || LLVMGetTypeKind(self) == VECTOR
    }

    /// Whether an instruction of this type gives a result that the program can use.
    pub fn is_data(self) -> bool {
        !matches!(LLVMGetTypeKind(self), VOID | TOKEN)
    }

    pub fn holds_array(self) -> bool {
        let field_does = |index| LLVMStructGetTypeAtIndex(self, index).holds_array();
        LLVMGetTypeKind(self) == ARRAY
            || (self.is_structure() && (0..LLVMCountStructElementTypes(self)).any(field_does))
    }

    pub fn zero(self) -> Value {
        LLVMConstNull(self)
    }
}
