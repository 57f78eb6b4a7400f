//! Which of a trace's comparisons are worth trying to flip.

use std::collections::HashMap;

use asiago_batch::{Comparison, Operands, Predicate};
use asiago_mutate::Rng;
use asiago_program::BlockId;

use crate::Search;

/// A value that the program had, and one that would have led it elsewhere.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    Integer { width: usize, from: u64, to: u64, relation: Relation, constant: bool },
    Bytes { from: &'a [u8], to: &'a [u8] },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equality,
    Order,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub block: u32,
    /// Whether a side of the block has never run.
    pub is_open: bool,
    /// At each turn it is tried at other places, if the input has more than one turn takes.
    pub turn: usize,
    pub change: Change<'a>,
}

/// How many entries try a candidate for certain. After that, ever fewer do.
const OPEN_PATIENCE: usize = 8;
const CLOSED_PATIENCE: usize = 1;
/// A loop that looks a number up in a table has gone both ways long before each row has matched.
const TABLE_PATIENCE: usize = 12;

/// A loop compares much the same thing many times, so one block gets only so many candidates in a trace.
const MOST_EQUALITIES: usize = 256;
const MOST_ORDERS: usize = 8;

/// How often each candidate has come up, by a hash of it.
pub struct Attempts(Vec<u8>);

impl Default for Attempts {
    fn default() -> Self {
        Self(vec![0; 1 << 20])
    }
}

impl Attempts {
    /// How often it has come up before, if it is to be tried.
    fn allow(&mut self, key: u64, patience: usize, rng: &mut Rng) -> Option<usize> {
        let slot = Rng::new(key).below(self.0.len());
        let count = self.0[slot];
        self.0[slot] = count.saturating_add(1);
        (rng.below(usize::from(count) + 1) < patience).then_some(count.into())
    }
}

/// What is known of a block within one trace.
struct Seen {
    is_open: bool,
    candidates: usize,
    /// A switch's cases that have never run.
    open_cases: Vec<u64>,
}

/// The candidates to try, those at open conditionals first. Without `attempts`, all are tried as if they were open.
pub fn select<'a>(
    comparisons: &'a [Comparison],
    search: &mut Search,
    mut attempts: Option<&mut Attempts>,
) -> Vec<Candidate<'a>> {
    let Search { program, reach, rng, .. } = search;
    let mut candidates = Vec::new();
    let mut blocks: HashMap<u32, Seen> = HashMap::new();
    for &Comparison { block, ref operands, .. } in comparisons {
        let Some(sides) = program.blocks.get(block as usize).map(|block| &block.successors) else { continue };
        let seen = blocks.entry(block).or_insert_with(|| Seen {
            is_open: reach.open_sides(program, BlockId(block)).next().is_some(),
            candidates: 0,
            open_cases: Vec::new(),
        });
        let mut candidate = |is_open: bool, change: Change<'a>| {
            let (most, key) = change.quota_and_key();
            let is_row = !is_open && may_be_row(operands) && change.is_wide();
            let patience = match is_open {
                true => OPEN_PATIENCE,
                false if is_row => TABLE_PATIENCE,
                false => CLOSED_PATIENCE,
            };
            let allow = |attempts: &mut Attempts| attempts.allow(mix(key, block.into()), patience, rng);
            if seen.candidates < most
                && let Some(count) = attempts.as_deref_mut().map_or(Some(0), allow)
            {
                seen.candidates += 1;
                let (is_open, turn) = (is_open || attempts.is_none(), if is_row { count } else { 0 });
                candidates.push(Candidate { block, is_open, turn, change });
            }
        };
        match *operands {
            Operands::Integers { width, predicate, left, right, constant } => {
                let is_equality = matches!(predicate, Predicate::Equal | Predicate::NotEqual);
                let relation =
                    if is_equality && left != right { Relation::Equality } else { Relation::Order };
                candidate(seen.is_open, Change::integer(width, left, right, relation, constant));
                if !constant && left != right {
                    candidate(seen.is_open, Change::integer(width, right, left, relation, constant));
                }
            }
            Operands::Switch { width, value, ref cases } => {
                let to = |case| Change::integer(width, value, case, Relation::Equality, true);
                // The cases come with the first value only, and only that one tries those that have run.
                for (index, &case) in cases.iter().enumerate().filter(|&(_, &case)| case != value) {
                    match sides.get(index + 1) {
                        Some(&side) if reach.has_run(side) => candidate(false, to(case)),
                        _ => seen.open_cases.push(case),
                    }
                }
                seen.open_cases.iter().for_each(|&case| candidate(true, to(case)));
            }
            Operands::Bytes { ref left, ref right } if left != right => {
                candidate(seen.is_open, Change::Bytes { from: left, to: right });
                candidate(seen.is_open, Change::Bytes { from: right, to: left });
            }
            Operands::Bytes { .. } => {}
        }
    }
    // What ran last is nearest to where the input was given up on.
    candidates.reverse();
    candidates.sort_by_key(|candidate| !candidate.is_open);
    candidates
}

/// Whether it may look a number up in a table, and havoc would not hit upon that number.
pub fn may_be_row(operands: &Operands) -> bool {
    let Operands::Integers { predicate, left, right, constant: false, .. } = *operands else { return false };
    matches!(predicate, Predicate::Equal | Predicate::NotEqual) && left != right && left.max(right) > 255
}

impl Change<'_> {
    fn integer(width: u8, from: u64, to: u64, relation: Relation, constant: bool) -> Self {
        Self::Integer { width: usize::from(width).clamp(1, 8), from, to, relation, constant }
    }

    fn is_wide(&self) -> bool {
        matches!(self, Self::Integer { to: 256.., .. })
    }

    /// How many such candidates a block may have in one trace, and a hash of the value that it wants.
    fn quota_and_key(&self) -> (usize, u64) {
        match *self {
            // Any value on the other side will do, so all candidates of the block are one.
            Self::Integer { relation: Relation::Order, .. } => (MOST_ORDERS, 0),
            Self::Integer { to, .. } => (MOST_EQUALITIES, to),
            Self::Bytes { to, .. } => {
                (MOST_EQUALITIES, to.iter().fold(0, |hash, &byte| mix(hash, byte.into())))
            }
        }
    }
}

fn mix(hash: u64, value: u64) -> u64 {
    Rng::new(hash).word() ^ value
}
