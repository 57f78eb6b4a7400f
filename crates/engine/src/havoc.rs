//! The stages that stack random mutations.

use std::ops::Range;

use anyhow::Result;
use asiago_exec::{Batch, Want};
use asiago_mutate::{Material, Mutation, Rng, Style};

use crate::corpus::{Corpus, Entry, EntryId};
use crate::coverage::Coverage;
use crate::ledger::Ledger;
use crate::search::{Round, Search};
use crate::taint::held_for;
use crate::tokens::Tokens;
use crate::{Runner, Stage, cost};

/// The work that an entry gets each time it is picked.
pub const ROUND: u64 = cost::BATCH / 4;

/// Below this cost, mutating takes about as long as running. So every step of a stack is run, and an input
/// needs one mutator, not several. On c-ares that took the engine from 320 to 170 ns an input.
const CHEAP: u64 = 600;

/// One mutant in so many is run again for its coverage, to learn which edges are common.
const SAMPLE_ODDS: usize = 128;

/// How much [`Stage::Grow`] may usually add. One round in eight may go much further.
const USUAL_GROWTH: usize = 4096;

/// A round takes its pieces from so few other entries that they stay in the processor's cache.
const DONORS: usize = 16;

/// After so many edges whose bytes are unknown, a round of [`Stage::Dwell`] is an ordinary one.
const DWELLING_TRIES: usize = 8;

#[derive(Default)]
pub struct Havoc {
    buffer: Vec<u8>,
    batch: Batch,
    rounds: Vec<Round>,
    /// Places in the current parent that are worth a closer look.
    places: Vec<usize>,
    /// How many mutants in four start at one of them.
    focused_in_four: usize,
    /// Bytes of the current parent that choose a callee on the way to its conditional.
    held: Vec<u32>,
    /// Whether every edit is made at one of the places.
    dwells: bool,
    sample: Batch,
    sample_cost: u64,
    /// How many mutants are passed over before the next one is sampled.
    until_sample: usize,
}

impl Havoc {
    /// Runs one batch of a few rounds.
    pub fn step(&mut self, search: &mut Search, runner: &mut dyn Runner, stage: Stage) -> Result<()> {
        self.batch.clear();
        self.rounds.clear();
        let mut planned = 0;
        while planned < cost::BATCH - ROUND / 2 {
            let parent = self.pick(search, stage);
            let start = self.batch.len();
            planned += self.mutate(search, stage, parent);
            self.rounds.push(Round::new(stage, Some(parent), start..self.batch.len()));
        }
        let outcome = search.run(runner, &self.batch, Want::Novel, &mut self.rounds)?;
        search.charge_parents(&self.rounds);
        for index in (self.until_sample..outcome.runs.len()).step_by(SAMPLE_ODDS) {
            // A run that was cut short has no coverage to give.
            if outcome.runs[index].work > 0 {
                self.sample.push(self.batch.get(index));
                self.sample_cost += cost::of(outcome.runs[index].work, self.batch.get(index).len());
            }
        }
        self.until_sample =
            (self.until_sample + SAMPLE_ODDS - outcome.runs.len() % SAMPLE_ODDS) % SAMPLE_ODDS;
        if self.sample_cost >= ROUND { self.run_sample(search, runner) } else { Ok(()) }
    }

    /// Chooses a parent, and the places in it to dwell on.
    fn pick(&mut self, search: &mut Search, stage: Stage) -> EntryId {
        self.places.clear();
        self.held.clear();
        if stage == Stage::Dwell
            && let Some(parent) = self.pick_dwelling(search)
        {
            return parent;
        }
        self.dwells = false;
        self.focused_in_four = if stage == Stage::Guided { 3 } else { 1 };
        let guided = if stage == Stage::Guided { search.next_conditional() } else { None };
        let parent = match guided {
            Some((conditional, seed)) => {
                let hints = search.corpus[seed].hints.iter().filter(|(block, _)| *block == conditional.0);
                self.places.extend(hints.map(|&(_, at)| at as usize));
                if let Some(influence) = &search.corpus[seed].influence {
                    let tainted = influence.places.iter().filter(|(block, _)| *block == conditional);
                    self.places.extend(tainted.map(|&(_, at)| at as usize));
                    self.held = held_for(search, &influence.selectors, conditional);
                }
                seed
            }
            None => search.schedule.pick(&search.corpus, &mut search.rng),
        };
        let near = search.corpus[parent].influence.iter().flat_map(|influence| &influence.near);
        if self.places.is_empty() {
            self.places.extend(near.map(|&at| at as usize));
            self.focused_in_four = self.focused_in_four.max(if self.places.is_empty() { 1 } else { 2 });
        }
        if let Some(change) = &search.corpus[parent].change {
            self.places.extend([change.start, change.end, change.start + search.rng.below(change.len())]);
        }
        parent
    }

    /// Chooses a rare edge, and the bytes of its favourite that the edge's function uses.
    fn pick_dwelling(&mut self, search: &mut Search) -> Option<EntryId> {
        for _ in 0..DWELLING_TRIES {
            let (id, edge) = search.schedule.pick_goal(&mut search.rng)?;
            match &search.corpus[id].influence {
                Some(influence) => {
                    self.places.extend(influence.uses.of(search.guide.as_ref()?.function_of(edge)))
                }
                None => search.ask_for_taint(id),
            }
            if !self.places.is_empty() {
                (self.dwells, self.focused_in_four) = (true, 4);
                return Some(id);
            }
        }
        None
    }

