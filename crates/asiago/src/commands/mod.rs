//! One function per command.

mod folder;
mod fuzz;
mod replay;
mod targets;

pub use folder::{findings, status};
pub use fuzz::fuzz;
pub use replay::replay;
pub use targets::targets;

/// The exit code. The parser of the command line exits with 2 as well.
#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Findings = 1,
    Failure = 2,
}
