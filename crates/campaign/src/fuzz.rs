//! One call of `asiago fuzz`, from its settings to its summary.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use asiago_engine::{Engine, Options, Part, Stage};
use asiago_program::{Aim, Program, Sanitizer};
use asiago_store::{Policy, Status, Store};
use asiago_triage::Triage;
use asiago_variant::{Captured, Variant};

use crate::afl_sync::AflSync;
use crate::aftercare::Aftercare;
use crate::brought::read_dictionaries;
use crate::crew::{self, Fleet, Plan};
use crate::launch::Launcher;
use crate::lazy::{Scout, Trial, first_checks};
use crate::ledger::Ledger;
use crate::net::Net;
use crate::record::Recorder;
use crate::suspects::Suspects;
use crate::tainter::{Tainter, loss_note};
use crate::terms::Terms;
use crate::worker::{State, Worker};
use crate::{Chosen, Event, Events, Recording, RunSettings, Sanitize, Wanted, disk, inputs};

#[derive(Clone, Debug)]
pub struct FuzzSettings {
    pub run: RunSettings,
    /// The program as the user named it, for the commands that reproduce a finding.
    pub program_files: Vec<PathBuf>,
    pub policy: Policy,
    pub seeds: Vec<PathBuf>,
    pub out: PathBuf,
    /// Workers, at least one.
    pub jobs: usize,
    pub fleet: Option<Fleet>,
    pub time: Option<Duration>,
    pub runs: Option<u64>,
    pub stop_on_finding: bool,
    /// Set it to end the campaign in good order.
    pub interrupt: Arc<AtomicBool>,
    pub seed: u64,
    pub dictionaries: Vec<PathBuf>,
    pub max_len: Option<usize>,
    /// Whose checks are targets; `None` means those of the sanitizers in use.
    pub guide_by: Option<Wanted>,
    pub chosen: Chosen,
    pub without: Vec<Part>,
    pub sanitize: Sanitize,
    /// Whether new corpus entries also run under the stock sanitizer.
    pub net: bool,
    pub recording: Option<Recording>,
    /// The output folder of a running `afl-fuzz`, to exchange inputs with.
    pub afl_sync: Option<PathBuf>,
    /// Whether findings are studied and coverage is surveyed, for whoever reads the output folder.
    pub aftercare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Time,
    Runs,
    Finding,
    Interrupt,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub ending: Ending,
    pub status: Status,
}

pub fn fuzz<'a>(
    program: &Captured,
    settings: &'a FuzzSettings,
    events: &'a mut Events<'a>,
) -> Result<Summary> {
    run(program, settings, events).map_err(|error| disk::explain(error, &settings.out))
}

fn run<'a>(program: &Captured, settings: &'a FuzzSettings, events: &'a mut Events<'a>) -> Result<Summary> {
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
        settings.chosen.resolve(&model, events)?
    };
    settings.fleet.as_ref().map(|fleet| fleet.check(program)).transpose()?;
    let recorder = settings.recording.as_ref().map(Recorder::create).transpose()?;
    settings.afl_sync.as_ref().map(|root| AflSync::check(root, &settings.out)).transpose()?;
    let mut store = Store::open(&settings.out)?;

    let (earlier, findings, mut known) = (store.load_status()?, store.load_findings()?, store.load_corpus()?);
    for damage in store.take_damage() {
        events(Event::Note(&format!("set aside as {}: {}", damage.path.display(), damage.why)));
    }
    let (sanitize_always, sanitize_lazy, sanitize_why) = first_checks(&launcher, settings.sanitize);
    let status = Status {
        sanitize_always,
        sanitize_lazy,
        sanitize_why,
        program: program.name().into(),
        starts: earlier.starts + 1,
        corpus: known.len(),
        seed: settings.seed,
        sanitizers: launcher.sanitizer_names(),
        reset: String::new(),
        workers: settings.jobs,
        shared_runs: 0,
        sharing_s: 0.0,
        ..earlier
    };
    let (seed_count, some_seeds) = (seeds.len(), Aftercare::sample(&seeds));
    known.extend(seeds.into_iter().map(|seed| seed.bytes));

    let (model, tainter) = prepare(&launcher, settings, &guides.0, events)?;
    let options = Options {
        // With the same seed again, a resumed campaign would repeat the mutations that it has tried.
        seed: settings.seed ^ (status.starts - 1).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        max_len: settings.max_len,
        dictionary,
        aim,
        without: settings.without.clone(),
        team: None,
    };
    if settings.jobs > 1 || settings.fleet.is_some() {
        let plan = Plan { launcher: &launcher, settings, model, options, has_taint: tainter.is_some() };
        let start = crew::Start { store, status, findings, known, seed_count, some_seeds, recorder };
        return crew::fuzz(&plan, start, events);
    }
    let mut engine = Engine::new(model.clone(), options);

    let terms = Terms::new(&launcher, &settings.program_files, settings.policy.clone());
    let mut worker =
        start_worker(&launcher, settings, &model, || Ledger::new(store, status, findings, terms, events))?;
    worker.tainter = tainter.inspect(|_| worker.aftercare.use_taint(&launcher));
    worker.trial = Trial::new(&launcher, &model).filter(|_| settings.sanitize == Sanitize::Auto);
    worker.note_stats(&engine);
    worker.save_status()?;
    (worker.ledger.events)(Event::Started { status: &worker.ledger.status, seeds: seed_count });
    worker.aftercare.begin(some_seeds, &mut worker.ledger)?;

    let ending = with_stop_watch(settings, &launcher.stop, || {
        worker.time(|worker| engine.load(worker, known).map(|()| Stage::Load))?;
        worker.note_stats(&engine);
        (worker.ledger.events)(Event::Loaded(&worker.ledger.status));
        worker.state.recorder = recorder;
        loop {
            match worker.ending() {
                Some(ending) => return Ok(ending),
                None => worker.step(&mut engine)?,
            }
        }
    });
    let ending = ending.inspect_err(|_| drop(worker.ledger.save_status()))?;
    worker.finish(ending)?;
    if settings.aftercare {
        worker.aftercare.finish(ending, &settings.interrupt, &mut worker.ledger)?;
    }
    Ok(Summary { ending, status: worker.ledger.status })
}

