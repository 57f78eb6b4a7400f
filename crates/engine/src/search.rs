//! The state that all stages share, and the one way in which an input enters the corpus.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use asiago_exec::{Batch, Outcome, Run, Status, Want};
use asiago_mutate::Rng;
use asiago_program::{BlockId, EdgeId, Program, Reach};

use crate::backlog::Backlog;
use crate::corpus::{Corpus, Entry, EntryId, difference};
use crate::coverage::{Coverage, Feature};
use crate::frontier::{Frontier, Item};
use crate::guide::{Guide, Lean};
use crate::ledger::Ledger;
use crate::limits::{Limits, work_limit};
use crate::schedule::Schedule;
use crate::team::Duty;
use crate::tokens::Tokens;
use crate::{Claims, Finder, Options, Part, Runner, Sensor, Share, Stage, Team, cost};

/// Neighbouring inputs of a batch that one stage made from one entry.
#[derive(Clone, Debug)]
pub struct Round {
    pub stage: Stage,
    pub parent: Option<EntryId>,
    pub inputs: Range<usize>,
    /// What they cost, once they have run.
    pub work: u64,
}

impl Round {
    pub fn new(stage: Stage, parent: Option<EntryId>, inputs: Range<usize>) -> Self {
        Self { stage, parent, inputs, work: 0 }
    }
}

pub struct Search {
    pub program: Arc<Program>,
    pub rng: Rng,
    pub corpus: Corpus,
    pub coverage: Coverage,
    pub reach: Reach,
    pub schedule: Schedule,
    /// `None` without guidance.
    pub guide: Option<Guide>,
    /// Each conditional's seed is the entry that first reached it.
    pub frontier: Frontier<EntryId>,
    pub tokens: Tokens,
    pub limits: Limits,
    pub ledger: Ledger,
    pub untrimmed: Backlog,
    pub untraced: Backlog,
    pub untainted: Backlog,
    pub team: Team,
    pub lease: Share,
    /// Of the inputs that are being adopted.
    pub finder: Option<Finder>,
    /// Unlike `coverage`, this includes what only cold runs cover.
    is_covered: Vec<bool>,
    edges_covered: usize,
    batches: u64,
}

impl Search {
    pub fn new(program: Arc<Program>, options: Options) -> Self {
        let reach = Reach::new(&program);
        let guide = options.has(Part::Guidance).then(|| Guide::new(program.clone(), &options, &reach));
        let alone = || Team { claims: Arc::new(Claims::new(&program)), seeds: Share::default() };
        Self {
            team: options.team.unwrap_or_else(alone),
            lease: Share::default(),
            finder: None,
            rng: Rng::new(options.seed),
            corpus: Corpus::default(),
            coverage: Coverage::new(program.edges as usize),
            schedule: Schedule::default(),
            frontier: Frontier::default(),
            tokens: Tokens::new(options.dictionary, &program.tokens),
            limits: Limits::new(options.max_len),
            ledger: Ledger::new(guide.as_ref().is_some_and(|guide| guide.lean.is_some())),
            untrimmed: Backlog::default(),
            untraced: Backlog::default(),
            untainted: Backlog::default(),
            is_covered: vec![false; program.edges as usize],
            edges_covered: 0,
            batches: 0,
            guide,
            reach,
            program,
        }
    }

    pub fn edges_covered(&self) -> usize {
        self.edges_covered
    }

    /// `None` unless targets are chosen.
    pub fn lean(&self) -> Option<&Lean> {
        self.guide.as_ref()?.lean.as_ref()
    }

    /// Runs a batch, charges its rounds, and under [`Want::Novel`] keeps what it finds.
    pub fn run(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        want: Want,
        rounds: &mut [Round],
    ) -> Result<Outcome> {
        self.run_with(runner, batch, want, None, rounds)
    }

    /// Runs mutants of one entry under a sensor, and keeps what they find.
    pub fn sense(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        sensor: Sensor,
        stage: Stage,
        parent: EntryId,
    ) -> Result<Outcome> {
        let mut rounds = [Round::new(stage, Some(parent), 0..batch.len())];
        let outcome = self.run_with(runner, batch, Want::Novel, Some(sensor), &mut rounds)?;
        // Hooks slow a run down, and one that is measured for margins is checked in a second.
        let more = if let Sensor::Margins(_) = sensor { 3 } else { 1 };
        self.ledger.charge(stage, 0, more * (rounds[0].work / 2 + cost::HAND_OVER));
        Ok(outcome)
    }

