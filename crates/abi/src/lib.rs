//! The memory that engine and runtime share, and the words that both use.
//!
//! The engine fills in a batch and sends one [`Command`] byte over a socket; the runtime answers with one
//! [`Reply`] byte. The fuzzed program can write to all of it, so the engine trusts nothing that it reads.
#![no_std]

#[cfg(feature = "std")]
extern crate std;

#[macro_use]
mod words;

mod injection;
#[cfg(feature = "std")]
mod kind;
mod module;
mod network;
mod peers;
mod record;
mod sanitizer;
mod sensors;
#[cfg(feature = "std")]
mod severity;
mod shared;

pub use injection::*;
#[cfg(feature = "std")]
pub use kind::Kind;
pub use module::*;
pub use network::*;
pub use peers::*;
pub use record::*;
pub use sanitizer::*;
pub use sensors::*;
#[cfg(feature = "std")]
pub use severity::Severity;
pub use shared::*;
pub use words::*;
