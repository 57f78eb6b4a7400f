//! Looks for new pairs of an indirect call and its callee, which edges do not show if the callee has other callers.
//!
//! Only the trace variant sees the pairs, so that ordinary runs pay nothing for them.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use asiago_batch::{Batch, ORDERED_CALLS, Status};

use crate::lull::Lull;
use crate::neighbours::Neighbours;
use crate::{EntryId, Event, Readiness, Runner, Search, Secondary, Stage, StageId};

/// Logging a call, handing it over and looking it up.
const WORK_PER_CALL: u64 = 20;

pub struct Calls {
    lull: Lull,
    /// The calling block, which of its first few calls in a run it was, and the callee.
    known: HashSet<(u32, u32, u32)>,
    /// The bytes that have chosen a callee in any entry.
    selectors: Vec<u32>,
}

impl Calls {
    pub fn new() -> Self {
        Self { lull: Lull::new(StageId::Calls), known: HashSet::new(), selectors: Vec::new() }
    }

    fn mutants(&self, search: &mut Search, id: EntryId, turn: u32) -> Batch {
        let entry = &search.corpus[id];
        let (input, cost) = (entry.bytes.clone(), entry.cost());
        let change = entry.annotations.change.clone().unwrap_or(0..0);
        let neighbours = Neighbours { input: &input, change, cost };
        // Entries mostly share a layout, and the kept ones have not been followed by taint.
        let within = &self.selectors[..self.selectors.partition_point(|&at| (at as usize) < input.len())];
        match search.rng.pick(within).filter(|_| turn > 0 && !search.rng.one_in(3)) {
            Some(&at) => neighbours.sweep(search, at as usize..at as usize + 1),
            None => neighbours.batch(search, turn),
        }
    }
}

impl Stage for Calls {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        let has_calls = search.guide.as_ref().is_some_and(|guide| guide.indirect_edges() > 0);
        if has_calls { self.lull.readiness(search) } else { Readiness::Idle }
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        self.lull.notice(search, event);
        let Event::Tainted { seed, .. } = event else { return };
        for &offset in seed.selectors.iter().flat_map(|selector| &selector.offsets) {
            if let Err(at) = self.selectors.binary_search(&offset) {
                self.selectors.insert(at, offset);
            }
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let kept = if search.rng.one_in(3) { None } else { search.corpus.secondaries.next(Secondary::Call) };
        let (id, turn) =
            kept.unwrap_or_else(|| (search.scheduler.pick(&search.corpus, &mut search.rng), u32::MAX));
        // The entry itself goes first, since what it calls is no news.
        let mutants = self.mutants(search, id, turn);
        let batch: Batch = [&search.corpus[id].bytes[..]].into_iter().chain(mutants.iter()).collect();
        let (_, (batch, runs, calls)) = search.sense(runner, &batch, id, 3, |runner, batch| {
            let (outcome, calls) = runner.calls(batch)?;
            let runs = outcome.runs.clone();
            Ok((outcome, (batch.clone(), runs, calls)))
        })?;
        search.charge(WORK_PER_CALL * calls.len() as u64);
        let mut places = HashMap::new();
        for calls in calls.chunk_by(|a, b| a.index == b.index) {
            let (index, before) = (calls[0].index, self.known.len());
            let Some(run) = runs.get(index).filter(|run| run.status == Status::Clean) else { continue };
            places.clear();
            for call in calls {
                let place = places.entry(call.block).or_insert(0);
                self.known.insert((call.block, *place, call.callee));
                *place = ORDERED_CALLS.min(*place + 1);
            }
            if self.known.len() > before && index > 0 {
                search.keep_newest(Secondary::Call, batch.get(index), run.work, Some(id));
            }
        }
        Ok(())
    }
}
