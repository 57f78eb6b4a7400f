//! One engine with its processes. Within a step of the engine, batches run and suspects are queued; all else
//! happens between steps.

mod background;
mod backlog;
mod checking;
mod cross_check;
mod lazy;
mod outbox;
mod picker;
mod record;
mod runner;
mod side;
mod suspects;
mod thread;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_engine::{Closest, Engine, Finder, Options, StageId};
use asiago_store::Store;
use asiago_variant::Entry;

use self::background::Chore;
pub(crate) use self::lazy::starts_lazy;
use self::outbox::Task;
pub(crate) use self::record::Recorder;
use self::runner::MainRunner;
use self::side::{Mode, SideSearch};
pub(crate) use self::thread::WorkerThread;
use crate::findings::Judge;
use crate::settings::Ending;
use crate::setup::Launcher;
use crate::shared::{Plan, Post, Shared, lock};
use crate::stats::WorkerStats;

const STATS_PERIOD: Duration = Duration::from_millis(100);
/// Listing the closest checks takes a pass over all that have run.
const CLOSEST_PERIOD: Duration = Duration::from_secs(2);

struct Worker<'a> {
    plan: &'a Plan<'a>,
    launcher: &'a Launcher<'a>,
    shared: &'a Shared,
    index: usize,
    engine: Engine,
    runner: MainRunner<'a>,
    judge: Judge,
    /// Whether the engine's costs were measured after a warm-up.
    is_warm: bool,
    stats_due: Duration,
    closest: Vec<Closest>,
    closest_due: Duration,
}

impl<'a> Worker<'a> {
    fn start(
        plan: &'a Plan<'a>,
        launcher: &'a Launcher<'a>,
        shared: &'a Shared,
        index: usize,
        store: Store,
        options: Options,
        background: Sender<Chore>,
    ) -> Result<Self> {
        let started = Instant::now();
        let main = launcher.start_main()?;
        let mut judge = Judge::new(launcher, started.elapsed())?;
        // Suppressions that cannot be read are an error now, and not at the first suspect.
        judge.triage()?;
        let mut worker = Self {
            runner: MainRunner::start(plan, launcher, shared, index, store, main, background)?,
            engine: Engine::new(Arc::clone(&plan.model), options),
            is_warm: false,
            stats_due: Duration::ZERO,
            closest: Vec::new(),
            closest_due: Duration::ZERO,
            plan,
            launcher,
            shared,
            index,
            judge,
        };
        // Whoever chooses a reset gets that one alone.
        if launcher.program.entry() == Entry::Harness && launcher.settings.reset.is_none() {
            worker.add_side_search(Mode::Sequences);
        }
        worker.publish_stats();
        Ok(worker)
    }

    fn add_side_search(&mut self, mode: Mode) {
        let side = SideSearch::new(mode, self.plan, self.launcher, self.index, self.judge.start_up());
        self.runner.sides.push(side);
    }

    /// Gives the engine a turn, and books its time to the stage that it names.
    fn turn(
        &mut self,
        task: Task,
        work: impl FnOnce(&mut Engine, &mut MainRunner) -> Result<StageId>,
    ) -> Result<()> {
        let beside = |runner: &MainRunner| runner.times.cross_checking + runner.turns.waited;
        let (started, before) = (Instant::now(), beside(&self.runner));
        self.runner.outbox.task = task;
        let stage = work(&mut self.engine, &mut self.runner);
        self.runner.outbox.send();
        let took = started.elapsed().saturating_sub(beside(&self.runner) - before);
        self.runner.times.stages[stage? as usize] += took;
        Ok(())
    }

    fn load(&mut self, task: Task, inputs: Vec<Vec<u8>>) -> Result<()> {
        self.turn(task, |engine, runner| engine.load(runner, inputs).map(|()| StageId::Load))?;
        self.publish_stats();
        Ok(())
    }

    fn adopt(&mut self, task: Task, inputs: Vec<Vec<u8>>, finder: Finder) -> Result<()> {
        if inputs.is_empty() {
            return Ok(());
        }
        self.turn(task, |engine, runner| engine.adopt(runner, inputs, finder).map(|()| StageId::Load))
    }

