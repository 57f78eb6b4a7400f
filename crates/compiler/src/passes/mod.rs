//! From one unit's bitcode to its object in one variant, or to its description.
//!
//! A unit is handled alone: optimizing the whole program at once removes bugs that stock builds keep.
//! Every way starts with the same [`prepare`] and [`numbering`], which is why the ids agree.

mod comparisons;
mod counters;
mod describe;
mod diff;
mod flow;
mod numbering;
mod object;
mod prepare;
mod sanitizers;
mod unoptimized;

pub use describe::{Callee, Description, describe};
pub use numbering::Group;
pub use object::{Flavor, compile, read_groups};
