//! Fits the sandbox to the program, and tells the user what it denies.

use std::path::{Path, PathBuf};

use anyhow::Result;
use asiago_exec::Sandbox;
use asiago_variant::Captured;

use crate::{Event, Events};

/// The user's sandbox, with what this program needs of the current folder.
pub(crate) fn fit(program: &Captured, sandbox: &Sandbox, events: &mut Events) -> Result<Sandbox> {
    sandbox.check()?;
    let named = program.named_paths();
    sandbox.shortfall().into_iter().for_each(|text| events(Event::Note(text)));
    let has_tmp = sandbox.writable.iter().any(|path| Path::new("/tmp").starts_with(path));
    if !sandbox.is_off && !has_tmp && named.has_tmp {
        events(Event::Note(&format!(
            "{} seems to use /tmp, where the sandbox denies it writes; if it needs them, add --allow-write /tmp",
            program.name()
        )));
    }
    Ok(Sandbox { own_paths: named.relative, ..sandbox.clone() })
}

/// The flags that give this sandbox, from any folder.
pub(crate) fn flags(sandbox: &Sandbox) -> Vec<String> {
    let flag = |name: &str, path: &PathBuf| {
        format!("--{name}={}", std::path::absolute(path).unwrap_or(path.clone()).display())
    };
    (sandbox.writable.iter().map(|path| flag("allow-write", path)))
        .chain(sandbox.work_dir.iter().map(|path| flag("work-dir", path)))
        .chain(sandbox.allows_tcp.then(|| "--allow-tcp".into()))
        .chain(sandbox.is_off.then(|| "--no-sandbox".into()))
        .collect()
}
