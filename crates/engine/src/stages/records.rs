//! Copies, swaps and deletes whole records, within an entry and between entries.

use anyhow::Result;
use asiago_batch::{Batch, Want};
use asiago_structure::{Draft, Piece, Record};

use crate::havoc::ROUND;
use crate::{EntryId, Readiness, Round, Runner, Search, Stage, cost};

/// How many entries are drawn in search of one with records, and how many give a round their records.
const TRIES: usize = 8;
const DONORS: usize = 12;

/// Finding and copying one entry's records.
const WORK_PER_ENTRY: u64 = 400;

/// How long the stage rests when it has found no entry with records, as in a format that has only offsets.
const REST: u64 = 16 * cost::BATCH;

#[derive(Default)]
pub struct Records {
    /// In work.
    due: u64,
}

impl Stage for Records {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(search.format.has_lengths() && search.budget.now() >= self.due)
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let (pieces, mut batch, mut rounds) = (pieces(search), Batch::default(), Vec::new());
        for _ in 0..cost::BATCH / ROUND {
            let Some((parent, records)) = pick(search) else { continue };
            rounds.push(mutate(search, parent, &records, &pieces, &mut batch));
        }
        if batch.is_empty() {
            self.due = search.budget.now() + REST;
            return Ok(());
        }
        search.run_for(runner, &batch, Want::Novel, &mut rounds)?;
        search.charge_parents(&rounds);
        Ok(())
    }
}

fn records_of(search: &mut Search, id: EntryId) -> Vec<Record> {
    search.charge(WORK_PER_ENTRY);
    search.corpus[id].annotations.layout.records()
}

fn pick(search: &mut Search) -> Option<(EntryId, Vec<Record>)> {
    (0..TRIES).find_map(|_| {
        let id = search.scheduler.pick(&search.corpus, &mut search.rng);
        Some((id, records_of(search, id))).filter(|(_, records)| !records.is_empty())
    })
}

/// Two records of each of a few favourites: any one, and the one that holds the entry's discovery.
fn pieces(search: &mut Search) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for _ in 0..DONORS {
        let Some(id) = search.rng.pick(search.coverage.edges.all()).map(|item| item.favourite) else { break };
        let records = records_of(search, id);
        let entry = &search.corpus[id];
        let change = entry.annotations.change.as_ref();
        let changed = change.and_then(|change| records.iter().rfind(|one| one.range.contains(&change.start)));
        let chosen = search.rng.pick(&records).into_iter().chain(changed);
        pieces.extend(chosen.map(|record| Piece::new(&entry.bytes, &entry.annotations.layout, record)));
    }
    pieces
}

fn mutate(
    search: &mut Search,
    parent: EntryId,
    records: &[Record],
    pieces: &[Piece],
    batch: &mut Batch,
) -> Round {
    let Search { corpus, rng, limits, .. } = search;
    let (entry, start, mut layouts) = (&corpus[parent], batch.len(), Vec::new());
    let longest = limits.length_for(entry.bytes.len() + entry.bytes.len() / 2);
    // There are only so many ways to make one edit.
    for _ in 0..(ROUND / entry.mutant_cost.max(1)).clamp(1, 32 * records.len() as u64) {
        let mut draft = Draft::new(&entry.bytes, &entry.annotations.layout);
        let mut is_edited = draft.edit_record(records, pieces, rng).is_some();
        while rng.one_in(3) && draft.bytes.len() <= longest {
            is_edited |= draft.edit_record(&draft.layout.records(), pieces, rng).is_some();
        }
        if is_edited && draft.bytes.len() <= longest {
            draft.repair();
            batch.push(&draft.bytes);
            layouts.push(draft.layout);
        }
    }
    let mut round = Round::new(Some(parent), start..batch.len());
    search.charge(WORK_PER_ENTRY * layouts.len() as u64 / 2);
    round.layouts = layouts;
    round
}
