//! One call of `asiago fuzz`, from its settings to its summary.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use asiago_engine::{Dictionary, Engine, Options};
use asiago_store::{Status, Store};
use asiago_triage::Triage;
use asiago_variant::{Captured, Entry, Variant};

use crate::launch::{Launcher, executable};
use crate::ledger::Ledger;
use crate::net::Net;
use crate::record::Recorder;
use crate::suspects::Suspects;
use crate::worker::{State, Worker};
use crate::{Event, Events, Recording, RunSettings, Wanted, inputs, sanitizer_name};

#[derive(Clone, Debug)]
pub struct FuzzSettings {
    pub run: RunSettings,
    pub seeds: Vec<PathBuf>,
    pub out: PathBuf,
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
    pub guidance: bool,
    /// Whether new corpus entries also run under the stock sanitizer.
    pub net: bool,
    pub recording: Option<Recording>,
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
    let recorder = settings.recording.as_ref().map(Recorder::create).transpose()?;
    let mut store = Store::open(&settings.out)?;

    let (earlier, findings, mut known) = (store.load_status()?, store.load_findings()?, store.load_corpus()?);
    for damage in store.take_damage() {
        events(Event::Note(&format!("set aside as {}: {}", damage.path.display(), damage.why)));
    }
    let status = Status {
        program: program.name().into(),
        starts: earlier.starts + 1,
        corpus: known.len(),
        seed: settings.seed,
        sanitizers: launcher.sanitizers.0.iter().map(|&sanitizer| sanitizer_name(sanitizer).into()).collect(),
        reset: String::new(),
        ..earlier
    };
    let seed_count = seeds.len();
    known.extend(seeds.into_iter().map(|seed| seed.bytes));

    let mut variants = launcher.checking_variants();
    variants.push(Variant::Trace);
    variants.extend(launcher.sanitizers.stock().into_iter().chain(launcher.sanitizers.stock_memory()));
    let (_, model) =
        program.prepare(&variants, &guides.0, &mut |progress| events(Event::Deriving(progress)))?;
    let options = Options {
        // With the same seed again, a resumed campaign would repeat the mutations that it has tried.
        seed: settings.seed ^ (status.starts - 1).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        max_len: settings.max_len,
        dictionary,
        guidance: settings.guidance,
    };
    let mut engine = Engine::new(Arc::new(model), options);

    let mut worker = start_worker(&launcher, settings, || Ledger::new(store, status, findings, events))?;
    worker.note_stats(&engine);
    worker.save_status()?;
    (worker.ledger.events)(Event::Started { status: &worker.ledger.status, seeds: seed_count });

    let ending = with_stop_watch(settings, &launcher.stop, || {
        engine.load(&mut worker, known)?;
        worker.note_stats(&engine);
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
    Ok(Summary { ending, status: worker.ledger.status })
}

/// The ledger is made last, since campaign time starts with it.
fn start_worker<'a>(
    launcher: &Launcher,
    settings: &'a FuzzSettings,
    ledger: impl FnOnce() -> Ledger<'a>,
) -> Result<Worker<'a>> {
    let Launcher { program, sanitizers, stop, .. } = launcher;
    let started = Instant::now();
    let main = launcher.start_main()?;
    let start_up = started.elapsed();
    let path = |variant: Option<Variant>| variant.map(|variant| executable(program, variant)).transpose();
    let triage = Triage::new(asiago_triage::Config {
        entry: match program.entry() {
            Entry::Harness => asiago_triage::Entry::Harness,
            Entry::Main => asiago_triage::Entry::Main,
        },
        args: settings.run.args.clone(),
        stock: path(sanitizers.stock())?,
        stock_memory: path(sanitizers.stock_memory())?,
        timeout: settings.run.timeout,
        start_up,
        memory_limit: settings.run.memory_limit,
    })?;
    Ok(Worker {
        settings,
        main,
        tracer: launcher.start(launcher.config(Variant::Trace))?,
        nets: Net::memory(launcher)?
            .into_iter()
            .chain(Net::stock(launcher).filter(|_| settings.net))
            .collect(),
        suspects: Suspects::new(triage, launcher.steady_config()),
        stop: Arc::clone(stop),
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

fn read_dictionaries(paths: &[PathBuf], events: &mut Events) -> Result<Vec<Vec<u8>>> {
    let mut tokens = Vec::new();
    for path in paths {
        let text =
            fs::read(path).with_context(|| format!("cannot read the dictionary {}", path.display()))?;
        let dictionary = Dictionary::parse(&text);
        for warning in &dictionary.warnings {
            events(Event::Note(&format!("{}: {warning}", path.display())));
        }
        tokens.extend(dictionary.tokens);
    }
    Ok(tokens)
}