/// Derives the variants. The taint variant is the only one that a campaign can do without.
fn prepare(
    launcher: &Launcher,
    settings: &FuzzSettings,
    guides: &[Sanitizer],
    events: &mut Events,
) -> Result<(Arc<Program>, Option<Tainter>)> {
    let mut variants = launcher.checking_variants();
    variants.push(Variant::Trace);
    variants.extend(launcher.stock_variants());
    variants.extend(has_scout(launcher, settings).then_some(Variant::Fast));
    let mut derive = |variants: &[Variant]| {
        let (_, model) =
            launcher.program.prepare(variants, guides, &mut |progress| events(Event::Deriving(progress)))?;
        anyhow::Ok(Arc::new(model))
    };
    if settings.without.contains(&Part::Taint) {
        return Ok((derive(&variants)?, None));
    }
    match derive(&[&variants[..], &[Variant::Taint]].concat()) {
        Ok(model) => Ok((model, Some(Tainter::new(launcher)))),
        Err(error) => {
            let model = derive(&variants)?;
            events(Event::Note(&loss_note(&error)));
            Ok((model, None))
        }
    }
}

fn has_scout(launcher: &Launcher, settings: &FuzzSettings) -> bool {
    settings.sanitize == Sanitize::Lazy && !launcher.sanitizers.0.is_empty()
}

/// The ledger is made last, since campaign time starts with it.
pub(crate) fn start_worker<'a>(
    launcher: &Launcher,
    settings: &'a FuzzSettings,
    model: &Arc<Program>,
    ledger: impl FnOnce() -> Ledger<'a>,
) -> Result<Worker<'a>> {
    let Launcher { stop, .. } = launcher;
    let started = Instant::now();
    let main = launcher.start_main()?;
    let start_up = started.elapsed();
    let triage = Triage::new(launcher.triage_config(start_up)?)?;
    Ok(Worker {
        settings,
        main,
        tracer: launcher.start(launcher.config(Variant::Trace))?,
        tainter: None,
        scout: has_scout(launcher, settings)
            .then(|| launcher.start(launcher.config(Variant::Fast)))
            .transpose()?
            .map(Scout::new),
        trial: None,
        nets: Net::beside_main(launcher, settings.sanitize)?
            .into_iter()
            .chain(Net::stock(launcher).filter(|_| settings.net))
            .collect(),
        suspects: Suspects::new(triage, launcher.steady_config()),
        aftercare: Aftercare::new(launcher, Arc::clone(model), start_up)?,
        stop: Arc::clone(stop),
        afl: AflSync::join(settings)?,
        state: State::default(),
        ledger: ledger(),
    })
}

/// Sets `stop` at the deadline or on an interrupt, so that neither waits for the end of a batch.
fn with_stop_watch(
    settings: &FuzzSettings,
    stop: &AtomicBool,
    search: impl FnOnce() -> Result<Ending>,
) -> Result<Ending> {
    let started = Instant::now();
    let is_over = || {
        settings.interrupt.load(Ordering::Relaxed)
            || settings.time.is_some_and(|time| started.elapsed() >= time)
    };
    thread::scope(|scope| {
        let (_searching, search_ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while !is_over() {
                if search_ended.recv_timeout(Duration::from_millis(25)) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            stop.store(true, Ordering::Relaxed);
        });
        search()
    })
}
