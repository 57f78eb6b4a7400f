//! Havoc on the bytes that a function with seldom run targets uses.

use anyhow::Result;
use asiago_mutate::{Rng, Style};

use crate::budget::Budget;
use crate::havoc::Focus;
use crate::{EntryId, Part, Readiness, Runner, Search, Stage, StageId};

/// After so many edges whose bytes are unknown, a round is an ordinary one.
const TRIES: usize = 8;

pub struct Dwell;

impl Stage for Dwell {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(search.has(Part::Guidance) && search.has(Part::Taint))
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        search.havoc(runner, &mut |search, focus| {
            let parent = pick(search, focus).unwrap_or_else(|| focus.on_next(search));
            (parent, paying_style(&search.budget, &mut search.rng))
        })
    }
}

/// Chooses a rare edge, and the bytes of its favourite that the edge's function uses.
fn pick(search: &mut Search, focus: &mut Focus) -> Option<EntryId> {
    for _ in 0..TRIES {
        let (id, edge) = search.scheduler.pick_rare_edge(&mut search.rng)?;
        match &search.corpus[id].annotations.influence {
            Some(influence) => {
                focus.places.extend(influence.uses.of(search.guide.as_ref()?.function_of(edge)))
            }
            None => search.ask_for_taint(id),
        }
        if !focus.places.is_empty() {
            (focus.dwells, focus.in_four) = (true, 4);
            return Some(id);
        }
    }
    None
}

/// Draws a style by the shares that their stages have earned.
pub(super) fn paying_style(budget: &Budget, rng: &mut Rng) -> Style {
    let [havoc, overwrite, splice] =
        [StageId::Havoc, StageId::Overwrite, StageId::Splice].map(|stage| budget.share_of(stage));
    match rng.fraction() * (havoc + overwrite + splice) {
        point if point < havoc => Style::Havoc,
        point if point < havoc + overwrite => Style::Overwrite,
        _ => Style::Splice,
    }
}
