//! Which code has to do with the chosen targets.
//!
//! This only shares out the effort, and may err: pointers are not followed, and an indirect call counts once it
//! has been seen.

use asiago_program::{BlockId, Graph, Program, Role, Waypoint, slice};

/// The slice has about one block in so many of the program's, within these bounds.
const SLICE_SHARE: usize = 50;
const SLICE_BLOCKS: (usize, usize) = (48, 512);

/// A function with more callers is a tool, and calling it says nothing of where a run is going.
const FEW_CALLERS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relevance {
    /// The targets depend on it, over so many steps.
    Source(u32),
    /// It leads to a waypoint without going round a loop.
    Way,
    /// It leads so to a source.
    WayToSource(u32),
    /// A block on the way calls its function, perhaps through others.
    Helper,
    Unrelated,
}

impl Relevance {
    pub fn leads(self) -> bool {
        !matches!(self, Self::Helper | Self::Unrelated)
    }

    /// What covering a block is worth that is so far from the waypoints.
    pub fn worth(self, distance: Option<f32>) -> f32 {
        let by_distance = 2.0 + distance.map_or(0.0, |distance| 32.0 / (1.0 + distance).powi(2));
        match self {
            Self::Source(steps) => by_distance.max(64.0 / (1 + steps) as f32),
            Self::WayToSource(steps) => 1.0 + 16.0 / (1 + steps) as f32,
            Self::Way => by_distance,
            Self::Helper => 0.5,
            Self::Unrelated => 0.0,
        }
    }
}

/// The targets' slice, without their own blocks.
pub fn sources(program: &Program, waypoints: &[Waypoint]) -> Vec<(BlockId, u32)> {
    let targets = waypoints.iter().filter(|waypoint| waypoint.role != Role::Frame);
    let blocks: Vec<_> = targets.flat_map(|waypoint| waypoint.blocks.iter().copied()).collect();
    let most = blocks.len() + (program.blocks.len() / SLICE_SHARE).clamp(SLICE_BLOCKS.0, SLICE_BLOCKS.1);
    slice(program, blocks, most).into_iter().filter(|&(_, steps)| steps > 0).collect()
}

/// One for each block.
pub fn relevances(
    program: &Program,
    graph: &Graph,
    waypoints: &[Waypoint],
    sources: &[(BlockId, u32)],
) -> Vec<Relevance> {
    let mut all = vec![Relevance::Unrelated; program.blocks.len()];
    let function = |block: BlockId| program.blocks[block.index()].function;
    let mark_ways =
        |all: &mut [Relevance], mut waiting: Vec<BlockId>, most_callers: usize, relevance| {
            while let Some(block) = waiting.pop() {
                if all[block.index()] == Relevance::Unrelated {
                    all[block.index()] = relevance;
                    let (previous, is_entry) =
                        (graph.previous(block), program.functions[function(block).index()].entry == block);
                    // Within a function, only the edges that close a loop lead to an earlier block.
                    waiting.extend(previous.iter().filter(|&&from| {
                        if is_entry { previous.len() <= most_callers } else { from < block }
                    }));
                }
            }
        };
    // A trace says which of the callers it is.
    let has_frames = waypoints.iter().any(|waypoint| waypoint.role == Role::Frame);
    let chosen = waypoints.iter().flat_map(|waypoint| waypoint.blocks.iter().copied()).collect();
    mark_ways(&mut all, chosen, if has_frames { FEW_CALLERS } else { usize::MAX }, Relevance::Way);
    let mut is_done: Vec<_> =
        program.functions.iter().map(|one| all[one.entry.index()] == Relevance::Way).collect();
    let mut callers: Vec<_> = (0..all.len()).filter(|&block| all[block] == Relevance::Way).collect();
    for &(block, steps) in sources {
        mark_ways(&mut all, vec![block], FEW_CALLERS, Relevance::WayToSource(steps));
    }
    for &(block, steps) in sources {
        all[block.index()] = Relevance::Source(steps);
    }

    while let Some(caller) = callers.pop() {
        for callee in graph.callees(program, BlockId(caller as u32)) {
            if !std::mem::replace(&mut is_done[callee.index()], true) {
                let entry = program.functions[callee.index()].entry.index();
                let blocks = (entry..all.len()).take_while(|&block| program.blocks[block].function == callee);
                for block in blocks {
                    callers.push(block);
                    if all[block] == Relevance::Unrelated {
                        all[block] = Relevance::Helper;
                    }
                }
            }
        }
    }
    all
}
