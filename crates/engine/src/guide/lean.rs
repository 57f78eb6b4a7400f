//! How close each entry comes to the targets that the user has chosen.
//!
//! Of two entries, the closer is the one that passes more marks, a rare mark counting for more. Between equals
//! it is the one that ran the block of least distance.

use std::collections::BTreeMap;
use std::sync::Arc;

use asiago_program::{BlockId, Distances, EdgeId, FunctionId, Mark, Program, Reach, Role};

use crate::corpus::{Corpus, Entry, EntryId};

/// How much a function has to do with the chosen targets; the least value is the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    /// It holds a target.
    Home,
    /// A function that holds a target calls it, or it is one of a trace's innermost frames.
    Near,
    /// It is a further frame, or a near function calls it.
    Way,
    Far,
}

impl Zone {
    /// The most that a conditional in it counts as being from the targets.
    pub fn distance(self) -> Option<f32> {
        [Some(2.0), Some(4.0), Some(8.0), None][self as usize]
    }

    /// What covering one of its edges is worth.
    fn worth(self) -> f32 {
        [32.0, 8.0, 2.0, 1.0][self as usize]
    }
}

/// How many of a trace's marks are near its target.
const INNER_FRAMES: usize = 3;

struct Standing {
    /// Indices of the marks that the entry passes.
    marks: Vec<u32>,
    distance: f32,
}

pub struct Lean {
    program: Arc<Program>,
    marks: Vec<Mark>,
    marks_in_block: BTreeMap<BlockId, Vec<u32>>,
    /// For each mark, how many entries pass it.
    passes: Vec<u32>,
    /// For each function.
    zones: Vec<Zone>,
    /// For each counter, the least distance of the blocks that it shows to have run.
    edge_distances: Vec<f32>,
    edge_worths: Vec<f32>,
    standings: BTreeMap<EntryId, Standing>,
    most_marks: usize,
    least_distance: f32,
    scratch: Reach,
}