    fn run_with(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        want: Want,
        sensor: Option<Sensor>,
        rounds: &mut [Round],
    ) -> Result<Outcome> {
        // Inputs without a parent come from outside, or are known: only the time-out may stop them.
        let dearest = rounds.iter().filter_map(|round| Some(self.corpus[round.parent?].work)).max();
        self.batches += 1;
        let limit = dearest.map(|work| work_limit(self.schedule.high_cost(), work, self.batches));
        runner.set_work_limit(limit);
        let outcome = match sensor {
            Some(sensor) => runner.sense(batch, sensor)?,
            None => runner.run(batch, want)?,
        };
        let mut novel = outcome.coverage.iter().filter(|_| want == Want::Novel).peekable();
        for round in rounds {
            let usual = round.parent.map_or(0, |parent| self.corpus[parent].work);
            round.inputs.end = round.inputs.end.min(outcome.runs.len());
            for index in round.inputs.clone() {
                let (input, run) = (batch.get(index), &outcome.runs[index]);
                round.work += cost::of_run(run, input.len(), usual, limit);
                if let Some(coverage) = novel.next_if(|coverage| coverage.index == index) {
                    self.admit(runner, input, run, &coverage.hits, round)?;
                } else if want == Want::Novel
                    && (round.parent.is_some() || self.finder.is_some())
                    && sensor.is_none()
                {
                    self.shrink_twin(runner, input, run)?;
                }
            }
            self.ledger.charge(round.stage, round.inputs.len(), round.work);
        }
        Ok(outcome)
    }

    /// Runs a batch that is all one round.
    pub fn run_round(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        want: Want,
        stage: Stage,
        parent: Option<EntryId>,
    ) -> Result<Outcome> {
        self.run(runner, batch, want, &mut [Round::new(stage, parent, 0..batch.len())])
    }

    fn admit(
        &mut self,
        runner: &mut dyn Runner,
        input: &[u8],
        run: &Run,
        hits: &[(u32, u32)],
        round: &Round,
    ) -> Result<()> {
        runner.store(input)?;
        let duty = self.duty_for(input, round.stage);
        let id = self.corpus.add(Entry {
            duty,
            bytes: input.to_vec(),
            path: Some(run.path),
            work: run.work,
            features: self.features(hits).collect(),
            change: round.parent.map(|parent| difference(&self.corpus[parent].bytes, input)),
            mutant_cost: cost::of(run.work, input.len()),
            ..Entry::default()
        });
        let new_edges = self.cover(hits, Some(id));
        self.ledger.reward(round.stage, new_edges);
        self.corpus[id].has_new_edge = new_edges > 0;
        self.note_for_guide(id, hits);
        self.coverage.offer(id, &self.corpus[id]);
        if duty != Duty::None && (new_edges > 0 || self.corpus[id].is_close) {
            self.ask_for_taint(id);
        }
        if duty == Duty::Keep {
            self.untrimmed.push(id, &self.corpus[id]);
        }
        // An overlong input that only raises a count compares what its parent did, many times over.
        if new_edges > 0 || (round.stage != Stage::Grow && duty != Duty::None) {
            self.untraced.push(id, &self.corpus[id]);
        }
        if new_edges > 0 {
            self.schedule.follow_up(id);
            self.limits.note_new_edge(self.ledger.runs());
        }
        Ok(())
    }

    pub fn ask_for_taint(&mut self, id: EntryId) {
        if !std::mem::replace(&mut self.corpus[id].awaits_taint, true) {
            self.untainted.push(id, &self.corpus[id]);
        }
    }

    /// Notes what rounds of mutants have cost their parents, and heats what those cover.
    pub fn charge_parents(&mut self, rounds: &[Round]) {
        for round in rounds.iter().filter(|round| !round.inputs.is_empty()) {
            let Some(parent) = round.parent.map(|id| &mut self.corpus[id]) else { continue };
            if round.stage != Stage::Grow {
                parent.mutant_cost = (3 * parent.mutant_cost + round.work / round.inputs.len() as u64) / 4;
            }
            self.coverage.warm(parent.features.iter().copied(), round.work);
        }
    }

