//! Questions to, and changes of, single values, blocks and types.
//!
//! A method named for a kind of value (a call, a phi, a global) needs one of that kind.

use std::iter::successors;

use super::c::*;
use super::counted;

/// The index of the attributes that belong to a function or call as a whole.
pub(super) const FUNCTION: u32 = u32::MAX;
const HIDDEN: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Return,
    Branch,
    Switch,
    Invoke,
    Unreachable,
    ShiftRight,
    ExclusiveOr,
    Alloca,
    Load,
    Store,
    /// `getelementptr`.
    Offset,
    ZeroExtend,
    SignExtend,
    Compare,
    Phi,
    Call,
    Select,
    /// `atomicrmw` or `cmpxchg`.
    Atomic,
    LandingPad,
    /// Another instruction, or none.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Strong,
    /// One of perhaps many definitions, among which the linker chooses.
    Weak,
    /// A copy, for inlining, of a definition that is elsewhere.
    AvailableExternally,
    Local,
    Other,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub file: String,
    pub line: u32,
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    let kind = LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len());
    assert_ne!(kind, 0, "LLVM has no attribute {name}");
    kind
}

impl Block {
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        successors(LLVMGetFirstInstruction(self), |&instruction| LLVMGetNextInstruction(instruction))
    }

    pub fn terminator(self) -> Value {
        LLVMGetBasicBlockTerminator(self)
    }

    /// The first instruction before which another may be inserted.
    pub fn start(self) -> Value {
        let leading = |opcode| matches!(opcode, Opcode::Phi | Opcode::LandingPad | Opcode::Alloca);
        self.instructions().find(|instruction| !leading(instruction.opcode())).expect("it has a terminator")
    }

    pub fn phis(self) -> Vec<Value> {
        self.instructions().take_while(|instruction| instruction.opcode() == Opcode::Phi).collect()
    }

    /// With repeats, in the terminator's order.
    pub fn successors(self) -> Vec<Block> {
        let terminator = self.terminator();
        (0..LLVMGetNumSuccessors(terminator)).map(|index| LLVMGetSuccessor(terminator, index)).collect()
    }

    pub fn set_successor(self, index: usize, to: Block) {
        LLVMSetSuccessor(self.terminator(), index as u32, to);
    }
}

impl Value {
    pub fn kind(self) -> Type {
        LLVMTypeOf(self)
    }

    pub fn name(self) -> String {
        let mut length = 0;
        let name = LLVMGetValueName2(self, &mut length);
        String::from_utf8_lossy(&counted(name, length)).into_owned()
    }

    pub fn opcode(self) -> Opcode {
        match LLVMGetInstructionOpcode(self) {
            1 => Opcode::Return,
            // LLVM 23 has one for a branch with a condition, and one for a branch without.
            2 | 70 | 71 => Opcode::Branch,
            3 => Opcode::Switch,
            5 => Opcode::Invoke,
            7 => Opcode::Unreachable,
            21 => Opcode::ShiftRight,
            25 => Opcode::ExclusiveOr,
            26 => Opcode::Alloca,
            27 => Opcode::Load,
            28 => Opcode::Store,
            29 => Opcode::Offset,
            31 => Opcode::ZeroExtend,
            32 => Opcode::SignExtend,
            42 => Opcode::Compare,
            44 => Opcode::Phi,
            45 => Opcode::Call,
            46 => Opcode::Select,
            56 | 57 => Opcode::Atomic,
            59 => Opcode::LandingPad,
            _ => Opcode::Other,
        }
    }

    pub fn operand(self, index: u32) -> Value {
        LLVMGetOperand(self, index)
    }

    pub fn set_operand(self, index: u32, value: Value) {
        LLVMSetOperand(self, index, value);
    }

    pub fn operands(self) -> Vec<Value> {
        (0..LLVMGetNumOperands(self) as u32).map(|index| self.operand(index)).collect()
    }

    /// The address of a global is one too.
    pub fn is_constant(self) -> bool {
        LLVMIsAConstant(self).is_some()
    }

