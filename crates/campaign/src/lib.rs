//! Joins engine, executors, triage and store into a campaign. Knows no terminal: it emits [`Event`]s.
//!
//! Each module uses only those that are listed before it:
//!
//! | Module | Job |
//! |---|---|
//! | `event`, `stats`, `advice`, `disk` | What is told and counted, and the room on the disk |
//! | `setup` | From what the user names to running executors |
//! | `settings` | What a campaign is asked to do |
//! | `findings` | A finding's life: confirming, storing, minimizing, and checking a fix |
//! | `survey` | What the corpus covers, for reports |
//! | `shared` | What the threads of a campaign have in common |
//! | `turns` | Waiting for the cores, when several campaigns share them |
//! | `worker` | One engine with its processes |
//! | `coordinator` | Starts the workers, and does what must be done once |
//! | `commands` | One module for each command |
//!
//! Whatever reads the clock runs beside the search and tells the engine nothing, so that one seed and one
//! number of runs give one corpus.

#![forbid(unsafe_code)]

mod advice;
mod commands;
mod coordinator;
mod disk;
mod event;
mod findings;
mod settings;
mod setup;
mod shared;
mod stats;
mod survey;
mod turns;
mod worker;

pub use asiago_engine::Part;
pub use asiago_program::Proof;
pub use commands::bundle::{Filled, Peer, count_tokens, fill_bundle, run_alone, serve_afl};
pub use commands::examine::Examiner;
pub use commands::fuzz::{fuzz, fuzz_with_plugins};
pub use commands::merge::{LeftOut, MergeSettings, Merged, merge};
pub use commands::minimize::{Minimized, minimize};
pub use commands::replay::{Replay, ReplayResult, ReplaySettings, replay};
pub use commands::reproduce::reproduce;
pub use commands::targets::{SafeRow, TargetList, TargetRow, targets};
pub use commands::verdicts::ReplayedFinding;
pub use coordinator::{Summary, auto_jobs, room_for_workers};
pub use event::{Event, Events};
pub use settings::{Ending, Fleet, FuzzSettings, Recording, Sanitize};
pub use setup::{
    Chosen, NotAimed, RunSettings, SanitizerOptions, Wanted, identify, is_extension, open_program,
    sandbox_flags, usual_extension, with_plugins,
};
pub use turns::{Spent, Turn, TurnNews, Turns};
