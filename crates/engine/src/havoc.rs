//! Stacks random mutations, for the stages that choose a parent and where to edit it.

use std::cell::RefCell;
use std::ops::Range;

use anyhow::Result;
use asiago_batch::{Batch, Run, Want};
use asiago_mutate::{Material, Mutation, Rng, Style};
use asiago_structure::Layout;

use crate::annotations::Annotations;
use crate::tokens::Tokens;
use crate::{Corpus, Coverage, Entry, EntryId, Round, Runner, Search, cost};

/// The work that an entry gets each time it is picked.
pub const ROUND: u64 = cost::BATCH / 4;

/// Each batch ends with a verification of all written pages, which few dear runs do not pay for. So a batch of fewer
/// than so many runs goes on, once the campaign is old enough not to notice the wait.
const ENOUGH_RUNS: usize = 256;
const LONGEST_BATCH: u64 = 6 * cost::BATCH;
const AGE_OVER_BATCH: u64 = 1000;

/// Below this cost, mutating takes about as long as running. So every step of a stack is run, and an input
/// needs one mutator, not several. On c-ares that took the engine from 320 to 170 ns an input.
const CHEAP: u64 = 600;

/// One mutant in so many is run again for its coverage, to learn which edges are common.
const SAMPLE_ODDS: usize = 128;

/// How much [`Style::Grow`] may usually add. One round in eight may go much further.
const USUAL_GROWTH: usize = 4096;

/// A round takes its pieces from so few other entries that they stay in the processor's cache.
const DONORS: usize = 16;

/// Wrong lengths are bugs, and so are the ways in which a wrong checksum is handled. So one mutant in so many keeps
/// its lengths as they fall, and one in so many its checksums.
const WRONG_LENGTH_ODDS: usize = 4;
const WRONG_CHECKSUM_ODDS: usize = 32;

/// Where a round edits its parent.
#[derive(Default)]
pub struct Focus {
    /// Places that are worth a closer look.
    pub places: Vec<usize>,
    /// How many mutants in four start at one of them.
    pub in_four: usize,
    /// Whether every edit is made at one of them.
    pub dwells: bool,
    /// Bytes that choose a callee on the way to a conditional.
    pub held: Vec<u32>,
}

impl Focus {
    /// Takes the parent that the scheduler picks.
    pub fn on_next(&mut self, search: &mut Search) -> EntryId {
        let parent = search.scheduler.pick(&search.corpus, &mut search.rng);
        self.on(search, parent)
    }

    /// Adds the parent's change, and without other places those that matter near the chosen targets.
    pub fn on(&mut self, search: &mut Search, parent: EntryId) -> EntryId {
        let Annotations { change, influence, .. } = &search.corpus[parent].annotations;
        if self.places.is_empty() {
            self.places.extend(influence.iter().flat_map(|influence| &influence.near).map(|&at| at as usize));
            self.in_four = self.in_four.max(if self.places.is_empty() { 1 } else { 2 });
        }
        if let Some(change) = change {
            self.places.extend([change.start, change.end, change.start + search.rng.below(change.len())]);
        }
        parent
    }
}

/// Chooses a round's parent and style, and fills in its focus.
pub type Choose<'a> = dyn FnMut(&mut Search, &mut Focus) -> (EntryId, Style) + 'a;

/// One for all stages, so that its buffers stay in the processor's cache and its sample fills soon.
#[derive(Default)]
pub struct Havoc {
    buffer: Vec<u8>,
    batch: Batch,
    rounds: Vec<Round>,
    runs: Vec<Run>,
    focus: Focus,
    sample: Batch,
    sample_cost: u64,
    /// How many mutants are passed over before the next one is sampled.
    until_sample: usize,
}

impl Havoc {
    /// Runs one batch of a few rounds.
    pub fn run(&mut self, search: &mut Search, runner: &mut dyn Runner, choose: &mut Choose) -> Result<()> {
        self.batch.clear();
        self.rounds.clear();
        let mut planned = 0;
        let longest = (search.budget.now() / AGE_OVER_BATCH).min(LONGEST_BATCH);
        while planned < cost::BATCH - ROUND / 2 || (planned < longest && self.batch.len() < ENOUGH_RUNS) {
            self.focus.places.clear();
            self.focus.held.clear();
            (self.focus.in_four, self.focus.dwells) = (1, false);
            let (parent, style) = choose(search, &mut self.focus);
            let (start, mut layouts) = (self.batch.len(), Vec::new());
            planned += self.mutate(search, parent, style, &mut layouts);
            let mut round = Round::new(Some(parent), start..self.batch.len());
            round.layouts = layouts;
            self.rounds.push(round);
        }
        let outcome = search.run_for(runner, &self.batch, Want::Novel, &mut self.rounds)?;
        if let Some(mended) = search.mended.take() {
            self.batch = mended;
        }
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
        self.runs = outcome.runs;
        if self.sample_cost >= ROUND { self.run_sample(search, runner) } else { Ok(()) }
    }

