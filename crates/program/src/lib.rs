//! What is known about a program without running it. Knows nothing of LLVM and does no I/O.
#![forbid(unsafe_code)]

mod model;

pub use model::*;
