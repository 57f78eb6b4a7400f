//! What the coordinator does once for the whole campaign. It alone tells the user anything.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use asiago_exec::Reset;
use asiago_store::{Finding, State, Status, Store};

use super::afl_sync::AflSync;
use super::explain::Explainer;
use super::phases::Tasks;
use super::status::StatusWriter;
use crate::event::{Event, Events};
use crate::findings::recheck;
use crate::settings::Ending;
use crate::setup::{confinement, reset_name};
use crate::shared::{Plan, Post, Shared};

const STATUS_PERIOD: Duration = Duration::from_secs(1);
/// Every worker makes the same notes. A note is not repeated within this time.
const NOTE_MEMORY: Duration = Duration::from_secs(600);

pub(super) struct CampaignTasks<'a, 'e> {
    pub plan: &'a Plan<'a>,
    pub shared: &'a Shared,
    pub events: &'a mut Events<'e>,
    pub store: Store,
    pub writer: StatusWriter,
    pub seed_count: usize,
    pub some_seeds: Vec<Vec<u8>>,
    pub afl: Option<AflSync>,
    /// From the start on.
    pub explainer: Option<Explainer<'a>>,
    pub status_due: Duration,
    pub notes: (HashSet<String>, Duration),
}

impl CampaignTasks<'_, '_> {
    /// Also tells of a fall-back to fork.
    pub fn save_status(&mut self) -> Result<&Status> {
        let Some(explainer) = &self.explainer else { return Ok(&self.writer.status) };
        let was_forking = self.writer.status.reset == reset_name(Reset::Fork);
        self.writer.status.denied = confinement::denied(self.events);
        self.writer.save(self.shared, &self.store, explainer.surveying, &explainer.survey.warnings)?;
        let status = &self.writer.status;
        if status.reset == reset_name(Reset::Fork)
            && !was_forking
            && self.plan.settings.run.reset != Some(Reset::Fork)
        {
            let why = &status.reset_why;
            (self.events)(Event::Note(&format!(
                "each input runs in a process of its own, which is slower: {why}"
            )));
        }
        Ok(status)
    }

    /// Marks the findings of earlier builds as fixed or still open.
    fn recheck_findings(&mut self) -> Result<()> {
        let Some(explainer) = &mut self.explainer else { return Ok(()) };
        let mut registry = self.shared.registry();
        // Suppressions may have come or gone with no change to the program.
        let has_suppressions = registry.open().next().is_some() && self.plan.launcher.has_suppressions();
        let is_due = |finding: &&Finding| {
            let may_differ = finding.unjudged.is_some() || finding.suppressed || has_suppressions;
            finding.confirmed
                && (finding.build != registry.stamp.build || (finding.state == State::Open && may_differ))
        };
        let findings: Vec<_> = registry.findings().iter().filter(is_due).cloned().collect();
        let rechecked = recheck(self.plan.launcher, &mut explainer.judge, &findings, self.events)?;
        for (finding, (fate, ways)) in findings.iter().zip(rechecked.fates) {
            let now = registry.restate(&finding.bug.id, fate, ways)?;
            if now.state == State::Open || finding.state == State::Open {
                (self.events)(Event::Rechecked { finding: &now, was: finding.state });
            }
        }
        registry.apply_policy()?;
        drop(registry);
        self.shared.record(rechecked.others).map(drop)
    }

    /// Each import goes to one worker, which does for it all that it would for a find of its own.
    fn exchange_with_afl(&mut self) -> Result<()> {
        if let Some(afl) = self.afl.as_mut().filter(|afl| afl.is_due()) {
            for (input, worker) in
                afl.exchange(self.store.folder())?.into_iter().zip((0..self.shared.workers()).cycle())
            {
                self.shared.post(worker, Post::AflInput(input));
            }
        }
        Ok(())
    }

    /// After the workers have left.
    pub fn finish(&mut self, ending: Ending) -> Result<()> {
        self.afl.iter_mut().try_for_each(|afl| afl.export(self.store.folder()))?;
        // Two workers may have stored one input at the same moment, and both counted it.
        self.shared.counts.corpus.store(self.store.folder().corpus_names()?.len(), Ordering::Relaxed);
        self.save_status()?;
        let explainer = self.explainer.as_mut().filter(|_| self.plan.settings.explains);
        explainer.map_or(Ok(()), |explainer| explainer.finish(ending, &self.store))
    }
}

impl Tasks for CampaignTasks<'_, '_> {
    fn start(&mut self, start_up: Duration) -> Result<()> {
        let seeds = std::mem::take(&mut self.some_seeds);
        self.explainer = Some(Explainer::new(self.plan, self.shared, seeds, start_up)?);
        self.shared.stopwatch.start();
        self.save_status()?;
        (self.events)(Event::Started { status: &self.writer.status, seeds: self.seed_count });
        self.recheck_findings()?;
        self.status_due = self.shared.elapsed() + STATUS_PERIOD;
        self.save_status().map(drop)
    }

    fn loaded(&mut self) -> Result<()> {
        self.save_status()?;
        (self.events)(Event::Loaded(&self.writer.status));
        // The report on a whole set of seeds needs them as much as the search does.
        let has_run_seeds = self.seed_count > 0 && self.writer.status.execs > self.seed_count as u64;
        if self.shared.control.ending().is_none_or(|ending| ending == Ending::Runs && has_run_seeds) {
            self.shared.stopwatch.stop();
            let derived = self.plan.launcher.derive_for_search(self.plan.has_taint, self.events);
            self.shared.stopwatch.start();
            // Ctrl-C ends the compiler too.
            if derived.is_err() && self.plan.settings.interrupt.load(Ordering::Relaxed) {
                self.shared.control.end(Ending::Interrupt);
                return Ok(());
            }
            derived?;
            self.explainer.iter_mut().for_each(|explainer| explainer.can_trace = true);
        }
        self.exchange_with_afl()
    }

    fn finding(&mut self, finding: &Finding) -> Result<()> {
        // A graver one may have taken its place, and is told of next.
        if finding.input.exists() {
            (self.events)(Event::Finding(finding));
        }
        self.save_status().map(drop)
    }

    fn note(&mut self, text: String) {
        if self.shared.elapsed() - self.notes.1 > NOTE_MEMORY {
            self.notes = (HashSet::new(), self.shared.elapsed());
        }
        if self.notes.0.insert(text.clone()) {
            (self.events)(Event::Note(&text));
        }
    }

    fn tick(&mut self, is_searching: bool) -> Result<()> {
        if self.shared.elapsed() >= self.status_due {
            self.status_due = self.shared.elapsed() + STATUS_PERIOD;
            self.save_status()?;
            (self.events)(Event::Status(&self.writer.status));
        }
        if !is_searching {
            return Ok(());
        }
        self.exchange_with_afl()?;
        let (control, stop) = (&self.shared.control, &self.plan.launcher.stop);
        let explainer = self.explainer.as_mut().filter(|_| self.plan.settings.explains);
        explainer.map_or(Ok(()), |explainer| control.stopping(stop, || explainer.follow(&self.store)))
    }
}
