//! How close each entry comes to the targets that the user has chosen.
//!
//! Of two entries, the closer is the one that passes more waypoints, a rare waypoint counting for more. Between equals
//! it is the one that ran the block of least distance.

mod deferred;
mod relevance;

use std::collections::BTreeMap;
use std::sync::Arc;

use asiago_batch::bucket;
use asiago_program::{Aim, BlockId, Distances, EdgeId, FunctionId, Graph, Program, Reach, Role, Waypoint};

use self::deferred::Deferred;
use self::relevance::{Relevance, relevances, sources};
use crate::{Corpus, Entry, EntryId};

/// How much a function has to do with the chosen targets; the least value is the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proximity {
    /// It holds a target.
    Target,
    /// A function that holds a target calls it, or it is one of a trace's innermost frames.
    Near,
    /// It is a further frame, or a near function calls it.
    OnPath,
    Far,
}

impl Proximity {
    /// The most that a conditional in it counts as being from the targets.
    fn distance(self) -> Option<f32> {
        [Some(2.0), Some(4.0), Some(8.0), None][self as usize]
    }

    /// What covering one of its edges is worth.
    fn worth(self) -> f32 {
        [32.0, 8.0, 0.0, 0.0][self as usize]
    }
}

/// How many of a trace's waypoints are near its target.
const INNER_FRAMES: usize = 3;

/// What an edge is worth that has nothing to do with the targets.
const UNRELATED_WORTH: f32 = 0.05;

struct Closeness {
    /// Indices of the waypoints that the entry passes.
    waypoints: Vec<u32>,
    distance: f32,
}

pub struct Directed {
    program: Arc<Program>,
    waypoints: Vec<Waypoint>,
    waypoints_in_block: BTreeMap<BlockId, Vec<u32>>,
    /// For each waypoint, how many entries pass it.
    passes: Vec<u32>,
    /// For each function.
    proximities: Vec<Proximity>,
    /// For each counter, the least distance of the blocks that it shows to have run.
    edge_distances: Vec<f32>,
    /// 0 for one that is unrelated.
    edge_worths: Vec<f32>,
    /// For each counter, the buckets that entries have had: those that pass no target, and those that do.
    seen: Vec<[u8; 2]>,
    sources: Vec<(BlockId, u32)>,
    /// For each block.
    relevances: Vec<Relevance>,
    /// Whether any code may matter, since a part of what was chosen has no place.
    is_partial: bool,
    has_frames: bool,
    pub deferred: Deferred,
    closeness_of: BTreeMap<EntryId, Closeness>,
    most_waypoints: usize,
    least_distance: f32,
    scratch: Reach,
}

