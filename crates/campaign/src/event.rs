//! What a campaign tells whoever watches it.

use asiago_store::{Finding, State, Status};
use asiago_variant::Progress;

pub type Events<'a> = dyn FnMut(Event) + 'a;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// Source files are being compiled into a program.
    Compiling,
    /// Variants that the cache lacked are being made.
    Deriving(Progress),
    /// Something that the user should know, as a sentence.
    Note(&'a str),
    /// The first input is about to run.
    Started { status: &'a Status, seeds: usize },
    /// The seeds and the stored corpus have run. A campaign of several workers does not send it.
    Loaded(&'a Status),
    /// Sent about once a second.
    Status(&'a Status),
    /// A new finding, or an old one that is now confirmed or has come back.
    Finding(&'a Finding),
    /// What a rebuilt program makes of a stored finding.
    Rechecked { finding: &'a Finding, was: State },
    /// The last figures.
    Stopped(&'a Status),
}
