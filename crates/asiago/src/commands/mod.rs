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
pub use fuzz::{catch_signals, fuzz, random_seed, run_campaign, tell_ending, why_unjudged};
pub use replay::{replay, replayed_state, run_replay};
pub use report::report;
pub use reproduce::reproduce;
pub use shrink::{merge, minimize};
pub use targets::targets;

use crate::terminal::Exit;
