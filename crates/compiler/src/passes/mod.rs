//! From one unit's bitcode to its object in one variant, or to its description.
//!
//! A unit is handled alone: optimizing the whole program at once removes bugs that stock builds keep.
//! Every way starts with the same [`prepare`] and [`numbering`], which is why the ids agree.

mod accesses;
mod check_numbers;
mod checkpoint;
mod comparisons;
mod counters;
mod dependences;
mod describe;
mod diff;
mod fill;
mod flow;
mod gates;
mod indirect;
mod labels;
mod models;
mod numbering;
mod object;
mod objects;
mod operations;
mod prepare;
mod proofs;
mod registers;
mod resolvers;
mod resources;
mod sanitizers;
mod sites;
mod tables;
mod taint;
mod taint_calls;
mod traced;
mod unoptimized;
mod words;

pub use describe::{Callee, Description, describe};
pub use numbering::Group;
pub use object::{Flavor, NO_SCOPE_CHECKS, compile, read_groups};
