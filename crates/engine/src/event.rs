//! What the search tells its stages, none of which knows another.

use std::collections::BTreeMap;
use std::sync::Arc;

use asiago_batch::{Taint, TaintedComparison};
use asiago_program::BlockId;

use crate::annotations::Selector;
use crate::{EntryId, Item, Rank, Ticket};

pub enum Event {
    /// An input has entered the corpus.
    Found {
        ticket: Ticket,
        is_worth_tracing: bool,
    },
    /// An entry is the first to reach an open conditional. Only with guidance.
    Reached(Item<EntryId>, Option<Rank>),
    /// An entry has shorter bytes with the same path.
    Shortened {
        id: EntryId,
        has_lost_lengths: bool,
    },
    NeedsTaint(Ticket),
    /// `deciding` has, for each open conditional, one execution of the comparison that decides it.
    Tainted {
        seed: Arc<Seed>,
        taint: Taint,
        deciding: BTreeMap<BlockId, TaintedComparison>,
    },
    DistancesChanged,
    PruningChanged,
    /// Entries may take other paths than they did.
    WarmUpChanged,
}

/// An entry as it was when taint followed it. The entry itself may be shortened later.
pub struct Seed {
    pub entry: EntryId,
    pub input: Vec<u8>,
    pub selectors: Vec<Selector>,
}
