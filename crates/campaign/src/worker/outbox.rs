//! What one worker tells the others and the fleet.

use std::collections::HashSet;
use std::sync::Arc;

use asiago_exec::Call;

use crate::shared::{News, Post, Shared};

/// Whose inputs a worker is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Search,
    /// The seeds, for all workers.
    Load,
    /// Its own corpus, after the warm-up has changed.
    Remeasure,
    /// What another worker has counted and stored.
    CatchUp,
    /// What another machine has found.
    Import,
}

impl Task {
    pub fn counts_runs(self) -> bool {
        !matches!(self, Self::CatchUp | Self::Import)
    }
}

pub(super) struct Outbox<'a> {
    shared: &'a Shared,
    index: usize,
    pub task: Task,
    /// Stored and not yet told of, each with whether it is news to the fleet.
    stored: Vec<(Arc<[u8]>, bool)>,
    was_last_new: bool,
    calls: HashSet<(u32, u32)>,
}

impl<'a> Outbox<'a> {
    pub fn new(shared: &'a Shared, index: usize) -> Self {
        Self {
            shared,
            index,
            task: Task::Search,
            stored: Vec::new(),
            was_last_new: false,
            calls: HashSet::new(),
        }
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

    pub fn send(&mut self) {
        for (input, is_news) in self.stored.drain(..) {
            if is_news {
                self.shared.tell_fleet(News::Input(Arc::clone(&input)));
            }
            if self.task != Task::Load {
                self.shared.post_to_all(Some(self.index), &Post::Input(input));
            }
        }
    }

    /// Returns those that it did not know.
    pub fn know_calls(&mut self, calls: &[Call]) -> Arc<[Call]> {
        calls.iter().copied().filter(|call| self.calls.insert((call.block, call.callee))).collect()
    }

    pub fn saw_calls(&mut self, calls: &[Call]) {
        let new = self.know_calls(calls);
        if !new.is_empty() {
            self.shared.post_to_all(Some(self.index), &Post::Calls(Arc::clone(&new)));
            self.shared.tell_fleet(News::Calls(new));
        }
    }
}
