//! One input under the stock sanitizer, for a person to watch.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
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
    let scratch = (!under_gdb).then(|| Scratch::new(&launcher.sandbox, &run.args)).transpose()?;
    if let (Some(input), Some(extension)) = (files.last_mut(), &run.sandbox.input_extension) {
        *input = with_extension(input, extension, scratch.as_ref())?;
    }
    let mut command = launcher.triage_config(Duration::ZERO)?.command_by_hand(&files, under_gdb)?;
    match (&scratch, &run.sandbox.work_dir) {
        (Some(scratch), _) => scratch.confine(&mut command)?,
        (None, Some(folder)) => _ = command.current_dir(folder),
        (None, None) => {}
    }
    Ok((command, scratch))
}

/// The input, or a copy whose name ends so. Without a scratch folder the copy stays, since gdb outlives us.
fn with_extension(input: &Path, extension: &str, scratch: Option<&Scratch>) -> Result<PathBuf> {
    let suffix = format!(".{extension}");
    let copy = match scratch {
        _ if input.to_string_lossy().ends_with(&suffix) => return Ok(input.into()),
        Some(scratch) => scratch.input_file(),
        None => tempfile::Builder::new().prefix("asiago-input-").suffix(&suffix).tempfile()?.keep()?.1,
    };
    fs::copy(input, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
    Ok(copy)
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
