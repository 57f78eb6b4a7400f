//! The inputs that the search keeps.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use asiago_program::BlockId;

use crate::annotations::Annotations;
use crate::secondary::Secondaries;
use crate::{Edit, Feature, Ownership, Secondary, cost, edit};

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
    /// `None` for an entry that is not stored: one that does not run clean, or a secondary one.
    pub path: Option<u64>,
    pub work: u64,
    pub features: Vec<Feature>,
    /// What it is kept for, if it has no feature of its own.
    pub secondary: Option<Secondary>,
    /// The counters of data, with their counts, that it was the first to show.
    pub new_data: Vec<(u32, u32)>,
    /// Whether it was the first to take some edge, and not only to take one so many times.
    pub has_new_edge: bool,
    /// The blocks that it was the first to run.
    pub new_blocks: Vec<BlockId>,
    /// Whether, when it was found, it was among the closest to the chosen targets.
    pub is_close: bool,
    /// Whether it came closer than any before, or was the first on a way to them or to what they depend on.
    pub leads_on: bool,
    /// Whether it runs a chosen target.
    pub passes_target: bool,
    pub annotations: Annotations,
    /// What a mutant of it has cost of late.
    pub mutant_cost: u64,
    /// Pairs of its own bytes and what the program compared them with.
    pub operands: Vec<(Vec<u8>, Vec<u8>)>,
    pub ownership: Ownership,
}

impl Entry {
    pub fn is_unclean(&self) -> bool {
        self.path.is_none() && self.secondary.is_none()
    }

    pub fn cost(&self) -> u64 {
        cost::of(self.work, self.bytes.len())
    }

    /// How many runs a stage that treats it once may spend on it.
    pub fn allowance(&self) -> usize {
        let (batches, fewest) = if self.has_new_edge { (16, 32) } else { (2, 8) };
        (batches * cost::BATCH / self.cost()).max(fewest) as usize
    }

    /// Of the inputs with a feature, the one with the least penalty is favoured. Any that passes a chosen target
    /// has less than those that do not.
    pub fn penalty(&self) -> f32 {
        self.cost() as f32 * (self.bytes.len() + 16) as f32 * if self.passes_target { 1e-9 } else { 1.0 }
    }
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
    pub secondaries: Secondaries,
    stored: usize,
    stored_bytes: usize,
}

impl Corpus {
    pub fn add(&mut self, entry: Entry) -> EntryId {
        let id = EntryId(self.entries.len() as u32);
        if let Some(path) = entry.path {
            self.by_path.extend(entry.secondary.is_none().then_some((path, id)));
            self.stored += 1;
            self.stored_bytes += entry.bytes.len();
        }
        self.secondaries.note(id, &entry);
        self.entries.push(entry);
        id
    }

    /// Shortens a stored entry by edits that leave its path as it is, and returns the old bytes.
    pub fn shrink(&mut self, id: EntryId, edits: &[Edit], work: u64) -> Vec<u8> {
        let entry = &mut self.entries[id.index()];
        let bytes = edit::apply(edits, &entry.bytes);
        self.stored_bytes -= entry.bytes.len() - bytes.len();
        (entry.annotations, entry.work) = (entry.annotations.on_same_path(edits), work);
        std::mem::replace(&mut entry.bytes, bytes)
    }

    /// Notes that a stored entry now takes another path.
    pub fn set_path(&mut self, id: EntryId, path: u64) {
        let old = self[id].path.replace(path);
        if self[id].secondary.is_none() {
            old.and_then(|old| self.by_path.remove(&old));
            self.by_path.insert(path, id);
        }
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
