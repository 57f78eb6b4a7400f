//! Runs batches of inputs in a variant of the program. Does not know why an input is run.

pub mod afl;
mod arguments;
mod audit;
mod chance;
mod child;
mod cleanup;
mod config;
mod custom;
mod decode;
mod environment;
mod executor;
mod keeper;
mod loads;
mod memory;
mod obstacle;
mod process;
mod sandbox;
mod scratch;
mod sensors;
mod server;
mod switching;
mod warm_up;
mod watch;

pub use arguments::{names_input_file, with_input_file};
pub use asiago_abi::Port;
pub use asiago_batch::*;
pub use child::{Child, Stat, stat, tether};
pub use config::*;
pub use decode::Records;
pub use environment::set_variable;
pub use executor::Executor;
pub use keeper::Keeper;
pub use sandbox::{Denial, Sandbox, denial_counts};
pub use scratch::{FLEET_PASSWORD_VARIABLE, Scratch};
pub use sensors::Sensors;
