//! What a fuzzed program may do to the machine.
//!
//! A seccomp `filter` stops the program at each call that names a file or an address. The `supervisor` then lets
//! the call proceed, makes it on private files instead, or denies and counts it. Landlock's `rules` stand behind.

mod bridge;
mod call;
mod denial;
mod files;
mod filter;
mod rules;
mod sockets;
mod state;
mod supervisor;
mod view;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use asiago_abi::{NETWORK_VARIABLE, Port, Service};

pub use self::denial::{Denial, denial_counts};
pub(crate) use self::rules::restrict;
pub(crate) use self::supervisor::Supervisor;
pub(crate) use self::view::TEMPORARY_FOLDERS;

/// By default a program runs in a scratch folder, writes only there, has private temporary files, and reaches
/// neither the network nor the machine's Unix sockets.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// Files and folders that it may write to as well.
    pub writable: Vec<PathBuf>,
    pub allows_tcp: bool,
    /// All of the network, TCP included, and the machine's Unix sockets.
    pub allows_network: bool,
    /// Where it runs, if not in the scratch folder.
    pub work_dir: Option<PathBuf>,
    /// It runs in the current folder, and may do all that the user may.
    pub is_off: bool,
    /// Calls that would be denied seem to succeed, and reach nothing outside.
    pub feigns: bool,
    /// Relative paths that the program may open of its own accord.
    pub own_paths: Vec<PathBuf>,
    /// Of the input file in the scratch folder, without the dot.
    pub input_extension: Option<String>,
    /// The port that the user wants a network server fed on.
    pub port: Option<Port>,
    /// For a network server, whose sockets are emulated.
    pub service: Option<Service>,
}

impl Sandbox {
    pub fn check(&self) -> Result<()> {
        for path in &self.writable {
            ensure!(path.exists(), "--allow-write: {} does not exist; make it first", path.display());
        }
        if let Some(folder) = &self.work_dir {
            ensure!(folder.is_dir(), "--work-dir: {} is not a folder", folder.display());
        }
        Ok(())
    }

    /// Tells the runtime whether the program is a network server, and how to run it.
    pub fn emulate_network(&self, command: &mut Command) {
        let name = OsStr::from_bytes(NETWORK_VARIABLE.to_bytes());
        match self.service {
            Some(service) => command.env(name, service.to_word().to_string()),
            None => command.env_remove(name),
        };
    }

    fn has_tcp(&self) -> bool {
        self.allows_tcp || self.allows_network
    }

    /// What this kernel cannot do, as sentences.
    pub fn shortfalls(&self) -> Vec<&'static str> {
        let (has_landlock, is_supervised) = (rules::can_deny_writes(), filter::can_supervise());
        let all = [
            (
                !is_supervised,
                "seccomp user notification is not available here, so the program can reach the machine's Unix \
                 sockets, it needs --allow-write for /tmp, and what it is denied goes unnoticed",
            ),
            (
                !has_landlock && is_supervised,
                "Landlock is not available here, so the sandbox stops only the usual ways to write and connect",
            ),
            (
                !has_landlock && !is_supervised,
                "Landlock is not available here, so the program can write wherever you can, and use TCP",
            ),
            (
                has_landlock && !is_supervised && !self.has_tcp() && !rules::can_deny_tcp(),
                "Landlock cannot deny the program TCP before Linux 6.7",
            ),
        ];
        all.into_iter().filter(|&(holds, _)| holds && !self.is_off).map(|(_, text)| text).collect()
    }
}
