//! Follows the bytes of each entry with new coverage, and hands what they reach to solving and exploiting.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use asiago_exec::{Operands, Sources, Taint, TaintedComparison};
use asiago_program::BlockId;

use crate::corpus::EntryId;
use crate::exploit::Exploit;
use crate::extremes::Extremes;
use crate::guide::Zone;
use crate::search::Search;
use crate::solve::{Seed, Solve};
use crate::uses::Uses;
use crate::{Runner, Stage};

/// The share of all work that taint and the graph's upkeep may take together.
const SHARE: f64 = 0.045;

/// Where the user has chosen targets, the entries that come closest wait for no turn until taint has had this much.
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

/// Bytes that choose the callee of an indirect call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// The callee's entry.
    callee: BlockId,
    offsets: Vec<u32>,
}

/// What havoc knows from taint about an entry's present bytes.
#[derive(Debug, Default)]
pub struct Influence {
    /// Open conditionals that the entry was the first to reach, each with a byte that it depends on.
    pub places: Vec<(BlockId, u32)>,
    pub selectors: Vec<Selector>,
    /// Bytes that the code around the chosen targets depends on.
    pub near: Vec<u32>,
    pub uses: Uses,
}

/// The bytes to hold fixed so that the calls which lead to the block keep their callees.
pub fn held_for(search: &Search, selectors: &[Selector], block: BlockId) -> Vec<u32> {
    let Some(guide) = search.guide.as_ref().filter(|_| !selectors.is_empty()) else { return Vec::new() };
    let entries = guide.leading_to(block);
    let leading = selectors.iter().filter(|selector| entries.contains(&selector.callee));
    leading.flat_map(|selector| selector.offsets.iter().copied()).collect()
}

pub struct Tainting {
    /// Without taint, entries still pass through here on their way to exploiting.
    has_taint: bool,
    follows_calls: bool,
    /// What the last run was charged, which the next is expected to be.
    last_work: u64,
}

impl Tainting {
    pub fn new(has_taint: bool, follows_calls: bool) -> Self {
        Self { has_taint, follows_calls, last_work: PROCESS_WORK }
    }

    pub fn has_taint(&self) -> bool {
        self.has_taint
    }

    pub fn is_ready(&self, search: &Search) -> bool {
        let spent =
            search.ledger.work_of(Stage::Taint) + search.ledger.work_of(Stage::Graph) + self.last_work;
        !search.untainted.is_empty()
            && (!self.has_taint || spent as f64 <= SHARE * search.ledger.now() as f64)
    }

    /// Whether it goes before all other stages.
    pub fn is_urgent(&self, search: &Search) -> bool {
        search.untainted.has_close() && search.ledger.work_of(Stage::Taint) < HEAD_START
    }

    pub fn step(
        &mut self,
        search: &mut Search,
        runner: &mut dyn Runner,
        solve: &mut Solve,
        exploit: Option<&mut Exploit>,
        extremes: &mut Extremes,
    ) -> Result<()> {
        let is_short = |id: &EntryId| search.corpus[*id].bytes.len() <= LONGEST;
        let Some(id) = search.untainted.pop().filter(is_short) else { return Ok(()) };
        search.corpus[id].awaits_taint = false;
        let mut taint = self.follow(search, runner, id)?;
        // The program can write to the log's memory.
        let is_block = |block: u32| (block as usize) < search.program.blocks.len();
        taint.comparisons.retain(|comparison| is_block(comparison.site.block));
        taint.checks.retain(|check| is_block(check.site.block));
        taint.calls.retain(|call| self.follows_calls && is_block(call.block.max(call.callee)));

        let selectors = selectors(&taint);
        let seed = Arc::new(Seed {
            entry: id,
            input: search.corpus[id].bytes.clone(),
            selectors: selectors.clone(),
        });
        let favoured = search.coverage.favoured_by(id, &search.corpus[id]);
        let wanted =
            search.guide.as_ref().map(|guide| favoured.map(|edge| guide.function_of(edge)).collect());
        let uses = Uses::new(&search.program, &taint, &wanted.unwrap_or_default());
        let mut influence = Influence { places: Vec::new(), selectors, near: near(search, &taint), uses };
        for (block, comparison) in deciding(search, &taint) {
            if search.corpus[id].new_blocks.contains(&block) {
                let offsets =
                    [&comparison.left, &comparison.right].map(|side| side.offsets().take(MOST_OFFSETS));
                influence.places.extend(offsets.into_iter().flatten().map(|at| (block, at as u32)));
            }
            solve.offer(search, &seed, &comparison);
        }
        taint.calls.iter().for_each(|call| solve.offer_call(search, &seed, call.block, &call.sources));
        if let Some(exploit) = exploit {
            exploit.offer(search, &seed, &taint.checks);
        }
        if search.guide.is_some() {
            extremes.offer(&seed, &taint.checks);
        }
        search.corpus[id].influence = Some(influence);
        Ok(())
    }

    fn follow(&mut self, search: &mut Search, runner: &mut dyn Runner, id: EntryId) -> Result<Taint> {
        let entry = &search.corpus[id];
        let taint = if self.has_taint { runner.taint(&entry.bytes)? } else { None };
        self.has_taint = taint.is_some();
        let Some(taint) = taint else { return Ok(Taint::default()) };
        let records = taint.comparisons.len() + taint.calls.len() + taint.checks.len();
        self.last_work = PROCESS_WORK + SLOWDOWN * entry.cost() + WORK_PER_RECORD * records as u64;
        search.ledger.charge(Stage::Taint, 0, self.last_work);
        Ok(taint)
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
        executions.entry(BlockId(comparison.site.block)).or_default().push(comparison);
    }
    executions.retain(|&block, _| search.reach.open_sides(&search.program, block).next().is_some());
    let choose = |(block, mut executions): (BlockId, Vec<&TaintedComparison>)| {
        // A branch on the result of `strcmp` has no slope, but the call before it has.
        let order = |one: &TaintedComparison| (matches!(one.operands, Operands::Bytes { .. }), one.site.nth);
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

/// The bytes that are used in the innermost zone that uses any.
fn near(search: &Search, taint: &Taint) -> Vec<u32> {
    let Some(lean) = search.lean() else { return Vec::new() };
    let compared = taint.comparisons.iter().flat_map(|one| [(one.site, &one.left), (one.site, &one.right)]);
    let uses = compared.chain(taint.checks.iter().map(|check| (check.site, &check.sources)));
    let uses: Vec<(Zone, &Sources)> = uses
        .map(|(site, sources)| (lean.zone(BlockId(site.block)), sources))
        .filter(|(zone, sources)| *zone != Zone::Far && !sources.spans.is_empty())
        .collect();
    // The target may lie in a small helper, so its callers count as well.
    let innermost = uses.iter().map(|&(zone, _)| zone.max(Zone::Near)).min();
    let uses = uses.iter().filter(|&&(zone, _)| Some(zone) <= innermost);
    let mut near: Vec<_> =
        uses.flat_map(|(_, sources)| sources.offsets().take(MOST_OFFSETS)).map(|at| at as u32).collect();
    near.sort_unstable();
    near.dedup();
    near.iter().copied().step_by(near.len().div_ceil(MOST_NEAR).max(1)).collect()
}
