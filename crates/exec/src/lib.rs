//! Runs batches of inputs in a variant of the program. Does not know why an input is run.

mod audit;
mod batch;
mod config;
mod decode;
mod executor;
mod loads;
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
pub use executor::Executor;
pub use sensing::*;
pub use tether::tether;
