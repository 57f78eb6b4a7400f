//! Joins engine, executors, triage and store into a campaign. Knows no terminal: it emits [`Event`]s.
//!
//! Whatever reads the clock here (confirming, the net, status) runs beside the search and tells the
//! engine nothing, so that one seed and one number of runs give one corpus.

#![forbid(unsafe_code)]

mod backlog;
mod cold;
mod event;
mod fuzz;
mod inputs;
mod launch;
mod ledger;
mod net;
mod record;
mod replay;
mod sanitizers;
mod suspects;
mod targets;
mod worker;

pub use event::{Event, Events};
pub use fuzz::{Ending, FuzzSettings, Summary, fuzz};
pub use launch::{RunSettings, open_program};
pub use record::Recording;
pub use replay::{Replay, ReplayResult, ReplaySettings, replay};
pub use sanitizers::{Wanted, parse_sanitizer, sanitizer_name};
pub use targets::{TargetList, TargetRow, targets};
