//! Follows the bytes of each entry with new coverage, and hands what they reach to solving and exploiting.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Operands, Sources, Taint, TaintedComparison};
use asiago_program::BlockId;

use crate::annotations::{Influence, Selector};
use crate::uses::Uses;
use crate::{EntryId, EntryQueue, Event, Part, Proximity, Readiness, Runner, Search, Seed, Stage, StageId};

/// The share of all work that taint and the graph's updates may take together.
const SHARE: f64 = 0.045;

/// Where the user has chosen targets, the entries that lead on wait for no turn until taint has had this much and
/// an eighth of all work.
const HEAD_START: u64 = 64 * PROCESS_WORK;

/// A taint run is charged as a process, a multiple of the entry's work, and the handling of its records.
const PROCESS_WORK: u64 = 150_000;
const SLOWDOWN: u64 = 10;
const WORK_PER_RECORD: u64 = 150;

/// A longer entry is left to havoc: a batch of a descent holds hundreds of copies of it.
const LONGEST: usize = 1 << 18;

/// How many offsets are kept for one conditional or call, how many calls for one entry, and how many near offsets.
const MOST_OFFSETS: usize = 8;
const MOST_SELECTORS: usize = 64;
const MOST_NEAR: usize = 128;

/// Without taint, entries still pass through here on their way to exploiting.
pub struct Tainting {
    queue: EntryQueue,
    queued: BTreeSet<EntryId>,
    /// What the last run was charged, which the next is expected to be.
    last_work: u64,
}

impl Tainting {
    pub fn new() -> Self {
        Self { queue: EntryQueue::default(), queued: BTreeSet::new(), last_work: PROCESS_WORK }
    }
}

/// Runs an entry on the taint variant, at the expense of the stage whose turn it is.
pub fn follow(search: &mut Search, runner: &mut dyn Runner, id: EntryId) -> Result<Taint> {
    let entry = &search.corpus[id];
    if entry.bytes.len() > LONGEST {
        return Ok(Taint::default());
    }
    let taint = if search.has(Part::Taint) { runner.taint(&entry.bytes)? } else { None };
    let Some(taint) = taint else {
        search.turn_off(Part::Taint);
        return Ok(Taint::default());
    };
    let records = taint.comparisons.len() + taint.calls.len() + taint.checks.len();
    search.charge(PROCESS_WORK + SLOWDOWN * entry.cost() + WORK_PER_RECORD * records as u64);
    Ok(taint)
}

impl Stage for Tainting {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        let own = search.budget.work_of(StageId::Taint);
        if self.queue.has_leading() && own < HEAD_START + search.budget.now() / 8 {
            return Readiness::Urgent;
        }
        let spent = own + search.budget.work_of(StageId::Graph) + self.last_work;
        let is_affordable = !search.has(Part::Taint) || spent as f64 <= SHARE * search.budget.now() as f64;
        Readiness::when(!self.queue.is_empty() && is_affordable)
    }

    fn notice(&mut self, _: &mut Search, event: &Event) {
        if let Event::NeedsTaint(ticket) = *event
            && self.queued.insert(ticket.id)
        {
            self.queue.push(ticket);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let is_short = |id: &EntryId| search.corpus[*id].bytes.len() <= LONGEST;
        let Some(id) = self.queue.pop().filter(is_short) else { return Ok(()) };
        self.queued.remove(&id);
        let began = search.budget.now();
        let mut taint = follow(search, runner, id)?;
        self.last_work = search.budget.now() - began;
        // The program can write to the log's memory.
        let is_block = |block: u32| (block as usize) < search.program.blocks.len();
        taint.comparisons.retain(|comparison| is_block(comparison.hook.block));
        taint.checks.retain(|check| is_block(check.hook.block));
        taint.calls.retain(|call| search.has(Part::DynamicCfg) && is_block(call.block.max(call.callee)));

        let selectors = selectors(&taint);
        let seed = Arc::new(Seed {
            entry: id,
            input: search.corpus[id].bytes.clone(),
            selectors: selectors.clone(),
        });
        let favoured = search.coverage.favoured_by(id, &search.corpus[id]).map(|feature| feature.edge());
        let wanted =
            search.guide.as_ref().map(|guide| favoured.map(|edge| guide.function_of(edge)).collect());
        let uses = Uses::new(&search.program, &taint, &wanted.unwrap_or_default());
        let mut influence = Influence { places: Vec::new(), selectors, near: near(search, &taint), uses };
        let deciding = deciding(search, &taint);
        for (&block, comparison) in
            deciding.iter().filter(|(block, _)| search.corpus[id].new_blocks.contains(block))
        {
            let offsets = [&comparison.left, &comparison.right].map(|side| side.offsets().take(MOST_OFFSETS));
            influence.places.extend(offsets.into_iter().flatten().map(|at| (block, at as u32)));
        }
        search.corpus[id].annotations.influence = Some(influence);
        search.announce(Event::Tainted { seed, taint, deciding });
        Ok(())
    }
}

