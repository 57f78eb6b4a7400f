//! The one way in which an input enters the corpus, or takes the place of a longer entry.

use anyhow::Result;
use asiago_batch::{Run, Status};
use asiago_program::EdgeId;
use asiago_structure::{Draft, Layout};

use super::Search;
use crate::{
    Edit, Entry, EntryId, Event, Feature, Finder, Item, Ownership, Part, Runner, Secondary, StageId, Ticket,
    cost, mending,
};

impl Search {
    pub(super) fn admit(
        &mut self,
        runner: &mut dyn Runner,
        input: &[u8],
        run: &Run,
        coverage: &asiago_batch::Coverage,
        parent: Option<EntryId>,
        layout: Option<Layout>,
    ) -> Result<()> {
        let (hits, mut new_data) = (&coverage.hits[..], coverage.data.clone());
        let tables_end = self.program.tables_end;
        new_data.retain(|&(counter, _)| counter >= tables_end || self.has(Part::DataCoverage));
        let secondary = coverage.is_only_data.then_some(Secondary::Data);
        if secondary.is_some() && new_data.is_empty() {
            return Ok(());
        }
        if let Some(kind) = secondary.filter(|_| !self.corpus.may_store_secondary()) {
            self.budget.reward(self.stage, 0);
            self.keep_newest(kind, input, run.work, parent);
            return Ok(());
        }
        // An automaton compares nothing with the input.
        let is_only_states = secondary.is_some() && new_data.iter().all(|&(counter, _)| counter < tables_end);
        runner.store(input)?;
        let ownership = self.ownership_for(input);
        let inherit = |parent: &Entry| parent.annotations.on_new_path(&parent.bytes, input, layout);
        let id = self.corpus.add(Entry {
            ownership,
            secondary,
            new_data,
            bytes: input.to_vec(),
            path: Some(run.path),
            work: run.work,
            features: self.features(hits).collect(),
            annotations: parent.map(|parent| inherit(&self.corpus[parent])).unwrap_or_default(),
            mutant_cost: cost::of(run.work, input.len()),
            ..Entry::default()
        });
        let new_edges = self.cover(hits, Some(id));
        self.corpus[id].has_new_edge = new_edges > 0;
        self.note_for_guide(id, hits);
        if !self.directed().is_some_and(|directed| directed.deferred.holds(id)) {
            self.budget.reward(self.stage, new_edges);
        }
        self.coverage.offer(id, &self.corpus[id]);
        if ownership != Ownership::Foreign && (new_edges > 0 || self.corpus[id].is_close) {
            self.ask_for_taint(id);
        }
        // An overlong input that only raises a count compares what its parent did, many times over.
        let is_worth_tracing = new_edges > 0
            || (!is_only_states && self.stage != StageId::Grow && ownership != Ownership::Foreign);
        self.announce(Event::Found { ticket: Ticket::new(id, &self.corpus[id]), is_worth_tracing });
        if new_edges > 0 {
            self.scheduler.follow_up(id);
            self.limits.note_new_edge(self.budget.runs());
        }
        Ok(())
    }

    pub fn ask_for_taint(&mut self, id: EntryId) {
        self.announce(Event::NeedsTaint(Ticket::new(id, &self.corpus[id])));
    }

    fn ownership_for(&self, input: &[u8]) -> Ownership {
        match self.finder {
            None if self.stage != StageId::Load || self.team.seeds.holds(input) => Ownership::Own,
            Some(Finder::Outsider) => Ownership::Own,
            // Its finder solves from it too, but may be gone.
            Some(Finder::OtherMachine) if self.lease.holds(input) => Ownership::Leased,
            _ => Ownership::Foreign,
        }
    }

    fn note_for_guide(&mut self, id: EntryId, hits: &[(u32, u32)]) {
        let Some(guide) = &mut self.guide else { return };
        guide.pruning.iter_mut().for_each(|pruning| pruning.count(hits));
        if let Some(directed) = &mut guide.directed {
            let (passed, entry) = (directed.waypoints_passed(), &mut self.corpus[id]);
            directed.add(id, entry, hits);
            if directed.waypoints_passed() > passed || (entry.is_close && entry.has_new_edge) {
                self.scheduler.expire();
            }
        }
    }

