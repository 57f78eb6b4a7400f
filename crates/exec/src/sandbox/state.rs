//! What the supervisor knows of a program between its calls.

use std::collections::{HashMap, HashSet};
use std::ffi::c_int;
use std::os::fd::OwnedFd;

use super::Sandbox;
use super::bridge::Bridges;
use super::denial::Denials;
use super::view::View;

pub(super) struct State {
    pub sandbox: Sandbox,
    pub view: View,
    pub bridges: Bridges,
    pub sockets: Sockets,
    pub denials: Denials,
}

#[derive(Default)]
pub struct Sockets {
    /// The abstract names, and the paths outside the scratch folder, that the program has bound.
    pub own: HashSet<Vec<u8>>,
    /// By inode, the family that each feigned socket is taken for.
    pub feigned: HashMap<u64, c_int>,
    /// Their other ends, where all that arrives is dropped.
    pub sinks: Vec<OwnedFd>,
}
