//! Landlock, with which the kernel itself stops writes, TCP and signals, whatever the supervisor lets pass.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};

use super::Sandbox;

pub const HARMLESS_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn can_deny_writes() -> bool {
    strict().handle_access(AccessFs::WriteFile).is_ok()
}

pub fn can_deny_tcp() -> bool {
    strict().handle_access(AccessNet::ConnectTcp).is_ok()
}

/// Has the command start under as much of Landlock as the kernel has, free to write in `scratch`.
pub fn restrict(sandbox: &Sandbox, command: &mut Command, scratch: &Path) -> Result<()> {
    if !can_deny_writes() {
        return Ok(());
    }
    let writes = AccessFs::from_write(ABI::V3);
    let mut rules = Ruleset::default().handle_access(writes)?.scope(Scope::Signal)?;
    if !sandbox.has_tcp() {
        rules = rules.handle_access(AccessNet::from_all(ABI::V4))?;
    }
    if !sandbox.allows_network {
        rules = rules.scope(Scope::AbstractUnixSocket)?;
    }
    let mut rules = rules.create().context("cannot set up Landlock; --no-sandbox does without")?;
    let devices = HARMLESS_DEVICES.iter().map(Path::new).filter(|device| device.exists());
    for path in sandbox.writable.iter().map(PathBuf::as_path).chain([scratch]).chain(devices) {
        let fitting = match path.is_dir() {
            true => writes & !(AccessFs::MakeChar | AccessFs::MakeBlock),
            false => AccessFs::WriteFile | AccessFs::Truncate,
        };
        let failure = || format!("cannot allow writes to {}", path.display());
        let rule = PathBeneath::new(PathFd::new(path).with_context(failure)?, fitting);
        rules = rules.add_rule(rule).with_context(failure)?;
    }
    let mut rules = Some(rules);
    // SAFETY: between `fork` and `exec` this makes plain system calls, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(move || match rules.take().map(|rules| rules.restrict_self()) {
            Some(Ok(_)) => Ok(()),
            _ => Err(io::Error::last_os_error()),
        })
    };
    Ok(())
}
