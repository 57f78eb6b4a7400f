//! The checks that have come closest to failing, for the report.

use std::sync::Arc;

use asiago_batch::{Check, CheckTag};
use asiago_program::BlockId;

use super::{End, Margins};

/// More than a report lists, since several may share a line.
const MOST: usize = 128;

/// A greater margin counts as close only if it is at most half of what it first was.
const NEAR: i64 = 64;
const NEAR_BITS: i64 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closest {
    pub block: BlockId,
    pub tag: CheckTag,
    pub check: Check,
    /// Whether the margin is to the least value allowed.
    pub is_low: bool,
    pub margin: i64,
    pub input: Arc<[u8]>,
    /// Whether taint has led from some input to it.
    pub is_driven: bool,
}

impl Closest {
    /// The least is the most worth a look.
    pub fn order(&self) -> impl Ord + use<> {
        (self.margin, !self.is_driven, !self.tag.writes(), self.block, self.tag, self.input.len())
    }
}

impl Margins {
    /// Only those whose margin depends on the input: the others are as close in every run.
    pub fn closest(&self) -> Vec<Closest> {
        let close = self.bounds.iter().filter(|(id, bound)| {
            let is_close = match bound.check {
                Check::Heap | Check::Length => return false,
                Check::Shift => id.end == End::High && bound.least <= NEAR_BITS,
                Check::Lifetime => return bound.least == 0,
                check => !id.is_start(check) && (0..=NEAR.max(bound.first / 2)).contains(&bound.least),
            };
            is_close && (bound.has_moved() || bound.is_driven())
        });
        let mut closest: Vec<_> = close
            .map(|(id, bound)| Closest {
                block: BlockId(id.block),
                tag: id.tag,
                check: bound.check,
                is_low: id.end == End::Low,
                margin: bound.least,
                input: bound.champion.bytes.clone(),
                is_driven: bound.is_driven(),
            })
            .collect();
        closest.sort_by_key(Closest::order);
        closest.dedup_by_key(|one| (one.block, one.tag.nth()));
        closest.truncate(MOST);
        closest
    }
}
