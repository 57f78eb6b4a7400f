//! What goes into an executor and what comes out: plain data, which the engine shares with it.
#![forbid(unsafe_code)]

mod batch;
mod custom;
mod history;
mod outcome;
mod sensing;

pub use asiago_abi::{Injection, MESSAGE_SEPARATOR, first_message_len};
pub use batch::*;
pub use custom::{Custom, Mutant};
pub use history::History;
pub use outcome::*;
pub use sensing::*;
