//! One input under the stock sanitizer, for a person to watch.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use asiago_exec::{Batch, Scratch, Want};
use asiago_store::Case;
use asiago_variant::Captured;

use crate::event::{Event, Events};
use crate::setup::{Launcher, RunSettings};

/// The command to run, once the variant that it needs is there, and the folder that must last while it runs.
/// A harness runs all the inputs in one process, a finding's after its earlier ones.
/// gdb is the user's own tool, and gets no sandbox.
pub fn reproduce(
    program: &Captured,
    run: &RunSettings,
    inputs: &[PathBuf],
    under_gdb: bool,
    events: &mut Events,
) -> Result<(Command, Option<Scratch>)> {
    let launcher = Launcher::new(program, run, events)?;
    let mut files = Vec::new();
    for input in inputs {
        ensure!(input.is_file(), "cannot read {}: name one input, which is a file", input.display());
        files.extend(Case::earlier_files(input)?.into_iter().chain([input.clone()]));
    }
    program.derive(&launcher.stock_variants(), &mut |progress| events(Event::Deriving(progress)))?;
    files.last().map_or(Ok(()), |input| try_out(&launcher, input))?;
    let mut command = launcher.triage_config(Duration::ZERO)?.command_by_hand(&files, under_gdb)?;
    let scratch = (!under_gdb).then(|| Scratch::new(&launcher.sandbox, &run.args)).transpose()?;
    match (&scratch, &run.sandbox.work_dir) {
        (Some(scratch), _) => scratch.confine(&mut command)?,
        (None, Some(folder)) => _ = command.current_dir(folder),
        (None, None) => {}
    }
    Ok((command, scratch))
}

/// Fails as any run does if the input has the program load a new plugin.
fn try_out(launcher: &Launcher, input: &Path) -> Result<()> {
    if let Some(&variant) = launcher.stock_variants().first().filter(|_| launcher.program.calls_dlopen())
        && let Ok(mut executor) = launcher.start(launcher.config(variant))
    {
        executor.run(&Batch::of(&fs::read(input)?), Want::Digest)?;
    }
    Ok(())
}