    fn search(&mut self, inbox: &Receiver<Post>) -> Result<()> {
        let loaded_edges = self.engine.stats().edges_covered;
        loop {
            self.confirm_what_is_due()?;
            if self.runner.turns.is_due() {
                self.publish_stats();
                let edges = self.engine.stats().edges_covered;
                self.runner.turns.new_edges = Some(edges.saturating_sub(loaded_edges));
                self.runner.turns.renew();
            }
            if self.shared.control.ending().is_some() {
                return Ok(());
            }
            self.take_posts(inbox)?;
            self.follow_warm_up()?;
            self.turn(Task::Search, |engine, runner| engine.step(runner))?;
            drop(lock(&self.shared.cores[self.index]));
            self.runner.search_on_the_side(&mut self.engine)?;
            self.runner.cross_check_what_is_due()?;
            self.runner.report_mutator_fault(&mut self.judge)?;
            if self.shared.elapsed() >= self.stats_due {
                self.publish_stats();
            }
        }
    }

    fn confirm_what_is_due(&mut self) -> Result<()> {
        let started = Instant::now();
        // While the flag is set no executor runs anything.
        while !self.launcher.stop.load(Ordering::Relaxed)
            && self.runner.suspects.confirm_next(&mut self.judge, self.shared)?
        {}
        self.runner.times.confirming += started.elapsed();
        Ok(())
    }

    /// Runs what others have found.
    fn take_posts(&mut self, inbox: &Receiver<Post>) -> Result<()> {
        if self.plan.settings.fleet.is_some() {
            self.engine.set_lease(*lock(&self.shared.lease));
        }
        let (mut near, mut far, mut foreign) = (Vec::new(), Vec::new(), Vec::new());
        for post in inbox.try_iter() {
            match post {
                Post::Input(input) => near.push(input.to_vec()),
                Post::AflInput(input) => foreign.push(input),
                Post::FleetInput(input) => far.push(input),
                Post::FleetFinding(input) => {
                    // It may take another sanitizer, or a process without the warm-up, to show it.
                    self.runner.cross_check(&input)?;
                    self.runner.sides.iter_mut().for_each(|side| side.offer(&input));
                    far.push(input);
                }
                Post::Calls(calls) => {
                    self.engine.adopt_calls(&calls);
                    self.runner.outbox.know_calls(&calls);
                }
            }
        }
        if !near.is_empty() || !far.is_empty() {
            let started = Instant::now();
            self.shared.from_fleet.fetch_sub(far.len(), Ordering::Relaxed);
            self.adopt(Task::CatchUp, near, Finder::Teammate)?;
            self.adopt(Task::Import, far, Finder::OtherMachine)?;
            self.runner.times.sharing += started.elapsed();
        }
        self.adopt(Task::Search, foreign, Finder::Outsider)
    }

    /// Offers a warm-up when that is due. Taking or dropping one changes the path and cost of every entry.
    fn follow_warm_up(&mut self) -> Result<()> {
        let is_taken = match self.engine.warm_up_offer() {
            Some(inputs) => self.runner.consider_warm_up(inputs)?,
            None => false,
        };
        let is_dropped = self.is_warm && self.runner.has_lost_warm_up();
        if is_dropped {
            self.runner.drop_warm_up()?;
        } else if !is_taken {
            return Ok(());
        } else if !self.is_warm {
            self.add_side_search(Mode::FirstCalls);
        }
        self.is_warm = !is_dropped;
        self.turn(Task::Remeasure, |engine, runner| engine.remeasure(runner).map(|()| StageId::Measure))
    }

    fn publish_stats(&mut self) {
        self.stats_due = self.shared.elapsed() + STATS_PERIOD;
        if self.shared.elapsed() >= self.closest_due || self.shared.control.ending().is_some() {
            (self.closest, self.closest_due) =
                (self.engine.closest(), self.shared.elapsed() + CLOSEST_PERIOD);
        }
        let MainRunner { main, times, checking, .. } = &self.runner;
        *lock(&self.shared.stats[self.index]) = Some(WorkerStats {
            engine: self.engine.stats(),
            closest: self.closest.clone(),
            times: *times,
            reset: main.reset(),
            metadata: main.metadata(),
            checking: checking.clone(),
        });
    }

    /// Sees to what still waits, now that the search is over and the executors may run again.
    fn finish(&mut self, ending: Ending) -> Result<()> {
        // Whoever stops early wants no delay, and a resume checks every entry again.
        let checked = match ending {
            Ending::Runs | Ending::Time => self.runner.check_what_waits(&mut self.engine),
            Ending::Finding | Ending::Interrupt => Ok(()),
        };
        let confirmed = self.runner.suspects.confirm_the_rest(ending, &mut self.judge, self.shared);
        self.publish_stats();
        checked.and(confirmed)?;
        self.runner.recorder.as_ref().map_or(Ok(()), Recorder::save)
    }
}
