//! How one input differs from another. A list of edits is sorted and disjoint, and its ranges are of the old input.

use std::ops::Range;

/// Puts the bytes in place of the range.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub range: Range<usize>,
    pub bytes: Vec<u8>,
}

impl Edit {
    /// The one edit that replaces all but what the two share at either end.
    pub fn between(old: &[u8], new: &[u8]) -> Self {
        let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let tails = old[head..].iter().rev().zip(new[head..].iter().rev());
        let tail = tails.take_while(|(a, b)| a == b).count();
        Self { range: head..old.len() - tail, bytes: new[head..new.len() - tail].to_vec() }
    }

    /// Where its bytes lie, if it is the only edit.
    pub fn new_range(&self) -> Range<usize> {
        self.range.start..self.range.start + self.bytes.len()
    }
}

pub fn apply(edits: &[Edit], old: &[u8]) -> Vec<u8> {
    let added: usize = edits.iter().map(|edit| edit.bytes.len()).sum();
    let (mut new, mut done) = (Vec::with_capacity(old.len() + added), 0);
    for Edit { range, bytes } in edits {
        new.extend_from_slice(&old[done..range.start]);
        new.extend_from_slice(bytes);
        done = range.end;
    }
    new.extend_from_slice(&old[done..]);
    new
}

/// Where an offset lies after the edits. One within an edit keeps its distance from the end, as far as that goes.
pub fn remap(edits: &[Edit], at: usize) -> usize {
    let before = edits.iter().rev().filter(|edit| edit.range.start <= at);
    before
        .fold(at, |at, Edit { range, bytes }| (at + bytes.len()).saturating_sub(range.len()).max(range.start))
}
