//! Turns the units' own numbers into the program's ids.
//!
//! Groups follow each other in the order in which the link first meets them. The link of each variant
//! and the description all come here, and that is what makes their ids agree.

use std::collections::HashSet;

use asiago_variant::Digest;

use crate::passes::Group;

#[derive(Default)]
pub struct Layout {
    placed: HashSet<Digest>,
    pub blocks: u32,
    pub counters: u32,
    slots: u32,
}

/// The ids of a group's first block and first counter, and its first slot among all slots.
#[derive(Clone, Copy)]
pub struct Place {
    pub block: u32,
    pub counter: u32,
    pub slot: u32,
}

impl Layout {
    /// None if an earlier unit had the group.
    pub fn place(&mut self, group: &Group) -> Option<Place> {
        self.placed.insert(group.key).then(|| {
            let place = Place { block: self.blocks, counter: self.counters, slot: self.slots };
            self.blocks += group.blocks;
            self.counters += group.counters;
            self.slots += group.slots;
            place
        })
    }

    /// The counters that are the slots of tables, once all groups are placed. They follow those of the edges.
    pub fn slots(&self) -> std::ops::Range<u32> {
        let first = self.counters.next_multiple_of(asiago_abi::COUNTER_GROUP as u32);
        first..first + self.slots
    }
}
