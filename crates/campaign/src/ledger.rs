//! What the campaign has to show: it is written to the store, and told as events.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use asiago_store::{Bug, Finding, ID_DIGITS, Sighting, State, Status, Store, sha1};
use asiago_triage::{Report, explains, same_bug};

use crate::advice::{self, Spent};
use crate::crew::Mate;
use crate::recheck::Shown;
use crate::terms::Terms;
use crate::{Event, Events, disk};

/// The history gains a line each second at first, and later this many for each time that it grows e-fold.
const HISTORY_DENSITY: f64 = 100.0;

pub(crate) struct Ledger<'a> {
    pub store: Store,
    pub status: Status,
    pub findings: Vec<Finding>,
    pub terms: Terms,
    pub events: &'a mut Events<'a>,
    /// How many findings this call has confirmed, and how many of those set the exit code.
    pub newly_confirmed: usize,
    pub newly_failing: usize,
    pub spent: Spent,
    /// Advice that a survey has given.
    pub warnings: Vec<&'static str>,
    /// In one worker's ledger of several: findings and figures are passed on, and `findings` is a copy.
    pub mate: Option<Mate>,
    started: Instant,
    earlier_s: f64,
    history_due_s: f64,
    edges_covered: usize,
}

impl<'a> Ledger<'a> {
    /// Campaign time runs from now.
    pub fn new(
        store: Store,
        status: Status,
        findings: Vec<Finding>,
        terms: Terms,
        events: &'a mut Events<'a>,
    ) -> Self {
        Self {
            earlier_s: status.elapsed_s,
            edges_covered: status.edges_covered,
            store,
            status,
            findings,
            terms,
            events,
            newly_confirmed: 0,
            newly_failing: 0,
            spent: Spent::default(),
            warnings: Vec::new(),
            mate: None,
            started: Instant::now(),
            history_due_s: 0.0,
        }
    }

