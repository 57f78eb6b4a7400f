//! Runs each entry once for every allocation site that has not failed yet, with that allocation failing.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::Result;
use asiago_batch::{Batch, Injection, Want};

use crate::{EntryId, Event, Readiness, Round, Runner, Search, Stage, cost};

#[derive(Default)]
pub struct Inject {
    queue: VecDeque<EntryId>,
    /// The entry in hand, its bytes when its allocations were listed, and those that are yet to fail.
    job: Option<(EntryId, Vec<u8>, Vec<Injection>)>,
    /// Each site, and whether it had allocated before in the run: a later failure has more to clean up.
    failed: HashSet<(u64, bool)>,
}

impl Inject {
    fn list(&mut self, search: &mut Search, runner: &mut dyn Runner, id: EntryId) -> Result<()> {
        let input = Injection::split(&search.corpus[id].bytes).0.to_vec();
        search.charge(2 * search.corpus[id].cost());
        let (mut numbers, mut sites) = (HashMap::new(), HashSet::new());
        let mut injections = Vec::new();
        for allocation in runner.allocations(&input)? {
            let number = *numbers.entry(allocation.size).and_modify(|number| *number += 1).or_insert(1);
            // To `realloc`, a size of 0 asks for a null pointer.
            if allocation.size > 0 && self.failed.insert((allocation.site, !sites.insert(allocation.site))) {
                injections.push(Injection { number, size: allocation.size });
            }
        }
        self.job = (!injections.is_empty()).then_some((id, input, injections));
        Ok(())
    }
}

impl Stage for Inject {
    fn readiness(&self, _: &Search, runner: &dyn Runner) -> Readiness {
        // It takes one run for each entry and two for each site, and is what the user has asked for.
        match runner.injects() && (self.job.is_some() || !self.queue.is_empty()) {
            true => Readiness::Urgent,
            false => Readiness::Idle,
        }
    }

    fn notice(&mut self, _: &mut Search, event: &Event) {
        if let Event::Found { ticket, .. } = event {
            self.queue.push_back(ticket.id);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let Some((id, input, mut injections)) = self.job.take() else {
            return self.queue.pop_front().map_or(Ok(()), |id| self.list(search, runner, id));
        };
        let count = cost::runs_per_batch(search.corpus[id].cost()).min(injections.len());
        let case =
            |injection: Injection| input.iter().copied().chain(injection.trailer()).collect::<Vec<_>>();
        let batch: Batch = injections.drain(..count).map(case).collect();
        search.run_for(runner, &batch, Want::Novel, &mut [Round::as_they_are(id, 0..count)])?;
        self.job = (!injections.is_empty()).then_some((id, input, injections));
        Ok(())
    }
}
