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

/// The exit code. The parser of the command line exits with 2 as well.
#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Findings = 1,
    Failure = 2,
}
