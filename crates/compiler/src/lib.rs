//! `asiago-cc`: a wrapper around clang that captures bitcode, and the passes that derive variants from it.
//!
//! This is the only crate that uses LLVM, and it knows nothing of fuzzing.

mod derive;
mod elf;
mod llvm;
mod passes;
mod process;
mod relocatable;
mod response;
mod wrapper;

use std::env;
use std::process::ExitCode;

use asiago_variant::request::DERIVE_FLAG;
use wrapper::Driver;

/// All that `asiago-cc` and `asiago-c++` do.
pub fn main() -> ExitCode {
    let mut args = env::args_os();
    let is_cxx = args.next().is_some_and(|name| name.to_string_lossy().ends_with("++"));
    let (driver, args) = (if is_cxx { Driver::Cxx } else { Driver::C }, args.collect::<Vec<_>>());
    let (result, prefix) = match args.as_slice() {
        [flag] if flag == DERIVE_FLAG => (derive::serve().map(|()| ExitCode::SUCCESS), ""),
        [flag, job] if flag == derive::JOB_FLAG => {
            (derive::work(job.as_ref()).map(|()| ExitCode::SUCCESS), "")
        }
        _ => (wrapper::run(driver, args), "asiago-cc: error: "),
    };
    result.unwrap_or_else(|error| {
        eprintln!("{prefix}{error:#}");
        ExitCode::FAILURE
    })
}
