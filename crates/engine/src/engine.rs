//! The engine as a campaign sees it.

use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Batch, Call, Status};
use asiago_program::{Aim, Program};

use crate::{
    Closest, Directed, Entry, EntryId, Event, Finder, Guide, Readiness, Runner, Search, Share, Stage,
    StageId, Stats, Team, cost, stages,
};

/// Inputs of unknown cost are run in batches of at most so many, and so many bytes unless one is longer.
const LOAD_INPUTS: usize = 64;
const LOAD_BYTES: usize = 1 << 20;

/// How many inputs that do not run clean are kept to be mutated.
const MOST_UNCLEAN: usize = 16;

const WARM_UP_INPUTS: usize = 8;

/// A part of the search that can be turned off, to measure it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Targets, distances, margins, dwelling and extreme values.
    Guidance,
    Pruning,
    /// Edges from indirect calls, and the bytes that choose a callee.
    DynamicCfg,
    /// With it go solving, dwelling and extreme values.
    Taint,
    /// Margins, with their champions and exploitation.
    Margin,
    /// Starting runs where the input first matters, which is up to the runner.
    Checkpoint,
    /// What is learnt of the input's format: checksums, lengths, offsets and records.
    Structure,
    /// The values that are loaded from tables.
    DataCoverage,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub seed: u64,
    /// No input is longer, and longer seeds are cut. `None` means 1 MiB, or the longest seed if that is more.
    pub max_len: Option<usize>,
    pub dictionary: Vec<Vec<u8>>,
    /// If it is empty, the search steers towards the program's own targets.
    pub aim: Aim,
    pub without: Vec<Part>,
    /// `None` for an engine that works alone.
    pub team: Option<Team>,
    /// Whether an input is a sequence of messages to a network server.
    pub has_messages: bool,
}

impl Options {
    pub(crate) fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }
}

pub struct Engine {
    search: Search,
    stages: Vec<(StageId, Box<dyn Stage>)>,
    /// The size of the corpus from which a warm-up is next offered.
    warm_up_due: usize,
}

impl Engine {
    pub fn new(program: Arc<Program>, options: Options) -> Self {
        let search = Search::new(program, options);
        Self { stages: stages::all(), search, warm_up_due: 1 }
    }

    /// Runs seeds or a resumed corpus, and keeps those that cover something new. The
    /// first call also runs the empty input. Call it once before `step`, even with no inputs, and at will later.
    pub fn load(&mut self, runner: &mut dyn Runner, mut inputs: Vec<Vec<u8>>) -> Result<()> {
        let search = &mut self.search;
        search.begin_turn(StageId::Load, None);
        let is_first = search.corpus.entries().is_empty();
        inputs.iter_mut().for_each(|input| search.limits.fit(input));
        inputs.extend(is_first.then(Vec::new));
        // Short ones first, so that they are the ones kept; and the order they came in does not matter.
        inputs.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        inputs.dedup();
        if is_first {
            search.limits.start_at(inputs[inputs.len() / 2].len());
            search.directed().inspect(|directed| runner.set_target_edges(&directed.target_edges()));
        }
        let mut inputs = inputs.into_iter().peekable();
        while inputs.peek().is_some() {
            let batch = next_batch(&mut inputs);
            let outcome = search.run(runner, &batch, None)?;
            for (input, run) in batch.iter().zip(&outcome.runs) {
                if run.status != Status::Clean && !input.is_empty() {
                    keep_unclean(search, input, cost::of_run(run, input.len(), 0, None));
                }
            }
            if outcome.runs.len() < batch.len() {
                break;
            }
        }
        if search.corpus.entries().is_empty() {
            keep_unclean(search, &[], cost::of(0, 0));
        }
        Ok(())
    }

    /// Runs what others have found, and keeps what covers something new or shortens an entry.
    pub fn adopt(&mut self, runner: &mut dyn Runner, mut inputs: Vec<Vec<u8>>, finder: Finder) -> Result<()> {
        let search = &mut self.search;
        inputs.iter_mut().for_each(|input| search.limits.fit(input));
        let mut inputs = inputs.into_iter().peekable();
        search.begin_turn(StageId::Load, Some(finder));
        while inputs.peek().is_some() {
            search.run(runner, &next_batch(&mut inputs), None)?;
        }
        Ok(())
    }

    /// Takes up inputs with which checks came close to failing in an earlier campaign.
    pub fn recall(&mut self, mut inputs: Vec<Vec<u8>>) {
        inputs.retain(|input| input.len() <= self.search.limits.max_len());
        self.search.margins.recalled = inputs;
    }

    /// The checks that have come closest to failing, the closest first.
    pub fn closest(&self) -> Vec<Closest> {
        self.search.margins.closest()
    }

    /// Adds indirect calls that others have seen to the graph.
    pub fn adopt_calls(&mut self, calls: &[Call]) {
        self.search.guide.iter_mut().for_each(|guide| guide.note_calls(calls));
    }

    /// From now on it steers to this share of the targets, and solves from this share of other machines' finds.
    pub fn set_lease(&mut self, lease: Share) {
        self.search.set_lease(lease);
    }

