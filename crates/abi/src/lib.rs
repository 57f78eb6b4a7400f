//! The memory that engine and runtime share, and the words that both use. Depends on nothing.
//!
//! The engine fills in a batch and sends one [`Command`] byte over a socket; the runtime answers with one
//! [`Reply`] byte. The fuzzed program can write to all of it, so the engine trusts nothing that it reads.
#![no_std]

#[macro_use]
mod words;

mod module;
mod peers;
mod record;
mod sensors;
mod shared;

pub use module::*;
pub use peers::*;
pub use record::*;
pub use sensors::*;
pub use shared::*;
pub use words::*;
