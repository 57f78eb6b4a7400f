//! A finding's life: confirming a suspect, storing it, minimizing and explaining it, and checking a fix.

mod confirm;
mod fix_search;
mod flaky;
mod judge;
mod mender;
mod minimizer;
mod recheck;
mod registry;
mod sequence;
mod stamp;
mod study;

pub(crate) use confirm::Judgement;
pub(crate) use judge::{Judge, Shown};
pub(crate) use mender::Inspector;
pub(crate) use minimizer::{Minimizer, Oracle, Shrunk};
pub(crate) use recheck::recheck;
pub(crate) use registry::{MOST_WAYS, Moment, Registry};
pub(crate) use stamp::Stamp;
pub(crate) use study::{Step, Study};
