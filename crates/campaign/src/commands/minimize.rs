//! Makes one input smaller while it shows the same bug.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use asiago_store::{Bug, Case, Kind};
use asiago_triage::Report;
use asiago_variant::Captured;

use crate::event::{Event, Events};
use crate::findings::{Inspector, Judge, Minimizer, Oracle, Shrunk};
use crate::setup::{Launcher, RunSettings};

#[derive(Clone, Debug)]
pub struct Minimized {
    pub bug: Bug,
    pub original_size: usize,
    pub input: Vec<u8>,
}

/// Of several bugs that the input shows, it keeps the most severe.
pub fn minimize(
    program: &Captured,
    run: &RunSettings,
    path: &Path,
    time: Duration,
    events: &mut Events,
) -> Result<Minimized> {
    let launcher = Launcher::new(program, run, events)?;
    ensure!(
        !path.is_dir(),
        "{} is a folder; name one input, or use `asiago merge` on a corpus",
        path.display()
    );
    let original = Case::read(path)?;
    let variants = [launcher.checking_variants(), launcher.stock_variants()].concat();
    program.derive(&variants, &mut |progress| events(Event::Deriving(progress)))?;
    let mut judge = Judge::start(&launcher)?;
    judge.inspector = Some(Inspector::new(&launcher));

    let mut reports = judge.examine_with_all(&original)?;
    if reports.is_empty() {
        // The stock sanitizer checks a few things that our runtime does not.
        let any_crash = Bug { kind: Kind::UnknownCrash, ..Bug::default() };
        reports = judge.look_for(&any_crash, &original)?.unwrap_or_default();
    }
    let Some(Report { bug, .. }) = reports.into_iter().max_by_key(|report| report.bug.severity()) else {
        bail!(
            "{} shows no bug in {}, so there is nothing to keep; give the --sanitizers, limits and arguments \
             that it was found with",
            path.display(),
            program.name()
        );
    };
    let oracle = Oracle::choose(&mut judge, &bug, &original)?.context("the input did not run")?;
    let (original_size, mut minimizer) =
        (original.input.len(), Minimizer::new(original.clone(), oracle, time));
    loop {
        match minimizer.step(&mut judge, &bug)? {
            Shrunk::NotYet => {}
            Shrunk::To(input, report) => return Ok(Minimized { bug: report.bug, original_size, input }),
            Shrunk::NotAtAll => return Ok(Minimized { bug, original_size, input: original.input }),
        }
    }
}
