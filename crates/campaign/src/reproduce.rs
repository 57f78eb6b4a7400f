//! One input under the stock sanitizer, for a person to watch.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use asiago_exec::Scratch;
use asiago_variant::Captured;

use crate::launch::Launcher;
use crate::{Event, Events, RunSettings, plugins};

/// The command to run, once the variant that it needs is there, and the folder that must last while it runs.
/// gdb is the user's own tool, and gets no sandbox.
pub fn reproduce(
    program: &Captured,
    run: &RunSettings,
    input: &Path,
    under_gdb: bool,
    events: &mut Events,
) -> Result<(Command, Option<Scratch>)> {
    let launcher = Launcher::new(program, run, events)?;
    ensure!(input.is_file(), "cannot read {}: name one input, which is a file", input.display());
    program.derive(&launcher.stock_variants(), &mut |progress| events(Event::Deriving(progress)))?;
    plugins::try_out(&launcher, input)?;
    let mut command = launcher.triage_config(Duration::ZERO)?.command_by_hand(input, under_gdb)?;
    let scratch = (!under_gdb).then(|| Scratch::new(&launcher.sandbox, &run.args)).transpose()?;
    match (&scratch, &run.sandbox.work_dir) {
        (Some(scratch), _) => scratch.confine(&mut command)?,
        (None, Some(folder)) => _ = command.current_dir(folder),
        (None, None) => {}
    }
    Ok((command, scratch))
}