fn selectors(taint: &Taint) -> Vec<Selector> {
    let mut selectors = Vec::new();
    for call in taint.calls.iter().rev() {
        let offsets: Vec<_> = call.sources.offsets().take(MOST_OFFSETS + 1).map(|at| at as u32).collect();
        let selector = Selector { callee: BlockId(call.callee), offsets };
        // Holding all that a hash was made of would leave nothing to mutate.
        let is_narrow = (1..=MOST_OFFSETS).contains(&selector.offsets.len());
        if is_narrow && selectors.len() < MOST_SELECTORS && !selectors.contains(&selector) {
            selectors.push(selector);
        }
    }
    selectors
}

/// For each open conditional, one execution of the comparison that decides it.
fn deciding(search: &mut Search, taint: &Taint) -> BTreeMap<BlockId, TaintedComparison> {
    let mut executions: BTreeMap<BlockId, Vec<&TaintedComparison>> = BTreeMap::new();
    for comparison in &taint.comparisons {
        executions.entry(BlockId(comparison.hook.block)).or_default().push(comparison);
    }
    executions.retain(|&block, _| search.reach.open_sides(&search.program, block).next().is_some());
    let choose = |(block, mut executions): (BlockId, Vec<&TaintedComparison>)| {
        // A branch on the result of `strcmp` has no slope, but the call before it has.
        let order = |one: &TaintedComparison| (matches!(one.operands, Operands::Bytes { .. }), one.hook.nth);
        let last = executions.iter().map(|one| order(one)).max();
        executions.retain(|one| Some(order(one)) == last);
        let mut chosen = executions[search.rng.below(executions.len())].clone();
        if let (Operands::Switch { cases, .. }, Operands::Switch { cases: all, .. }) =
            (&mut chosen.operands, &executions[0].operands)
        {
            cases.clone_from(all);
        }
        (block, chosen)
    };
    executions.into_iter().map(choose).collect()
}

/// The bytes that are used in the nearest functions that use any.
fn near(search: &Search, taint: &Taint) -> Vec<u32> {
    let Some(directed) = search.directed() else { return Vec::new() };
    let compared = taint.comparisons.iter().flat_map(|one| [(one.hook, &one.left), (one.hook, &one.right)]);
    let uses = compared.chain(taint.checks.iter().map(|check| (check.hook, &check.sources)));
    let uses: Vec<(Proximity, &Sources)> = uses
        .map(|(hook, sources)| (directed.proximity(BlockId(hook.block)), sources))
        .filter(|(proximity, sources)| *proximity != Proximity::Far && !sources.spans.is_empty())
        .collect();
    // The target may lie in a small helper, so its callers count as well.
    let innermost = uses.iter().map(|&(proximity, _)| proximity.max(Proximity::Near)).min();
    let uses = uses.iter().filter(|&&(proximity, _)| Some(proximity) <= innermost);
    let mut near: Vec<_> =
        uses.flat_map(|(_, sources)| sources.offsets().take(MOST_OFFSETS)).map(|at| at as u32).collect();
    near.sort_unstable();
    near.dedup();
    near.iter().copied().step_by(near.len().div_ceil(MOST_NEAR).max(1)).collect()
}
