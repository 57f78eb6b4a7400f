//! Runs inputs, and chooses how: which metadata, which reset, and after what warm-up.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::audit::{Audit, CheckpointAudit};
use crate::chance::Chance;
use crate::custom::Mutator;
use crate::sensors::Sensors;
use crate::server::{Checkpoint, Common, Feedback, Server};
use crate::warm_up::{self, State};
use crate::{
    Batch, Choice, Config, Custom, History, Metadata, Mutant, Outcome, Records, Reset, Usage, Want, bucket,
    switching,
};

const ASKED_FOR: &str = "asked for";

pub struct Executor {
    common: Arc<Common>,
    feedback: Feedback,
    server: Server,
    /// The same with the other metadata, once switching has needed it.
    alternate: Option<Server>,
    /// The same with no warm-up, once that has been needed.
    cold: Option<Server>,
    mutator: Option<Mutator>,
    metadata_why: String,
    audit: Audit,
    checkpoint_audit: CheckpointAudit,
    chance: Chance,
    switching: switching::Schedule,
    /// Sites whose suspects came without the warm-up too.
    true_when_cold: HashSet<u64>,
    warm_up_misled: bool,
    usage: Usage,
}

impl Executor {
    /// Starts the program and waits until its set-up is done. An error quotes what the program printed.
    pub fn start(config: Config) -> Result<Self> {
        let (metadata, metadata_why) = match config.metadata {
            Some(metadata) => (metadata, ASKED_FOR),
            None => (
                Metadata::MinShadow,
                "without a fork per input its pages stay mapped, and its checks are the cheapest",
            ),
        };
        let reset = Choice {
            value: config.reset.unwrap_or(Reset::Snapshot),
            why: if config.reset.is_some() {
                ASKED_FOR
            } else {
                "all that the program has done so far can be undone in place"
            }
            .into(),
        };
        let checkpoint = if config.checkpoint { Checkpoint::Wanted } else { Checkpoint::NONE };
        let common = Arc::new(Common::new(config)?);
        let server = Server::start_with(&common, metadata, reset, Batch::default(), checkpoint)?;
        Ok(Self {
            common,
            feedback: Feedback { seen: vec![0; server.edges as usize], ..Feedback::default() },
            server,
            alternate: None,
            cold: None,
            mutator: None,
            metadata_why: metadata_why.into(),
            audit: Audit::default(),
            checkpoint_audit: CheckpointAudit::default(),
            chance: Chance::default(),
            switching: switching::Schedule::default(),
            true_when_cold: HashSet::new(),
            warm_up_misled: false,
            usage: Usage::default(),
        })
    }

