//! What steers the search: the growing flow graph, the distances on it, pruning, and the chosen targets.

mod directed;
mod pruning;

use std::collections::HashSet;
use std::sync::Arc;

use asiago_batch::Call;
use asiago_program::{Aim, BlockId, Distances, FunctionId, Graph, Program, Reach};

pub use self::directed::{Directed, Proximity};
use self::pruning::Pruning;
use crate::margins::Margins;
use crate::{Corpus, Event, Options, Part, Rank, Share};

/// What a pass over the graph costs per block, and a visit in an update.
const WORK_PER_BLOCK: u64 = 30;
const WORK_PER_VISIT: u64 = 100;

/// After any update, the search does this many times its work before the next.
const REST: u64 = 100;

/// Through how many functions a conditional is traced back to the indirect calls that it lies behind.
const MOST_CALLERS: usize = 64;

/// What a function whose targets are all pruned is worth beside the others.
const PRUNED_PROMISE: f64 = 0.25;

/// A conditional that is at most so far from one of the best checks gets twice the turns.
const NEAR_THE_BEST: f32 = 4.0;

pub struct Guide {
    program: Arc<Program>,
    edge_functions: Vec<FunctionId>,
    graph: Graph,
    distances: Distances,
    /// The blocks of the few checks that the margins rank best, and the distances to them.
    best: Option<(Vec<BlockId>, Distances)>,
    best_due: u64,
    /// How many targets were reached when the distances were calculated.
    reached: usize,
    /// `None` with a static graph.
    seen_calls: Option<HashSet<(BlockId, BlockId)>>,
    new_calls: Vec<(BlockId, BlockId)>,
    due: u64,
    lease: Share,
    /// `None` unless targets are chosen.
    pub directed: Option<Directed>,
    /// `None` without pruning.
    pub pruning: Option<Pruning>,
}

impl Guide {
    pub fn new(program: Arc<Program>, options: &Options, reach: &Reach) -> Self {
        let Aim { waypoints, calls, .. } = &options.aim;
        let mut graph = Graph::new(&program);
        graph.add_calls(calls);
        let mut directed = (!waypoints.is_empty()).then(|| Directed::new(program.clone(), &options.aim));
        let distances = distances(&graph, directed.as_ref(), reach.unreached_targets());
        if let Some(directed) = &mut directed {
            directed.follow(&graph, &distances, &Corpus::default());
        }
        let mut edge_functions = vec![FunctionId(0); program.edges as usize];
        for block in &program.blocks {
            block.counter.iter().for_each(|edge| edge_functions[edge.index()] = block.function);
        }
        Self {
            edge_functions,
            graph,
            distances,
            best: None,
            best_due: 0,
            reached: 0,
            seen_calls: options.has(Part::DynamicCfg).then(HashSet::new),
            new_calls: Vec::new(),
            due: 0,
            lease: Share::default(),
            directed,
            pruning: options.has(Part::Pruning).then(|| Pruning::new(&program)),
            program,
        }
    }

    /// The program can write to the log's memory, so a block that it lacks is dropped.
    pub fn note_calls(&mut self, calls: &[Call]) {
        let Some(seen) = &mut self.seen_calls else { return };
        let calls =
            calls.iter().filter(|call| (call.block.max(call.callee) as usize) < self.program.blocks.len());
        let edges = calls.map(|call| (BlockId(call.block), BlockId(call.callee)));
        self.new_calls.extend(edges.filter(|&edge| seen.insert(edge)));
    }

    /// How many edges indirect calls have added to the graph, or are about to.
    pub fn indirect_edges(&self) -> usize {
        self.seen_calls.as_ref().map_or(0, HashSet::len)
    }

    pub fn set_lease(&mut self, lease: Share) {
        if std::mem::replace(&mut self.lease, lease) != lease {
            self.reached = usize::MAX;
        }
    }

    /// The unreached targets in the lease's functions, or all of them once those have none.
    fn leased_targets(&self, reach: &Reach) -> impl Iterator<Item = BlockId> {
        let is_leased =
            |block: BlockId| self.lease.holds(self.program.blocks[block.index()].function.index());
        let has_any = reach.unreached_targets().any(is_leased);
        reach.unreached_targets().filter(move |&block| !has_any || is_leased(block))
    }

