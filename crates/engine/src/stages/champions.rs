//! Havoc on the champions of the best checks. It needs no taint, so it also moves what a loop counts up.

use anyhow::Result;

use super::dwell::paying_style;
use crate::havoc::{Focus, ROUND};
use crate::margins::{BoundId, Effort, Sample};
use crate::{EntryId, Readiness, Runner, Search, Stage};

/// How many of the bytes that drive a check are taken from one execution.
const MOST_PLACES: usize = 16;

#[derive(Default)]
pub struct Champions {
    /// Measuring costs as much as the batch, so every other batch goes without.
    measures: bool,
}

impl Stage for Champions {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(search.margins.best(Effort::Mutate).is_some())
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        // A mutant of the others has nothing to gain but the failure itself.
        let mut with_room = Vec::new();
        search.havoc(runner, &mut |search, focus| {
            let best = search.margins.best(Effort::Mutate).and_then(|id| take_turn(search, id, focus));
            let (parent, has_room) = best.unwrap_or_else(|| (focus.on_next(search), false));
            with_room.extend(has_room.then_some(parent));
            (parent, paying_style(&search.budget, &mut search.rng))
        })?;
        self.measures = !self.measures;
        if !self.measures {
            return Ok(());
        }
        let mut sample = Sample::default();
        search.sample_mutants(&mut sample, |parent| with_room.contains(&parent));
        search.measure_margins(runner, sample)?;
        super::margins::cut(search, runner)
    }
}

/// Focuses on the bytes that drive the bound, and those that last moved it. Returns its champion's entry, and
/// whether its margin can shrink.
fn take_turn(search: &mut Search, id: BoundId, focus: &mut Focus) -> Option<(EntryId, bool)> {
    let (champion, has_room) = search.margins.change(id, |bound| {
        bound.spend(Effort::Mutate, ROUND.max(bound.champion.cost()));
        // In an input of another length, the bytes may have moved.
        let drive = bound.drive.iter().filter(|drive| drive.input.bytes.len() == bound.champion.bytes.len());
        let sources = drive.flat_map(|drive| drive.sources(id));
        focus.places.extend(sources.flat_map(|sources| sources.offsets().take(MOST_PLACES)));
        (bound.champion.clone(), !bound.is_at_limit())
    })?;
    let entry = search.enter(&champion);
    focus.in_four = 2;
    Some((focus.on(search, entry), has_room))
}
