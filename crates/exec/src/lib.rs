//! Runs batches of inputs in a variant of the program. Does not know why an input is run.

pub mod afl;
mod audit;
mod batch;
mod config;
mod custom;
mod decode;
mod executor;
mod memory;
mod obstacle;
mod process;
mod sensing;
mod sensors;
mod server;
mod switching;
mod tether;
mod warm_up;
mod watch;

pub use batch::*;
pub use config::*;
pub use custom::Custom;
pub use executor::Executor;
pub use sensing::*;
pub use tether::tether;
