//! What the analyses ask about arithmetic, addresses and globals.

use std::path::Path;

use super::c::*;
use super::{Module, counted, terminated};

/// What an instruction or a constant expression computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide {
        is_signed: bool,
    },
    Remainder {
        is_signed: bool,
    },
    ShiftLeft,
    ShiftRight {
        is_signed: bool,
    },
    And,
    Or,
    Xor,
    Offset,
    Truncate,
    Extend {
        is_signed: bool,
    },
    PointerToInteger,
    /// `extractvalue`.
    Extract,
}

impl Value {
    pub fn operator(self) -> Option<Operator> {
        let opcode =
            LLVMIsAConstantExpr(self).map_or_else(|| LLVMGetInstructionOpcode(self), LLVMGetConstOpcode);
        Some(match opcode {
            8 => Operator::Add,
            10 => Operator::Subtract,
            12 => Operator::Multiply,
            14 | 15 => Operator::Divide { is_signed: opcode == 15 },
            17 | 18 => Operator::Remainder { is_signed: opcode == 18 },
            20 => Operator::ShiftLeft,
            21 | 22 => Operator::ShiftRight { is_signed: opcode == 22 },
            23 => Operator::And,
            24 => Operator::Or,
            25 => Operator::Xor,
            29 => Operator::Offset,
            30 => Operator::Truncate,
            31 | 32 => Operator::Extend { is_signed: opcode == 32 },
            39 => Operator::PointerToInteger,
            53 => Operator::Extract,
            _ => return None,
        })
    }

    pub fn is_parameter(self) -> bool {
        LLVMIsAArgument(self).is_some()
    }

    pub fn is_global_variable(self) -> bool {
        LLVMIsAGlobalVariable(self).is_some()
    }

    /// Of a global variable.
    pub fn is_read_only(self) -> bool {
        LLVMIsGlobalConstant(self) != 0
    }

    /// Of an `alloca` or a global variable; 0 if it states none.
    pub fn stated_alignment(self) -> u32 {
        LLVMGetAlignment(self)
    }

    /// The line of [`source`](Self::source) or 0, at much less cost.
    pub fn line_number(self) -> u32 {
        LLVMGetDebugLocLine(self)
    }
}

impl Type {
    /// Of a structure.
    pub fn field_type(self, index: u32) -> Type {
        LLVMStructGetTypeAtIndex(self, index)
    }

    /// Of an array or a vector.
    pub fn element_type(self) -> Type {
        LLVMGetElementType(self)
    }

    /// Of a structure.
    pub fn structure_name(self) -> Option<String> {
        let name = LLVMGetStructName(self);
        (!name.is_null()).then(|| terminated(name))
    }
}

impl Module {
    pub fn field_offset(&self, structure: Type, index: u32) -> u64 {
        LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.module), structure, index)
    }

    /// The file that was compiled, named as a [`Source`](super::Source) names it.
    pub fn main_file(&self) -> Option<String> {
        const UNITS: &std::ffi::CStr = c"llvm.dbg.cu";
        let mut units = vec![None; LLVMGetNamedMetadataNumOperands(self.module, UNITS.as_ptr()) as usize];
        LLVMGetNamedMetadataOperands(self.module, UNITS.as_ptr(), units.as_mut_ptr());
        let file = LLVMDIScopeGetFile(LLVMValueAsMetadata((*units.first()?)?))?;
        let text = |get: fn(Metadata, *mut u32) -> *const std::ffi::c_char| {
            let mut length = 0;
            let text = get(file, &mut length);
            String::from_utf8_lossy(&counted(text, length as usize)).into_owned()
        };
        let path = Path::new(&text(LLVMDIFileGetDirectory)).join(text(LLVMDIFileGetFilename));
        Some(path.to_string_lossy().into_owned())
    }
}
