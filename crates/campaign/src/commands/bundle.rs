//! Which variants a bundle needs, and running one under `afl-fuzz`.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use asiago_exec::Metadata;
use asiago_program::Sanitizer;
use asiago_variant::section::Hook;
use asiago_variant::{Bundle, Captured, Entry, Variant};

use crate::event::{Event, Events};
use crate::setup::{Launcher, RunSettings, executable, loss_note, read_dictionaries};

/// Whose place a bundle is to take, or under whom it is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// All that a campaign on min-shadow needs.
    LibFuzzer,
    /// The checked variant alone.
    Afl,
}

/// What a bundle was given.
pub struct Filled {
    pub sanitizers: Vec<String>,
    /// The variant that writes most of its reports.
    pub stock: Option<Variant>,
}

pub fn fill_bundle(
    program: &Captured,
    run: &RunSettings,
    bundle: &Bundle,
    peer: Peer,
    events: &mut Events,
) -> Result<Filled> {
    let launcher = Launcher::new(program, run, events)?;
    let mut variants = launcher.checking_variants();
    let mut fill = |variants: &[Variant], guides: Option<&[Sanitizer]>| {
        bundle.fill(program, variants, guides, &mut |progress| events(Event::Deriving(progress)))
    };
    if peer == Peer::Afl {
        ensure!(
            variants.len() == 1,
            "afl-fuzz runs one variant, so memory must be alone, and type cannot be used"
        );
        fill(&variants, None)?;
        return Ok(Filled { sanitizers: launcher.sanitizer_names(), stock: None });
    }
    ensure!(
        !launcher.stock_variants().is_empty(),
        "a bundle needs a sanitizer to write its reports; name one"
    );
    variants.push(Variant::Trace);
    variants.extend(launcher.stock_variants());
    let guides = Some(&launcher.sanitizers.0[..]);
    if let Err(error) = fill(&[&variants[..], &[Variant::Taint]].concat(), guides) {
        fill(&variants, guides)?;
        events(Event::Note(&loss_note(&error)));
    }
    Ok(Filled { sanitizers: launcher.sanitizer_names(), stock: launcher.stock_variants().first().copied() })
}

/// How many tokens a campaign gets from a dictionary.
pub fn count_tokens(dictionary: &Path) -> Result<usize> {
    Ok(read_dictionaries(&[dictionary.into()], &mut |_| {})?.len())
}

/// Runs the inputs of the `afl-fuzz` that started this process, until that ends.
pub fn serve_afl(program: &Captured, run: &RunSettings) -> Result<()> {
    let launcher = Launcher::new(program, run, &mut |_| {})?;
    asiago_exec::afl::serve(
        launcher.steady_config(),
        program.entry() == Entry::Harness,
        program.calls(Hook::AflInput),
    )
}

/// The checked variant by itself, as `afl-fuzz` has run it.
pub fn run_alone(program: &Captured, run: &RunSettings) -> Result<Command> {
    let launcher = Launcher::new(program, run, &mut |_| {})?;
    let mut command = Command::new(executable(program, launcher.sanitizers.main(Metadata::MinShadow))?);
    command.args(&run.args);
    Ok(command)
}
