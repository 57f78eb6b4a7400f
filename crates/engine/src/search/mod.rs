//! The state that all stages share, and their way to run inputs.

mod admission;

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Batch, Comparison, Outcome, Run, Want};
use asiago_mutate::Rng;
use asiago_program::{BlockId, Program, Reach};
use asiago_structure::{Format, Layout};

use crate::annotations::Selector;
use crate::budget::Budget;
use crate::havoc::{Choose, Havoc};
use crate::limits::{Limits, work_limit};
use crate::margins::Margins;
use crate::scheduler::Scheduler;
use crate::tokens::Tokens;
use crate::{
    Claims, Corpus, Coverage, Directed, EntryId, Event, Finder, Guide, Item, Options, Part, Rank, Runner,
    Share, StageId, Team, cost, mending,
};

/// Neighbouring inputs of a batch that were made from one entry.
pub struct Round {
    pub parent: Option<EntryId>,
    pub inputs: Range<usize>,
    /// One for each input, or none if they are to be worked out from the parent's.
    pub layouts: Vec<Layout>,
    /// Whether the inputs are to run without any repair.
    pub is_final: bool,
    /// What they cost, once they have run.
    work: u64,
}

impl Round {
    pub fn new(parent: Option<EntryId>, inputs: Range<usize>) -> Self {
        Self { parent, inputs, layouts: Vec::new(), is_final: false, work: 0 }
    }

    pub fn as_they_are(parent: EntryId, inputs: Range<usize>) -> Self {
        Self { is_final: true, ..Self::new(Some(parent), inputs) }
    }

    fn layout(&self, index: usize) -> Option<Layout> {
        self.layouts.get(index - self.inputs.start).cloned()
    }
}

/// What of a batch may enter the corpus. A twin is an input with the path of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Nothing,
    Finds,
    FindsAndTwins,
}

pub struct Search {
    pub program: Arc<Program>,
    pub rng: Rng,
    pub corpus: Corpus,
    pub coverage: Coverage,
    pub reach: Reach,
    pub scheduler: Scheduler,
    /// `None` without guidance.
    pub guide: Option<Guide>,
    pub margins: Margins,
    pub tokens: Tokens,
    pub format: Format,
    pub limits: Limits,
    pub budget: Budget,
    pub has_messages: bool,
    /// Whose turn it is, and so who is charged.
    stage: StageId,
    /// Of the inputs that are being adopted.
    finder: Option<Finder>,
    events: Vec<Event>,
    havoc: Havoc,
    /// The last batch as it ran, if it had repairs.
    pub mended: Option<Batch>,
    without: Vec<Part>,
    team: Team,
    lease: Share,
    /// Unlike `coverage`, this includes what only cold runs cover.
    is_covered: Vec<bool>,
    edges_covered: usize,
    batches: u64,
}

impl Search {
    pub fn new(program: Arc<Program>, options: Options) -> Self {
        let reach = Reach::new(&program);
        let guide = options.has(Part::Guidance).then(|| Guide::new(program.clone(), &options, &reach));
        let margins = if guide.is_some() && options.has(Part::Margin) {
            Margins::new(&program)
        } else {
            Margins::default()
        };
        let alone = || Team { claims: Arc::new(Claims::new(&program)), seeds: Share::default() };
        Self {
            team: options.team.unwrap_or_else(alone),
            lease: Share::default(),
            stage: StageId::Load,
            finder: None,
            events: Vec::new(),
            havoc: Havoc::default(),
            mended: None,
            without: options.without,
            has_messages: options.has_messages,
            rng: Rng::new(options.seed),
            corpus: Corpus::default(),
            coverage: Coverage::new(program.edges as usize),
            scheduler: Scheduler::default(),
            tokens: Tokens::new(options.dictionary, &program.tokens),
            format: Format::default(),
            limits: Limits::new(options.max_len),
            budget: Budget::new(guide.as_ref().is_some_and(|guide| guide.directed.is_some())),
            is_covered: vec![false; program.edges as usize],
            edges_covered: 0,
            batches: 0,
            guide,
            margins,
            reach,
            program,
        }
    }

