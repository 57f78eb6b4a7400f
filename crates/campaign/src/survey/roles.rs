//! Which of an input's comparisons check a checksum or a length.

use asiago_exec::{Taint, TaintedComparison};
use asiago_program::{BlockId, Program};
use asiago_store::Role;
use asiago_structure::Role as Seen;

use super::lines::base_name;

/// A helper's verdict on a checksum reaches the branch within so many comparisons.
const PASSED_ON: usize = 2;

pub(super) struct Roles<'a> {
    model: &'a Program,
    comparisons: Vec<(&'a TaintedComparison, Option<Seen>)>,
}

impl<'a> Roles<'a> {
    pub fn new(model: &'a Program, taint: &'a Taint, input: &[u8]) -> Self {
        Self { model, comparisons: taint.comparisons.iter().map(|one| (one, Seen::of(one, input))).collect() }
    }

    /// Going by the block's last comparison.
    pub fn of(&self, block: BlockId) -> Option<Role> {
        let last = self.comparisons.iter().rposition(|(one, _)| one.hook.block == block.0)?;
        let (own, role) = &self.comparisons[last];
        let is_used = |at: usize| own.left.offsets().chain(own.right.offsets()).any(|used| used == at);
        let is_checksum = |(_, role): &(_, Option<Seen>)| matches!(role, Some(Seen::Checksum(summed)) if is_used(summed.start) && is_used(summed.end - 1));
        match self.comparisons[last.saturating_sub(PASSED_ON)..=last].iter().any(is_checksum) {
            true => Some(Role::Checksum),
            false => (*role == Some(Seen::Length)).then_some(Role::Length),
        }
    }

    /// Where the innermost checksum over these bytes is checked.
    pub fn checksum_over(&self, offsets: &[usize]) -> Option<String> {
        let covering = self.comparisons.iter().filter_map(|(one, role)| match role {
            Some(Seen::Checksum(summed)) if offsets.iter().all(|at| summed.contains(at)) => {
                Some((summed.len(), one.hook.block))
            }
            _ => None,
        });
        let (_, block) = covering.min().filter(|_| !offsets.is_empty())?;
        let block = self.model.blocks.get(block as usize)?;
        let place = block.location.or(block.lines.last().copied())?;
        Some(format!("{}:{}", base_name(&self.model.files[place.file.index()]), place.line))
    }
}
