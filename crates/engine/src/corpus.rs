//! The inputs that the search keeps.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use asiago_program::BlockId;

use crate::cost;
use crate::coverage::Feature;
use crate::taint::Influence;
use crate::team::Duty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryId(u32);

impl EntryId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Default)]
pub struct Entry {
    pub bytes: Vec<u8>,
    /// `None` for an input that does not run clean. It is mutated, but is not stored.
    pub path: Option<u64>,
    pub work: u64,
    pub features: Vec<Feature>,
    /// Whether it was the first to take some edge, and not only to take one so many times.
    pub has_new_edge: bool,
    /// The blocks that it was the first to run.
    pub new_blocks: Vec<BlockId>,
    /// Whether, when it was found, it was among the closest to the chosen targets.
    pub is_close: bool,
    /// Whether it runs a chosen target.
    pub passes_target: bool,
    /// `None` until taint has followed its present bytes.
    pub influence: Option<Influence>,
    /// Whether it is queued for that.
    pub awaits_taint: bool,
    /// Where it differs from the input that it was made from, which is where its discovery lies.
    pub change: Option<Range<usize>>,
    /// What a mutant of it has cost of late.
    pub mutant_cost: u64,
    /// Pairs of its own bytes and what the program compared them with.
    pub operands: Vec<(Vec<u8>, Vec<u8>)>,
    /// Conditionals with an open side, each with a place that holds one of its operands.
    pub hints: Vec<(u32, u32)>,
    pub duty: Duty,
}

impl Entry {
    pub fn cost(&self) -> u64 {
        cost::of(self.work, self.bytes.len())
    }

    /// How many runs a stage that treats it once may spend on it.
    pub fn allowance(&self) -> usize {
        let (batches, fewest) = if self.has_new_edge { (16, 32) } else { (2, 8) };
        (batches * cost::BATCH / self.cost()).max(fewest) as usize
    }

    /// Of the inputs with a feature, the one with the least bulk is favoured. Any that passes a chosen target
    /// has less than those that do not.
    pub fn bulk(&self) -> f32 {
        self.cost() as f32 * (self.bytes.len() + 16) as f32 * if self.passes_target { 1e-9 } else { 1.0 }
    }

    /// Takes shorter bytes with the same path, and returns the old ones.
    fn shrink(&mut self, bytes: Vec<u8>, work: u64) -> Vec<u8> {
        let kept = difference(&self.bytes, &bytes).start;
        let removed = self.bytes.len() - bytes.len();
        // Exact if one piece was removed, and near enough for a hint otherwise.
        let moved = |at: usize| if at < kept { at } else { at.saturating_sub(removed).max(kept) };
        self.change = self.change.take().map(|change| moved(change.start)..moved(change.end));
        self.hints.iter_mut().for_each(|(_, at)| *at = moved(*at as usize) as u32);
        self.work = work;
        std::mem::replace(&mut self.bytes, bytes)
    }
}

/// The part of `new` between what it shares with `old` at either end.
pub fn difference(old: &[u8], new: &[u8]) -> Range<usize> {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tails = old[start..].iter().rev().zip(new[start..].iter().rev());
    start..new.len() - tails.take_while(|(a, b)| a == b).count()
}

/// Every run's path is looked up, and is a hash already.
#[derive(Default)]
struct PathHasher(u64);

impl Hasher for PathHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, path: u64) {
        self.0 = (self.0 ^ path).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Debug, Default)]
pub struct Corpus {
    entries: Vec<Entry>,
    by_path: HashMap<u64, EntryId, BuildHasherDefault<PathHasher>>,
    stored: usize,
    stored_bytes: usize,
}

impl Corpus {
    pub fn add(&mut self, entry: Entry) -> EntryId {
        let id = EntryId(self.entries.len() as u32);
        if let Some(path) = entry.path {
            self.by_path.insert(path, id);
            self.stored += 1;
            self.stored_bytes += entry.bytes.len();
        }
        self.entries.push(entry);
        id
    }

    /// Gives a stored entry shorter bytes with the same path, and returns the old ones.
    pub fn shrink(&mut self, id: EntryId, bytes: Vec<u8>, work: u64) -> Vec<u8> {
        self.stored_bytes -= self[id].bytes.len() - bytes.len();
        self[id].shrink(bytes, work)
    }

    /// Notes that a stored entry now takes another path.
    pub fn set_path(&mut self, id: EntryId, path: u64) {
        if let Some(old) = self[id].path.replace(path) {
            self.by_path.remove(&old);
        }
        self.by_path.insert(path, id);
    }

    pub fn with_path(&self, path: u64) -> Option<EntryId> {
        self.by_path.get(&path).copied()
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn id(&self, index: usize) -> EntryId {
        debug_assert!(index < self.entries.len());
        EntryId(index as u32)
    }

    pub fn stored_ids(&self) -> impl Iterator<Item = EntryId> {
        (0..self.entries.len() as u32).map(EntryId).filter(|&id| self[id].path.is_some())
    }

    pub fn stored(&self) -> usize {
        self.stored
    }

    pub fn stored_bytes(&self) -> usize {
        self.stored_bytes
    }
}

impl std::ops::Index<EntryId> for Corpus {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id.index()]
    }
}

impl std::ops::IndexMut<EntryId> for Corpus {
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.entries[id.index()]
    }
}
