//! LLVM's C API, loaded when it is first needed.
//!
//! Were it linked, a machine without LLVM would get the loader's error in place of ours, and building
//! asiago would need LLVM's development files.
//!
//! The functions are not marked unsafe, but each needs live handles of the kind that LLVM documents.
//! Only this module's parent calls them. It never frees a context or a module.
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use asiago_variant::tools::{self, Llvm};
use libloading::Library;

static LIBRARY: OnceLock<Library> = OnceLock::new();

pub fn load() -> Result<()> {
    if LIBRARY.get().is_some() {
        return Ok(());
    }
    let Llvm { folder, version } = tools::llvm()?;
    let name = format!("libLLVM.so.{version}.1");
    let advice = tools::install_advice(&format!("libllvm{version}"));
    let path = folder.join("lib").join(&name);
    // SAFETY: LLVM's initializers only register its options.
    let library = unsafe { Library::new(path).or_else(|_| Library::new(&name)) };
    let _ = LIBRARY.set(library.map_err(|error| anyhow!("cannot load LLVM ({error}); {advice}"))?);
    ensure!(self::version() == version, "{name} is LLVM {}, not {version}; {advice}", self::version());
    Ok(())
}

/// The major version of the loaded library.
pub fn version() -> u32 {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    LLVMGetVersion(&mut major, &mut minor, &mut patch);
    major
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(NonNull<c_void>);
    )*};
}

handles!(Attribute Block Buffer Builder Context DataLayout Error Machine Metadata ModuleRef Options Target Type Use Value);

macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
        pub(super) fn $name($($argument: $kind),*) $(-> $result)? {
            type Function = unsafe extern "C" fn($($kind),*) $(-> $result)?;
            static FUNCTION: OnceLock<Function> = OnceLock::new();
            let function = FUNCTION.get_or_init(|| {
                let library = LIBRARY.get().expect("LLVM is loaded before a module is read");
                // SAFETY: the signature is that of the C header, and the library is never unloaded.
                *unsafe { library.get::<Function>(stringify!($name).as_bytes()) }.expect(stringify!($name))
            });
            // SAFETY: the parent module passes live handles of the right kind.
            unsafe { function($($argument),*) }
        }
    )*};
}

type Text = *const c_char;
type Bool = c_int;

