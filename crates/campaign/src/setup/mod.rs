//! From what the user names to running executors.

mod choice;
pub(crate) mod confinement;
mod extension;
mod identity;
pub(crate) mod inputs;
mod launch;
mod network;
mod on_demand;
mod options;
mod plugins;
mod sanitizers;
pub(crate) mod seeds;
mod side_runner;
mod tainter;
mod text;

pub use choice::{Chosen, NotAimed};
pub use confinement::flags as sandbox_flags;
pub use extension::{is_extension, usual_extension};
pub use identity::identify;
pub(crate) use launch::{Launcher, executable, metadata_name, reset_name};
pub use launch::{RunSettings, open_program};
pub(crate) use on_demand::OnDemand;
pub use options::SanitizerOptions;
pub use plugins::with_plugins;
pub use sanitizers::Wanted;
pub(crate) use side_runner::{SideRunner, Sighted, trace, watch};
pub(crate) use tainter::{Tainter, loss_note};
pub(crate) use text::read_dictionaries;