    /// The target can write to the counters' memory, so an edge that the program lacks is dropped.
    pub fn features<'a>(&self, hits: &'a [(u32, u32)]) -> impl Iterator<Item = Feature> + use<'a> {
        let edges = self.program.edges;
        hits.iter().copied().filter(move |&(edge, _)| edge < edges).map(Feature::new)
    }

    /// Counts edges as covered, and returns how many were not. Conditionals behind them are announced with the seed.
    pub fn cover(&mut self, hits: &[(u32, u32)], seed: Option<EntryId>) -> usize {
        let before = self.edges_covered;
        let mut blocks = Vec::new();
        for edge in self.features(hits).map(Feature::edge) {
            if !std::mem::replace(&mut self.is_covered[edge], true) {
                self.edges_covered += 1;
                blocks.extend_from_slice(self.reach.cover(&self.program, EdgeId(edge as u32)));
            }
        }
        if let Some(seed) = seed {
            for item in blocks.iter().map(|&conditional| Item { conditional, runs: 0, seed }) {
                if self.guide.is_some() && item.is_open(&self.program, &self.reach) {
                    let rank = self.rank(&item);
                    self.announce(Event::Reached(item, rank));
                }
            }
            self.corpus[seed].new_blocks.extend(blocks);
        }
        self.edges_covered - before
    }

    /// Lets an input replace a clearly longer entry with the same path.
    pub(super) fn shrink_twin(
        &mut self,
        runner: &mut dyn Runner,
        input: &[u8],
        run: &Run,
        layout: impl FnOnce() -> Option<Layout>,
    ) -> Result<()> {
        let Some(id) = self.corpus.with_path(run.path).filter(|_| run.status == Status::Clean) else {
            return Ok(());
        };
        // Each replacement writes a file, which is not worth a few bytes of a long input.
        let twin = &self.corpus[id];
        if twin.new_data.is_empty()
            && input.len() + twin.bytes.len() / 16 < twin.bytes.len()
            && run.work <= twin.work + twin.work / 8
        {
            let repaired = Draft { bytes: input.to_vec(), layout: layout().unwrap_or_default() };
            self.replace(runner, id, &[Edit::between(&twin.bytes, input)], Some(repaired), run.work)?;
        }
        Ok(())
    }

    /// Shortens an entry by edits that leave its path as it is.
    pub fn shrink(&mut self, runner: &mut dyn Runner, id: EntryId, edits: &[Edit], work: u64) -> Result<()> {
        if !self.format.is_known() {
            return self.replace(runner, id, edits, None, work);
        }
        let Some(repaired) = mending::shortened(self, runner, id, edits)? else { return Ok(()) };
        self.replace(runner, id, edits, Some(repaired), work)
    }

    /// `repaired` is the result of the edits, if that has a layout of its own.
    pub fn replace(
        &mut self,
        runner: &mut dyn Runner,
        id: EntryId,
        edits: &[Edit],
        repaired: Option<Draft>,
        work: u64,
    ) -> Result<()> {
        // Its influence is lost. Only these parts of that are worth a second taint run.
        let influence = self.corpus[id].annotations.influence.as_ref();
        let needs_taint =
            influence.is_some_and(|known| !known.selectors.is_empty() || !known.near.is_empty());
        let lengths = self.corpus[id].annotations.layout.lengths();
        let old = self.corpus.shrink(id, edits, work);
        if let Some(Draft { bytes, mut layout }) = repaired {
            layout.settle(&bytes);
            (self.corpus[id].bytes, self.corpus[id].annotations.layout) = (bytes, layout);
        }
        let has_lost_lengths = 2 * self.corpus[id].annotations.layout.lengths() <= lengths;
        self.announce(Event::Shortened { id, has_lost_lengths });
        self.coverage.offer(id, &self.corpus[id]);
        if needs_taint {
            self.ask_for_taint(id);
        }
        // If every engine stored its own shorter version, the corpus would hold as many of each entry.
        if self.corpus[id].ownership == Ownership::Own {
            runner.store(&self.corpus[id].bytes)?;
            runner.discard(&old)?;
        }
        Ok(())
    }
}