    /// Searches for a few milliseconds, or for one run if that takes longer. Returns whose turn it was.
    pub fn step(&mut self, runner: &mut dyn Runner) -> Result<StageId> {
        if self.search.corpus.entries().is_empty() {
            return self.load(runner, Vec::new()).map(|()| StageId::Load);
        }
        self.notify_stages();
        if self.update_graph() {
            return Ok(StageId::Graph);
        }
        let search = &mut self.search;
        search.scheduler.refresh(
            &search.corpus,
            &search.coverage,
            search.guide.as_ref(),
            search.budget.now(),
        );
        search.limits.grow_if_stalled(search.budget.runs());
        let states: Vec<_> =
            self.stages.iter().map(|(id, stage)| (*id, stage.readiness(search, runner))).collect();
        let those = |wanted| states.iter().filter(move |(_, state)| *state == wanted).map(|&(id, _)| id);
        search.budget.urgent = those(Readiness::Urgent).next();
        let chosen = search.budget.urgent.unwrap_or_else(|| search.budget.choose(those(Readiness::Ready)));
        let (_, stage) = self.stages.iter_mut().find(|(id, _)| *id == chosen).expect("it is one of them");
        search.begin_turn(chosen, None);
        stage.step(search, runner)?;
        self.notify_stages();
        Ok(chosen)
    }

    fn notify_stages(&mut self) {
        for event in self.search.take_events() {
            self.stages.iter_mut().for_each(|(_, stage)| stage.notice(&mut self.search, &event));
        }
    }

    /// Lets the graph catch up with the corpus, and the queues with the graph. Returns whether that took work.
    fn update_graph(&mut self) -> bool {
        let search = &mut self.search;
        let Some(guide) = &mut search.guide else { return false };
        let (work, events) =
            guide.update(&search.corpus, &search.reach, &search.margins, search.budget.now());
        search.begin_turn(StageId::Graph, None);
        search.charge(work);
        events.into_iter().for_each(|event| search.announce(event));
        self.notify_stages();
        work > 0
    }

    /// Inputs for `Executor::consider_warm_up`, when it is time to offer some: after loading, then ever more
    /// rarely as the corpus grows. Cheap; ask before every step.
    pub fn warm_up_offer(&mut self) -> Option<Batch> {
        let corpus = &self.search.corpus;
        if corpus.stored() < self.warm_up_due {
            return None;
        }
        self.warm_up_due = 4 * corpus.stored();
        // Lazy set-up shows as work, and the inputs that cover most are the likeliest to trigger all of it.
        let mut ids: Vec<EntryId> = corpus.stored_ids().collect();
        let dearest = ids.iter().copied().max_by_key(|&id| corpus[id].work);
        ids.sort_by_key(|&id| std::cmp::Reverse((Some(id) == dearest, corpus[id].features.len())));
        Some(ids.iter().take(WARM_UP_INPUTS).map(|&id| &corpus[id].bytes).collect())
    }

    /// Measures the path and work of the corpus again, after the warm-up changed.
    pub fn remeasure(&mut self, runner: &mut dyn Runner) -> Result<()> {
        let search = &mut self.search;
        search.announce(Event::WarmUpChanged);
        search.coverage.reopen();
        let ids: Vec<EntryId> = search.corpus.stored_ids().collect();
        let mut ids = ids.as_slice();
        while !ids.is_empty() {
            let batch = next_batch(&mut ids.iter().map(|&id| &search.corpus[id].bytes));
            let outcome = search.measure(runner, &batch)?;
            for coverage in &outcome.coverage {
                let (id, run) = (ids[coverage.index], outcome.runs[coverage.index]);
                search.corpus.set_path(id, run.path);
                search.corpus[id].features = search.features(&coverage.hits).collect();
                search.corpus[id].work = run.work;
                search.corpus[id].mutant_cost = search.corpus[id].cost();
                search.coverage.offer(id, &search.corpus[id]);
                search.cover(&coverage.hits, Some(id));
            }
            ids = if outcome.runs.len() < batch.len() { &[] } else { &ids[batch.len()..] };
        }
        Ok(())
    }

    /// Counts as covered what a stored input covered in a cold run.
    pub fn credit(&mut self, hits: &[(u32, u32)]) {
        self.search.cover(hits, None);
    }

    /// All that its runs and its own bookkeeping have cost.
    pub fn work(&self) -> u64 {
        self.search.budget.now()
    }

    /// Cheap enough to call after every step.
    pub fn stats(&self) -> Stats {
        let search = &self.search;
        let (guide, directed) = (search.guide.as_ref(), search.directed());
        Stats {
            corpus: search.corpus.stored(),
            corpus_bytes: search.corpus.stored_bytes(),
            edges_covered: search.edges_covered(),
            edges_total: search.program.edges as usize,
            targets_reached: directed.map_or(search.reach.targets_reached(), Directed::waypoints_passed),
            targets_total: directed.map_or(search.program.targets.len(), Directed::waypoints_total),
            targets_pruned: guide
                .and_then(|guide| guide.pruning.as_ref())
                .map_or(0, |pruning| pruning.targets_pruned()),
            indirect_edges: guide.map_or(0, Guide::indirect_edges),
            length_limit: search.limits.length(),
            stages: search.budget.stats(),
        }
    }
}

fn next_batch(inputs: &mut impl Iterator<Item = impl AsRef<[u8]>>) -> Batch {
    let mut batch = Batch::default();
    while batch.len() < LOAD_INPUTS
        && batch.size() < LOAD_BYTES
        && let Some(input) = inputs.next()
    {
        batch.push(input.as_ref());
    }
    batch
}

/// A seed that crashes or is rejected still shows the format, and its mutants may run clean.
fn keep_unclean(search: &mut Search, input: &[u8], cost: u64) {
    if search.corpus.entries().iter().filter(|entry| entry.is_unclean()).count() < MOST_UNCLEAN {
        let id = search.corpus.add(Entry { bytes: input.to_vec(), mutant_cost: cost, ..Entry::default() });
        search.scheduler.follow_up(id);
    }
}