    /// Catches up with the corpus if that is due. Returns the work, and what has changed.
    pub fn update(
        &mut self,
        corpus: &Corpus,
        reach: &Reach,
        margins: &Margins,
        now: u64,
    ) -> (u64, Vec<Event>) {
        let (mut work, mut events) = (0, Vec::new());
        if now < self.due {
            return (work, events);
        }
        let whole = WORK_PER_BLOCK * self.program.blocks.len() as u64;
        let reached = self.directed.as_ref().map_or(reach.targets_reached(), Directed::waypoints_passed);
        let has_grown = !self.new_calls.is_empty();
        let growth = self.graph.add_calls(&std::mem::take(&mut self.new_calls));
        if std::mem::replace(&mut self.reached, reached) != reached {
            self.distances = distances(&self.graph, self.directed.as_ref(), self.leased_targets(reach));
            work += whole;
        } else if has_grown {
            work += WORK_PER_VISIT * self.distances.update(&self.graph, &growth) as u64;
        }
        // New edges may have meant finding the cycles again.
        work += if has_grown { whole / 3 } else { 0 };
        let is_due = self.directed.is_none() && now >= self.best_due;
        let best = if is_due { margins.best_blocks() } else { Vec::new() };
        if !best.is_empty() && self.best.as_ref().is_none_or(|(known, _)| *known != best) {
            let distances = Distances::new(&self.graph, best.iter().copied());
            (self.best, work) = (Some((best, distances)), work + whole);
            self.best_due = now + 4 * REST * whole;
        }
        events.extend((work > 0).then_some(Event::DistancesChanged));
        if let Some(directed) = self.directed.as_mut().filter(|_| work > 0) {
            work += directed.follow(&self.graph, &self.distances, corpus);
        }
        if let Some(more) = self.pruning.as_mut().and_then(|pruning| pruning.refresh(&self.program, corpus)) {
            work += more;
            events.push(Event::PruningChanged);
        }
        self.due = now + REST * work;
        (work, events)
    }

    /// The place in a queue of a conditional that has had so many runs; `None` if flipping it leads to no target.
    pub fn rank(&self, conditional: BlockId, runs: u32, reach: &Reach) -> Option<Rank> {
        let distance = self.distances.through(reach.open_sides(&self.program, conditional));
        let Some(directed) = &self.directed else {
            // A side that has not run may be a way to one of the best checks with weaker guards.
            let to_best = self
                .best
                .as_ref()
                .and_then(|(_, best)| best.through(reach.open_sides(&self.program, conditional)));
            return Some(match to_best.filter(|&distance| distance <= NEAR_THE_BEST) {
                Some(to_best) => Rank::new((runs / 2) as f32, to_best / NEAR_THE_BEST),
                None => Rank::new(runs as f32, distance?),
            });
        };
        let distance =
            directed.distance(conditional, reach.open_sides(&self.program, conditional), distance)?;
        // Taking turns by runs alone would spread the effort evenly over all that has some path to the target.
        Some(Rank::new((runs + 1) as f32 * distance * distance, distance))
    }

    pub fn function_of(&self, edge: usize) -> FunctionId {
        self.edge_functions[edge]
    }

    /// What dwelling on the function of this edge is worth, by the targets in it.
    pub fn promise(&self, edge: usize) -> f64 {
        let function = self.function_of(edge);
        let has_targets = self.pruning.as_ref().is_none_or(|pruning| pruning.keeps_any_in(function));
        if has_targets { 1.0 } else { PRUNED_PROMISE }
    }

    /// The entries of the block's function and of the nearest functions that lead to it.
    pub fn leading_to(&self, block: BlockId) -> Vec<BlockId> {
        let entry = |block: BlockId| {
            self.program.functions[self.program.blocks[block.index()].function.index()].entry
        };
        let mut entries = vec![entry(block)];
        let mut done = 0;
        while let Some(&callee) = entries.get(done).filter(|_| entries.len() < MOST_CALLERS) {
            for &caller in self.graph.previous(callee).iter().take(MOST_CALLERS) {
                if !entries.contains(&entry(caller)) {
                    entries.push(entry(caller));
                }
            }
            done += 1;
        }
        entries
    }
}

fn distances(
    graph: &Graph,
    directed: Option<&Directed>,
    targets: impl Iterator<Item = BlockId>,
) -> Distances {
    match directed {
        Some(directed) => Distances::new(graph, directed.destinations()),
        None => Distances::new(graph, targets),
    }
}
