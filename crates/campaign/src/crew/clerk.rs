//! Turns what the workers tell into the campaign's findings, status and events.

use std::collections::HashSet;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::Result;
use asiago_store::{StageStatus, Status};

use super::TICK;
use super::board::{Board, Figures, Message};
use crate::aftercare::Aftercare;
use crate::ledger::Ledger;
use crate::{Ending, Event, FuzzSettings};

const STATUS_PERIOD: Duration = Duration::from_secs(1);
/// Every worker makes the same notes. A note is not repeated within this time.
const NOTE_MEMORY: Duration = Duration::from_secs(600);

pub struct Clerk<'a> {
    board: &'a Board,
    messages: Receiver<Message>,
    settings: &'a FuzzSettings,
    /// Each worker's last status.
    statuses: Vec<Option<Status>>,
    /// What came before there was a ledger.
    early: Vec<Message>,
    notes: HashSet<String>,
    notes_since: Duration,
    working: usize,
    failure: Option<anyhow::Error>,
}

impl<'a> Clerk<'a> {
    pub fn new(board: &'a Board, messages: Receiver<Message>, settings: &'a FuzzSettings) -> Self {
        Self {
            board,
            messages,
            settings,
            statuses: vec![None; board.workers()],
            early: Vec::new(),
            notes: HashSet::new(),
            notes_since: Duration::ZERO,
            working: board.workers(),
            failure: None,
        }
    }

    /// Returns the longest time that a worker took to start.
    pub fn await_workers(&mut self) -> Result<Duration> {
        let mut start_ups = Vec::new();
        while start_ups.len() < self.working {
            match self.messages.recv()? {
                Message::Ready(start_up) => start_ups.push(start_up),
                Message::Left(Err(error)) => return Err(error),
                message => self.early.push(message),
            }
        }
        Ok(start_ups.into_iter().max().unwrap_or_default())
    }

    /// Returns when all workers have left. After an error it still stores what they have found.
    pub fn serve(&mut self, aftercare: &mut Aftercare, ledger: &mut Ledger) -> Result<()> {
        let mut status_due = STATUS_PERIOD;
        while self.working > 0 {
            if self.settings.stop_on_finding && ledger.newly_failing > 0 {
                self.board.end(Ending::Finding);
            }
            let done = if let Ok(message) = self.messages.recv_timeout(TICK) {
                self.take(message, ledger)
            } else if self.wants_aftercare() {
                aftercare.follow(ledger)
            } else {
                Ok(())
            };
            self.check(done);
            if ledger.elapsed() >= status_due {
                status_due = ledger.elapsed() + STATUS_PERIOD;
                let mut done = self.save_status(ledger);
                (ledger.events)(Event::Status(&ledger.status));
                // Among many workers, there is never a pause between messages.
                if done.is_ok() && self.wants_aftercare() {
                    done = aftercare.follow(ledger);
                }
                self.check(done);
            }
        }
        self.failure.take().map_or_else(|| self.save_status(ledger), Err)
    }

    fn wants_aftercare(&self) -> bool {
        self.settings.aftercare && self.board.ending().is_none()
    }

    fn check(&mut self, done: Result<()>) {
        if let Err(error) = done {
            self.board.end(Ending::Interrupt);
            self.failure.get_or_insert(error);
        }
    }

    fn take(&mut self, message: Message, ledger: &mut Ledger) -> Result<()> {
        match message {
            Message::Ready(_) => {}
            Message::Figures { worker, figures } => self.add(worker, *figures, ledger),
            Message::Report(report, input) => {
                // The error may say where the input is now, which must not be lost behind an earlier one.
                let has_failed = self.failure.is_some();
                let recorded = ledger.record(*report, &input);
                if recorded.inspect_err(|error| _ = has_failed.then(|| ledger.note(&format!("{error:#}"))))? {
                    self.board.publish(&ledger.status, &ledger.findings);
                }
            }
            Message::Withdraw(id) => ledger.withdraw(&id)?,
            Message::Note(text) => {
                if ledger.elapsed() - self.notes_since > NOTE_MEMORY {
                    (self.notes, self.notes_since) = (HashSet::new(), ledger.elapsed());
                }
                if self.notes.insert(text.clone()) {
                    ledger.note(&text);
                }
            }
            Message::Left(result) => {
                self.working -= 1;
                result?;
            }
        }
        Ok(())
    }

    fn add(&mut self, worker: usize, Figures { status, corpus_growth, spent }: Figures, ledger: &mut Ledger) {
        ledger.spent.add_worker(&spent, self.board.workers() as u32);
        let all = &mut ledger.status;
        all.execs += status.execs;
        all.input_bytes += status.input_bytes;
        all.shared_runs += status.shared_runs;
        all.sharing_s += status.sharing_s;
        all.corpus = all.corpus.saturating_add_signed(corpus_growth);
        self.statuses[worker] = Some(status);
    }

    /// Every worker comes to cover what any does, so the campaign's coverage is that of the one furthest on.
    pub fn save_status(&mut self, ledger: &mut Ledger) -> Result<()> {
        std::mem::take(&mut self.early).into_iter().try_for_each(|message| self.take(message, ledger))?;
        let (all, each) = (&mut ledger.status, || self.statuses.iter().flatten());
        let most = |figure: fn(&Status) -> usize| each().map(figure).max().unwrap_or(0);
        all.edges_covered = most(|status| status.edges_covered);
        all.targets_reached = most(|status| status.targets_reached);
        all.targets_pruned = most(|status| status.targets_pruned);
        all.indirect_edges = most(|status| status.indirect_edges);
        if let Some(first) = each().next().cloned() {
            (all.edges_total, all.targets_total) = (first.edges_total, first.targets_total);
            (all.reset, all.reset_why) = (first.reset, first.reset_why);
            (all.metadata, all.metadata_why) = (first.metadata, first.metadata_why);
            (all.sanitize_always, all.sanitize_lazy) = (first.sanitize_always, first.sanitize_lazy);
            (all.sanitize_why, all.stages) = (first.sanitize_why, first.stages);
        }
        for status in each().skip(1) {
            for (sum, StageStatus { runs, work, finds, .. }) in all.stages.iter_mut().zip(&status.stages) {
                (sum.runs, sum.work, sum.finds) = (sum.runs + runs, sum.work + work, sum.finds + finds);
            }
        }
        let saved = ledger.save_status();
        self.board.publish(&ledger.status, &ledger.findings);
        saved
    }
}
