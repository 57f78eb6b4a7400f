//! A module, and the ways to add to it.

use std::ffi::{CString, c_char};
use std::iter::successors;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};

use super::c::*;
use super::value::{FUNCTION, attribute_kind};
use super::{c_string, terminated};

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Module {
    context: Context,
    module: ModuleRef,
    builder: Builder,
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

    fn read(bitcode: &[u8], reader: fn(Context, Buffer, *mut Option<ModuleRef>) -> i32) -> Result<Self> {
        load()?;
        let context = LLVMContextCreate();
        let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.as_ptr(), bitcode.len(), UNNAMED);
        let mut module = None;
        reader(context, buffer, &mut module);
        let kind = |name: &str| LLVMGetMDKindIDInContext(context, name.as_ptr(), name.len() as u32);
        Ok(Self {
            context,
            module: module.context("LLVM cannot read the bitcode")?,
            builder: LLVMCreateBuilderInContext(context),
            nosanitize: kind("nosanitize"),
            tag: kind("asiago.tag"),
        })
    }

    pub fn copy(&self) -> Self {
        Self { module: LLVMCloneModule(self.module), ..*self }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        ensure!(LLVMWriteBitcodeToFile(self.module, name.as_ptr()) == 0, "cannot write {}", path.display());
        Ok(())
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

    pub fn aliases(&self) -> Vec<Value> {
        successors(LLVMGetFirstGlobalAlias(self.module), |&alias| LLVMGetNextGlobalAlias(alias)).collect()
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
        let array = LLVMConstArray2(self.int_type(64), values.as_ptr(), values.len() as u64);
        let global = LLVMAddGlobal(self.module, array.kind(), UNNAMED);
        LLVMSetInitializer(global, array);
        LLVMSetGlobalConstant(global, 1);
        global.make_local();
        global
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

    /// Whether clang made the instruction for one of UBSan's checks.
    pub fn is_check(&self, instruction: Value) -> bool {
        LLVMGetMetadata(instruction, self.nosanitize).is_some()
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

    /// Inserts before an instruction, at its source location.
    pub fn before(&self, instruction: Value) -> Cursor<'_> {
        LLVMPositionBuilderBefore(self.builder, instruction);
        LLVMSetCurrentDebugLocation2(self.builder, LLVMInstructionGetDebugLoc(instruction));
        Cursor(self)
    }
}

pub struct Cursor<'a>(&'a Module);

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

    pub fn add(&self, left: Value, right: Value) -> Value {
        LLVMBuildAdd(self.0.builder, left, right, UNNAMED)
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

    pub fn copy(&self, instruction: Value) {
        LLVMInsertIntoBuilder(self.0.builder, LLVMInstructionClone(instruction));
    }
}
