//! A runner whose program is a Rust function that reports its branches to a [`Probe`].

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{
    Bars, Batch, Comparison, Coverage, Margin, Operands, Outcome, Predicate, Reading, Run, Status, Taint,
    Want, bucket,
};
use asiago_engine::{Runner, Traced};
use asiago_program::{Block, BlockId, EdgeId, Function, FunctionId, Program, Sanitizer, Target};

pub const CONDITIONALS: u32 = 8;

/// Conditional `n` is block `3n`. Its true side holds a target and leads to the next one; its false side returns.
pub fn program() -> Arc<Program> {
    let block = |successors: &[u32], dominator: Option<u32>, counter: Option<u32>| Block {
        function: FunctionId(0),
        successors: successors.iter().copied().filter(|&id| id < 3 * CONDITIONALS).map(BlockId).collect(),
        unwinds_to: Vec::new(),
        calls: Vec::new(),
        calls_indirectly: false,
        dominator: dominator.map(BlockId),
        counter: counter.map(EdgeId),
        location: None,
        lines: Vec::new(),
    };
    let conditional = |n: u32| {
        let first = 3 * n;
        [
            block(&[first + 1, first + 2], first.checked_sub(2), None),
            block(&[first + 3], Some(first), Some(2 * n)),
            block(&[], Some(first), Some(2 * n + 1)),
        ]
    };
    let target =
        |n| Target { block: BlockId(3 * n + 1), location: None, sanitizer: Sanitizer::Address, score: 1 };
    Arc::new(Program {
        functions: vec![Function { name: "main".into(), entry: BlockId(0) }],
        blocks: (0..CONDITIONALS).flat_map(conditional).collect(),
        targets: (0..CONDITIONALS).map(target).collect(),
        edges: 2 * CONDITIONALS,
        ..Program::default()
    })
}

#[derive(Default)]
pub struct Probe {
    hits: BTreeMap<u32, u32>,
    comparisons: Vec<Comparison>,
    pub work: u64,
}

impl Probe {
    /// A branch that logs no comparison.
    pub fn branch(&mut self, conditional: u32, taken: bool) -> bool {
        *self.hits.entry(2 * conditional + u32::from(!taken)).or_default() += 1;
        self.work += 1;
        taken
    }

    pub fn equal(&mut self, conditional: u32, left: u64, right: u64) -> bool {
        let operands =
            Operands::Integers { width: 8, predicate: Predicate::Equal, left, right, constant: true };
        self.compare(conditional, operands, left == right)
    }

    pub fn greater(&mut self, conditional: u32, left: u64, right: u64) -> bool {
        let predicate = Predicate::UnsignedGreater;
        self.compare(
            conditional,
            Operands::Integers { width: 8, predicate, left, right, constant: true },
            left > right,
        )
    }

    /// Whether the value selects the last case.
    pub fn switch(&mut self, conditional: u32, value: u64, cases: &[u64]) -> bool {
        self.compare(
            conditional,
            Operands::Switch { width: 4, value, cases: cases.to_vec() },
            cases.last() == Some(&value),
        )
    }

    pub fn same(&mut self, conditional: u32, left: &[u8], right: &[u8]) -> bool {
        self.compare(
            conditional,
            Operands::Bytes { left: left.to_vec(), right: right.to_vec() },
            left == right,
        )
    }

    fn compare(&mut self, conditional: u32, operands: Operands, taken: bool) -> bool {
        self.comparisons.push(Comparison { block: 3 * conditional, nth: 0, operands });
        self.branch(conditional, taken)
    }
}

/// Returns whether the input crashes.
pub type Subject = fn(&mut Probe, &[u8]) -> bool;

pub struct Fake {
    pub subject: Subject,
    pub runs_left: usize,
    pub corpus: BTreeSet<Vec<u8>>,
    pub crashes: usize,
    pub slow_runs: usize,
    pub longest: usize,
    /// Inputs that were reported as novel and are not yet stored.
    pub owed: BTreeSet<Vec<u8>>,
    seen: HashSet<(u32, u8)>,
    work_limit: Option<u64>,
}

impl Fake {
    pub fn new(subject: Subject, runs: usize) -> Self {
        Self {
            subject,
            runs_left: runs,
            corpus: BTreeSet::new(),
            crashes: 0,
            slow_runs: 0,
            longest: 0,
            owed: BTreeSet::new(),
            seen: HashSet::new(),
            work_limit: None,
        }
    }
}

impl Runner for Fake {
    fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        for (index, input) in batch.iter().enumerate().take(self.runs_left) {
            self.runs_left -= 1;
            self.longest = self.longest.max(input.len());
            let mut probe = Probe::default();
            let crashed = (self.subject)(&mut probe, input);
            if crashed || self.work_limit.is_some_and(|limit| probe.work > limit) {
                *(if crashed { &mut self.crashes } else { &mut self.slow_runs }) += 1;
                outcome.runs.push(Run {
                    status: if crashed { Status::Fault } else { Status::Slow },
                    work: 0,
                    path: 0,
                });
                continue;
            }
            let features: Vec<_> = probe.hits.iter().map(|(&edge, &count)| (edge, bucket(count))).collect();
            let mut hasher = DefaultHasher::new();
            features.hash(&mut hasher);
            outcome.runs.push(Run { status: Status::Clean, work: probe.work, path: hasher.finish() });
            let is_novel = want == Want::Novel && !features.iter().all(|feature| self.seen.contains(feature));
            if is_novel {
                self.seen.extend(features);
                self.owed.insert(input.to_vec());
            }
            if is_novel || want == Want::Coverage {
                outcome.coverage.push(Coverage {
                    index,
                    hits: probe.hits.into_iter().collect(),
                    ..Coverage::default()
                });
            }
        }
        Ok(outcome)
    }

    fn trace(&mut self, input: &[u8]) -> Result<Traced> {
        let mut probe = Probe::default();
        if self.runs_left > 0 {
            (self.subject)(&mut probe, input);
        }
        Ok(Traced { comparisons: probe.comparisons, calls: Vec::new() })
    }

    fn probe(&mut self, batch: &Batch, _: asiago_batch::Probe) -> Result<(Outcome, Vec<Reading>)> {
        Ok((self.run(batch, Want::Novel)?, Vec::new()))
    }

    fn margins(&mut self, batch: &Batch, _: Bars) -> Result<(Outcome, Vec<Margin>)> {
        Ok((self.run(batch, Want::Novel)?, Vec::new()))
    }

    fn trace_margins(&mut self, _: &Batch, _: Bars) -> Result<Vec<Margin>> {
        Ok(Vec::new())
    }

    fn taint(&mut self, _: &[u8]) -> Result<Option<Taint>> {
        Ok(None)
    }

    fn set_work_limit(&mut self, limit: Option<u64>) {
        self.work_limit = limit;
    }

    fn set_target_edges(&mut self, _: &[u32]) {}

    fn store(&mut self, input: &[u8]) -> Result<()> {
        self.owed.remove(input);
        assert!(self.corpus.insert(input.to_vec()), "stored twice");
        Ok(())
    }

    fn discard(&mut self, input: &[u8]) -> Result<()> {
        assert!(self.corpus.remove(input), "discarded what was not stored");
        Ok(())
    }
}
