//! Derives the campaign's status from what the workers count, and stores it.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use asiago_program::Sanitizer;
use asiago_store::{Activity, StageStatus, Status, Store};

use crate::advice::Adviser;
use crate::setup::{metadata_name, reset_name};
use crate::shared::{Shared, lock};
use crate::stats::{Times, TimesBeside, WorkerStats};

/// The history gains a line each second at first, and later this many for each time that it grows e-fold.
const HISTORY_DENSITY: f64 = 100.0;

pub(super) struct StatusWriter {
    pub status: Status,
    adviser: Adviser,
    history_due_s: f64,
}

impl StatusWriter {
    pub fn new(status: Status, adviser: Adviser) -> Self {
        Self { status, adviser, history_due_s: 0.0 }
    }

    /// `warnings` are the survey's.
    pub fn save(
        &mut self,
        shared: &Shared,
        store: &Store,
        surveying: Duration,
        warnings: &[&str],
    ) -> Result<()> {
        let workers: Vec<_> = shared.stats.iter().filter_map(|stats| lock(stats).clone()).collect();
        let (status, now, counts) = (&mut self.status, shared.now(), &shared.counts);
        (status.elapsed_s, status.execs) = (now.seconds, now.runs);
        status.input_bytes = counts.input_bytes.load(Ordering::Relaxed);
        status.corpus = counts.corpus.load(Ordering::Relaxed);
        status.shared_runs = counts.shared_runs.load(Ordering::Relaxed);
        let registry = shared.registry();
        status.count_findings(registry.findings());
        status.findings_failing =
            registry.open().filter(|finding| registry.stamp.policy.fails(finding)).count();
        drop(registry);

        let edges_covered = status.edges_covered;
        add_up(status, &workers);
        if status.edges_covered != edges_covered {
            status.grown_at_s = now.seconds;
        }
        status.activities = activities(status, &workers, *lock(&shared.beside), surveying, shared.elapsed());
        status.advice = self.adviser.advise(status, warnings, shared.elapsed());
        if now.seconds >= self.history_due_s {
            self.history_due_s = now.seconds + (now.seconds / HISTORY_DENSITY).max(0.5);
            store.append_history(&status.sample())?;
        }
        lock(&shared.status).clone_from(status);
        store.save_status(status)
    }
}

/// Every worker comes to cover what any does, so the campaign's coverage is that of the one furthest on.
fn add_up(status: &mut Status, workers: &[WorkerStats]) {
    let Some(WorkerStats { engine, reset, metadata, checking, .. }) = workers.first() else { return };
    // A resumed campaign keeps its figures while it loads its corpus, unless the program has changed.
    if (status.edges_total, status.targets_total) != (engine.edges_total, engine.targets_total) {
        (status.edges_total, status.targets_total) = (engine.edges_total, engine.targets_total);
        (status.edges_covered, status.targets_reached) = (0, 0);
    }
    let engines = || workers.iter().map(|worker| &worker.engine);
    status.edges_covered = engines().map(|one| one.edges_covered).fold(status.edges_covered, usize::max);
    status.targets_reached =
        engines().map(|one| one.targets_reached).fold(status.targets_reached, usize::max);
    status.targets_pruned = engines().map(|one| one.targets_pruned).fold(0, usize::max);
    status.indirect_edges = engines().map(|one| one.indirect_edges).fold(0, usize::max);
    status.sharing_s = workers.iter().map(|worker| worker.times.sharing.as_secs_f64()).sum();
    status.stages = engine
        .stages
        .iter()
        .map(|one| StageStatus { name: one.stage.name().into(), ..StageStatus::default() })
        .collect();
    for engine in engines() {
        for (sum, stage) in status.stages.iter_mut().zip(&engine.stages) {
            (sum.runs, sum.work, sum.finds) =
                (sum.runs + stage.runs, sum.work + stage.work, sum.finds + stage.finds);
        }
    }
    let names = |sanitizers: &[Sanitizer]| sanitizers.iter().map(|one| one.name().into()).collect();
    (status.reset, status.reset_why) = (reset_name(reset.value).into(), reset.why.clone());
    (status.metadata, status.metadata_why) = (metadata_name(metadata.value).into(), metadata.why.clone());
    (status.sanitize_always, status.sanitize_lazy) = (names(&checking.always), names(&checking.lazy));
    status.sanitize_why.clone_from(&checking.why);
}

fn activities(
    status: &Status,
    workers: &[WorkerStats],
    beside: TimesBeside,
    surveying: Duration,
    elapsed: Duration,
) -> Vec<Activity> {
    let mean = |time: &dyn Fn(&Times) -> Duration| {
        workers.iter().map(|worker| time(&worker.times)).sum::<Duration>() / workers.len().max(1) as u32
    };
    let activity = |name: &str, time: Duration, finds| Activity {
        name: name.into(),
        share: (time.as_secs_f64() / elapsed.as_secs_f64().max(0.001)).min(1.0),
        finds,
    };
    let per_worker = |time: Duration| time / workers.len().max(1) as u32;
    let others = [
        ("confirm", mean(&|times| times.confirming) + per_worker(beside.confirming)),
        ("recheck", mean(&|times| times.cross_checking) + per_worker(beside.cross_checking)),
        ("sequence", mean(&|times| times.side_searching)),
        ("minimize", beside.studying),
        ("survey", surveying),
    ];
    let mut all: Vec<_> = others.iter().map(|&(name, time)| activity(name, time, 0)).collect();
    let stages = status.stages.iter().enumerate();
    all.extend(
        stages.map(|(index, stage)| activity(&stage.name, mean(&|times| times.stages[index]), stage.finds)),
    );
    all.retain(|activity| activity.share > 0.0);
    all.sort_by(|a, b| b.share.total_cmp(&a.share));
    all
}
