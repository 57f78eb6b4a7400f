//! What is known about the offsets of an entry, and the one place that says what an edit does to that.

use std::ops::Range;

use asiago_program::BlockId;
use asiago_structure::Layout;

use crate::Edit;
use crate::edit::remap;
use crate::mending::followed;
use crate::uses::Uses;

#[derive(Debug, Default)]
pub struct Annotations {
    /// Where the entry differs from the input that it was made from, which is where its discovery lies.
    pub change: Option<Range<usize>>,
    /// Conditionals with an open side, each with a place that holds one of its operands.
    pub hints: Vec<(u32, u32)>,
    /// `None` until taint has followed the present bytes.
    pub influence: Option<Influence>,
    /// Its checksums, lengths and offsets.
    pub layout: Layout,
}

impl Annotations {
    /// What holds after edits that leave the path as it is.
    pub fn on_same_path(&self, edits: &[Edit]) -> Self {
        Self {
            change: self.change.as_ref().map(|change| remap(edits, change.start)..remap(edits, change.end)),
            hints: self.hints.iter().map(|&(block, at)| (block, remap(edits, at as usize) as u32)).collect(),
            // It must be exact, and other bytes may now do the job of those that have gone.
            influence: None,
            layout: followed(&self.layout, edits),
        }
    }

    /// What a mutant with a path of its own inherits. Hints and influence are about the parent's path.
    /// `layout` is the mutant's, if its edits were followed.
    pub fn on_new_path(&self, parent: &[u8], mutant: &[u8], layout: Option<Layout>) -> Self {
        let (range, len) = self.layout.difference(parent, mutant);
        let mut layout = layout.unwrap_or_else(|| {
            let mut layout = self.layout.clone();
            if range.len() != len {
                layout.follow(range.clone(), len);
            }
            layout
        });
        layout.settle(mutant);
        Self { change: Some(range.start..range.start + len), layout, ..Self::default() }
    }
}

/// Bytes that choose the callee of an indirect call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// The callee's entry.
    pub callee: BlockId,
    pub offsets: Vec<u32>,
}

/// What havoc knows from taint about an entry's present bytes.
#[derive(Debug, Default)]
pub struct Influence {
    /// Open conditionals that the entry was the first to reach, each with a byte that it depends on.
    pub places: Vec<(BlockId, u32)>,
    pub selectors: Vec<Selector>,
    /// Bytes that the code around the chosen targets depends on.
    pub near: Vec<u32>,
    pub uses: Uses,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::apply;

    #[test]
    fn offsets_follow_their_bytes_through_several_edits() {
        let edit = |range, bytes: &[u8]| Edit { range, bytes: bytes.to_vec() };
        let edits = [edit(0..2, b""), edit(3..3, b"+"), edit(5..8, b"-")];
        assert_eq!(apply(&edits, b"..abc...d"), b"a+bc-d");
        let hints = [1, 2, 3, 8].map(|at| (7, at)).into();
        let after = Annotations { change: Some(4..9), hints, ..Annotations::default() }.on_same_path(&edits);
        assert_eq!((after.change, after.hints), (Some(3..6), [0, 0, 2, 5].map(|at| (7, at)).into()));
    }
}
