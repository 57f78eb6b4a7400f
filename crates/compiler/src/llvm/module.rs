//! A module, and the ways to add to it.

use std::ffi::{CString, c_char};
use std::iter::successors;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};

use super::c::*;
use super::value::{FUNCTION, attribute_kind};
use super::{c_string, counted, terminated};

pub(super) const UNNAMED: *const c_char = c"".as_ptr();

pub struct Module {
    pub(super) context: Context,
    pub(super) module: ModuleRef,
    pub(super) builder: Builder,
    nosanitize: u32,
    tag: u32,
}

impl Module {
    pub fn parse(bitcode: &[u8]) -> Result<Self> {
        Self::read(bitcode, LLVMParseBitcodeInContext2)
    }

    /// Quicker than [`parse`](Self::parse), since it leaves the functions' bodies unread.
    pub fn parse_symbols(bitcode: &[u8]) -> Result<Self> {
        Self::read(bitcode, LLVMGetBitcodeModuleInContext2)
    }

    pub(super) fn read(
        bitcode: &[u8],
        reader: fn(Context, Buffer, *mut Option<ModuleRef>) -> i32,
    ) -> Result<Self> {
        load()?;
        let context = LLVMContextCreate();
        let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.as_ptr(), bitcode.len(), UNNAMED);
        let mut module = None;
        reader(context, buffer, &mut module);
        let module = module.context("LLVM cannot read the bitcode")?;
        // ASan's reports say that a variable is defined in the module of this name.
        let mut length = 0;
        let source = LLVMGetSourceFileName(module, &mut length);
        LLVMSetModuleIdentifier(module, source, length);
        let kind = |name: &str| LLVMGetMDKindIDInContext(context, name.as_ptr(), name.len() as u32);
        Ok(Self {
            context,
            module,
            builder: LLVMCreateBuilderInContext(context),
            nosanitize: kind("nosanitize"),
            tag: kind("asiago.tag"),
        })
    }

    pub fn copy(&self) -> Self {
        Self { module: LLVMCloneModule(self.module), ..*self }
    }

    /// Defines those functions of a text in LLVM's assembly that the module declares.
    pub fn link_text(&self, text: &str) -> Result<()> {
        let text = format!("target triple = \"{}\"\n{text}", terminated(LLVMGetTarget(self.module)));
        let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(text.as_ptr(), text.len(), UNNAMED);
        let (mut other, mut message) = (None, UNNAMED);
        LLVMParseIRInContext(self.context, buffer, &mut other, &mut message);
        let other =
            other.with_context(|| format!("LLVM cannot read our functions: {}", terminated(message)))?;
        ensure!(LLVMLinkModules2(self.module, other) == 0, "LLVM cannot add our functions");
        Ok(())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        ensure!(LLVMWriteBitcodeToFile(self.module, name.as_ptr()) == 0, "cannot write {}", path.display());
        Ok(())
    }

    pub fn is_for_x86_64(&self) -> bool {
        terminated(LLVMGetTarget(self.module)).starts_with("x86_64")
    }

    /// As `-mcmodel` names it, unless all data is near the code.
    pub fn code_model(&self) -> Option<&'static str> {
        match self.flag("Code Model")? {
            3 => Some("medium"),
            4 => Some("large"),
            _ => None,
        }
    }

    pub fn large_data_threshold(&self) -> Option<u64> {
        self.code_model().and(self.flag("Large Data Threshold"))
    }

    fn flag(&self, name: &str) -> Option<u64> {
        let flag = LLVMGetModuleFlag(self.module, name.as_ptr(), name.len())?;
        LLVMMetadataAsValue(self.context, flag).operand(0).constant()
    }

    pub fn is_valid(&self) -> bool {
        const RETURN_STATUS: i32 = 2;
        LLVMVerifyModule(self.module, RETURN_STATUS, std::ptr::null_mut()) == 0
    }

    /// Runs a pipeline, written as for `opt -passes=`.
    pub fn run(&self, passes: &str) -> Result<()> {
        const DEFAULT_LEVEL: i32 = 2;
        const STATIC_RELOCATION: i32 = 1;
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeX86AsmParser();
        let target = LLVMGetTargetFromName(c"x86-64".as_ptr()).context("this LLVM has no x86-64 back end")?;
        let (triple, cpu) = (LLVMGetTarget(self.module), c"x86-64".as_ptr());
        let machine =
            LLVMCreateTargetMachine(target, triple, cpu, UNNAMED, DEFAULT_LEVEL, STATIC_RELOCATION, 0);
        let options = LLVMCreatePassBuilderOptions();
        LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
        match LLVMRunPasses(self.module, c_string(passes).as_ptr(), machine, options) {
            None => Ok(()),
            Some(error) => bail!("LLVM cannot run {passes}: {}", terminated(LLVMGetErrorMessage(error))),
        }
    }

    /// Declarations too.
    pub fn functions(&self) -> Vec<Value> {
        successors(LLVMGetFirstFunction(self.module), |&function| LLVMGetNextFunction(function)).collect()
    }

    pub fn definitions(&self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    pub fn variables(&self) -> Vec<Value> {
        successors(LLVMGetFirstGlobal(self.module), |&global| LLVMGetNextGlobal(global)).collect()
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        LLVMGetNamedGlobal(self.module, c_string(name).as_ptr())
    }

    pub fn aliases(&self) -> Vec<Value> {
        successors(LLVMGetFirstGlobalAlias(self.module), |&alias| LLVMGetNextGlobalAlias(alias)).collect()
    }

    /// The functions whose address a resolver, their one operand, gives when the program is loaded.
    pub fn ifuncs(&self) -> Vec<Value> {
        successors(LLVMGetFirstGlobalIFunc(self.module), |&ifunc| LLVMGetNextGlobalIFunc(ifunc)).collect()
    }

    pub fn add_assembly(&self, text: &str) {
        LLVMAppendModuleInlineAsm(self.module, text.as_ptr(), text.len());
    }

    /// What `asm` statements outside functions hold.
    pub fn set_assembly(&self, text: &str) {
        LLVMSetModuleInlineAsm2(self.module, text.as_ptr(), text.len());
    }

    pub fn assembly(&self) -> String {
        let mut length = 0;
        let text = LLVMGetModuleInlineAsm(self.module, &mut length);
        String::from_utf8_lossy(&counted(text, length)).into_owned()
    }

    /// The direct calls to all functions whose names start so.
    pub fn calls_to(&self, prefix: &str) -> Vec<Value> {
        let functions = self.functions().into_iter().filter(|function| function.name().starts_with(prefix));
        functions.flat_map(Value::calls).collect()
    }

    pub fn int_type(&self, bits: u32) -> Type {
        LLVMIntTypeInContext(self.context, bits)
    }

    pub fn int(&self, bits: u32, value: u64) -> Value {
        LLVMConstInt(self.int_type(bits), value, 0)
    }

    /// With the padding that it has in an array.
    pub fn size_of(&self, kind: Type) -> u64 {
        LLVMABISizeOfType(LLVMGetModuleDataLayout(self.module), kind)
    }

    /// How many bytes a load or store of this type touches.
    pub fn accessed_bytes(&self, kind: Type) -> Value {
        self.int(64, LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.module), kind))
    }

    /// Whether a value points into ordinary memory, and not into a segment.
    pub fn is_address(&self, value: Value) -> bool {
        value.kind() == self.null().kind()
    }

    pub fn null(&self) -> Value {
        LLVMPointerTypeInContext(self.context, 0).zero()
    }

    /// The address of a byte of a symbol that the link defines.
    pub fn address(&self, symbol: &str, offset: u64) -> Value {
        let (name, byte) = (c_string(symbol), self.int_type(8));
        let global = LLVMGetNamedGlobal(self.module, name.as_ptr()).unwrap_or_else(|| {
            let global = LLVMAddGlobal(self.module, LLVMArrayType2(byte, 0), name.as_ptr());
            global.hide();
            global
        });
        LLVMConstGEP2(byte, global, &self.int(64, offset), 1)
    }

    /// The address of a new constant array.
    pub fn table(&self, values: &[u64]) -> Value {
        let values: Vec<_> = values.iter().map(|&value| self.int(64, value)).collect();
        self.global(LLVMConstArray2(self.int_type(64), values.as_ptr(), values.len() as u64))
    }

    /// A constant of constants, with no padding.
    pub fn structure(&self, fields: &[Value]) -> Value {
        LLVMConstStructInContext(self.context, fields.as_ptr(), fields.len() as u32, 1)
    }

    /// The address of a new constant.
    pub fn global(&self, contents: Value) -> Value {
        let global = LLVMAddGlobal(self.module, contents.kind(), UNNAMED);
        LLVMSetInitializer(global, contents);
        LLVMSetGlobalConstant(global, 1);
        global.make_local();
        global
    }

    /// A new local function that only returns a constant.
    pub fn function_returning(&self, constant: Value) -> Value {
        let kind = LLVMFunctionType(constant.kind(), std::ptr::null(), 0, 0);
        let function = LLVMAddFunction(self.module, UNNAMED, kind);
        function.make_local();
        LLVMPositionBuilderAtEnd(
            self.builder,
            LLVMAppendBasicBlockInContext(self.context, function, UNNAMED),
        );
        LLVMSetCurrentDebugLocation2(self.builder, None);
        LLVMBuildRet(self.builder, constant);
        function
    }

    pub fn add_attribute(&self, function: Value, name: &str) {
        LLVMAddAttributeAtIndex(
            function,
            FUNCTION,
            LLVMCreateEnumAttribute(self.context, attribute_kind(name), 0),
        );
    }

    pub fn add_string_attribute(&self, function: Value, key: &str, value: &str) {
        let attribute = LLVMCreateStringAttribute(
            self.context,
            key.as_ptr(),
            key.len() as u32,
            value.as_ptr(),
            value.len() as u32,
        );
        LLVMAddAttributeAtIndex(function, FUNCTION, attribute);
    }

    pub fn remove_metadata(&self, global: Value, name: &str) {
        LLVMGlobalEraseMetadata(
            global,
            LLVMGetMDKindIDInContext(self.context, name.as_ptr(), name.len() as u32),
        );
    }

    /// Whether clang made the instruction for one of UBSan's checks.
    pub fn is_check(&self, instruction: Value) -> bool {
        LLVMGetMetadata(instruction, self.nosanitize).is_some()
    }

    /// Has the sanitizers' passes leave the instruction alone.
    pub fn mark_as_check(&self, instruction: Value) {
        LLVMSetMetadata(instruction, self.nosanitize, LLVMMDNodeInContext(self.context, std::ptr::null(), 0));
    }

    /// Gives an instruction a number that it keeps in copies of the module.
    pub fn set_tag(&self, instruction: Value, tag: u32) {
        LLVMSetMetadata(
            instruction,
            self.tag,
            LLVMMDNodeInContext(self.context, &self.int(32, tag.into()), 1),
        );
    }

    pub fn tag(&self, instruction: Value) -> Option<u32> {
        LLVMGetMetadata(instruction, self.tag)?.operand(0).constant().map(|tag| tag as u32)
    }

    /// A new block that only branches to `to`.
    pub fn block_leading_to(&self, to: Block, located_as: Value) -> Block {
        let block = LLVMInsertBasicBlockInContext(self.context, to, UNNAMED);
        LLVMPositionBuilderAtEnd(self.builder, block);
        LLVMSetCurrentDebugLocation2(self.builder, LLVMInstructionGetDebugLoc(located_as));
        LLVMBuildBr(self.builder, to);
        block
    }
}