    fn duty_for(&self, input: &[u8], stage: Stage) -> Duty {
        match self.finder {
            None if stage != Stage::Load || self.team.seeds.holds(input) => Duty::Keep,
            Some(Finder::Outsider) => Duty::Keep,
            // Its finder solves from it too, but may be gone.
            Some(Finder::OtherMachine) if self.lease.holds(input) => Duty::Solve,
            _ => Duty::None,
        }
    }

    fn note_for_guide(&mut self, id: EntryId, hits: &[(u32, u32)]) {
        let Some(guide) = &mut self.guide else { return };
        guide.pruning.iter_mut().for_each(|pruning| pruning.count(hits));
        if let Some(lean) = &mut guide.lean {
            let passed = lean.marks_passed();
            self.corpus[id].is_close = lean.add(id, &self.corpus[id]);
            self.corpus[id].passes_target = lean.targets_of(id).next().is_some();
            if lean.marks_passed() > passed || (self.corpus[id].is_close && self.corpus[id].has_new_edge) {
                self.schedule.expire();
            }
        }
    }

    /// The next conditional worth flipping, and its seed. It stays queued, with one more run, until it is flipped.
    pub fn next_conditional(&mut self) -> Option<(BlockId, EntryId)> {
        let item = self.frontier.pop(&self.program, &self.reach)?;
        let next = (item.conditional, item.seed);
        self.queue(item);
        Some(next)
    }

    fn queue(&mut self, item: Item<EntryId>) {
        if let Some(guide) = self.guide.as_ref().filter(|_| item.is_open(&self.program, &self.reach)) {
            let rank = guide.rank(item.conditional, item.runs, &self.reach);
            self.frontier.push(item, rank);
        }
    }

    /// The target can write to the counters' memory, so an edge that the program lacks is dropped.
    pub fn features<'a>(&self, hits: &'a [(u32, u32)]) -> impl Iterator<Item = Feature> + use<'a> {
        let edges = self.program.edges;
        hits.iter().copied().filter(move |&(edge, _)| edge < edges).map(Feature::new)
    }

    /// Marks edges as covered, and returns how many were not. Conditionals behind them are queued with the seed.
    pub fn cover(&mut self, hits: &[(u32, u32)], seed: Option<EntryId>) -> usize {
        let before = self.edges_covered;
        let mut blocks = Vec::new();
        for edge in self.features(hits).map(Feature::edge) {
            if !std::mem::replace(&mut self.is_covered[edge], true) {
                self.edges_covered += 1;
                blocks.extend_from_slice(self.reach.cover(&self.program, EdgeId(edge as u32)));
            }
        }
        if let Some(seed) = seed {
            blocks.iter().for_each(|&conditional| self.queue(Item { conditional, runs: 0, seed }));
            self.corpus[seed].new_blocks.extend(blocks);
        }
        self.edges_covered - before
    }

    /// Lets an input replace a clearly longer entry with the same path.
    fn shrink_twin(&mut self, runner: &mut dyn Runner, input: &[u8], run: &Run) -> Result<()> {
        let Some(id) = self.corpus.with_path(run.path).filter(|_| run.status == Status::Clean) else {
            return Ok(());
        };
        // Each replacement writes a file, which is not worth a few bytes of a long input.
        let twin = &self.corpus[id];
        if input.len() + twin.bytes.len() / 16 < twin.bytes.len() && run.work <= twin.work + twin.work / 8 {
            self.shrink(runner, id, input.to_vec(), run.work)?;
        }
        Ok(())
    }

    /// Replaces an entry's bytes by shorter ones with the same path.
    pub fn shrink(&mut self, runner: &mut dyn Runner, id: EntryId, bytes: Vec<u8>, work: u64) -> Result<()> {
        // If every engine stored its own shorter version, the corpus would hold as many of each entry.
        let is_kept = self.corpus[id].duty == Duty::Keep;
        if is_kept {
            runner.store(&bytes)?;
        }
        let old = self.corpus.shrink(id, bytes, work);
        self.coverage.offer(id, &self.corpus[id]);
        // The bytes have moved. Hints are not worth a second taint run, but these are.
        let influence = self.corpus[id].influence.take();
        if influence.is_some_and(|known| !known.selectors.is_empty() || !known.near.is_empty()) {
            self.ask_for_taint(id);
        }
        if is_kept { runner.discard(&old) } else { Ok(()) }
    }
}
