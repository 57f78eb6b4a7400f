//! One call of `asiago fuzz`, from its settings to its summary.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use asiago_engine::{Options, Part};
use asiago_program::{Aim, Program, Sanitizer};
use asiago_store::{Folder, Status, Store};
use asiago_variant::{Captured, Variant};

use crate::coordinator::{self, AflSync, Start, Summary, check_fleet};
use crate::disk;
use crate::event::{Event, Events};
use crate::settings::FuzzSettings;
use crate::setup::{Launcher, inputs, read_dictionaries, with_plugins};
use crate::shared::Plan;
use crate::worker::{Recorder, starts_lazy};

/// When the program turns out to load a plugin, the campaign is resumed with it for what is left of its limits.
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

pub fn fuzz(program: &Captured, settings: &FuzzSettings, events: &mut Events) -> Result<Summary> {
    run(program, settings, events).map_err(|error| disk::explain(error, &settings.out))
}

fn run(program: &Captured, settings: &FuzzSettings, events: &mut Events) -> Result<Summary> {
    // Whatever can be wrong with the command line comes out before a folder is made or a variant derived.
    let launcher = Launcher::new(program, &settings.run, events)?;
    let guides = match &settings.guide_by {
        Some(wanted) => wanted.resolve(program, events)?,
        None => launcher.sanitizers.clone(),
    };
    let dictionary = read_dictionaries(&settings.dictionaries, events)?;
    let seeds = inputs::collect(&settings.seeds)?;
    if seeds.is_empty() && !settings.seeds.is_empty() {
        events(Event::Note("--seeds names no files; the campaign does without"));
    }
    ensure!(
        settings.chosen.is_empty() || !settings.without.contains(&Part::Guidance),
        "chosen targets need guidance; drop them, or take guidance out of --without"
    );
    let aim = if settings.chosen.is_empty() {
        Aim::default()
    } else {
        let (_, model) =
            program.prepare(&[], &guides.0, &mut |progress| events(Event::Deriving(progress)))?;
        settings.chosen.resolve_to_fuzz(&model, settings.turns.is_some(), events)?
    };
    settings.fleet.as_ref().map(|fleet| check_fleet(fleet, program)).transpose()?;
    let recorder = settings.recording.as_ref().map(Recorder::create).transpose()?;
    settings.afl_sync.as_ref().map(|root| AflSync::check(root, &settings.out)).transpose()?;
    let mut store = Store::open(&settings.out)?;

    let (earlier, findings, corpus) = (store.load_status()?, store.load_findings()?, store.load_corpus()?);
    for damage in store.take_damage() {
        events(Event::Note(&format!("set aside as {}: {}", damage.path.display(), damage.why)));
    }
    let status = Status {
        program: program.name().into(),
        starts: earlier.starts + 1,
        seed: settings.seed,
        sanitizers: launcher.sanitizer_names(),
        reset: String::new(),
        workers: settings.jobs,
        is_directed: !settings.chosen.is_empty(),
        ..earlier
    };
    let has_taint = !settings.without.contains(&Part::Taint);
    let model = prepare(&launcher, settings, &guides.0, events)?;
    // Later it would take the cores from the campaigns whose turn it is.
    if settings.turns.is_some() {
        launcher.derive_for_search(has_taint, events)?;
    }
    let options = Options {
        // With the same seed again, a resumed campaign would repeat the mutations that it has tried.
        seed: settings.seed ^ (status.starts - 1).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        max_len: settings.max_len,
        dictionary,
        aim,
        without: settings.without.clone(),
        team: None,
        has_messages: launcher.sandbox.service.is_some(),
    };
    let plan = Plan { launcher: &launcher, settings, model, options, has_taint };
    coordinator::run(&plan, Start { store, status, findings, corpus, seeds, recorder }, events)
}

/// Derives what it takes to run the seeds and to confirm what they show.
fn prepare(
    launcher: &Launcher,
    settings: &FuzzSettings,
    guides: &[Sanitizer],
    events: &mut Events,
) -> Result<Arc<Program>> {
    let mut variants = launcher.checking_variants();
    variants.extend(launcher.stock_variants());
    variants.extend(starts_lazy(launcher, settings.sanitize).then_some(Variant::Fast));
    let (_, model) =
        launcher.program.prepare(&variants, guides, &mut |progress| events(Event::Deriving(progress)))?;
    Ok(Arc::new(model))
}
