//! The output folder of a campaign: its corpus, findings and status. Does not know about processes.
//!
//! Every file appears under its name whole or not at all, so a kill at any moment leaves a folder that
//! resumes, and a [`Folder`] can be read while a [`Store`] writes to it.

#![forbid(unsafe_code)]

mod finding;
mod folder;
mod inputs;
mod status;
mod store;

pub use finding::{Bug, Finding, Frame, Witness};
pub use folder::{Damage, Folder};
pub use inputs::{Input, read_inputs, sha1};
pub use status::{StageStatus, Status};
pub use store::Store;
