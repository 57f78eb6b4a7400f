//! Runs batches of inputs in a variant of the program. Does not know why an input is run.

pub mod afl;
mod arguments;
mod audit;
mod batch;
mod config;
mod custom;
mod decode;
mod executor;
mod history;
mod keeper;
mod loads;
mod memory;
mod obstacle;
mod process;
mod sandbox;
mod scratch;
mod sensing;
mod sensors;
mod server;
mod switching;
mod tether;
mod upkeep;
mod warm_up;
mod watch;

pub use arguments::{names_input_file, with_input_file};
pub use batch::*;
pub use config::*;
pub use custom::Custom;
pub use executor::Executor;
pub use history::History;
pub use keeper::Keeper;
pub use sandbox::{Denial, Sandbox, denial_counts};
pub use scratch::{FLEET_PASSWORD_VARIABLE, Scratch};
pub use sensing::*;
pub use tether::tether;
