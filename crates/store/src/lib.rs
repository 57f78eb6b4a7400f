//! The output folder of a campaign: its corpus, findings and status. Does not know about processes.
//!
//! Every file appears under its name whole or not at all, so a kill at any moment leaves a folder that
//! resumes, and a [`Folder`] can be read while a [`Store`] writes to it.

#![forbid(unsafe_code)]

mod bytes;
mod case;
mod cause;
mod command;
mod coverage;
mod finding;
mod folder;
pub mod identity;
mod inputs;
mod policy;
mod run;
mod status;
mod store;
mod text;

pub use asiago_abi::{Kind, Sanitizer, Severity};
pub use bytes::Bytes;
pub use case::Case;
pub use cause::by_cause;
pub use command::{is_control, printable, shell_word};
pub use coverage::{
    Blocker, CloseCheck, Coverage, FileCoverage, FunctionCoverage, LineCoverage, Role, Unreached,
};
pub use finding::{
    Analysis, Bug, Finding, Frame, ID_DIGITS, Invocation, Sighting, SourceLine, State, Way, Witness,
};
pub use folder::{Damage, Folder};
pub use identity::Identity;
pub use inputs::{Input, list_inputs, read_inputs, sha1};
pub use policy::{Class, Policy};
pub use run::{Argument, Place, Run, SanitizerOption};
pub use status::{Activity, Denied, Sample};
pub use status::{StageStatus, Status};
pub use store::Store;
pub use text::decode_text;
