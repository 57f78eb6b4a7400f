//! New entries that wait for a stage which treats each entry once.

use crate::corpus::EntryId;

/// Entries with a new edge go first. Among equals the newest does, since it is likely to be the deepest.
#[derive(Debug, Default)]
pub struct Backlog {
    with_edge: Vec<EntryId>,
    with_count: Vec<EntryId>,
}

impl Backlog {
    pub fn push(&mut self, id: EntryId, new_edges: usize) {
        if new_edges > 0 { &mut self.with_edge } else { &mut self.with_count }.push(id);
    }

    pub fn pop(&mut self) -> Option<EntryId> {
        self.with_edge.pop().or_else(|| self.with_count.pop())
    }

    pub fn is_empty(&self) -> bool {
        self.with_edge.is_empty() && self.with_count.is_empty()
    }
}
