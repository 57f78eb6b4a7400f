//! Entries that cover no new feature, and are kept for a weaker sign of progress.
//!
//! Such signs are many, so each kind has a cap on its share of the corpus. These entries are nobody's favourite:
//! the stage that wants them decides how much they are mutated, and others only take pieces from them.

use crate::{Corpus, Entry, EntryId, Search, cost};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secondary {
    /// A new value of a table, or a new count of one of the harness's own counters.
    Data,
    /// A new pair of an indirect call and its callee.
    Call,
    /// The least margin of some check.
    Margin,
}

impl Secondary {
    /// How many it may have in memory alone, beside so many entries with features.
    fn cap(self, primary: usize) -> usize {
        match self {
            Self::Data => 512 + primary / 4,
            Self::Call => 64 + primary / 8,
            Self::Margin => 16 + primary / 8,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    InMemory,
    Stored,
    /// An entry with features that shows the sign as well. It takes turns, and counts toward no cap.
    Primary,
}

#[derive(Debug)]
struct Member {
    id: EntryId,
    kind: Secondary,
    role: Role,
    turns: u32,
}

#[derive(Debug, Default)]
pub struct Secondaries {
    /// The newest is last.
    members: Vec<Member>,
}

impl Secondaries {
    pub fn note(&mut self, id: EntryId, entry: &Entry) {
        let (kind, role) = match (entry.secondary, entry.path) {
            (Some(kind), None) => (kind, Role::InMemory),
            (Some(kind), Some(_)) => (kind, Role::Stored),
            (None, _) if entry.new_data.is_empty() => return,
            (None, _) => (Secondary::Data, Role::Primary),
        };
        self.members.push(Member { id, kind, role, turns: 0 });
    }

    /// Gives a turn to the newest of those that have had the fewest, and says how many it had before.
    pub fn next(&mut self, kind: Secondary) -> Option<(EntryId, u32)> {
        let members = self.members.iter_mut().rev().filter(|member| member.kind == kind);
        let member = members.min_by_key(|member| member.turns)?;
        member.turns += 1;
        Some((member.id, member.turns - 1))
    }

    fn unstored(&self, kind: Secondary) -> impl DoubleEndedIterator<Item = &Member> {
        self.members.iter().filter(move |member| member.kind == kind && member.role == Role::InMemory)
    }

    fn stored(&self) -> usize {
        self.members.iter().filter(|member| member.role == Role::Stored).count()
    }
}

impl Corpus {
    pub fn has_room(&self, kind: Secondary) -> bool {
        self.secondaries.unstored(kind).count() < kind.cap(self.stored() - self.secondaries.stored())
    }

    /// Beyond a few, secondary entries are at most a quarter of the stored ones.
    pub fn may_store_secondary(&self) -> bool {
        self.secondaries.stored() < 48 + self.stored() / 4
    }
}

impl Search {
    /// Keeps an input that has run clean in memory: in the place of another that was kept so, or else if there is room.
    pub fn keep(
        &mut self,
        kind: Secondary,
        input: &[u8],
        work: u64,
        parent: impl Into<Option<EntryId>>,
        in_place_of: Option<EntryId>,
    ) -> Option<EntryId> {
        let inherit = |parent: &Entry| parent.annotations.on_new_path(&parent.bytes, input, None);
        let entry = Entry {
            bytes: input.to_vec(),
            work,
            secondary: Some(kind),
            annotations: parent.into().map(|parent| inherit(&self.corpus[parent])).unwrap_or_default(),
            mutant_cost: cost::of(work, input.len()),
            ..Entry::default()
        };
        let Some(id) = in_place_of else { return self.corpus.has_room(kind).then(|| self.corpus.add(entry)) };
        self.corpus.secondaries.members.retain(|member| member.id != id);
        self.corpus.secondaries.note(id, &entry);
        self.corpus[id] = entry;
        Some(id)
    }

    /// The same. If there is no room, the one that has had the most turns gives way.
    pub fn keep_newest(&mut self, kind: Secondary, input: &[u8], work: u64, parent: Option<EntryId>) {
        let spent = self.corpus.secondaries.unstored(kind).rev().max_by_key(|member| member.turns);
        let in_place_of = spent.map(|member| member.id).filter(|_| !self.corpus.has_room(kind));
        self.keep(kind, input, work, parent, in_place_of);
    }
}
