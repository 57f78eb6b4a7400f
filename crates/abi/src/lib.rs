//! The memory that engine and runtime share, and the words that both use. Depends on nothing.
#![no_std]

mod words;

pub use words::*;
