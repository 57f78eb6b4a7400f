//! Byte mutations. Knows nothing of coverage and never allocates, so that it can also run inside a target.
#![no_std]
#![forbid(unsafe_code)]

mod mutation;
mod numbers;
mod pieces;
mod rng;
mod table;
mod tokens;
mod values;

pub use mutation::{Material, Mutation, NoMaterial};
pub use rng::Rng;
pub use table::{MUTATORS, Mutator, Style};
