//! The runtime as object files, one per flavor, for the compiler to link into variants.
#![no_std]
#![forbid(unsafe_code)]

/// The ASan ABI on min-shadow memory, UBSan's handlers and the trace variant's hooks.
pub static MIN_SHADOW: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shadow.o"));
/// The same on a red-black tree, for code with outline checks.
pub static TREE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tree.o"));
/// The MSan ABI.
pub static MEMORY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/memory.o"));
/// Taint labels in place of a sanitizer's metadata.
pub static TAINT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/taint.o"));
/// The server alone, to go with clang's own sanitizer runtimes.
pub static STOCK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stock.o"));
