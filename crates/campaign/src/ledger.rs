//! What the campaign has to show: it is written to the store, and told as events.

use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_store::{Bug, Finding, Status, Store};
use asiago_triage::{Report, same_bug};

use crate::{Event, Events};

pub(crate) struct Ledger<'a> {
    pub store: Store,
    pub status: Status,
    pub findings: Vec<Finding>,
    pub events: &'a mut Events<'a>,
    /// How many findings this call has confirmed.
    pub newly_confirmed: usize,
    started: Instant,
    earlier_s: f64,
}

impl<'a> Ledger<'a> {
    /// Campaign time runs from now.
    pub fn new(store: Store, status: Status, findings: Vec<Finding>, events: &'a mut Events<'a>) -> Self {
        let earlier_s = status.elapsed_s;
        Self { store, status, findings, events, newly_confirmed: 0, started: Instant::now(), earlier_s }
    }

    /// Of this call.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn campaign_time(&self) -> f64 {
        self.earlier_s + self.elapsed().as_secs_f64()
    }

    pub fn note(&mut self, text: &str) {
        (self.events)(Event::Note(text));
    }

    pub fn save_status(&mut self) -> Result<()> {
        self.status.elapsed_s = self.campaign_time();
        self.status.findings = self.findings.len();
        self.status.findings_confirmed = self.confirmed().count();
        self.store.save_status(&self.status)
    }

    pub fn confirmed(&self) -> impl Iterator<Item = &Bug> {
        self.findings.iter().filter(|finding| finding.confirmed).map(|finding| &finding.bug)
    }

    /// Stores a report unless its bug is known as well or better. Returns whether it was stored.
    pub fn record(&mut self, report: Report, input: &[u8]) -> Result<bool> {
        let Report { mut bug, text } = report;
        let is_confirmed = bug.confirmed_by.is_some();
        let known = self.findings.iter().position(|finding| same_bug(&finding.bug, &bug));
        if let Some(index) = known {
            if self.findings[index].confirmed || !is_confirmed {
                return Ok(false);
            }
            bug.id = self.findings.remove(index).bug.id;
        }
        let finding = self.store.save_finding(bug, input, &text, self.campaign_time(), self.status.execs)?;
        (self.events)(Event::Finding(&finding));
        self.findings.push(finding);
        self.newly_confirmed += usize::from(is_confirmed);
        self.save_status()?;
        Ok(true)
    }

    /// Drops an unconfirmed finding whose site has since been confirmed under another name.
    pub fn withdraw(&mut self, id: &str) -> Result<()> {
        if let Some(index) = self.findings.iter().position(|old| old.bug.id == id && !old.confirmed) {
            self.store.remove_finding(id)?;
            self.findings.remove(index);
        }
        Ok(())
    }
}