    /// Adds a round of mutants to the batch, and returns what they are expected to cost.
    fn mutate(&mut self, search: &mut Search, stage: Stage, parent: EntryId) -> u64 {
        let Search { corpus, coverage, tokens, rng, limits, ledger, .. } = search;
        let entry = &corpus[parent];
        let len = entry.bytes.len();
        let (style, capacity) = match stage {
            Stage::Grow if rng.one_in(8) => (Style::Grow, limits.far_length_for(len, ledger.now())),
            Stage::Grow => (Style::Grow, limits.length_for(len + USUAL_GROWTH)),
            Stage::Overwrite if len > 0 => (Style::Overwrite, limits.length_for(len)),
            Stage::Splice => (Style::Splice, limits.length_for(len)),
            Stage::Guided => {
                ([Style::Havoc, Style::Overwrite, Style::Splice][rng.below(3)], limits.length_for(len))
            }
            Stage::Dwell => (paying_style(ledger, rng), limits.length_for(len)),
            _ => (Style::Havoc, limits.length_for(len)),
        };
        if self.buffer.len() < capacity {
            self.buffer.resize(capacity, 0);
        }
        let donors = std::array::from_fn(|_| donor(corpus, coverage, rng));
        let material = Sources { donors, tokens, entry };
        let is_cheap = entry.mutant_cost < CHEAP && stage != Stage::Grow;
        let mut planned = 0;
        while planned < ROUND {
            self.buffer[..len].copy_from_slice(&entry.bytes);
            let focus = if rng.below(4) < self.focused_in_four { rng.pick(&self.places) } else { None };
            let chain = if is_cheap { rng.magnitude(7) } else { 1 };
            let mut mutation = Mutation::new(&mut self.buffer[..capacity], len, rng, &material);
            if let Some(&place) = focus {
                mutation.focus_on(place);
            }
            if self.dwells {
                mutation.dwell_on(&self.places);
            }
            for _ in 0..chain {
                if is_cheap {
                    mutation.once(style)
                } else {
                    mutation.stack(style)
                }
                mutation.restore(&entry.bytes, &self.held);
                self.batch.push(mutation.bytes());
                // Bytes that are added are likely to be read.
                planned += entry.mutant_cost + 8 * mutation.bytes().len().saturating_sub(len) as u64;
            }
        }
        planned
    }

    fn run_sample(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let outcome = search.run_round(runner, &self.sample, Want::Coverage, Stage::Measure, None)?;
        for coverage in &outcome.coverage {
            let cost = cost::of(outcome.runs[coverage.index].work, 0);
            search.coverage.warm(search.features(&coverage.hits), cost * SAMPLE_ODDS as u64);
        }
        self.sample.clear();
        self.sample_cost = 0;
        Ok(())
    }
}

/// Draws a style by the shares that their stages have earned.
fn paying_style(ledger: &Ledger, rng: &mut Rng) -> Style {
    let [havoc, overwrite, splice] =
        [Stage::Havoc, Stage::Overwrite, Stage::Splice].map(|stage| ledger.share_of(stage));
    match rng.fraction() * (havoc + overwrite + splice) {
        point if point < havoc => Style::Havoc,
        point if point < havoc + overwrite => Style::Overwrite,
        _ => Style::Splice,
    }
}

/// An entry to take pieces from, or the best part of one.
fn donor<'a>(corpus: &'a Corpus, coverage: &Coverage, rng: &mut Rng) -> &'a [u8] {
    // Most entries only raise a hit count, and would drown the ones that show new syntax.
    let favourite = rng.pick(coverage.edges.all()).filter(|_| !rng.one_in(3)).map(|goal| goal.favourite);
    let entry = &corpus[favourite.unwrap_or_else(|| corpus.id(rng.below(corpus.entries().len())))];
    // Most of an input is inherited; what is special about it lies around its change.
    let around =
        |change: &Range<usize>| change.start.saturating_sub(12)..entry.bytes.len().min(change.end + 12);
    let part =
        entry.change.as_ref().filter(|_| rng.one_in(3)).and_then(|change| entry.bytes.get(around(change)));
    part.unwrap_or(&entry.bytes)
}

struct Sources<'a> {
    donors: [&'a [u8]; DONORS],
    tokens: &'a Tokens,
    entry: &'a Entry,
}

impl Material for Sources<'_> {
    fn other(&self, rng: &mut Rng) -> Option<&[u8]> {
        rng.pick(&self.donors).copied()
    }

    fn token(&self, rng: &mut Rng) -> Option<&[u8]> {
        self.tokens.token(rng)
    }

    fn symbol(&self, rng: &mut Rng) -> Option<u8> {
        self.tokens.symbol(rng)
    }

    fn operands(&self, rng: &mut Rng) -> Option<(&[u8], &[u8])> {
        rng.pick(&self.entry.operands).map(|(old, new)| (old.as_slice(), new.as_slice()))
    }
}
