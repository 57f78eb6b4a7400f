//! New entries that wait for a stage which treats each entry once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::corpus::{Entry, EntryId};

#[derive(Debug, Default)]
pub struct Backlog {
    /// These go first, and the newest of them, since it is likely to be the deepest.
    with_edge: Vec<EntryId>,
    /// These come faster than they are treated, so the cheapest goes first.
    with_count: BinaryHeap<Reverse<(u64, EntryId)>>,
}

impl Backlog {
    pub fn push(&mut self, id: EntryId, entry: &Entry) {
        if entry.has_new_edge {
            self.with_edge.push(id)
        } else {
            self.with_count.push(Reverse((entry.cost(), id)))
        }
    }

    pub fn pop(&mut self) -> Option<EntryId> {
        self.with_edge.pop().or_else(|| self.with_count.pop().map(|Reverse((_, id))| id))
    }

    pub fn is_empty(&self) -> bool {
        self.with_edge.is_empty() && self.with_count.is_empty()
    }
}
