//! Fits the sandbox to the program, and tells the user what it denies.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use asiago_exec::{Sandbox, denial_counts};
use asiago_store::Denied;
use asiago_variant::Captured;

use crate::event::{Event, Events};

/// The user's sandbox, with what this program needs of the current folder.
pub(crate) fn fit(program: &Captured, sandbox: &Sandbox, events: &mut Events) -> Result<Sandbox> {
    sandbox.check()?;
    sandbox.shortfalls().into_iter().for_each(|text| events(Event::Note(text)));
    Ok(Sandbox { own_paths: program.named_paths().relative, ..sandbox.clone() })
}

/// What the sandbox has denied since this process began. Each thing gets a note, the first time.
pub(crate) fn denied(events: &mut Events) -> Vec<Denied> {
    static TOLD: AtomicUsize = AtomicUsize::new(0);
    let counts = denial_counts();
    for (denial, _) in counts.iter().skip(TOLD.fetch_max(counts.len(), Ordering::Relaxed)) {
        events(Event::Note(&format!("the sandbox denied the program {denial}")));
    }
    counts.into_iter().map(|(denial, count)| Denied { what: denial.what, flag: denial.flag, count }).collect()
}

/// The flags that give this sandbox, from any folder.
pub fn flags(sandbox: &Sandbox) -> Vec<String> {
    let flag = |name: &str, path: &PathBuf| {
        format!("--{name}={}", std::path::absolute(path).unwrap_or(path.clone()).display())
    };
    (sandbox.writable.iter().map(|path| flag("allow-write", path)))
        .chain(sandbox.work_dir.iter().map(|path| flag("work-dir", path)))
        .chain(sandbox.allows_tcp.then(|| "--allow-tcp".into()))
        .chain(sandbox.allows_network.then(|| "--allow-network".into()))
        .chain(sandbox.is_off.then(|| "--no-sandbox".into()))
        .chain(sandbox.port.map(|port| format!("--port={port}")))
        .collect()
}
