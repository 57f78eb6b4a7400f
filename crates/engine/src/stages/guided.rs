//! Havoc on the bytes of the conditionals that lead to unreached targets.

use anyhow::Result;
use asiago_mutate::Style;

use crate::havoc::Focus;
use crate::{EntryId, Event, Frontier, Readiness, Runner, Search, Stage};

#[derive(Default)]
pub struct Guided {
    /// Each conditional's seed is the entry that first reached it.
    queue: Frontier<EntryId>,
}

impl Guided {
    /// The seed of the next conditional, which stays queued, with one more run, until it is flipped.
    fn next_seed(&mut self, search: &Search, focus: &mut Focus) -> Option<EntryId> {
        let item = self.queue.pop(&search.program, &search.reach)?;
        let (conditional, seed, rank) = (item.conditional, item.seed, search.rank(&item));
        self.queue.push(item, rank);
        let annotations = &search.corpus[seed].annotations;
        let hints = annotations.hints.iter().filter(|(block, _)| *block == conditional.0);
        focus.places.extend(hints.map(|&(_, at)| at as usize));
        if let Some(influence) = &annotations.influence {
            let tainted = influence.places.iter().filter(|(block, _)| *block == conditional);
            focus.places.extend(tainted.map(|&(_, at)| at as usize));
            focus.held = search.held_for(&influence.selectors, conditional);
        }
        Some(seed)
    }
}

impl Stage for Guided {
    fn readiness(&self, _: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(!self.queue.is_empty())
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        if let Event::Reached(item, rank) = event {
            self.queue.push(item.clone(), *rank);
        } else if let Event::DistancesChanged = event {
            let work = self.queue.reorder(&search.program, &search.reach, |item| search.rank(item));
            search.charge(work);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        search.havoc(runner, &mut |search, focus| {
            focus.in_four = 3;
            let parent = match self.next_seed(search, focus) {
                Some(seed) => focus.on(search, seed),
                None => focus.on_next(search),
            };
            (parent, [Style::Havoc, Style::Overwrite, Style::Splice][search.rng.below(3)])
        })
    }
}
