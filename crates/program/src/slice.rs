//! The blocks that chosen ones depend on most directly: those that compute what they use, or decide whether they run.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use crate::{BlockId, Program};

/// At most so many blocks, the nearest first, each with how many steps away it is. The chosen ones are 0 away.
///
/// Followed to its end, a slice is most of any program. So a step through memory is the longer the more blocks
/// write there, and the far part is left out.
pub fn slice(
    program: &Program,
    chosen: impl IntoIterator<Item = BlockId>,
    most: usize,
) -> Vec<(BlockId, u32)> {
    let dependences = &program.dependences;
    let mut waiting: BinaryHeap<_> = chosen.into_iter().map(|block| Reverse((0, block))).collect();
    let (mut blocks, mut cells, mut slice) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    while let Some(Reverse((steps, block))) = waiting.pop().filter(|_| slice.len() < most) {
        if !blocks.insert(block) {
            continue;
        }
        slice.push((block, steps));
        let direct = with_key(&dependences.uses, block).iter().map(|&(_, from)| from);
        waiting.extend(
            direct.chain(program.blocks[block.index()].dominator).map(|from| Reverse((steps + 1, from))),
        );
        for &(_, cell) in with_key(&dependences.reads, block).iter().filter(|(_, cell)| cells.insert(*cell)) {
            let writers = with_key(&dependences.writes, cell);
            let length = 1 + writers.len().max(1).ilog2();
            waiting.extend(writers.iter().map(|&(_, writer)| Reverse((steps + length, writer))));
        }
    }
    slice
}

fn with_key<Key: Ord, Value>(pairs: &[(Key, Value)], key: Key) -> &[(Key, Value)] {
    &pairs[pairs.partition_point(|pair| pair.0 < key)..pairs.partition_point(|pair| pair.0 <= key)]
}
