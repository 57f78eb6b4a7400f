//! One module for each command.

pub mod bundle;
pub mod examine;
pub mod fuzz;
pub mod merge;
pub mod minimize;
pub mod replay;
pub mod reproduce;
pub mod targets;
pub mod verdicts;
