//! Repairs the checksums and lengths of mutants before they run, so that what runs is what is stored.

use anyhow::Result;
use asiago_batch::{Batch, Comparison, Status, Want};
use asiago_structure::{Checksums, Draft, Layout, Scope, Watch};

use crate::{Edit, EntryId, Round, Runner, Search, cost};

/// The share of batches whose checksums the program is asked about though they seem right. A mutation may have
/// moved one.
const AUDITED: f64 = 1.0 / 32.0;
/// The least share of batches in which it is asked about a checksum that only it can compute.
const LEAST_ASKED: f64 = 1.0 / 16.0;

/// Copying a link, moving it, and checking it.
const WORK_PER_LINK: u64 = 6;

/// Runs inputs for their checksums, and counts the work.
pub struct Watcher<'a> {
    runner: &'a mut dyn Runner,
    work: u64,
}

impl Watch for Watcher<'_> {
    fn watch(&mut self, batch: &Batch, blocks: &[u32]) -> Result<Vec<Vec<Comparison>>> {
        let (outcome, seen) = self.runner.watch(batch, blocks)?;
        let costs =
            batch.iter().zip(&outcome.runs).map(|(input, run)| cost::of_run(run, input.len(), 0, None));
        self.work += cost::HAND_OVER + 2 * costs.sum::<u64>();
        Ok(seen)
    }
}

/// Lets the job ask the program about checksums, at the expense of the stage whose turn it is.
pub fn watching<T>(
    search: &mut Search,
    runner: &mut dyn Runner,
    job: impl FnOnce(&Checksums, &mut Watcher) -> Result<T>,
) -> Result<T> {
    let mut watcher = Watcher { runner, work: 0 };
    let result = job(&search.format.checksums, &mut watcher);
    search.charge(watcher.work);
    result
}

/// The batch with its repairs, if it needs any. Each round gets the layouts of its inputs.
pub fn mend(
    search: &mut Search,
    runner: &mut dyn Runner,
    batch: &Batch,
    rounds: &mut [Round],
    may_set_lengths: bool,
) -> Result<Option<Batch>> {
    if !search.format.is_known() {
        return Ok(None);
    }
    // One draw for the batch, so that a stage can compare its runs.
    let draw = search.rng.fraction();
    let (mut mended, mut asked, mut drafts, mut work) = (None::<Batch>, Vec::new(), Vec::new(), 0);
    for (number, round) in rounds.iter_mut().enumerate().filter(|(_, round)| !round.is_final) {
        let Some(parent) = round.parent.map(|id| &search.corpus[id]) else { continue };
        let (inherited, is_tracked) = (&parent.annotations.layout, !round.layouts.is_empty());
        if !is_tracked && !inherited.is_empty() {
            let mended = mended.get_or_insert_with(|| batch.clone());
            let adapt = |index| adapt(inherited, &parent.bytes, mended.get_mut(index), may_set_lengths);
            round.layouts = round.inputs.clone().map(adapt).collect();
        }
        for (index, layout) in round.inputs.clone().zip(&round.layouts) {
            let (input, checksums) = (mended.as_ref().unwrap_or(batch).get(index), layout.checksums());
            work += WORK_PER_LINK * (layout.lengths() + checksums) as u64;
            work += if checksums > 0 { input.len() as u64 / 4 } else { 0 };
            let stale = Checksums::stale_site(layout, input);
            let odds = match stale {
                _ if !is_tracked && checksums < inherited.checksums() => 1.0,
                Some(site) => LEAST_ASKED.max(4.0 * search.format.checksums.need(site)),
                None if checksums > 0 => AUDITED,
                None => 0.0,
            };
            if draw < odds {
                asked.push((number, index, stale));
                drafts.push(Draft::new(input, layout));
            }
        }
    }
    search.charge(work);
    let were_repaired =
        watching(search, runner, |checksums, program| checksums.mend(program, &mut drafts, Scope::Anywhere))?;
    for (((number, index, stale), draft), was_repaired) in asked.into_iter().zip(drafts).zip(were_repaired) {
        stale.inspect(|&site| search.format.checksums.note_need(site, was_repaired));
        if was_repaired {
            mended.get_or_insert_with(|| batch.clone()).get_mut(index).copy_from_slice(&draft.bytes);
        }
        let round = &mut rounds[number];
        round.layouts[index - round.inputs.start] = draft.layout;
    }
    Ok(mended)
}

