//! Runs batches of inputs in a variant of the program. Does not know why an input is run.

mod batch;
mod config;
mod executor;

pub use batch::*;
pub use config::*;
pub use executor::Executor;
