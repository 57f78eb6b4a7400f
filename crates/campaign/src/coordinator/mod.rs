//! A campaign is one coordinator, on the calling thread, and one or more workers, each on a thread of its own.

mod afl_sync;
mod cores;
mod explain;
mod fleet_sync;
mod phases;
mod status;
mod tasks;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use asiago_engine::Claims;
use asiago_store::{Finding, Input, Status, Store};

pub(crate) use self::afl_sync::AflSync;
pub use self::cores::{auto_jobs, room_for_workers};
pub(crate) use self::fleet_sync::check_fleet;
use self::phases::Tasks;
use self::status::StatusWriter;
use self::tasks::CampaignTasks;
use crate::advice::Adviser;
use crate::event::{Event, Events};
use crate::findings::{Registry, Stamp};
use crate::settings::Ending;
use crate::shared::{Control, Message, Plan, Shared, TICK};
use crate::stats::Counts;
use crate::worker::{Recorder, WorkerThread};

/// What a campaign starts from.
pub(crate) struct Start {
    pub store: Store,
    pub status: Status,
    pub findings: Vec<Finding>,
    pub corpus: Vec<Vec<u8>>,
    pub seeds: Vec<Input>,
    pub recorder: Option<Recorder>,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub ending: Ending,
    pub status: Status,
    /// The suspects of this call that could be neither confirmed nor refuted, and would fail if they are bugs.
    pub unjudged: Vec<Finding>,
}

/// Lets all threads go, however the coordinator leaves.
struct Dismissal<'a>(&'a Control, &'a AtomicBool);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.end(Ending::Interrupt);
        self.1.store(true, Ordering::Release);
    }
}

pub(crate) fn run(plan: &Plan, start: Start, events: &mut Events) -> Result<Summary> {
    let Start { store, status, findings, corpus, seeds, mut recorder } = start;
    let Plan { launcher, settings, .. } = plan;
    let (inboxes, posts): (_, Vec<_>) = (0..settings.jobs).map(|_| mpsc::channel()).unzip();
    let ((tell, messages), (tell_fleet, news)) = (mpsc::channel(), mpsc::channel());
    let stamp = Stamp::new(launcher, &settings.program_files, launcher.fit_policy(&settings.policy));
    let shared = &Shared {
        control: Control::new(settings.runs),
        claims: Arc::new(Claims::new(&plan.model)),
        counts: Counts {
            execs: status.execs.into(),
            input_bytes: status.input_bytes.into(),
            corpus: corpus.len().into(),
            ..Counts::default()
        },
        registry: Mutex::new(Registry::new(store.for_worker(settings.jobs), findings, stamp)),
        stats: (0..settings.jobs).map(|_| Mutex::default()).collect(),
        status: Mutex::new(status.clone()),
        cores: (0..settings.jobs).map(|_| Mutex::default()).collect(),
        beside: Mutex::default(),
        stopwatch: Default::default(),
        turns: settings.turns.as_ref().map(|turns| (Arc::clone(turns), turns.active())),
        earlier_s: status.elapsed_s,
        stops_on_finding: settings.stop_on_finding,
        lease: Mutex::default(),
        from_fleet: Default::default(),
        inboxes,
        messages: tell,
        news: settings.fleet.is_some().then_some(tell_fleet),
    };
    let first_seed = seeds.first().map(|seed| &seed.bytes[..]);
    let adviser = Adviser::new(&launcher.steady_config(), launcher.program.entry(), first_seed);
    let mut tasks = CampaignTasks {
        plan,
        shared,
        events,
        store,
        writer: StatusWriter::new(status, adviser),
        seed_count: seeds.len(),
        some_seeds: explain::sample(&seeds),
        afl: AflSync::join(settings)?,
        explainer: None,
        status_due: Duration::ZERO,
        notes: Default::default(),
    };
    let known = Arc::new(corpus.into_iter().chain(seeds.into_iter().map(|seed| seed.bytes)).collect());
    let is_closed = &AtomicBool::new(false);

    thread::scope(|scope| {
        let _dismissal = Dismissal(&shared.control, is_closed);
        // Campaigns that take turns would meet on the same core.
        let cores = if settings.turns.is_some() { Vec::new() } else { cores::for_workers(settings.jobs) };
        for (index, inbox) in posts.into_iter().enumerate() {
            let (store, known, core) =
                (tasks.store.for_worker(index), Some(Arc::clone(&known)), cores.get(index).copied());
            let worker = WorkerThread { plan, shared, index, inbox, store, known, recorder: recorder.take() };
            // As much stack as a main thread has.
            let thread = thread::Builder::new().name(format!("worker {}", index + 1)).stack_size(8 << 20);
            let run = move || {
                core.into_iter().for_each(cores::pin);
                worker.run();
            };
            thread.spawn_scoped(scope, run).context("cannot start a worker; lower --jobs")?;
        }
        drop(known);
        let (searching, search_ended) = mpsc::channel();
        scope.spawn(move || watch(plan, shared, &search_ended));
        if let Some(fleet) = &settings.fleet {
            let folder = tasks.store.folder().clone();
            scope.spawn(move || fleet_sync::run(fleet, plan, shared, &folder, &news, is_closed));
        }

        let coordinated = phases::coordinate(settings.jobs, &shared.control, &messages, &mut tasks);
        drop(searching);
        let ending = shared.control.ending().unwrap_or(Ending::Interrupt);
        let finished = coordinated.and_then(|()| match launcher.new_plugin.get() {
            Some(why) if ending != Ending::Finding => bail!("{why}"),
            _ => tasks.finish(ending),
        });
        for message in messages.try_iter() {
            if let Message::Finding(finding) = message {
                tasks.finding(&finding)?;
            }
        }
        let status = tasks.save_status().cloned();
        let status = finished.and(status)?;
        (tasks.events)(Event::Stopped(&status));
        Ok(Summary { ending, status, unjudged: shared.registry().unjudged().cloned().collect() })
    })
}

/// Ends the search at the deadline, on an interrupt or at a new plugin, whatever the coordinator is busy with.
fn watch(plan: &Plan, Shared { control, stopwatch, .. }: &Shared, search_ended: &Receiver<()>) {
    control.started.wait();
    let started = stopwatch.elapsed();
    while search_ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        if plan.settings.interrupt.load(Ordering::Relaxed) || plan.launcher.new_plugin.get().is_some() {
            return control.end(Ending::Interrupt);
        } else if plan.settings.time.is_some_and(|time| stopwatch.elapsed() - started >= time) {
            return control.end(Ending::Time);
        } else if let Some(why) = plan.settings.turns.as_ref().and_then(|turns| turns.ending()) {
            return control.end(why);
        }
    }
}