    /// Runs every input, whatever happens to the process on the way.
    pub fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        Ok(self.record(batch, want)?.0)
    }

    /// The same, with what the trace or the taint variant logs.
    pub fn record(&mut self, batch: &Batch, want: Want) -> Result<(Outcome, Records)> {
        let may_switch = self.common.config.metadata.is_none() && self.server.reset.value == Reset::Fork;
        if may_switch && self.switching.is_due() {
            self.choose_metadata(batch)?;
        }
        let (mut outcome, mut records) = loop {
            let (outcome, records) = self.server.record(batch, want, &self.feedback)?;
            self.usage += std::mem::take(&mut self.server.usage);
            if self.checkpoint_audit.after(&mut self.server, batch, &outcome, &self.feedback)? {
                self.alternate = None;
            } else if self.is_misled_by_warm_up(batch, &outcome)? {
                self.drop_warm_up()?;
                // A work limit is made for warm runs, and so is the size of a batch that has one.
                if self.feedback.work_limit.is_some() {
                    break (outcome, records);
                }
            } else if want != Want::Comparisons
                && self.audit.after(&mut self.server, batch, &outcome, &self.feedback)?
            {
                self.server.forget_seen();
            } else {
                break (outcome, records);
            }
        };
        let vanished = std::mem::take(&mut records.vanished);
        self.chance.restore(&mut self.server, batch, vanished, &mut outcome, &self.feedback)?;
        self.learn(&mut outcome, want);
        self.switching.count(&outcome);
        Ok((outcome, records))
    }

    /// Runs a batch on the trace variant under sensors. `want` is anything but `Comparisons`.
    pub fn sense(&mut self, batch: &Batch, want: Want, sensors: Sensors) -> Result<(Outcome, Records)> {
        self.feedback.sensors = sensors;
        let result = self.record(batch, want);
        self.feedback.sensors = Sensors::Off;
        result
    }

    /// What an input allocates, in order, on a variant that is linked for injection.
    pub fn allocations(&mut self, input: &[u8]) -> Result<Vec<asiago_batch::Allocation>> {
        let case: Vec<u8> = input.iter().copied().chain(asiago_abi::Injection::LIST.trailer()).collect();
        let limit = self.feedback.work_limit.take();
        let recorded = self.record(&Batch::of(&case), Want::Verified);
        self.feedback.work_limit = limit;
        Ok(recorded?.1.allocations)
    }

    pub fn custom(&self) -> Custom {
        self.server.custom
    }

    /// Has the harness's own mutators serve a batch of [`Order`](crate::Order)s.
    pub fn mutate(&mut self, orders: &Batch) -> Result<(Outcome, Vec<Mutant>)> {
        match &mut self.mutator {
            Some(mutator) => mutator,
            none => none.insert(Mutator::start(&self.common, self.server.metadata)?),
        }
        .serve(orders)
    }

    /// Runs one input in a process that has seen no other, warm-up included.
    pub fn run_cold(&mut self, input: &[u8], want: Want) -> Result<Outcome> {
        if self.server.reset.value == Reset::None {
            self.restart();
        }
        if !self.is_warm() {
            return self.run(&Batch::of(input), want);
        }
        let mut outcome = self.run_without_warm_up(input, want)?;
        self.learn(&mut outcome, want);
        Ok(outcome)
    }

    fn run_without_warm_up(&mut self, input: &[u8], want: Want) -> Result<Outcome> {
        let cold = match &mut self.cold {
            Some(cold) => cold,
            none => none.insert(Server::start(
                &self.common,
                self.server.metadata,
                self.server.reset.clone(),
                Batch::default(),
            )?),
        };
        cold.forget_seen();
        // The limit was not made for a run that includes the set-up.
        let work_limit = self.feedback.work_limit.take();
        let outcome = cold.run(&Batch::of(input), want, &self.feedback);
        self.feedback.work_limit = work_limit;
        outcome
    }

    /// The program can overwrite the runtime's copy of what has been seen, so ours decides what is new.
    fn learn(&mut self, outcome: &mut Outcome, want: Want) {
        if want == Want::Novel {
            outcome.coverage.retain_mut(|coverage| {
                let Feedback { seen, seen_at_target, target_edges, .. } = &self.feedback;
                let is_at_target = coverage.hits.iter().any(|(edge, _)| target_edges.contains(edge));
                let seen = if is_at_target { seen_at_target } else { seen };
                let is_new = coverage.hits.iter().any(|&(edge, count)| {
                    seen.get(edge as usize).is_some_and(|seen| bucket(count) & !seen != 0)
                });
                coverage.data.retain(|&(counter, count)| {
                    bucket(count) & !self.feedback.seen.get(counter as usize).unwrap_or(&0) != 0
                });
                coverage.is_only_data = !is_new;
                self.mark_seen(&coverage.hits);
                self.mark_data_seen(&coverage.data);
                is_new || !coverage.data.is_empty()
            });
        }
    }

    fn is_misled_by_warm_up(&mut self, batch: &Batch, outcome: &Outcome) -> Result<bool> {
        if !self.is_warm() {
            return Ok(false);
        }
        let mut checked = std::mem::take(&mut self.true_when_cold);
        let is_misled = warm_up::misleads(&outcome.suspects, &mut checked, |index, state| match state {
            State::Cold => self.run_without_warm_up(batch.get(index), Want::Digest),
            State::Warm => self.server.run(&Batch::of(batch.get(index)), Want::Digest, &self.feedback),
        });
        self.true_when_cold = checked;
        is_misled
    }

    /// No other is taken after it.
    pub fn drop_warm_up(&mut self) -> Result<()> {
        self.warm_up_misled = true;
        if self.is_warm() { self.set_warm_up(Batch::default()) } else { Ok(()) }
    }

    fn set_warm_up(&mut self, warm_up: Batch) -> Result<()> {
        let (metadata, reset) = (self.server.metadata, self.server.reset.clone());
        // What comes before the checkpoint changes with the warm-up.
        let checkpoint = match self.server.checkpoint {
            Checkpoint::Missed(_, None) if self.common.config.checkpoint => Checkpoint::Wanted,
            other => other,
        };
        self.server = Server::start_with(&self.common, metadata, reset, warm_up, checkpoint)?;
        self.checkpoint_audit = CheckpointAudit::default();
        self.alternate = None;
        self.true_when_cold.clear();
        Ok(())
    }

    /// Offers inputs that run clean for a warm-up, which is taken if it saves much work and changes no
    /// verdict. Returns whether the warm-up changed, and with it the path and work of known inputs.
    pub fn consider_warm_up(&mut self, inputs: &Batch) -> Result<bool> {
        if inputs.is_empty()
            || !self.server.is_harness
            || self.server.reset.value == Reset::None
            || self.warm_up_misled
        {
            return Ok(false);
        }
        match warm_up::improve(&self.common, self.server.metadata, &self.server.warm_up, inputs)? {
            Some(warm_up) => self.set_warm_up(warm_up).map(|()| true),
            None => Ok(false),
        }
    }

    /// Samples a few inputs of the batch that is about to run.
    fn choose_metadata(&mut self, batch: &Batch) -> Result<()> {
        let inputs = batch.spread(switching::SAMPLED_INPUTS);
        let mean_work = match self.switching.mean_work() {
            Some(work) => work,
            None => {
                let outcome = self.server.run(&inputs, Want::Digest, &self.feedback)?;
                let Some(work) = switching::work_of(&outcome).checked_div(outcome.runs.len() as u64) else {
                    return Ok(());
                };
                work
            }
        };
        let choice = match switching::by_work(mean_work) {
            Some(choice) => choice,
            None => {
                let tree = if self.server.metadata == Metadata::Tree {
                    &mut self.server
                } else {
                    let alternate = self.take_alternate()?;
                    self.alternate.insert(alternate)
                };
                tree.take_sample();
                let outcome = tree.run(&inputs, Want::Digest, &self.feedback)?;
                self.usage += std::mem::take(&mut tree.usage);
                if outcome.runs.is_empty() {
                    return Ok(());
                }
                switching::by_sample(tree.take_sample(), &outcome, mean_work)
            }
        };
        let switches = choice.value != self.server.metadata;
        if switches {
            let alternate = self.take_alternate()?;
            self.usage += std::mem::take(&mut self.server.usage);
            self.alternate = Some(std::mem::replace(&mut self.server, alternate));
            self.server.forget_seen();
            self.cold = None;
        }
        self.switching.sampled(switches);
        self.metadata_why = choice.why;
        Ok(())
    }

    fn take_alternate(&mut self) -> Result<Server> {
        let other = if self.server.metadata == Metadata::Tree { Metadata::MinShadow } else { Metadata::Tree };
        let Server { reset, warm_up, checkpoint, .. } = &self.server;
        let start = || Server::start_with(&self.common, other, reset.clone(), warm_up.clone(), *checkpoint);
        self.alternate.take().map_or_else(start, Ok)
    }

    /// Whether inputs run after a warm-up, so that `run_cold` can tell something new.
    pub fn is_warm(&self) -> bool {
        !self.server.warm_up.is_empty()
    }

    /// Runs over this much work get the status `Slow`. Without a limit only the time-out applies.
    pub fn set_work_limit(&mut self, limit: Option<u64>) {
        self.feedback.work_limit = limit;
    }

    /// Suspects at this site are no longer listed. A fatal one still gives the status `Fault`.
    pub fn mute(&mut self, site: u64) {
        self.feedback.muted.push(site);
    }

    /// From now on, a run that takes one of these edges is novel if no other such run has had its coverage.
    pub fn set_target_edges(&mut self, edges: &[u32]) {
        self.feedback.target_edges = edges.iter().copied().take(asiago_abi::MAX_TARGET_EDGES).collect();
        self.feedback.seen_at_target = vec![0; self.feedback.seen.len()];
        self.server.forget_seen();
    }

    /// Counts these hits as seen, for coverage that another executor found.
    pub fn mark_seen(&mut self, hits: &[(u32, u32)]) {
        let Feedback { target_edges, seen_at_target, .. } = &mut self.feedback;
        if !target_edges.is_empty() && hits.iter().any(|(edge, _)| target_edges.contains(edge)) {
            for &(edge, count) in hits {
                seen_at_target.get_mut(edge as usize).into_iter().for_each(|seen| *seen |= bucket(count));
            }
        }
        for &(edge, count) in hits {
            if let Some(seen) = self.feedback.seen.get_mut(edge as usize) {
                *seen |= bucket(count);
                self.server.mark_seen(edge, *seen);
            }
        }
    }

    /// The same for the counters of data.
    pub fn mark_data_seen(&mut self, data: &[(u32, u32)]) {
        let seen = &mut self.feedback.seen;
        for &(counter, count) in data {
            seen.resize(seen.len().max(counter as usize + 1), 0);
            seen[counter as usize] |= bucket(count);
            self.server.mark_seen(counter, seen[counter as usize]);
        }
    }

    /// For one that has run nothing yet.
    pub fn mark_all_seen_by(&mut self, other: &Self) {
        self.feedback.seen.clone_from(&other.feedback.seen);
        self.server.forget_seen();
    }

    /// Whether a warm-up has been dropped, for good.
    pub fn is_misled(&self) -> bool {
        self.warm_up_misled
    }

    /// Whether inputs run with no reset between them.
    pub fn keeps_state(&self) -> bool {
        self.server.reset.value == Reset::None
    }

    /// What the process has run with no reset.
    pub fn history(&self) -> &History {
        &self.server.history
    }

    /// How many processes have run inputs since the warm-up last changed.
    pub fn starts(&self) -> u64 {
        self.server.starts
    }

    /// Starts the next batch in a new process; of use under `Reset::None`.
    pub fn restart(&mut self) {
        self.server.end();
    }

    pub fn edges(&self) -> u32 {
        self.server.edges
    }

    /// The executable that `Suspect::stack` refers to.
    pub fn executable(&self) -> &Path {
        &self.server.executable
    }

    pub fn reset(&self) -> Choice<Reset> {
        let mut reset = self.server.reset.clone();
        reset.why.extend(self.server.checkpoint.describe().map(|more| format!("; {more}")));
        reset
    }

    pub fn metadata(&self) -> Choice<Metadata> {
        Choice { value: self.server.metadata, why: self.metadata_why.clone() }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }
}
