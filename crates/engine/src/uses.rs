//! Which bytes of an entry the comparisons and checks of each function use.

use std::collections::HashSet;

use asiago_batch::Taint;
use asiago_program::{FunctionId, Program};

/// How many offsets are kept of one operand, and for one function.
const MOST_PER_OPERAND: usize = 8;
const MOST_PER_FUNCTION: usize = 128;

/// In order.
#[derive(Debug, Default)]
pub struct Uses(Vec<(FunctionId, u32)>);

impl Uses {
    /// Leaves out the functions that are not `wanted`.
    pub fn new(program: &Program, taint: &Taint, wanted: &HashSet<FunctionId>) -> Self {
        let compared =
            taint.comparisons.iter().flat_map(|one| [(one.hook, &one.left), (one.hook, &one.right)]);
        let mut uses = Vec::new();
        for (hook, sources) in compared.chain(taint.checks.iter().map(|check| (check.hook, &check.sources))) {
            let function = program.blocks[hook.block as usize].function;
            if wanted.contains(&function) {
                let stride = sources.offsets().count().div_ceil(MOST_PER_OPERAND).max(1);
                uses.extend(sources.offsets().step_by(stride).map(|at| (function, at as u32)));
            }
        }
        uses.sort_unstable();
        uses.dedup();
        let functions = uses.chunk_by(|a, b| a.0 == b.0);
        Self(
            functions
                .flat_map(|all| all.iter().step_by(all.len().div_ceil(MOST_PER_FUNCTION)))
                .copied()
                .collect(),
        )
    }

    pub fn of(&self, function: FunctionId) -> impl Iterator<Item = usize> {
        let start = self.0.partition_point(|&(other, _)| other < function);
        self.0[start..].iter().take_while(move |&&(other, _)| other == function).map(|&(_, at)| at as usize)
    }
}
