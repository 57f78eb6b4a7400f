//! Decides which inputs are tried next. Does no I/O, and reads no clock: every cost is counted work.
#![forbid(unsafe_code)]

mod annotations;
mod bisection;
mod budget;
mod corpus;
mod cost;
mod coverage;
mod dictionary;
mod edit;
mod engine;
mod event;
mod frontier;
mod guide;
mod havoc;
mod limits;
mod lull;
mod margins;
mod mending;
mod neighbours;
mod queue;
mod runner;
mod scheduler;
mod search;
mod secondary;
mod stages;
mod stats;
mod team;
mod tokens;
mod uses;

pub use dictionary::{Dictionary, Warning};
pub use engine::{Engine, Options, Part};
pub use margins::Closest;
pub use runner::{Runner, Traced};
pub use stages::StageId;
pub use stats::{StageStats, Stats};
pub use team::{Claims, Finder, Share, Team};

use self::corpus::{Corpus, Entry, EntryId};
use self::coverage::{Coverage, Feature};
use self::edit::Edit;
use self::event::{Event, Seed};
use self::frontier::{Frontier, Item, Rank};
use self::guide::{Directed, Guide, Proximity};
use self::queue::{EntryQueue, Ticket};
use self::search::{Round, Search};
use self::secondary::Secondary;
use self::stages::{Readiness, Stage};
use self::team::Ownership;