functions! {
    fn LLVMGetVersion(major: *mut u32, minor: *mut u32, patch: *mut u32);
    fn LLVMParseCommandLineOptions(count: c_int, arguments: *const Text, overview: Text);
    fn LLVMInitializeX86TargetInfo();
    fn LLVMInitializeX86Target();
    fn LLVMInitializeX86TargetMC();
    fn LLVMInitializeX86AsmParser();
    fn LLVMGetTargetFromName(name: Text) -> Option<Target>;
    fn LLVMCreateTargetMachine(target: Target, triple: Text, cpu: Text, features: Text, level: c_int, relocation: c_int, model: c_int) -> Machine;
    fn LLVMCreatePassBuilderOptions() -> Options;
    fn LLVMPassBuilderOptionsSetSLPVectorization(options: Options, on: Bool);
    fn LLVMRunPasses(module: ModuleRef, passes: Text, machine: Machine, options: Options) -> Option<Error>;
    fn LLVMGetErrorMessage(error: Error) -> Text;

    fn LLVMContextCreate() -> Context;
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(data: *const u8, length: usize, name: Text) -> Buffer;
    fn LLVMParseBitcodeInContext2(context: Context, buffer: Buffer, module: *mut Option<ModuleRef>) -> Bool;
    fn LLVMGetBitcodeModuleInContext2(context: Context, buffer: Buffer, module: *mut Option<ModuleRef>) -> Bool;
    fn LLVMParseIRInContext(context: Context, buffer: Buffer, module: *mut Option<ModuleRef>, message: *mut Text) -> Bool;
    fn LLVMWriteBitcodeToFile(module: ModuleRef, path: Text) -> c_int;
    fn LLVMVerifyModule(module: ModuleRef, action: c_int, message: *mut Text) -> Bool;
    fn LLVMGetSourceFileName(module: ModuleRef, length: *mut usize) -> Text;
    fn LLVMSetModuleIdentifier(module: ModuleRef, name: Text, length: usize);
    fn LLVMLinkModules2(to: ModuleRef, from: ModuleRef) -> Bool;
    fn LLVMCloneModule(module: ModuleRef) -> ModuleRef;
    fn LLVMGetTarget(module: ModuleRef) -> Text;
    fn LLVMGetModuleInlineAsm(module: ModuleRef, length: *mut usize) -> Text;
    fn LLVMSetModuleInlineAsm2(module: ModuleRef, text: *const u8, length: usize);
    fn LLVMAppendModuleInlineAsm(module: ModuleRef, text: *const u8, length: usize);
    fn LLVMGetModuleDataLayout(module: ModuleRef) -> DataLayout;
    fn LLVMABISizeOfType(layout: DataLayout, kind: Type) -> u64;
    fn LLVMStoreSizeOfType(layout: DataLayout, kind: Type) -> u64;
    fn LLVMGetFirstFunction(module: ModuleRef) -> Option<Value>;
    fn LLVMGetNextFunction(function: Value) -> Option<Value>;
    fn LLVMGetFirstGlobal(module: ModuleRef) -> Option<Value>;
    fn LLVMGetNextGlobal(global: Value) -> Option<Value>;
    fn LLVMGetFirstGlobalAlias(module: ModuleRef) -> Option<Value>;
    fn LLVMGetNextGlobalAlias(alias: Value) -> Option<Value>;
    fn LLVMGetFirstGlobalIFunc(module: ModuleRef) -> Option<Value>;
    fn LLVMGetNextGlobalIFunc(ifunc: Value) -> Option<Value>;
    fn LLVMGetNamedFunction(module: ModuleRef, name: Text) -> Option<Value>;
    fn LLVMGetNamedGlobal(module: ModuleRef, name: Text) -> Option<Value>;
    fn LLVMAddFunction(module: ModuleRef, name: Text, kind: Type) -> Value;
    fn LLVMAddGlobal(module: ModuleRef, kind: Type, name: Text) -> Value;

    fn LLVMIntTypeInContext(context: Context, bits: u32) -> Type;
    fn LLVMVoidTypeInContext(context: Context) -> Type;
    fn LLVMPointerTypeInContext(context: Context, space: u32) -> Type;
    fn LLVMArrayType2(element: Type, count: u64) -> Type;
    fn LLVMFunctionType(result: Type, parameters: *const Type, count: u32, variadic: Bool) -> Type;
    fn LLVMGetTypeKind(kind: Type) -> c_int;
    fn LLVMGetIntTypeWidth(kind: Type) -> u32;
    fn LLVMCountStructElementTypes(kind: Type) -> u32;
    fn LLVMStructGetTypeAtIndex(kind: Type, index: u32) -> Type;
    fn LLVMCountParamTypes(kind: Type) -> u32;
    fn LLVMConstStructInContext(context: Context, values: *const Value, count: u32, packed: Bool) -> Value;
    fn LLVMConstInt(kind: Type, value: u64, sign_extend: Bool) -> Value;
    fn LLVMConstNull(kind: Type) -> Value;
    fn LLVMConstArray2(element: Type, values: *const Value, count: u64) -> Value;
    fn LLVMConstGEP2(kind: Type, pointer: Value, indices: *const Value, count: u32) -> Value;
    fn LLVMConstIntGetZExtValue(constant: Value) -> u64;
    fn LLVMIsConstantString(constant: Value) -> Bool;
    fn LLVMGetAsString(constant: Value, length: *mut usize) -> Text;

    fn LLVMTypeOf(value: Value) -> Type;
    fn LLVMGetValueName2(value: Value, length: *mut usize) -> Text;
    fn LLVMSetValueName2(value: Value, name: *const u8, length: usize);
    fn LLVMGetFirstUse(value: Value) -> Option<Use>;
    fn LLVMGetNextUse(previous: Use) -> Option<Use>;
    fn LLVMGetUser(of: Use) -> Value;
    fn LLVMReplaceAllUsesWith(old: Value, new: Value);
    fn LLVMGetOperand(user: Value, index: u32) -> Value;
    fn LLVMSetOperand(user: Value, index: u32, value: Value);
    fn LLVMGetNumOperands(user: Value) -> c_int;
    fn LLVMIsAConstant(value: Value) -> Option<Value>;
    fn LLVMIsNull(constant: Value) -> Bool;
    fn LLVMIsAConstantInt(value: Value) -> Option<Value>;
    fn LLVMIsAConstantDataSequential(value: Value) -> Option<Value>;
    fn LLVMIsAFunction(value: Value) -> Option<Value>;
    fn LLVMIsAGlobalAlias(value: Value) -> Option<Value>;
    fn LLVMIsAGlobalVariable(value: Value) -> Option<Value>;
    fn LLVMIsAInlineAsm(value: Value) -> Option<Value>;
    fn LLVMGetDebugLocDirectory(value: Value, length: *mut u32) -> Text;
    fn LLVMGetDebugLocFilename(value: Value, length: *mut u32) -> Text;
    fn LLVMGetDebugLocLine(value: Value) -> u32;

    fn LLVMIsDeclaration(global: Value) -> Bool;
    fn LLVMGetLinkage(global: Value) -> c_int;
    fn LLVMSetLinkage(global: Value, linkage: c_int);
    fn LLVMGetVisibility(global: Value) -> c_int;
    fn LLVMSetVisibility(global: Value, visibility: c_int);
    fn LLVMSetSection(global: Value, section: Text);
    fn LLVMSetComdat(global: Value, comdat: *const c_void);
    fn LLVMGlobalGetValueType(global: Value) -> Type;
    fn LLVMGetInitializer(global: Value) -> Option<Value>;
    fn LLVMSetInitializer(global: Value, constant: Value);
    fn LLVMIsGlobalConstant(global: Value) -> Bool;
    fn LLVMSetGlobalConstant(global: Value, constant: Bool);

    fn LLVMIsThreadLocal(global: Value) -> Bool;
    fn LLVMGetComdat(global: Value) -> *const c_void;
    fn LLVMGetAlignment(value: Value) -> u32;
    fn LLVMSetAlignment(value: Value, bytes: u32);
    fn LLVMSetPrefixData(function: Value, data: Value);
    fn LLVMCountParams(function: Value) -> u32;
    fn LLVMGetParam(function: Value, index: u32) -> Value;

    fn LLVMGetCallSiteEnumAttribute(call: Value, index: u32, kind: u32) -> Option<Attribute>;
    fn LLVMGetTypeAttributeValue(attribute: Attribute) -> Type;
    fn LLVMGetEnumAttributeKindForName(name: *const u8, length: usize) -> u32;
    fn LLVMCreateEnumAttribute(context: Context, kind: u32, value: u64) -> Attribute;
    fn LLVMCreateStringAttribute(context: Context, key: *const u8, key_length: u32, value: *const u8, length: u32) -> Attribute;
    fn LLVMGetEnumAttributeAtIndex(function: Value, index: u32, kind: u32) -> Option<Attribute>;
    fn LLVMGetStringAttributeAtIndex(function: Value, index: u32, key: *const u8, length: u32) -> Option<Attribute>;
    fn LLVMAddAttributeAtIndex(function: Value, index: u32, attribute: Attribute);
    fn LLVMRemoveEnumAttributeAtIndex(function: Value, index: u32, kind: u32);
    fn LLVMRemoveCallSiteEnumAttribute(call: Value, index: u32, kind: u32);

    fn LLVMGetFirstBasicBlock(function: Value) -> Option<Block>;
    fn LLVMGetNextBasicBlock(block: Block) -> Option<Block>;
    fn LLVMInsertBasicBlockInContext(context: Context, before: Block, name: Text) -> Block;
    fn LLVMAppendBasicBlockInContext(context: Context, function: Value, name: Text) -> Block;
    fn LLVMGetBasicBlockTerminator(block: Block) -> Value;
    fn LLVMGetFirstInstruction(block: Block) -> Option<Value>;
    fn LLVMGetNextInstruction(instruction: Value) -> Option<Value>;
    fn LLVMGetInstructionParent(instruction: Value) -> Block;
    fn LLVMGetBasicBlockParent(block: Block) -> Value;
    fn LLVMGetInstructionOpcode(value: Value) -> c_int;
    fn LLVMInstructionClone(instruction: Value) -> Value;
    fn LLVMInstructionEraseFromParent(instruction: Value);
    fn LLVMInstructionGetDebugLoc(instruction: Value) -> Option<Metadata>;
    fn LLVMGetNumSuccessors(terminator: Value) -> u32;
    fn LLVMGetSuccessor(terminator: Value, index: u32) -> Block;
    fn LLVMSetSuccessor(terminator: Value, index: u32, block: Block);
    fn LLVMGetSwitchCaseValue(switch: Value, successor: u32) -> Value;
    fn LLVMGetICmpPredicate(comparison: Value) -> u32;
    fn LLVMGetCalledValue(call: Value) -> Value;
    fn LLVMGetCalledFunctionType(call: Value) -> Type;
    fn LLVMGetTailCallKind(call: Value) -> c_int;
    fn LLVMGetGEPSourceElementType(offset: Value) -> Type;
    fn LLVMGetNumArgOperands(call: Value) -> u32;
    fn LLVMGetAllocatedType(alloca: Value) -> Type;
    fn LLVMGetVolatile(access: Value) -> Bool;
    fn LLVMSetVolatile(access: Value, volatile: Bool);
    fn LLVMCountIncoming(phi: Value) -> u32;
    fn LLVMGetIncomingBlock(phi: Value, index: u32) -> Block;
    fn LLVMAddIncoming(phi: Value, values: *const Value, blocks: *const Block, count: u32);

    fn LLVMIsAArgument(value: Value) -> Option<Value>;
    fn LLVMIsAConstantExpr(value: Value) -> Option<Value>;
    fn LLVMGetConstOpcode(expression: Value) -> c_int;
    fn LLVMGetElementType(kind: Type) -> Type;
    fn LLVMGetStructName(kind: Type) -> Text;
    fn LLVMOffsetOfElement(layout: DataLayout, kind: Type, index: u32) -> u64;
    fn LLVMGetNamedMetadataNumOperands(module: ModuleRef, name: Text) -> u32;
    fn LLVMGetNamedMetadataOperands(module: ModuleRef, name: Text, operands: *mut Option<Value>);
    fn LLVMValueAsMetadata(value: Value) -> Metadata;
    fn LLVMDIScopeGetFile(scope: Metadata) -> Option<Metadata>;
    fn LLVMDIFileGetDirectory(file: Metadata, length: *mut u32) -> Text;
    fn LLVMDIFileGetFilename(file: Metadata, length: *mut u32) -> Text;

    fn LLVMGetModuleFlag(module: ModuleRef, name: *const u8, length: usize) -> Option<Metadata>;
    fn LLVMMetadataAsValue(context: Context, metadata: Metadata) -> Value;
    fn LLVMGetMDKindIDInContext(context: Context, name: *const u8, length: u32) -> u32;
    fn LLVMGetMetadata(instruction: Value, kind: u32) -> Option<Value>;
    fn LLVMSetMetadata(instruction: Value, kind: u32, node: Value);
    fn LLVMGlobalEraseMetadata(global: Value, kind: u32);
    fn LLVMMDNodeInContext(context: Context, values: *const Value, count: u32) -> Value;

    fn LLVMCreateBuilderInContext(context: Context) -> Builder;
    fn LLVMPositionBuilderBefore(builder: Builder, instruction: Value);
    fn LLVMPositionBuilderAtEnd(builder: Builder, block: Block);
    fn LLVMSetCurrentDebugLocation2(builder: Builder, location: Option<Metadata>);
    fn LLVMInsertIntoBuilder(builder: Builder, instruction: Value);
    fn LLVMBuildBr(builder: Builder, to: Block) -> Value;
    fn LLVMBuildCondBr(builder: Builder, condition: Value, yes: Block, no: Block) -> Value;
    fn LLVMInsertIntoBuilderWithName(builder: Builder, instruction: Value, name: Text);
    fn LLVMInstructionRemoveFromParent(instruction: Value);
    fn LLVMIsAGlobalValue(value: Value) -> Option<Value>;
    fn LLVMBuildRet(builder: Builder, value: Value) -> Value;
    fn LLVMBuildPhi(builder: Builder, kind: Type, name: Text) -> Value;
    fn LLVMBuildLoad2(builder: Builder, kind: Type, pointer: Value, name: Text) -> Value;
    fn LLVMBuildStore(builder: Builder, value: Value, pointer: Value) -> Value;
    fn LLVMBuildAdd(builder: Builder, left: Value, right: Value, name: Text) -> Value;
    fn LLVMBuildMul(builder: Builder, left: Value, right: Value, name: Text) -> Value;
    fn LLVMBuildAnd(builder: Builder, left: Value, right: Value, name: Text) -> Value;
    fn LLVMBuildFreeze(builder: Builder, value: Value, name: Text) -> Value;
    fn LLVMBuildGEP2(builder: Builder, kind: Type, pointer: Value, indices: *const Value, count: u32, name: Text) -> Value;
    fn LLVMBuildICmp(builder: Builder, predicate: u32, left: Value, right: Value, name: Text) -> Value;
    fn LLVMBuildSelect(builder: Builder, condition: Value, yes: Value, no: Value, name: Text) -> Value;
    fn LLVMBuildPtrToInt(builder: Builder, pointer: Value, to: Type, name: Text) -> Value;
    fn LLVMBuildArrayAlloca(builder: Builder, kind: Type, count: Value, name: Text) -> Value;
    fn LLVMBuildIntCast2(builder: Builder, value: Value, to: Type, signed: Bool, name: Text) -> Value;
    fn LLVMBuildCall2(builder: Builder, kind: Type, callee: Value, arguments: *const Value, count: u32, name: Text) -> Value;

    // From the C++ library, which LLVM brings along.
    fn __cxa_demangle(name: Text, buffer: *mut c_char, length: *mut usize, status: *mut c_int) -> Text;
}