impl Directed {
    pub fn new(program: Arc<Program>, aim: &Aim) -> Self {
        let waypoints = aim.waypoints.clone();
        let mut waypoints_in_block: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, waypoint) in (0..).zip(&waypoints) {
            waypoint
                .blocks
                .iter()
                .for_each(|&block| waypoints_in_block.entry(block).or_default().push(index));
        }
        Self {
            waypoints_in_block,
            passes: vec![0; waypoints.len()],
            proximities: proximities(&program, &waypoints),
            edge_distances: vec![f32::INFINITY; program.edges as usize],
            edge_worths: vec![1.0; program.edges as usize],
            seen: vec![[0; 2]; program.edges as usize],
            sources: sources(&program, &waypoints),
            relevances: Vec::new(),
            is_partial: aim.is_partial,
            has_frames: waypoints.iter().any(|waypoint| waypoint.role == Role::Frame),
            deferred: Deferred::default(),
            closeness_of: BTreeMap::new(),
            most_waypoints: 1,
            least_distance: f32::MAX,
            scratch: Reach::new(&program),
            waypoints,
            program,
        }
    }

    pub fn proximity(&self, block: BlockId) -> Proximity {
        self.proximities[self.program.blocks[block.index()].function.index()]
    }

    /// How far a conditional counts as being from the targets, given its open sides and their distance by the graph.
    pub fn distance(
        &self,
        conditional: BlockId,
        sides: impl Iterator<Item = BlockId>,
        by_graph: Option<f32>,
    ) -> Option<f32> {
        let of_side = |side: BlockId| match self.relevances[side.index()] {
            Relevance::Source(steps) | Relevance::WayToSource(steps) => {
                Some(by_graph.unwrap_or(f32::MAX).min(1.0 + steps as f32))
            }
            Relevance::Way => by_graph,
            // The path goes round a loop, as it does from anywhere in an interpreter.
            Relevance::Helper | Relevance::Unrelated => by_graph.map(|distance| 4.0 * distance),
        };
        // What a function does around its target sets the state in which the target is reached.
        sides.filter_map(of_side).chain(self.proximity(conditional).distance()).reduce(f32::min)
    }

    pub fn waypoints_total(&self) -> usize {
        self.waypoints.len()
    }

    pub fn waypoints_passed(&self) -> usize {
        self.passes.iter().filter(|&&passes| passes > 0).count()
    }

    /// What distances are measured to: the waypoints that no entry passes, and after that the targets themselves.
    pub fn destinations(&self) -> impl Iterator<Item = BlockId> {
        let is_done = self.waypoints_passed() == self.waypoints.len();
        let waypoints = self.waypoints.iter().zip(&self.passes);
        waypoints
            .filter(
                move |&(waypoint, &passes)| if is_done { waypoint.role != Role::Frame } else { passes == 0 },
            )
            .flat_map(|(waypoint, _)| waypoint.blocks.iter().copied())
    }

    /// The blocks of the targets that the entry passes.
    pub fn targets_of(&self, id: EntryId) -> impl Iterator<Item = BlockId> {
        let waypoints = self.closeness_of.get(&id).into_iter().flat_map(|closeness| &closeness.waypoints);
        let targets = waypoints
            .map(|&waypoint| &self.waypoints[waypoint as usize])
            .filter(|waypoint| waypoint.role != Role::Frame);
        targets.flat_map(|waypoint| waypoint.blocks.iter().copied())
    }

    /// Counters of which a run hits one just if it passes a target.
    pub fn target_edges(&self) -> Vec<u32> {
        let (program, mut reach) = (&self.program, Reach::new(&self.program));
        let is_target = |block: &BlockId| {
            let mut waypoints = self.waypoints_in_block.get(block).into_iter().flatten();
            waypoints.any(|&waypoint| self.waypoints[waypoint as usize].role != Role::Frame)
        };
        // One that is hit only after another of them adds nothing.
        let is_first = |&edge: &u32| {
            let blocks = reach.cover(program, EdgeId(edge)).to_vec();
            reach.clear();
            let mut on_the_way = blocks.iter().take(blocks.iter().position(is_target).map_or(0, |at| at + 1));
            on_the_way.next().is_some()
                && on_the_way.all(|block| program.blocks[block.index()].counter.is_none())
        };
        (0..program.edges).filter(is_first).collect()
    }

    /// Takes note of a new entry, and notes in it how it stands to the targets.
    pub fn add(&mut self, id: EntryId, entry: &mut Entry, hits: &[(u32, u32)]) {
        let mut waypoints: Vec<u32> = Vec::new();
        for feature in &entry.features {
            let blocks = self.scratch.cover(&self.program, EdgeId(feature.edge() as u32));
            waypoints.extend(blocks.iter().filter_map(|block| self.waypoints_in_block.get(block)).flatten());
        }
        self.scratch.clear();
        waypoints.sort_unstable();
        waypoints.dedup();
        waypoints.iter().for_each(|&waypoint| self.passes[waypoint as usize] += 1);
        let distance = nearest(&self.edge_distances, entry);
        let is_record = waypoints.len() > self.most_waypoints
            || waypoints.iter().any(|&waypoint| self.passes[waypoint as usize] == 1)
            || distance < self.least_distance;
        self.most_waypoints = self.most_waypoints.max(waypoints.len());
        self.least_distance = self.least_distance.min(distance);
        let is_rare =
            |&waypoint: &u32| self.passes[waypoint as usize] as usize <= 1 + self.closeness_of.len() / 16;
        let is_level = waypoints.len() == self.most_waypoints
            || waypoints.iter().any(is_rare)
            || distance == self.least_distance;
        self.closeness_of.insert(id, Closeness { waypoints, distance });

        entry.passes_target = self.targets_of(id).next().is_some();
        let has_related_count = self.note_counts(hits, entry.passes_target);
        let new_blocks = || entry.new_blocks.iter().map(|block| self.relevances[block.index()]);
        // Without a trace, the bug may show anywhere after the target.
        let is_downstream = entry.passes_target && entry.has_new_edge && !self.has_frames;
        let has_close_data = is_level && !entry.new_data.is_empty();
        if is_record || new_blocks().any(|relevance| relevance != Relevance::Unrelated) {
            self.deferred.note_progress();
        } else if !has_related_count && !is_downstream && !has_close_data && self.knows_the_way() {
            return self.deferred.add(id, entry.has_new_edge);
        }
        entry.leads_on = is_record || new_blocks().any(Relevance::leads);
        entry.is_close = entry.leads_on || is_level;
    }

    /// Returns whether a related edge has a new count. A run that passes a target is compared only with its like.
    fn note_counts(&mut self, hits: &[(u32, u32)], passes_target: bool) -> bool {
        let mut is_new = false;
        for &(edge, count) in hits {
            let Some([elsewhere, at_target]) = self.seen.get_mut(edge as usize) else { continue };
            let seen = *at_target | if passes_target { 0 } else { *elsewhere };
            is_new |= self.edge_worths[edge as usize] > 0.0 && seen & bucket(count) == 0;
            *if passes_target { at_target } else { elsewhere } |= bucket(count);
        }
        is_new
    }

    /// Takes over new distances, and returns the work.
    pub fn follow(&mut self, graph: &Graph, distances: &Distances, corpus: &Corpus) -> u64 {
        self.relevances = relevances(&self.program, graph, &self.waypoints, &self.sources);
        let blocks = &self.program.blocks;
        let mut least: Vec<Option<f32>> = vec![None; blocks.len()];
        let mut chain = Vec::new();
        for (id, block) in (0..).map(BlockId).zip(blocks) {
            let mut above = Some(id);
            while let Some(at) = above.filter(|at| least[at.index()].is_none()) {
                chain.push(at);
                above = blocks[at.index()].dominator;
            }
            let mut distance = above.and_then(|at| least[at.index()]).unwrap_or(f32::INFINITY);
            for at in chain.drain(..).rev() {
                distance = distance.min(distances.of(at).unwrap_or(f32::INFINITY));
                least[at.index()] = Some(distance);
            }
            if let Some(edge) = block.counter {
                self.edge_distances[edge.index()] = distance;
                // A branch mostly has no counter of its own, so that of its other side speaks for it.
                let branch = block.dominator.filter(|at| {
                    blocks[at.index()].counter.is_none() && blocks[at.index()].successors.len() <= 2
                });
                let worth = |at: BlockId| self.relevances[at.index()].worth(distances.of(at));
                let worth = branch.map_or(0.0, worth).max(worth(id));
                self.edge_worths[edge.index()] = worth.max(self.proximities[block.function.index()].worth());
            }
        }
        let mut work = 30 * blocks.len();
        self.least_distance = f32::MAX;
        for (&id, closeness) in &mut self.closeness_of {
            closeness.distance = nearest(&self.edge_distances, &corpus[id]);
            self.least_distance = self.least_distance.min(closeness.distance);
            work += corpus[id].features.len() / 2;
        }
        work as u64
    }

    /// Until an entry has a path to the targets, an indirect call that nobody has made lies before them.
    fn knows_the_way(&self) -> bool {
        !self.is_partial && self.least_distance < f32::MAX
    }

    /// What covering an edge is worth, beside one in an undirected campaign.
    pub fn worth(&self, edge: usize) -> f64 {
        self.edge_worths[edge].max(if self.knows_the_way() { UNRELATED_WORTH } else { 1.0 }).into()
    }

    /// The entries from the closest on, each with the place after the last one that is as close; and the work.
    pub fn order(&self) -> (Vec<(EntryId, usize)>, u64) {
        let rarity = |&passes: &u32| (1.0 + self.closeness_of.len() as f32 / passes.max(1) as f32).ln();
        let rarities: Vec<f32> = self.passes.iter().map(rarity).collect();
        let mut work = 0;
        let key = |(&id, closeness): (&EntryId, &Closeness)| {
            work += 30 + closeness.waypoints.len() as u64;
            let score =
                closeness.waypoints.iter().fold(0.0, |sum, &waypoint| sum + rarities[waypoint as usize]);
            // The bits of a positive `f32` order as it does.
            ((!f32::to_bits(score), closeness.distance.to_bits()), id)
        };
        let mut keys: Vec<_> = self.closeness_of.iter().map(key).collect();
        keys.sort_unstable();
        let mut order = Vec::with_capacity(keys.len());
        for equals in keys.chunk_by(|a, b| a.0 == b.0) {
            let end = order.len() + equals.len();
            order.extend(equals.iter().map(|&(_, id)| (id, end)));
        }
        (order, work)
    }
}

