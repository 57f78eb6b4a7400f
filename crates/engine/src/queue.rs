//! New entries that wait for a stage which treats each entry once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Entry, EntryId};

/// What decides an entry's place in a queue.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub id: EntryId,
    leads_on: bool,
    has_new_edge: bool,
    is_close: bool,
    cost: u64,
}

impl Ticket {
    pub fn new(id: EntryId, entry: &Entry) -> Self {
        Self {
            id,
            leads_on: entry.leads_on,
            has_new_edge: entry.has_new_edge,
            is_close: entry.is_close,
            cost: entry.cost(),
        }
    }
}

/// Entries that lead on to the chosen targets go first, then those with a new edge, and of each kind the closest.
#[derive(Default)]
pub struct EntryQueue {
    heap: BinaryHeap<(bool, bool, bool, u64, Reverse<EntryId>)>,
    pushed: u64,
}

impl EntryQueue {
    pub fn push(&mut self, Ticket { id, leads_on, has_new_edge, is_close, cost }: Ticket) {
        self.pushed += 1;
        // The newest edge is likely to be the deepest. New counts come faster than they are treated, so of those
        // the cheapest goes first.
        let priority = if has_new_edge { self.pushed } else { !cost };
        self.heap.push((leads_on, has_new_edge, is_close, priority, Reverse(id)));
    }

    pub fn pop(&mut self) -> Option<EntryId> {
        self.heap.pop().map(|(.., Reverse(id))| id)
    }

    /// Whether the next entry has a new edge, or leads on.
    pub fn has_progress(&self) -> bool {
        matches!(self.heap.peek(), Some((true, ..) | (_, true, ..)))
    }

    pub fn has_leading(&self) -> bool {
        matches!(self.heap.peek(), Some((true, ..)))
    }

    pub fn is_empty(&self) -> bool {
        self.heap.is_empty()
    }
}
