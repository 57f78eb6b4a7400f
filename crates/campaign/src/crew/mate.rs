//! What one worker tells the others, the clerk and the fleet.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use asiago_exec::Call;
use asiago_store::{Finding, Status};
use asiago_triage::{Report, same_bug};

use super::board::{Board, Figures, Message, News, Post};
use crate::Ending;
use crate::advice::Spent;
use crate::ledger::Ledger;

/// Whose inputs a worker is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Search,
    /// The seeds, for all workers.
    Load,
    /// What another worker has counted and stored.
    CatchUp,
    Import,
}

pub(crate) struct Mate {
    board: Arc<Board>,
    index: usize,
    pub(super) task: Task,
    /// Stored and not yet told of, each with whether it is news to the fleet.
    stored: Vec<(Arc<[u8]>, bool)>,
    was_last_new: bool,
    pub(super) calls: HashSet<(u32, u32)>,
    /// As the clerk last heard them.
    corpus: usize,
    spent: Spent,
}

impl Mate {
    pub(super) fn new(board: &Arc<Board>, index: usize, corpus: usize) -> Self {
        let (board, task) = (Arc::clone(board), Task::Search);
        Self {
            board,
            index,
            task,
            stored: Vec::new(),
            was_last_new: false,
            calls: HashSet::new(),
            corpus,
            spent: Spent::default(),
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.board.ending()
    }

    pub fn counts_runs(&self) -> bool {
        matches!(self.task, Task::Search | Task::Load)
    }

    pub fn stores(&self) -> bool {
        self.task != Task::CatchUp
    }

    pub fn take_runs(&self, wanted: u64) -> u64 {
        if self.counts_runs() { self.board.take_runs(wanted) } else { wanted }
    }

    pub fn stored(&mut self, input: &[u8], is_new: bool) {
        self.was_last_new = is_new;
        self.stored.extend(is_new.then(|| (input.into(), self.task != Task::Import)));
    }

    /// The input that was last stored only replaces a longer one, which is not worth every machine's time.
    pub fn shortened(&mut self) {
        if let Some((_, is_news)) = self.stored.last_mut().filter(|_| self.was_last_new) {
            *is_news = false;
        }
    }

    pub(super) fn announce(&mut self) {
        for (input, is_news) in self.stored.drain(..) {
            if is_news {
                self.board.tell_fleet(News::Input(Arc::clone(&input)));
            }
            if self.task != Task::Load {
                self.board.post_to_all(Some(self.index), &Post::Input(input));
            }
        }
    }

    pub fn saw_calls(&mut self, calls: &[Call]) {
        let new: Arc<[Call]> =
            calls.iter().copied().filter(|call| self.calls.insert((call.block, call.callee))).collect();
        if !new.is_empty() {
            self.board.post_to_all(Some(self.index), &Post::Calls(Arc::clone(&new)));
            self.board.tell_fleet(News::Calls(new));
        }
    }

    /// Hands the worker's figures to the clerk, and returns the campaign's findings.
    pub fn exchange(&mut self, status: &mut Status, spent: Spent) -> Vec<Finding> {
        let figures = Box::new(Figures {
            status: status.clone(),
            corpus_growth: status.corpus as isize
                - std::mem::replace(&mut self.corpus, status.corpus) as isize,
            spent: spent.since(&std::mem::replace(&mut self.spent, spent)),
        });
        (status.execs, status.input_bytes, status.shared_runs, status.sharing_s) = (0, 0, 0, 0.0);
        self.board.tell(Message::Figures { worker: self.index, figures });
        self.board.published().1.clone()
    }

    pub fn withdraw(&self, id: &str) {
        self.board.tell(Message::Withdraw(id.into()));
    }
}

impl Ledger<'_> {
    /// Leaves a report to the clerk, and returns whether its bug seems new.
    pub(crate) fn pass_on(&mut self, report: Report, input: &[u8]) -> Result<bool> {
        // The finding is to carry the count of runs so far.
        self.save_status()?;
        let is_new = !self.confirmed().any(|known| same_bug(known, &report.bug));
        self.newly_confirmed += usize::from(is_new && report.bug.confirmed_by.is_some());
        if let Some(mate) = self.mate.as_ref().filter(|_| is_new) {
            mate.board.tell(Message::Report(Box::new(report), input.to_vec()));
        }
        Ok(is_new)
    }
}