impl Lean {
    pub fn new(program: Arc<Program>, marks: Vec<Mark>) -> Self {
        let mut marks_in_block: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, mark) in (0..).zip(&marks) {
            mark.blocks.iter().for_each(|&block| marks_in_block.entry(block).or_default().push(index));
        }
        Self {
            marks_in_block,
            passes: vec![0; marks.len()],
            zones: zones(&program, &marks),
            edge_distances: vec![f32::INFINITY; program.edges as usize],
            edge_worths: vec![1.0; program.edges as usize],
            standings: BTreeMap::new(),
            most_marks: 1,
            least_distance: f32::MAX,
            scratch: Reach::new(&program),
            marks,
            program,
        }
    }

    pub fn zone(&self, block: BlockId) -> Zone {
        self.zones[self.program.blocks[block.index()].function.index()]
    }

    pub fn marks_total(&self) -> usize {
        self.marks.len()
    }

    pub fn marks_passed(&self) -> usize {
        self.passes.iter().filter(|&&passes| passes > 0).count()
    }

    /// What distances are measured to: the marks that no entry passes, and after that the targets themselves.
    pub fn destinations(&self) -> impl Iterator<Item = BlockId> {
        let is_done = self.marks_passed() == self.marks.len();
        let marks = self.marks.iter().zip(&self.passes);
        marks
            .filter(move |&(mark, &passes)| if is_done { mark.role != Role::Frame } else { passes == 0 })
            .flat_map(|(mark, _)| mark.blocks.iter().copied())
    }

    /// The blocks of the targets that the entry passes.
    pub fn targets_of(&self, id: EntryId) -> impl Iterator<Item = BlockId> {
        let marks = self.standings.get(&id).into_iter().flat_map(|standing| &standing.marks);
        let targets = marks.map(|&mark| &self.marks[mark as usize]).filter(|mark| mark.role != Role::Frame);
        targets.flat_map(|mark| mark.blocks.iter().copied())
    }

    /// Counters of which a run hits one just if it passes a target.
    pub fn gate(&self) -> Vec<u32> {
        let (program, mut reach) = (&self.program, Reach::new(&self.program));
        let is_target = |block: &BlockId| {
            let mut marks = self.marks_in_block.get(block).into_iter().flatten();
            marks.any(|&mark| self.marks[mark as usize].role != Role::Frame)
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

    /// Takes note of a new entry. Returns whether it is among the closest so far.
    pub fn add(&mut self, id: EntryId, entry: &Entry) -> bool {
        let mut marks: Vec<u32> = Vec::new();
        for feature in &entry.features {
            let blocks = self.scratch.cover(&self.program, EdgeId(feature.edge() as u32));
            marks.extend(blocks.iter().filter_map(|block| self.marks_in_block.get(block)).flatten());
        }
        self.scratch.clear();
        marks.sort_unstable();
        marks.dedup();
        marks.iter().for_each(|&mark| self.passes[mark as usize] += 1);
        self.most_marks = self.most_marks.max(marks.len());
        let is_rare = |&mark: &u32| self.passes[mark as usize] as usize <= 1 + self.standings.len() / 16;
        let distance = nearest(&self.edge_distances, entry);
        self.least_distance = self.least_distance.min(distance);
        let is_close =
            marks.len() == self.most_marks || marks.iter().any(is_rare) || distance == self.least_distance;
        self.standings.insert(id, Standing { marks, distance });
        is_close
    }

    /// Takes over new distances, and returns the work.
    pub fn follow(&mut self, distances: &Distances, corpus: &Corpus) -> u64 {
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
                let by_distance =
                    distances.of(id).map_or(1.0, |distance| 1.0 + 32.0 / (1.0 + distance).powi(2));
                self.edge_worths[edge.index()] = by_distance.max(self.zones[block.function.index()].worth());
            }
        }
        let mut work = 10 * blocks.len();
        self.least_distance = f32::MAX;
        for (&id, standing) in &mut self.standings {
            standing.distance = nearest(&self.edge_distances, &corpus[id]);
            self.least_distance = self.least_distance.min(standing.distance);
            work += corpus[id].features.len() / 2;
        }
        work as u64
    }

    /// What covering an edge is worth, beside one that has nothing to do with the targets.
    pub fn worth(&self, edge: usize) -> f64 {
        self.edge_worths[edge].into()
    }

    /// The entries from the closest on, each with the place after the last one that is as close; and the work.
    pub fn order(&self) -> (Vec<(EntryId, usize)>, u64) {
        let rarity = |&passes: &u32| (1.0 + self.standings.len() as f32 / passes.max(1) as f32).ln();
        let rarities: Vec<f32> = self.passes.iter().map(rarity).collect();
        let mut work = 0;
        let key = |(&id, standing): (&EntryId, &Standing)| {
            work += 30 + standing.marks.len() as u64;
            let score = standing.marks.iter().fold(0.0, |sum, &mark| sum + rarities[mark as usize]);
            // The bits of a positive `f32` order as it does.
            ((!f32::to_bits(score), standing.distance.to_bits()), id)
        };
        let mut keys: Vec<_> = self.standings.iter().map(key).collect();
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

fn zones(program: &Program, marks: &[Mark]) -> Vec<Zone> {
    let mut zones = vec![Zone::Far; program.functions.len()];
    let raise = |zones: &mut [Zone], function: FunctionId, zone: Zone| {
        zones[function.index()] = zones[function.index()].min(zone);
    };
    for (index, mark) in marks.iter().enumerate() {
        let zone = match mark.role {
            Role::Line | Role::Function => Zone::Home,
            Role::Frame if index < INNER_FRAMES => Zone::Near,
            Role::Frame => Zone::Way,
        };
        mark.blocks.iter().for_each(|block| raise(&mut zones, program.blocks[block.index()].function, zone));
    }
    for (caller, callee) in [(Zone::Home, Zone::Near), (Zone::Near, Zone::Way)] {
        for block in &program.blocks {
            if zones[block.function.index()] == caller {
                block.calls.iter().for_each(|&function| raise(&mut zones, function, callee));
            }
        }
    }
    zones
}