/// The layout of a mutant whose edits are not known, going by how it differs from its parent. Repairs the mutant.
fn adapt(inherited: &Layout, parent: &[u8], mutant: &mut [u8], may_set_lengths: bool) -> Layout {
    let mut layout = inherited.clone();
    if mutant.len() != parent.len() {
        let (range, len) = inherited.difference(parent, mutant);
        // A stage that changes where the input ends does so to pass or fail a check of a length.
        let sets_lengths = may_set_lengths && range.end < parent.len();
        layout.follow(range, len);
        if sets_lengths {
            layout.repair_lengths(mutant);
        }
    }
    layout.repair_checksums(mutant);
    layout
}

/// The input after the edits, with all that can be repaired without a run.
pub fn edited(input: &[u8], layout: &Layout, edits: &[Edit]) -> Draft {
    let mut draft = Draft { bytes: crate::edit::apply(edits, input), layout: followed(layout, edits) };
    draft.repair();
    draft
}

pub fn followed(layout: &Layout, edits: &[Edit]) -> Layout {
    let mut layout = layout.clone();
    let moves = edits.iter().rev().filter(|edit| edit.range.len() != edit.bytes.len());
    moves.for_each(|edit| layout.follow(edit.range.clone(), edit.bytes.len()));
    layout
}

fn ask(search: &mut Search, runner: &mut dyn Runner, draft: &mut Draft) -> Result<()> {
    let drafts = std::slice::from_mut(draft);
    watching(search, runner, |checksums, program| checksums.mend(program, drafts, Scope::Anywhere)).map(drop)
}

/// A variation of an entry with its checksums set, if it needs that.
pub fn with_checksums(
    search: &mut Search,
    runner: &mut dyn Runner,
    id: EntryId,
    input: &[u8],
) -> Result<Option<Vec<u8>>> {
    let entry = &search.corpus[id];
    if entry.annotations.layout.checksums() == 0 || input == entry.bytes {
        return Ok(None);
    }
    let mut bytes = input.to_vec();
    let layout = adapt(&entry.annotations.layout, &entry.bytes, &mut bytes, false);
    let mut draft = Draft { bytes, layout };
    ask(search, runner, &mut draft)?;
    Ok(Some(draft.bytes))
}

/// The entry after the edits and their repairs.
pub fn repaired(search: &mut Search, runner: &mut dyn Runner, id: EntryId, edits: &[Edit]) -> Result<Draft> {
    let entry = &search.corpus[id];
    let mut draft = edited(&entry.bytes, &entry.annotations.layout, edits);
    if Checksums::stale_site(&draft.layout, &draft.bytes).is_some() {
        ask(search, runner, &mut draft)?;
    }
    Ok(draft)
}

/// The same, if a run of just those bytes takes its path.
pub fn shortened(
    search: &mut Search,
    runner: &mut dyn Runner,
    id: EntryId,
    edits: &[Edit],
) -> Result<Option<Draft>> {
    let draft = repaired(search, runner, id, edits)?;
    let rounds = &mut [Round::as_they_are(id, 0..1)];
    let outcome = search.run_for(runner, &Batch::of(&draft.bytes), Want::Digest, rounds)?;
    let path = outcome.runs.first().filter(|run| run.status == Status::Clean).map(|run| run.path);
    Ok((path.is_some() && path == search.corpus[id].path).then_some(draft))
}
