//! New entries that wait for a stage which treats each entry once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::corpus::{Entry, EntryId};

#[derive(Debug, Default)]
pub struct Backlog {
    /// Those closest to the chosen targets go before all others.
    close: Vec<EntryId>,
    /// These go first, and the newest of them, since it is likely to be the deepest.
    with_edge: Vec<EntryId>,
    /// These come faster than they are treated, so the cheapest goes first.
    with_count: BinaryHeap<(bool, Reverse<(u64, EntryId)>)>,
}

impl Backlog {
    pub fn push(&mut self, id: EntryId, entry: &Entry) {
        if entry.is_close && entry.has_new_edge {
            self.close.push(id)
        } else if entry.has_new_edge {
            self.with_edge.push(id)
        } else {
            self.with_count.push((entry.is_close, Reverse((entry.cost(), id))))
        }
    }

    pub fn pop(&mut self) -> Option<EntryId> {
        let with_edge = self.close.pop().or_else(|| self.with_edge.pop());
        with_edge.or_else(|| self.with_count.pop().map(|(_, Reverse((_, id)))| id))
    }

    pub fn has_close(&self) -> bool {
        !self.close.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.close.is_empty() && self.with_edge.is_empty() && self.with_count.is_empty()
    }
}
