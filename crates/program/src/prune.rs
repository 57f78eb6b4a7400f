//! Profile-guided pruning: a check that ordinary inputs pass all the time is unlikely to hide a bug.

use std::cmp::Reverse;

use crate::{BlockId, EdgeId, Program, Reach, Sanitizer};

/// The share of all executed checks that the remaining targets may account for; the paper's value.
const COST_LEVEL: f64 = 0.01;

/// For each of the program's targets, whether it is pruned. `profile` holds each counter's hits summed over the
/// profiling inputs; with an empty one nothing is pruned.
///
/// Targets are kept in order of hits per point of score until they account for the cost level, so one that
/// never ran is always kept, and a complex function's are kept longer.
pub fn pruned(program: &Program, profile: &[u64]) -> Vec<bool> {
    let block_hits = block_hits(program, profile);
    let hits = |target: usize| block_hits[program.targets[target].block.index()] as f64;
    let heat = |target: usize| hits(target) / f64::from(program.targets[target].score.max(1));
    let mut coldest_first: Vec<usize> = (0..program.targets.len()).collect();
    coldest_first.sort_by(|&a, &b| heat(a).total_cmp(&heat(b)));
    let mut budget = COST_LEVEL * coldest_first.iter().map(|&target| hits(target)).sum::<f64>();
    let mut pruned = vec![false; program.targets.len()];
    for target in coldest_first {
        budget -= hits(target);
        pruned[target] = budget < 0.0;
    }
    pruned
}

/// A block without a counter is given the hits of the hottest counter that implies it.
fn block_hits(program: &Program, profile: &[u64]) -> Vec<u64> {
    let counted = |edge: EdgeId| profile.get(edge.index()).copied().unwrap_or(0);
    let mut hottest_first: Vec<EdgeId> =
        (0..program.edges).map(EdgeId).filter(|&edge| counted(edge) > 0).collect();
    hottest_first.sort_by_key(|&edge| Reverse(counted(edge)));
    let counter = |block: BlockId| program.blocks[block.index()].counter;
    let mut reach = Reach::new(program);
    let mut hits = vec![0; program.blocks.len()];
    for edge in hottest_first {
        for &block in reach.cover(program, edge) {
            hits[block.index()] = counted(counter(block).unwrap_or(edge));
        }
    }
    hits
}

/// How often a profile passes the checks of one sanitizer.
pub fn checks_run(program: &Program, profile: &[u64], sanitizer: Sanitizer) -> u64 {
    let hits = block_hits(program, profile);
    let all = program.targets.iter().chain(program.safe.iter().map(|(check, _)| check));
    let own = all.filter(|target| target.sanitizer == sanitizer);
    own.map(|target| hits[target.block.index()]).sum()
}