fn nearest(edge_distances: &[f32], entry: &Entry) -> f32 {
    entry.features.iter().map(|feature| edge_distances[feature.edge()]).fold(f32::INFINITY, f32::min)
}

fn proximities(program: &Program, waypoints: &[Waypoint]) -> Vec<Proximity> {
    let mut proximities = vec![Proximity::Far; program.functions.len()];
    let raise = |proximities: &mut [Proximity], function: FunctionId, proximity: Proximity| {
        proximities[function.index()] = proximities[function.index()].min(proximity);
    };
    for (index, waypoint) in waypoints.iter().enumerate() {
        let proximity = match waypoint.role {
            Role::Line | Role::Function => Proximity::Target,
            Role::Frame if index < INNER_FRAMES => Proximity::Near,
            Role::Frame => Proximity::OnPath,
        };
        waypoint
            .blocks
            .iter()
            .for_each(|block| raise(&mut proximities, program.blocks[block.index()].function, proximity));
    }
    for (caller, callee) in [(Proximity::Target, Proximity::Near), (Proximity::Near, Proximity::OnPath)] {
        for block in &program.blocks {
            if proximities[block.function.index()] == caller {
                block.calls.iter().for_each(|&function| raise(&mut proximities, function, callee));
            }
        }
    }
    proximities
}
