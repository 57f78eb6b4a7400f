//! Starts a command again when the program turns out to load a plugin that its variants lack.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use asiago_exec::{Batch, Origin, Want};
use asiago_store::Folder;
use asiago_variant::Captured;

use crate::launch::Launcher;
use crate::{Event, Events, FuzzSettings, Summary, fuzz};

pub(crate) fn origin(program: &Captured) -> Origin {
    let (path, program) = (program.invoked_as().into(), program.clone());
    let on_load = move |file: &Path| {
        ensure!(!program.note_plugin(file)?, "{} loads the plugin {}", program.name(), file.display());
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
        let error = match command(&program, events) {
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

/// The same for a campaign, which is resumed for what is left of its limits.
pub fn fuzz_with_plugins(
    program: &Captured,
    settings: &FuzzSettings,
    events: &mut Events,
) -> Result<Summary> {
    let (mut settings, mut spent) = (settings.clone(), None::<(Duration, u64)>);
    with_plugins(program, events, |program, events| {
        if let Some((time, runs_before)) = spent.take() {
            let runs = Folder::open(&settings.out)?.status()?.execs.saturating_sub(runs_before);
            settings.time = settings.time.map(|limit| limit.saturating_sub(time));
            settings.runs = settings.runs.map(|limit| limit.saturating_sub(runs));
        }
        let mut start = None;
        let result = fuzz(program, &settings, &mut |event| {
            if let Event::Started { status, .. } = &event {
                start = Some((Instant::now(), status.execs));
            }
            events(event);
        });
        spent = start.map(|(at, runs)| (at.elapsed(), runs));
        result
    })
}

/// Fails as any run does if the input has the program load a new plugin.
pub(crate) fn try_out(launcher: &Launcher, input: &Path) -> Result<()> {
    if let Some(&variant) = launcher.stock_variants().first().filter(|_| launcher.program.calls_dlopen())
        && let Ok(mut executor) = launcher.start(launcher.config(variant))
    {
        executor.run(&Batch::of(&fs::read(input)?), Want::Digest)?;
    }
    Ok(())
}
