//! Entries with nothing new about the chosen targets, which the stages hear of late and a few at a time.

use std::collections::{BTreeMap, BTreeSet};

use crate::{EntryId, Event, cost};

/// The work between two entries. Treating one takes a small part of that.
const PAUSE: u64 = 32 * cost::BATCH;
/// The same once the search has stalled, since what seemed unrelated may then be the key.
const STALLED_PAUSE: u64 = PAUSE / 8;
/// It has stalled if the last three quarters of its work, and at least this much, have brought no related edge.
const PATIENCE: u64 = 8 * PAUSE;

#[derive(Default)]
pub struct Deferred {
    events: BTreeMap<EntryId, Vec<Event>>,
    /// Those with a new edge come first.
    queue: BTreeSet<(bool, EntryId)>,
    has_progressed: bool,
    progressed_at: u64,
    released_at: u64,
}

impl Deferred {
    pub fn add(&mut self, id: EntryId, has_new_edge: bool) {
        self.events.insert(id, Vec::new());
        self.queue.insert((!has_new_edge, id));
    }

    pub fn holds(&self, id: EntryId) -> bool {
        self.events.contains_key(&id)
    }

    pub fn note_progress(&mut self) {
        self.has_progressed = true;
    }

    /// Keeps back the events of deferred entries, and adds those of one whose time has come.
    pub fn exchange(&mut self, events: Vec<Event>, now: u64) -> Vec<Event> {
        let mut passed = Vec::new();
        for event in events {
            let (Event::Found { ticket, .. } | Event::NeedsTaint(ticket)) = &event else {
                passed.push(event);
                continue;
            };
            match self.events.get_mut(&ticket.id) {
                Some(held)
                    if held
                        .iter()
                        .any(|one| std::mem::discriminant(one) == std::mem::discriminant(&event)) => {}
                Some(held) => held.push(event),
                None => passed.push(event),
            }
        }
        if std::mem::take(&mut self.has_progressed) {
            self.progressed_at = now;
        }
        let has_stalled = now - self.progressed_at > PATIENCE.max(3 * self.progressed_at);
        if now >= self.released_at + if has_stalled { STALLED_PAUSE } else { PAUSE }
            && let Some((_, id)) = self.queue.pop_first()
        {
            self.released_at = now;
            passed.extend(self.events.remove(&id).into_iter().flatten());
        }
        passed
    }
}
