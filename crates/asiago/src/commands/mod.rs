//! One function per command.

mod completions;
mod fleet;
mod folder;
mod fuzz;
mod replay;
mod report;
mod reproduce;
mod shrink;
mod targets;

pub use completions::completions;
pub use fleet::fleet_status;
pub use folder::{findings, status};
pub use fuzz::fuzz;
pub use replay::replay;
pub use report::report;
pub use reproduce::reproduce;
pub use shrink::{merge, minimize};
pub use targets::targets;

use crate::terminal::Exit;