    pub fn last(&self) -> (&Batch, &[Round], &[Run]) {
        (&self.batch, &self.rounds, &self.runs)
    }

    /// Adds a round of mutants to the batch, and returns what they are expected to cost.
    fn mutate(
        &mut self,
        search: &mut Search,
        parent: EntryId,
        style: Style,
        layouts: &mut Vec<Layout>,
    ) -> u64 {
        let Search { corpus, coverage, tokens, rng, limits, budget, .. } = search;
        let entry = &corpus[parent];
        let len = entry.bytes.len();
        let is_growing = matches!(style, Style::Grow);
        let capacity = match is_growing {
            true if rng.one_in(8) => limits.far_length_for(len, budget.now()),
            true => limits.length_for(len + USUAL_GROWTH),
            false => limits.length_for(len),
        };
        if self.buffer.len() < capacity {
            self.buffer.resize(capacity, 0);
        }
        let donors = std::array::from_fn(|_| donor(corpus, coverage, rng));
        let material = Sources { donors, tokens, entry };
        let is_cheap = entry.mutant_cost < CHEAP && !is_growing;
        let (inherited, tracked) = (&entry.annotations.layout, RefCell::new(Layout::default()));
        let follow = |range, len| tracked.borrow_mut().follow(range, len);
        let mut planned = 0;
        while planned < ROUND {
            self.buffer[..len].copy_from_slice(&entry.bytes);
            let focus = if rng.below(4) < self.focus.in_four { rng.pick(&self.focus.places) } else { None };
            let chain = if is_cheap { rng.magnitude(7) } else { 1 };
            let repairs = (!inherited.is_empty())
                .then(|| [WRONG_LENGTH_ODDS, WRONG_CHECKSUM_ODDS].map(|odds| !rng.one_in(odds)));
            let mut mutation = Mutation::new(&mut self.buffer[..capacity], len, rng, &material);
            if repairs.is_some() {
                tracked.replace(inherited.clone());
                mutation.on_resize(&follow);
            }
            if let Some(&place) = focus {
                mutation.focus_on(place);
            }
            if self.focus.dwells {
                mutation.dwell_on(&self.focus.places);
            }
            for _ in 0..chain {
                if is_cheap {
                    mutation.once(style)
                } else {
                    mutation.stack(style)
                }
                mutation.restore(&entry.bytes, &self.focus.held);
                self.batch.push(mutation.bytes());
                if let Some(repairs) = repairs {
                    let layout = if chain == 1 { tracked.take() } else { tracked.borrow().clone() };
                    layouts.push(repair(layout, self.batch.get_mut(self.batch.len() - 1), repairs));
                }
                // Bytes that are added are likely to be read.
                planned += entry.mutant_cost + 8 * mutation.bytes().len().saturating_sub(len) as u64;
            }
        }
        planned
    }

    fn run_sample(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let outcome = search.measure(runner, &self.sample)?;
        for coverage in &outcome.coverage {
            let cost = cost::of(outcome.runs[coverage.index].work, 0);
            search.coverage.warm(search.features(&coverage.hits), cost * SAMPLE_ODDS as u64);
        }
        self.sample.clear();
        self.sample_cost = 0;
        Ok(())
    }
}

fn repair(mut layout: Layout, mutant: &mut [u8], [lengths, checksums]: [bool; 2]) -> Layout {
    if lengths {
        layout.repair_lengths(mutant);
    }
    if !checksums {
        layout.forget_checksums();
    }
    layout.repair_checksums(mutant);
    layout
}

/// An entry to take pieces from, or the best part of one.
fn donor<'a>(corpus: &'a Corpus, coverage: &Coverage, rng: &mut Rng) -> &'a [u8] {
    // Most entries only raise a hit count, and would drown the ones that show new syntax.
    let favourite = rng.pick(coverage.edges.all()).filter(|_| !rng.one_in(3)).map(|item| item.favourite);
    let entry = &corpus[favourite.unwrap_or_else(|| corpus.id(rng.below(corpus.entries().len())))];
    // Most of an input is inherited; what is special about it lies around its change.
    let around =
        |change: &Range<usize>| change.start.saturating_sub(12)..entry.bytes.len().min(change.end + 12);
    let part = entry
        .annotations
        .change
        .as_ref()
        .filter(|_| rng.one_in(3))
        .and_then(|change| entry.bytes.get(around(change)));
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