    /// None unless this is a global variable with a definition.
    pub fn initializer(self) -> Option<Value> {
        LLVMGetInitializer(LLVMIsAGlobalVariable(self)?)
    }

    pub fn is_instruction(self) -> bool {
        LLVMGetInstructionOpcode(self) != 0
    }

    /// Whether this is a global variable that is constant, or whose definition gives it contents.
    pub fn is_table(self) -> bool {
        LLVMIsAGlobalVariable(self).is_some_and(|global| LLVMIsGlobalConstant(global) != 0)
            || self.initializer().is_some_and(|contents| LLVMIsNull(contents) == 0)
    }

    /// Whether a global variable has one address for good, which any section may refer to.
    pub fn has_fixed_place(self) -> bool {
        LLVMIsThreadLocal(self) == 0 && LLVMGetComdat(self).is_null()
    }

    /// One for each use.
    pub fn users(self) -> impl Iterator<Item = Value> {
        successors(LLVMGetFirstUse(self), |&previous| LLVMGetNextUse(previous)).map(LLVMGetUser)
    }

    pub fn replace_with(self, other: Value) {
        LLVMReplaceAllUsesWith(self, other);
        self.erase();
    }

    pub fn erase(self) {
        LLVMInstructionEraseFromParent(self);
    }

    pub fn block(self) -> Block {
        LLVMGetInstructionParent(self)
    }

    /// The one that an instruction is in.
    pub fn function(self) -> Value {
        LLVMGetBasicBlockParent(self.block())
    }

    pub fn next(self) -> Option<Value> {
        LLVMGetNextInstruction(self)
    }

    /// Of an instruction or a function.
    pub fn source(self) -> Option<Source> {
        let line = LLVMGetDebugLocLine(self);
        let text = |get: fn(Value, *mut u32) -> *const std::ffi::c_char| {
            let mut length = 0;
            let text = get(self, &mut length);
            String::from_utf8_lossy(&counted(text, length as usize)).into_owned()
        };
        let path =
            || std::path::Path::new(&text(LLVMGetDebugLocDirectory)).join(text(LLVMGetDebugLocFilename));
        (line != 0).then(|| Source { file: path().to_string_lossy().into_owned(), line })
    }

    /// The value of an integer constant of up to 64 bits, zero-extended.
    pub fn constant(self) -> Option<u64> {
        LLVMIsAConstantInt(self)
            .filter(|_| self.kind().bits().is_some_and(|bits| bits <= 64))
            .map(LLVMConstIntGetZExtValue)
    }

