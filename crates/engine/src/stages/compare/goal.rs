//! How far a run is from turning a comparison the way that no run has.

use asiago_batch::{Comparison, Hook, Operands, Predicate, Reading};

use super::patches::signed;
use crate::Search;

#[derive(Clone, Copy)]
enum Measure {
    /// For a count or a sum.
    Difference,
    /// For a set of flags.
    Bits,
    /// For a loop that ends at the first mismatch, and whose operands tell nothing.
    Executions,
}

pub struct Goal {
    pub hook: Hook,
    measure: Measure,
    /// Of a switch, those that have never run.
    cases: Vec<u64>,
}

impl Goal {
    /// Each attempt at a comparison measures in another way. It must be the first of its hook in the trace.
    pub fn new(comparison: &Comparison, attempt: u32, search: &Search) -> Self {
        let mut open_cases = Vec::new();
        if let Operands::Switch { cases, .. } = &comparison.operands {
            let sides = search.program.blocks[comparison.block as usize].successors.iter().skip(1);
            open_cases.extend(
                cases.iter().zip(sides).filter(|(_, side)| !search.reach.has_run(**side)).map(|it| it.0),
            );
        }
        Self {
            hook: Hook { block: comparison.block, nth: comparison.nth },
            measure: [Measure::Difference, Measure::Bits, Measure::Executions][attempt as usize % 3],
            cases: open_cases,
        }
    }

    /// Given the readings of one run. Less is closer.
    pub fn distance(&self, readings: &[Reading]) -> Option<u64> {
        let closest = readings.iter().map(|reading| self.of_operands(&reading.operands)).min()?;
        Some(if let Measure::Executions = self.measure { !(readings.len() as u64) } else { closest })
    }

    fn of_operands(&self, operands: &Operands) -> u64 {
        use Predicate::{UnsignedGreater, UnsignedGreaterOrEqual, UnsignedLess, UnsignedLessOrEqual};
        let between = |left: u64, right: u64, width: u8, is_unsigned: bool| match self.measure {
            Measure::Bits => (left ^ right).count_ones().into(),
            _ if is_unsigned => left.abs_diff(right),
            _ => signed(left, width.into()).abs_diff(signed(right, width.into())),
        };
        match *operands {
            Operands::Integers { width, predicate, left, right, .. } => {
                let is_unsigned = matches!(
                    predicate,
                    UnsignedGreater | UnsignedGreaterOrEqual | UnsignedLess | UnsignedLessOrEqual
                );
                between(left, right, width, is_unsigned)
            }
            Operands::Switch { width, value, .. } => {
                self.cases.iter().map(|&case| between(value, case, width, false)).min().unwrap_or(0)
            }
            Operands::Bytes { ref left, ref right } => {
                let same = left.iter().zip(right).filter(|(a, b)| a == b).count();
                (left.len().max(right.len()) - same) as u64
            }
        }
    }
}
