//! The little of LLVM that the passes use.
//!
//! A process handles one unit and ends, so nothing is freed. A [`Value`] must not be used after it
//! was erased, by us or by one of LLVM's passes.

mod analysis;
mod c;
mod calls;
mod conformance;
mod cursor;
mod module;
mod split;
mod types;
mod value;

use std::ffi::{CStr, CString, c_char};

pub use analysis::Operator;
pub use c::{Block, Type, Value, load, version};
pub use conformance::{check_library, check_producer};
pub use cursor::Cursor;
pub use module::Module;
pub use value::{Linkage, Opcode, Source};

/// Sets LLVM's options, which are global to the process. It can be done once.
pub fn set_options(options: &[&str]) -> anyhow::Result<()> {
    load()?;
    let options: Vec<_> = ["asiago-cc"].iter().chain(options).map(|option| c_string(option)).collect();
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    c::LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), c"".as_ptr());
    Ok(())
}

/// The name as C++ spells it; a C name as it is.
pub fn demangle(name: &str) -> String {
    let (mangled, mut status) = (c_string(name), -1);
    let null = std::ptr::null_mut::<u8>();
    let text = name
        .starts_with("_Z")
        .then(|| c::__cxa_demangle(mangled.as_ptr(), null.cast(), null.cast(), &mut status));
    text.filter(|_| status == 0).map_or_else(|| name.to_owned(), terminated)
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names and options have no NUL")
}

fn terminated(text: *const c_char) -> String {
    // SAFETY: the callers have it from a function that returns a NUL-terminated string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

fn counted(text: *const c_char, length: usize) -> Vec<u8> {
    if length == 0 {
        return Vec::new();
    }
    // SAFETY: the callers have both from one call to LLVM, and have changed nothing since.
    unsafe { std::slice::from_raw_parts(text.cast(), length) }.to_vec()
}