    /// The bytes of a constant global array of characters.
    pub fn constant_bytes(self) -> Option<Vec<u8>> {
        let global = LLVMIsAGlobalVariable(self).filter(|&global| LLVMIsGlobalConstant(global) != 0)?;
        let data = LLVMIsAConstantDataSequential(LLVMGetInitializer(global)?)?;
        (LLVMIsConstantString(data) != 0).then(|| {
            let mut length = 0;
            let bytes = LLVMGetAsString(data, &mut length);
            counted(bytes, length)
        })
    }

    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Opcode::Call | Opcode::Invoke)
    }

    /// The function that an alias stands for, or the function itself.
    pub fn as_function(self) -> Option<Value> {
        LLVMIsAFunction(LLVMIsAGlobalAlias(self).map_or(self, |alias| alias.operand(0)))
    }

    /// None unless this is a direct call.
    pub fn callee(self) -> Option<Value> {
        self.is_call().then(|| LLVMGetCalledValue(self))?.as_function()
    }

    pub fn is_indirect_call(self) -> bool {
        self.is_call() && self.callee().is_none() && LLVMIsAInlineAsm(LLVMGetCalledValue(self)).is_none()
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..LLVMGetNumArgOperands(self)).map(|index| self.operand(index)).collect()
    }

    pub fn remove_call_attribute(self, name: &str) {
        LLVMRemoveCallSiteEnumAttribute(self, FUNCTION, attribute_kind(name));
    }

    pub fn predicate(self) -> u32 {
        LLVMGetICmpPredicate(self)
    }

    /// Of a switch on up to 64 bits. Case `n` leads to successor `n + 1`.
    pub fn cases(self) -> Vec<u64> {
        // Before LLVM 22 the values were operands, each in front of its successor.
        let value = |index| match version() {
            ..22 => self.operand(2 * index),
            _ => LLVMGetSwitchCaseValue(self, index),
        };
        (1..LLVMGetNumSuccessors(self)).filter_map(|index| value(index).constant()).collect()
    }

    pub fn incoming(self) -> Vec<(Value, Block)> {
        (0..LLVMCountIncoming(self))
            .map(|index| (self.operand(index), LLVMGetIncomingBlock(self, index)))
            .collect()
    }

    pub fn add_incoming(self, value: Value, from: Block) {
        LLVMAddIncoming(self, &value, &from, 1);
    }

    /// What the indices of an offset step through.
    pub fn indexed(self) -> Type {
        LLVMGetGEPSourceElementType(self)
    }

    pub fn allocated(self) -> Type {
        LLVMGetAllocatedType(self)
    }

    pub fn is_volatile(self) -> bool {
        LLVMGetVolatile(self) != 0
    }

    pub fn make_volatile(self) {
        LLVMSetVolatile(self, 1);
    }

    pub fn is_declaration(self) -> bool {
        LLVMIsDeclaration(self) != 0
    }

    pub fn linkage(self) -> Linkage {
        match LLVMGetLinkage(self) {
            0 => Linkage::Strong,
            1 => Linkage::AvailableExternally,
            2 | 3 | 5 | 6 => Linkage::Weak,
            8 | 9 => Linkage::Local,
            _ => Linkage::Other,
        }
    }

    /// Whether a global is an inline function or a template: all its definitions mean the same.
    pub fn is_inline(self) -> bool {
        LLVMGetLinkage(self) == 3
    }

    pub fn make_local(self) {
        LLVMSetComdat(self, std::ptr::null());
        LLVMSetLinkage(self, 8);
    }

    pub fn rename(self, name: &str) {
        LLVMSetValueName2(self, name.as_ptr(), name.len());
    }

    /// Does nothing unless this is a global variable.
    pub fn move_to_section(self, section: &std::ffi::CStr) {
        if let Some(variable) = LLVMIsAGlobalVariable(self) {
            LLVMSetSection(variable, section.as_ptr());
        }
    }

    pub(super) fn hide(self) {
        LLVMSetVisibility(self, HIDDEN);
    }

    /// Promises that a global ends up in the executable, so that it is addressed directly.
    pub fn mark_in_executable(self) {
        // The C API sets `dso_local` only as a side effect of hiding, and it stays set.
        let visibility = LLVMGetVisibility(self);
        self.hide();
        LLVMSetVisibility(self, visibility);
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        successors(LLVMGetFirstBasicBlock(self), |&block| LLVMGetNextBasicBlock(block))
    }

    /// A list, so that the function may be changed on the way.
    pub fn instructions(self) -> Vec<Value> {
        self.blocks().flat_map(Block::instructions).collect()
    }

    /// The direct calls of a function that do not also pass it as an argument.
    pub fn calls(self) -> Vec<Value> {
        self.users().filter(|user| user.callee() == Some(self) && !user.arguments().contains(&self)).collect()
    }

    pub fn is_only_called(self) -> bool {
        self.calls().len() == self.users().count()
    }

    pub fn has_attribute(self, name: &str) -> bool {
        LLVMGetEnumAttributeAtIndex(self, FUNCTION, attribute_kind(name)).is_some()
    }

    pub fn has_string_attribute(self, key: &str) -> bool {
        LLVMGetStringAttributeAtIndex(self, FUNCTION, key.as_ptr(), key.len() as u32).is_some()
    }

    pub fn remove_attribute(self, name: &str) {
        LLVMRemoveEnumAttributeAtIndex(self, FUNCTION, attribute_kind(name));
    }
}
