//! Reads what `asiago-cc` captured in a program, and keeps the variants derived from it.
//!
//! This crate knows nothing of LLVM. What the cache lacks, it asks the `asiago-cc` executable for.
//!
//! ```no_run
//! use asiago_variant::{Captured, Variant};
//!
//! let captured = Captured::open("parser-fuzzer".as_ref())?;
//! let executables = captured.derive(&[Variant::Fast, Variant::Trace], &mut |_| {})?;
//! # anyhow::Ok(())
//! ```
#![forbid(unsafe_code)]

mod asked;
mod bundle;
mod bundle_files;
pub mod cache;
mod captured;
mod digest;
mod entry;
mod facts;
mod graft;
mod image;
pub mod libraries;
mod named_paths;
mod path_bytes;
mod plugins;
pub mod request;
pub mod section;
mod sources;
pub mod tools;
mod variant;

pub use bundle_files::Bundle;
pub use captured::Captured;
pub use digest::Digest;
pub use entry::Entry;
pub use facts::Fact;
pub use image::is_captured_library;
pub use named_paths::NamedPaths;
pub use request::Progress;
pub use sources::{compile, is_source};
pub use variant::{Checks, Variant};
