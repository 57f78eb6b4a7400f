//! What keeps several engines on one program from doing the same work.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use asiago_program::Program;

/// One of `seats` equal parts of anything that can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub seat: u32,
    pub seats: u32,
}

impl Default for Share {
    fn default() -> Self {
        Self { seat: 0, seats: 1 }
    }
}

impl Share {
    pub(crate) fn holds(self, item: impl Hash) -> bool {
        self.seats <= 1 || {
            let mut hasher = DefaultHasher::new();
            item.hash(&mut hasher);
            ((hasher.finish() >> 32) * u64::from(self.seats)) >> 32 == u64::from(self.seat)
        }
    }
}

/// A small number for each block, which only grows.
#[derive(Debug)]
pub(crate) struct Tally(Box<[AtomicU8]>);

impl Tally {
    /// Counts one more unless the block has `most`, and returns how many it had.
    pub fn take(&self, block: u32, most: u8) -> Option<u8> {
        let more = |count: u8| (count < most).then(|| count + 1);
        self.0[block as usize].fetch_update(Ordering::Relaxed, Ordering::Relaxed, more).ok()
    }
}

/// What any engine of a team has taken up, so that the team spends on a block what one engine would.
#[derive(Debug)]
pub struct Claims {
    pub(crate) conditionals: Tally,
    pub(crate) calls: Tally,
}

impl Claims {
    pub fn new(program: &Program) -> Self {
        let tally = || Tally(program.blocks.iter().map(|_| AtomicU8::new(0)).collect());
        Self { conditionals: tally(), calls: tally() }
    }

    /// For when an engine is lost, and its queues with it.
    pub fn release(&self) {
        for tally in [&self.conditionals, &self.calls] {
            tally.0.iter().for_each(|count| count.store(0, Ordering::Relaxed));
        }
    }
}

#[derive(Clone, Debug)]
pub struct Team {
    pub claims: Arc<Claims>,
    /// Every engine loads all seeds, and sees to this share of them.
    pub seeds: Share,
}

/// Who found an input that the engine is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finder {
    /// An engine of the same team, which keeps its corpus in the same place.
    Teammate,
    OtherMachine,
    /// Another fuzzer or another kind of search, which leaves all work on the input to this engine.
    Outsider,
}

/// What an engine does for an entry besides mutating it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// It solves from the entry, and keeps the stored copy short.
    #[default]
    Own,
    /// It only solves from it.
    Leased,
    Foreign,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_a_fair_partition() {
        let mut counts = [0; 7];
        for item in 0..7000_u32 {
            let holders: Vec<_> = (0..7).filter(|&seat| Share { seat, seats: 7 }.holds(item)).collect();
            assert_eq!(holders.len(), 1);
            counts[holders[0] as usize] += 1;
        }
        assert!(counts.iter().all(|count| (850..1150).contains(count)), "{counts:?}");
    }
}
