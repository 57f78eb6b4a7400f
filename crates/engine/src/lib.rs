//! Decides which inputs are tried next. Does no I/O, and reads no clock: every cost is counted work.
#![forbid(unsafe_code)]

mod backlog;
mod compare;
mod corpus;
mod cost;
mod coverage;
mod custom;
mod dictionary;
mod engine;
mod exploit;
mod extremes;
mod frontier;
mod guide;
mod havoc;
mod ledger;
mod limits;
mod runner;
mod schedule;
mod search;
mod sieve;
mod solve;
mod stats;
mod taint;
mod team;
mod tokens;
mod trim;
mod uses;

pub use dictionary::{Dictionary, Warning};
pub use engine::{Engine, Options, Part};
pub use runner::{Runner, Sensor};
pub use stats::{Stage, StageStats, Stats};
pub use team::{Claims, Finder, Share, Team};
