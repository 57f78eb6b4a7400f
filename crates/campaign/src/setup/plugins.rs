//! Starts a command again when the program turns out to load a plugin that its variants lack.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use asiago_exec::Origin;
use asiago_variant::Captured;

use super::confinement;
use crate::event::{Event, Events};

pub(super) fn origin(program: &Captured, new_plugin: &Arc<OnceLock<String>>) -> Origin {
    let (path, program, new_plugin) = (program.invoked_as().into(), program.clone(), Arc::clone(new_plugin));
    let on_load = move |file: &Path| {
        if program.note_plugin(file)? {
            bail!(
                "{}",
                new_plugin.get_or_init(|| format!("{} loads the plugin {}", program.name(), file.display()))
            );
        }
        Ok(())
    };
    Origin { path: Some(path), on_load: Some(Arc::new(on_load)) }
}

/// Runs `command` until it fails for another reason than a new plugin, or not at all.
pub fn with_plugins<T>(
    program: &Captured,
    events: &mut Events,
    mut command: impl FnMut(&Captured, &mut Events) -> Result<T>,
) -> Result<T> {
    let mut program = program.clone();
    loop {
        let result = command(&program, events);
        confinement::denied(events);
        let error = match result {
            Err(error) if program.calls_dlopen() => error,
            result => return result,
        };
        let larger = program.reopen().with_context(|| format!("{error:#}"))?;
        if !larger.has_more_plugins_than(&program) {
            return Err(error);
        }
        events(Event::Note(&format!("{}; going on with checks and coverage in it", error.root_cause())));
        program = larger;
    }
}
