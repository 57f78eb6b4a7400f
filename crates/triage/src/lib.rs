//! Confirms a suspect in a fresh process, and names the bug behind it. Does not know the engine.
//!
//! A *suspect* is what a fast run believed it saw. A *report* is what a fresh process then printed,
//! symbolized. Reports with one id are one bug.

#![forbid(unsafe_code)]

mod confirm;
mod frames;
mod group;
mod hang;
pub mod kind;
mod log;
mod options;
mod process;
mod report;
mod symbolize;
mod triage;

pub use group::same_bug;
pub use triage::{Conclusion, Config, Entry, Report, Suspicion, Triage, Verdict};
