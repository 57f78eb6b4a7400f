//! Tries the comparisons that an entry was the first to reach, at once.
//!
//! These are few and mostly succeed, as along a keyword that is matched letter by letter. They must not wait for
//! the entry's full treatment, which many entries never get.

use std::collections::HashSet;

use anyhow::Result;
use asiago_batch::Batch;
use asiago_program::BlockId;

use super::patches::Plan;
use super::{WORK_PER_COMPARISON, candidates};
use crate::{EntryQueue, Event, Ownership, Readiness, Runner, Search, Stage, StageId, cost, edit};

/// It waits for no turn below this much and one part in so many of all work.
const CREDIT: u64 = 4 * cost::BATCH;
const SHARE: u64 = 8;

/// Where runs are dear, a long row of `else if` still gets through.
const PATCHES_PER_CANDIDATE: usize = 3;
const MOST_PATCHES: usize = 512;

#[derive(Default)]
pub struct Fresh {
    queue: EntryQueue,
}

impl Stage for Fresh {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        let has_room = search.budget.work_of(StageId::Fresh) < CREDIT + search.budget.now() / SHARE;
        match self.queue.is_empty() {
            false if has_room => Readiness::Urgent,
            is_empty => Readiness::when(!is_empty),
        }
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        if let Event::Found { ticket, .. } = *event
            && let entry = &search.corpus[ticket.id]
            && entry.has_new_edge
            && entry.ownership != Ownership::Foreign
        {
            self.queue.push(ticket);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let Some(id) = self.queue.pop() else { return Ok(()) };
        let is_open =
            |search: &Search, block| search.reach.open_sides(&search.program, block).next().is_some();
        let blocks: HashSet<_> = search.corpus[id].new_blocks.iter().copied().collect();
        if !blocks.iter().any(|&block| is_open(search, block)) {
            return Ok(());
        }
        let base = search.corpus[id].bytes.clone();
        let mut comparisons = search.trace(runner, id, &base)?;
        search.charge(cost::HAND_OVER + WORK_PER_COMPARISON / 2 * comparisons.len() as u64);
        comparisons.retain(|comparison| {
            let block = BlockId(comparison.block);
            blocks.contains(&block)
                && (is_open(search, block) || candidates::may_be_row(&comparison.operands))
        });
        let candidates = candidates::select(&comparisons, search, None);
        let entry = &search.corpus[id];
        let focus = entry.annotations.change.as_ref().map_or(0, |change| change.start);
        let most = (entry.allowance() / 4).max(PATCHES_PER_CANDIDATE * candidates.len()).min(MOST_PATCHES);
        let plan = Plan::new(&base, focus, search.limits.max_len(), most, &candidates);
        let batch: Batch = plan.patches.into_iter().map(|patch| edit::apply(&[patch], &base)).collect();
        if batch.is_empty() { Ok(()) } else { search.run(runner, &batch, Some(id)).map(drop) }
    }
}
