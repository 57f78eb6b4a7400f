//! What is known about a program without running it. Knows nothing of LLVM and does no I/O.
#![forbid(unsafe_code)]

mod choose;
mod distance;
mod graph;
mod model;
mod prune;
mod reach;
mod slice;
mod system;

pub use choose::{Aim, Change, Chooser, Frame, Place, Role, Waypoint};
pub use distance::{Distances, blocks_off_path};
pub use graph::{Graph, Growth};
pub use model::*;
pub use prune::{checks_run, pruned};
pub use reach::Reach;
pub use slice::slice;
pub use system::is_system_source;
