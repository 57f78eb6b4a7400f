//! What one call of `asiago fuzz` on a project knows and shows, from what its members say.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use asiago_campaign::{Ending, Event, NotAimed};
use asiago_store::{Finding, Policy, State, Status};
use asiago_variant::Progress;

use super::folder::ProjectFolder;
use super::member::{Job, Message};
use super::{findings, table};
use crate::finding::headline;
use crate::screen::Screen;

/// How a program's part in this call has ended.
#[derive(Debug, Default)]
pub enum Outcome {
    #[default]
    NotRun,
    Ran {
        unjudged: Option<String>,
    },
    NotAimed(NotAimed),
    Failed(String),
}

pub struct Member {
    pub job: Job,
    pub outcome: Outcome,
    /// From its start on.
    pub status: Option<Status>,
    seeds: usize,
}

pub struct Session {
    pub folder: ProjectFolder,
    pub members: Vec<Member>,
    pub policy: Policy,
    pub interrupt: Arc<AtomicBool>,
    stops_on_finding: bool,
    has_new_failure: bool,
    /// Those of all programs, each naming its own.
    known: Vec<Finding>,
    screen: Screen,
    is_shown: bool,
    /// The edges of all members, and when they last grew.
    growth: (usize, f64),
}

impl Session {
    pub fn new(folder: ProjectFolder, jobs: Vec<Job>, policy: Policy, stops_on_finding: bool) -> Self {
        let member = |job| Member { job, outcome: Outcome::NotRun, status: None, seeds: 0 };
        // A folder that cannot be read is mended or refused by its member.
        let names = ProjectFolder::names(&folder.root);
        let known = names.iter().flat_map(|name| folder.findings_of(name).unwrap_or_default().0).collect();
        Self {
            growth: (0, folder.record.elapsed_s),
            folder,
            members: jobs.into_iter().map(member).collect(),
            policy,
            interrupt: Arc::default(),
            stops_on_finding,
            has_new_failure: false,
            known,
            screen: Screen::default(),
            is_shown: false,
        }
    }

    /// Whatever the budget has left.
    pub fn ending(&self) -> Option<Ending> {
        let is_interrupted = self.interrupt.load(Ordering::Relaxed).then_some(Ending::Interrupt);
        (self.stops_on_finding && self.has_new_failure).then_some(Ending::Finding).or(is_interrupted)
    }

    pub fn take(&mut self, number: usize, message: Message) {
        let member = &mut self.members[number];
        let name = member.job.name.clone();
        match message {
            // The live figures leave no room for a second bar.
            Message::Deriving { .. } if self.is_shown => {}
            Message::Deriving { done, total } => self.screen.show(Event::Deriving(Progress { done, total })),
            Message::Note(text) => self.note(&format!("{name}: {text}")),
            Message::Started { status, seeds } => {
                (member.status, member.seeds) = (Some(*status), seeds);
                let entry = self.folder.record.programs.entry(name).or_default();
                (entry.start, entry.error) = (self.folder.record.starts, None);
            }
            Message::Status(status) => member.status = Some(*status),
            Message::Finding { finding, was } => self.finding(name, *finding, was),
            Message::Ended { unjudged } => member.outcome = Outcome::Ran { unjudged },
            Message::NotAimed(why) => {
                let note = format!("{name} is left out: {why}");
                member.outcome = Outcome::NotAimed(why);
                self.folder.record.programs.entry(name).or_default().error = None;
                self.note(&note);
            }
            Message::Failed(why) => {
                member.outcome = Outcome::Failed(why.clone());
                self.note(&format!("{name} cannot be fuzzed: {why}"));
                self.folder.record.programs.entry(name).or_default().error = Some(why);
            }
            Message::Turns(_) | Message::Replayed { .. } => {}
        }
    }

    pub fn note(&mut self, text: &str) {
        self.screen.show(Event::Note(text));
    }

    fn finding(&mut self, name: String, sent: Finding, was: Option<State>) {
        // A part of a finding is made only when it is read.
        let stored = self.folder.findings_of(&name).map(|(stored, _)| stored).unwrap_or_default();
        let finding = stored.iter().find(|stored| stored.bug.id == sent.bug.id).cloned();
        let finding = finding.unwrap_or(Finding { programs: vec![name.clone()], ..sent });
        let is_same = |known: &&Finding| known.state == State::Open && findings::is_same(known, &finding);
        let same: Vec<_> = self.known.iter().filter(is_same).collect();
        let is_told = same.iter().any(|known| {
            known.programs != finding.programs
                && (known.confirmed, known.severity) >= (finding.confirmed, finding.severity)
        });
        let has_failed = |known: &Finding| {
            let is_own = known.programs == finding.programs && known.bug.id == finding.bug.id;
            findings::fails(&self.policy, known)
                && known.state == State::Open
                && (is_own || findings::is_same(known, &finding))
        };
        self.has_new_failure |=
            was.is_none() && findings::fails(&self.policy, &finding) && !self.known.iter().any(has_failed);

        // The others on disk are yet to be told of.
        let is_stored = |known: &Finding| stored.iter().any(|stored| stored.bug.id == known.bug.id);
        self.known.retain(|known| {
            known.programs != finding.programs || (known.bug.id != finding.bug.id && is_stored(known))
        });
        self.known.push(finding.clone());
        match was {
            Some(was) => self.screen.show(Event::Rechecked { finding: &finding, was }),
            None if is_told => {
                let headline = headline(&finding.bug.id, &finding.bug.kind, None);
                self.note(&format!("{name} also reaches {headline}"));
            }
            None => self.screen.show(Event::Finding(&finding)),
        }
    }

    /// Of the programs that have started in this call.
    pub fn statuses(&self) -> Vec<Status> {
        self.members.iter().filter_map(|member| member.status.clone()).collect()
    }

    /// Their findings, as this call has heard of them.
    fn total(&mut self) -> Status {
        let statuses = self.statuses();
        let is_here =
            |finding: &&Finding| statuses.iter().any(|status| finding.programs.contains(&status.program));
        let mut total = self
            .folder
            .total(&statuses, &findings::merge(self.known.iter().filter(is_here).cloned().collect()));
        if total.edges_covered > self.growth.0 {
            self.growth = (total.edges_covered, total.elapsed_s);
        }
        total.grown_at_s = self.growth.1;
        total
    }

    pub fn show_figures(&mut self) -> Result<()> {
        let status = &self.total();
        if status.edges_total > 0 && !std::mem::replace(&mut self.is_shown, true) {
            let seeds = self.members.iter().map(|member| member.seeds).sum();
            self.screen.show(Event::Started { status, seeds });
        }
        if self.is_shown {
            self.screen.set_table(table::rows(&self.statuses()));
            self.screen.show(Event::Status(status));
        }
        self.folder.save()
    }

    pub fn close_screen(&mut self) {
        let status = &self.total();
        // The summary has the table.
        self.screen.set_table(Vec::new());
        self.screen.show(Event::Stopped(status));
    }
}
