//! Confirms a suspect in a fresh process, names the bug behind it, and shrinks its input.
//! Does not know the engine.
//!
//! A *suspect* is what a fast run believed it saw. A *report* is what a fresh process then printed,
//! symbolized. Reports with one id are one bug.

#![forbid(unsafe_code)]

mod absence;
mod by_hand;
mod confirm;
mod details;
mod frames;
mod group;
mod hang;
mod kinship;
mod log;
mod observe;
mod options;
pub mod process;
mod race;
mod reading;
mod report;
mod shrink;
mod source;
mod suppress;
mod symbolize;
mod triage;

pub use group::same_bug;
pub use kinship::{Likeness, explains, likeness, same_line, shares_function};
pub use options::environment_names_suppressions;
pub use race::may_be_one_race;
pub use reading::ReadWatch;
pub use shrink::Shrinker;
pub use triage::{Conclusion, Config, Doubt, Entry, Report, Suspicion, Triage, Verdict};