    pub fn begin_turn(&mut self, stage: StageId, finder: Option<Finder>) {
        (self.stage, self.finder) = (stage, finder);
    }

    pub fn stage(&self) -> StageId {
        self.stage
    }

    /// For work other than runs.
    pub fn charge(&mut self, work: u64) {
        self.budget.charge(self.stage, 0, work);
    }

    pub fn announce(&mut self, event: Event) {
        self.events.push(event);
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        let events = std::mem::take(&mut self.events);
        match self.guide.as_mut().and_then(|guide| guide.directed.as_mut()) {
            Some(directed) => directed.deferred.exchange(events, self.budget.now()),
            None => events,
        }
    }

    pub fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }

    pub fn turn_off(&mut self, part: Part) {
        self.without.extend(self.has(part).then_some(part));
    }

    pub fn claims(&self) -> &Claims {
        &self.team.claims
    }

    pub fn set_lease(&mut self, lease: Share) {
        self.lease = lease;
        self.guide.iter_mut().for_each(|guide| guide.set_lease(lease));
    }

    pub fn edges_covered(&self) -> usize {
        self.edges_covered
    }

    /// `None` unless targets are chosen.
    pub fn directed(&self) -> Option<&Directed> {
        self.guide.as_ref()?.directed.as_ref()
    }

    /// `None` without guidance, or if flipping the conditional leads to no target.
    pub fn rank<Seed>(&self, item: &Item<Seed>) -> Option<Rank> {
        self.guide.as_ref()?.rank(item.conditional, item.runs, &self.reach)
    }

    /// The bytes to hold fixed so that the calls which lead to the block keep their callees.
    pub fn held_for(&self, selectors: &[Selector], block: BlockId) -> Vec<u32> {
        let Some(guide) = self.guide.as_ref().filter(|_| !selectors.is_empty()) else { return Vec::new() };
        let entries = guide.leading_to(block);
        let leading = selectors.iter().filter(|selector| entries.contains(&selector.callee));
        leading.flat_map(|selector| selector.offsets.iter().copied()).collect()
    }

    /// Runs a batch that has one parent or none, and stores what it finds.
    pub fn run(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        parent: Option<EntryId>,
    ) -> Result<Outcome> {
        self.run_for(runner, batch, Want::Novel, &mut [Round::new(parent, 0..batch.len())])
    }

    /// Only [`Want::Novel`] stores anything.
    pub fn run_for(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        want: Want,
        rounds: &mut [Round],
    ) -> Result<Outcome> {
        let uses = if want == Want::Novel { Use::FindsAndTwins } else { Use::Nothing };
        Ok(self
            .run_rounds(runner, batch, uses, rounds, |runner, batch| Ok((runner.run(batch, want)?, ())))?
            .0)
    }

    /// Runs known inputs for their coverage, at no stage's expense.
    pub fn measure(&mut self, runner: &mut dyn Runner, batch: &Batch) -> Result<Outcome> {
        let stage = std::mem::replace(&mut self.stage, StageId::Measure);
        let outcome = self.run_for(runner, batch, Want::Coverage, &mut [Round::new(None, 0..batch.len())]);
        self.stage = stage;
        outcome
    }

    /// Runs one batch of havoc.
    pub fn havoc(&mut self, runner: &mut dyn Runner, choose: &mut Choose) -> Result<()> {
        let mut havoc = std::mem::take(&mut self.havoc);
        let result = havoc.run(self, runner, choose);
        self.havoc = havoc;
        result
    }

    /// The inputs of the last batch of havoc, each with its parent and its run.
    pub fn last_mutants(&self) -> impl Iterator<Item = (EntryId, &[u8], &Run)> {
        let (batch, rounds, runs) = self.havoc.last();
        rounds.iter().flat_map(move |round| {
            round.inputs.clone().filter_map(move |at| Some((round.parent?, batch.get(at), runs.get(at)?)))
        })
    }

    /// Notes what rounds of random mutants have cost their parents, and heats what those cover.
    pub fn charge_parents(&mut self, rounds: &[Round]) {
        for round in rounds.iter().filter(|round| !round.inputs.is_empty()) {
            let Some(parent) = round.parent.map(|id| &mut self.corpus[id]) else { continue };
            if self.stage != StageId::Grow {
                parent.mutant_cost = (3 * parent.mutant_cost + round.work / round.inputs.len() as u64) / 4;
            }
            self.coverage.warm(parent.features.iter().copied(), round.work);
        }
    }

    /// What the entry, or an input with the same path, compares.
    pub fn trace(&mut self, runner: &mut dyn Runner, id: EntryId, input: &[u8]) -> Result<Vec<Comparison>> {
        let mended = mending::with_checksums(self, runner, id, input)?;
        let traced = runner.trace(mended.as_deref().unwrap_or(input))?;
        self.guide.iter_mut().for_each(|guide| guide.note_calls(&traced.calls));
        self.charge(2 * self.corpus[id].cost());
        Ok(traced.comparisons)
    }

    /// Runs mutants of one entry under a sensor, whose hooks cost so many more halves of their work. Returns how
    /// many ran, and what it measured.
    pub fn sense<T>(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        parent: EntryId,
        more_halves: u64,
        request: impl FnOnce(&mut dyn Runner, &Batch) -> Result<(Outcome, T)>,
    ) -> Result<(usize, T)> {
        let mut rounds = [Round::new(Some(parent), 0..batch.len())];
        let (outcome, sensed) = self.run_rounds(runner, batch, Use::Finds, &mut rounds, request)?;
        self.charge(more_halves * (rounds[0].work / 2 + cost::HAND_OVER));
        Ok((outcome.runs.len(), sensed))
    }

    /// Has the request run the batch, charges the rounds, and takes what it may use into the corpus.
    fn run_rounds<T>(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        uses: Use,
        rounds: &mut [Round],
        request: impl FnOnce(&mut dyn Runner, &Batch) -> Result<(Outcome, T)>,
    ) -> Result<(Outcome, T)> {
        // Inputs without a parent come from outside, or are known: only the time-out may stop them.
        let dearest = rounds.iter().filter_map(|round| Some(self.corpus[round.parent?].work)).max();
        self.batches += 1;
        let limit = dearest.map(|work| work_limit(self.scheduler.high_cost(), work, self.batches));
        runner.set_work_limit(limit);
        let mended = mending::mend(self, runner, batch, rounds, uses != Use::Finds)?;
        let batch = mended.as_ref().unwrap_or(batch);
        let (outcome, more) = request(runner, batch)?;
        let mut novel = outcome.coverage.iter().filter(|_| uses != Use::Nothing).peekable();
        for round in rounds {
            let usual = round.parent.map_or(0, |parent| self.corpus[parent].work);
            round.inputs.end = round.inputs.end.min(outcome.runs.len());
            for index in round.inputs.clone() {
                let (input, run) = (batch.get(index), &outcome.runs[index]);
                round.work += cost::of_run(run, input.len(), usual, limit);
                if let Some(coverage) = novel.next_if(|coverage| coverage.index == index) {
                    self.admit(runner, input, run, coverage, round.parent, round.layout(index))?;
                } else if uses == Use::FindsAndTwins && (round.parent.is_some() || self.finder.is_some()) {
                    self.shrink_twin(runner, input, run, || round.layout(index))?;
                }
            }
            self.budget.charge(self.stage, round.inputs.len(), round.work);
        }
        self.mended = mended;
        Ok((outcome, more))
    }
}
