//! Joins engine, executors, triage and store into a campaign. Knows no terminal: it emits [`Event`]s.
//!
//! Whatever reads the clock here (confirming, the net, status) runs beside the search and tells the
//! engine nothing, so that one seed and one number of runs give one corpus.

#![forbid(unsafe_code)]

mod advice;
mod afl_sync;
mod aftercare;
mod backlog;
mod brought;
mod bundle;
mod checking;
mod choice;
mod cold;
mod confinement;
mod crew;
mod disk;
mod early_exit;
mod event;
mod examine;
mod fuzz;
mod gate;
mod inputs;
mod lab;
mod launch;
mod lazy;
mod ledger;
mod merge;
mod minimize;
mod net;
mod picker;
mod plugins;
mod recheck;
mod record;
mod replay;
mod reproduce;
mod sanitizers;
mod seeds;
mod study;
mod survey;
mod suspects;
mod tainter;
mod targets;
mod terms;
mod worker;

pub use asiago_engine::Part;
pub use bundle::{Peer, fill_bundle, run_alone, serve_afl};
pub use choice::Chosen;
pub use crew::{Fleet, auto_jobs};
pub use event::{Event, Events};
pub use examine::Examiner;
pub use fuzz::{Ending, FuzzSettings, Summary, fuzz};
pub use gate::ReplayedFinding;
pub use launch::{RunSettings, open_program};
pub use lazy::Sanitize;
pub use merge::{LeftOut, MergeSettings, Merged, merge};
pub use minimize::{Minimized, minimize};
pub use plugins::{fuzz_with_plugins, with_plugins};
pub use record::Recording;
pub use replay::{Replay, ReplayResult, ReplaySettings, replay};
pub use reproduce::reproduce;
pub use sanitizers::{Wanted, parse_sanitizer, sanitizer_name};
pub use targets::{TargetList, TargetRow, targets};
