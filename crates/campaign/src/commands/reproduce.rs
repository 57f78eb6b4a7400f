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
    let (config, mut injection) = (launcher.triage_config(Duration::ZERO)?, None);
    if let Some(input) = files.last_mut() {
        let case = fs::read(&input).with_context(|| format!("cannot read {}", input.display()))?;
        let bytes;
        (bytes, injection) = config.file_and_variable(&case);
        let suffix = run.sandbox.input_extension.as_ref().map_or(String::new(), |it| format!(".{it}"));
        if injection.is_some() || !input.to_string_lossy().ends_with(&suffix) {
            *input = copy(bytes, &suffix, scratch.as_ref())?;
        }
    }
    let mut command = config.command_by_hand(&files, under_gdb)?;
    command.envs(injection);
    match (&scratch, &run.sandbox.work_dir) {
        (Some(scratch), _) => scratch.confine(&mut command)?,
        (None, Some(folder)) => _ = command.current_dir(folder),
        (None, None) => {}
    }
    Ok((command, scratch))
}

/// Without a scratch folder it stays, since gdb outlives us.
fn copy(input: &[u8], suffix: &str, scratch: Option<&Scratch>) -> Result<PathBuf> {
    let copy = match scratch {
        Some(scratch) => scratch.input_file(),
        None => tempfile::Builder::new().prefix("asiago-input-").suffix(suffix).tempfile()?.keep()?.1,
    };
    fs::write(&copy, input).with_context(|| format!("cannot write {}", copy.display()))?;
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