    /// Of this call.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn campaign_time(&self) -> f64 {
        self.earlier_s + self.elapsed().as_secs_f64()
    }

    pub fn note(&mut self, text: &str) {
        (self.events)(Event::Note(text));
    }

    pub fn save_status(&mut self) -> Result<()> {
        if let Some(mate) = &mut self.mate {
            self.findings = mate.exchange(&mut self.status, self.spent);
            return Ok(());
        }
        let (now_s, elapsed) = (self.campaign_time(), self.elapsed());
        let status = &mut self.status;
        status.elapsed_s = now_s;
        status.count_findings(&self.findings);
        status.findings_failing =
            self.findings.iter().filter(|finding| self.terms.policy.fails(finding)).count();
        if std::mem::replace(&mut self.edges_covered, status.edges_covered) != status.edges_covered {
            status.grown_at_s = now_s;
        }
        status.activities = advice::activities(status, self.spent, elapsed);
        status.advice = self
            .warnings
            .iter()
            .copied()
            .chain(advice::on_progress(status, elapsed))
            .map(String::from)
            .collect();
        if now_s >= self.history_due_s {
            self.history_due_s = now_s + (now_s / HISTORY_DENSITY).max(0.5);
            self.store.append_history(&status.sample())?;
        }
        self.store.save_status(status)
    }

    /// The bugs of the confirmed findings that are not fixed.
    pub fn confirmed(&self) -> impl Iterator<Item = &Bug> {
        self.findings.iter().filter(|finding| is_live(finding)).map(|finding| &finding.bug)
    }

    /// Records the reports of one run, with a bug that two sanitizers saw under its graver name at once.
    pub fn record_all(&mut self, reports: Vec<Report>, input: &[u8]) -> Result<()> {
        let bugs: Vec<_> = reports.iter().map(|report| report.bug.clone()).collect();
        let (lesser, own): (Vec<_>, Vec<_>) =
            reports.into_iter().partition(|report| bugs.iter().any(|bug| explains(bug, &report.bug)));
        own.into_iter().chain(lesser).try_for_each(|report| self.record(report, input).map(drop))
    }

    /// Stores a report unless its bug is known as well or better. Returns whether it was stored.
    pub fn record(&mut self, report: Report, input: &[u8]) -> Result<bool> {
        if self.mate.is_some() {
            return self.pass_on(report, input);
        }
        let Report { mut bug, text } = report;
        let is_confirmed = bug.confirmed_by.is_some();
        if self.confirmed().any(|known| same_bug(known, &bug)) {
            return Ok(false);
        }
        if let Some(graver) = self.findings.iter().find(|known| is_live(known) && explains(&known.bug, &bug))
        {
            if is_confirmed && !graver.ids().any(|id| id == bug.id) {
                self.change(&graver.bug.id.clone(), |graver| graver.also.push(Sighting::of(bug)))?;
            }
            return Ok(false);
        }
        let id = match self.findings.iter().position(|known| same_bug(&known.bug, &bug)) {
            Some(_) if !is_confirmed => return Ok(false),
            Some(index) => self.findings.remove(index).bug.id,
            None => self.unused_id(&bug.id),
        };
        rename(&mut bug, id);
        let is_lesser =
            |known: &mut Finding| is_confirmed && known.state == State::Open && explains(&bug, &known.bug);
        let lesser: Vec<_> =
            self.findings.extract_if(.., is_lesser).map(|known| Sighting::of(known.bug)).collect();

        let saved = self.store.save_finding(bug, input, &text, self.campaign_time(), self.status.execs);
        let mut finding = saved.map_err(|error| disk::rescue(error, input))?;
        finding.also = lesser;
        self.terms.stamp(&mut finding);
        self.store.update_finding(&mut finding)?;
        finding.also.iter().try_for_each(|lesser| self.store.remove_finding(&lesser.id))?;
        (self.events)(Event::Finding(&finding));
        self.newly_confirmed += usize::from(is_confirmed);
        self.newly_failing += usize::from(self.terms.policy.fails(&finding));
        self.findings.push(finding);
        self.save_status()?;
        Ok(true)
    }

    /// After an edit, a new bug can have the id that an older finding got from its line.
    fn unused_id(&self, wanted: &str) -> String {
        let mut id = wanted.to_owned();
        while self.findings.iter().any(|known| known.bug.id == id) {
            id = sha1(id.as_bytes())[..ID_DIGITS].into();
        }
        id
    }

    /// Notes what this build makes of a stored finding, and returns the finding.
    pub fn restate(&mut self, id: &str, shown: Option<Shown>) -> Result<Finding> {
        let finding =
            self.findings.iter_mut().find(|known| known.bug.id == id).context("a finding has gone")?;
        let was_fixed = finding.state == State::Fixed;
        finding.state = if shown.is_some() { State::Open } else { State::Fixed };
        if let Some((Report { mut bug, text }, input)) = shown {
            if fs::read(&finding.input).ok().as_ref() != Some(&input) {
                self.store.replace_input(id, &input)?;
                finding.analysis = None;
            }
            self.store.replace_report(id, &text)?;
            rename(&mut bug, id.into());
            finding.bug = bug;
        }
        finding.also.retain(|_| finding.state == State::Open);
        self.terms.stamp(finding);
        self.store.update_finding(finding)?;
        self.newly_failing += usize::from(was_fixed && self.terms.policy.fails(finding));
        Ok(finding.clone())
    }

    /// Gives a finding a smaller input, and the report on that.
    pub fn shrink(&mut self, id: &str, Report { mut bug, text }: Report, input: &[u8]) -> Result<()> {
        self.store.replace_input(id, input)?;
        self.store.replace_report(id, &text)?;
        rename(&mut bug, id.into());
        self.change(id, |finding| finding.bug = bug)
    }

    pub fn change(&mut self, id: &str, change: impl FnOnce(&mut Finding)) -> Result<()> {
        let Some(finding) = self.findings.iter_mut().find(|known| known.bug.id == id) else { return Ok(()) };
        change(finding);
        self.store.update_finding(finding)
    }

    /// Marks the stored findings as accepted or not.
    pub fn apply_policy(&mut self) -> Result<()> {
        for finding in &mut self.findings {
            if finding.accepted != self.terms.policy.accepts(&finding.bug) {
                finding.accepted = !finding.accepted;
                self.store.update_finding(finding)?;
            }
        }
        self.save_status()
    }

    /// Drops an unconfirmed finding whose site has since been confirmed under another name.
    pub fn withdraw(&mut self, id: &str) -> Result<()> {
        if let Some(mate) = &self.mate {
            mate.withdraw(id);
            return Ok(());
        }
        if let Some(index) = self.findings.iter().position(|old| old.bug.key() == id && !old.confirmed) {
            self.store.remove_finding(&self.findings.remove(index).bug.id)?;
        }
        Ok(())
    }
}

fn is_live(finding: &Finding) -> bool {
    finding.confirmed && finding.state == State::Open
}

/// A finding keeps its id for good, and remembers the one that this build gives its bug.
fn rename(bug: &mut Bug, id: String) {
    let fresh = std::mem::replace(&mut bug.id, id);
    bug.alias = (fresh != bug.id).then_some(fresh);
}
