//! Which of a trace's comparisons are worth trying to flip.

use std::collections::HashMap;

use asiago_exec::{Comparison, Operands, Predicate};
use asiago_mutate::Rng;
use asiago_program::BlockId;

use crate::search::Search;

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
pub struct Wish<'a> {
    pub block: u32,
    /// Whether a side of the block has never run.
    pub is_open: bool,
    pub change: Change<'a>,
}

/// How many entries try a wish for certain. After that, ever fewer do.
const OPEN_PATIENCE: usize = 8;
const CLOSED_PATIENCE: usize = 1;

/// A loop compares much the same thing many times, so one block gets only so many wishes in a trace.
const MOST_EQUALITIES: usize = 256;
const MOST_ORDERS: usize = 8;

/// How often each wish has come up, by a hash of it.
pub struct Attempts(Vec<u8>);

impl Default for Attempts {
    fn default() -> Self {
        Self(vec![0; 1 << 20])
    }
}

impl Attempts {
    fn allow(&mut self, key: u64, patience: usize, rng: &mut Rng) -> bool {
        let slot = Rng::new(key).below(self.0.len());
        let count = self.0[slot];
        self.0[slot] = count.saturating_add(1);
        rng.below(usize::from(count) + 1) < patience
    }
}

/// The wishes to try, those at open conditionals first.
pub fn select<'a>(
    comparisons: &'a [Comparison],
    search: &mut Search,
    attempts: &mut Attempts,
) -> Vec<Wish<'a>> {
    let mut wishes = Vec::new();
    let mut blocks: HashMap<u32, (bool, usize)> = HashMap::new();
    let mut cases: HashMap<u32, &[u64]> = HashMap::new();
    let mut changes = Vec::new();
    for Comparison { block, operands, .. } in comparisons {
        if *block as usize >= search.program.blocks.len() {
            continue;
        }
        let is_open = || search.reach.open_sides(&search.program, BlockId(*block)).next().is_some();
        let (is_open, taken) = blocks.entry(*block).or_insert_with(|| (is_open(), 0));
        if *taken >= MOST_EQUALITIES {
            continue;
        }
        list_changes(operands, cases.entry(*block).or_default(), &mut changes);
        for change in changes.drain(..) {
            let (most, goal) = match change {
                // Any value on the other side will do, so all wishes of the block are one.
                Change::Integer { relation: Relation::Order, .. } => (MOST_ORDERS, 0),
                Change::Integer { to, .. } => (MOST_EQUALITIES, to),
                Change::Bytes { to, .. } => {
                    (MOST_EQUALITIES, to.iter().fold(0, |hash, &byte| mix(hash, byte.into())))
                }
            };
            let patience = if *is_open { OPEN_PATIENCE } else { CLOSED_PATIENCE };
            if *taken < most && attempts.allow(mix(goal, u64::from(*block)), patience, &mut search.rng) {
                *taken += 1;
                wishes.push(Wish { block: *block, is_open: *is_open, change });
            }
        }
    }
    // What ran last is nearest to where the input was given up on.
    wishes.reverse();
    wishes.sort_by_key(|wish| !wish.is_open);
    wishes
}

fn mix(hash: u64, value: u64) -> u64 {
    Rng::new(hash).word() ^ value
}

/// `known_cases` remembers a switch's cases, which come with its first value only.
fn list_changes<'a>(operands: &'a Operands, known_cases: &mut &'a [u64], changes: &mut Vec<Change<'a>>) {
    let integer = |width: u8, from, to, relation, constant| Change::Integer {
        width: usize::from(width).clamp(1, 8),
        from,
        to,
        relation,
        constant,
    };
    match *operands {
        Operands::Integers { width, predicate, left, right, constant } => {
            let is_equality = matches!(predicate, Predicate::Equal | Predicate::NotEqual);
            let relation = if is_equality && left != right { Relation::Equality } else { Relation::Order };
            changes.push(integer(width, left, right, relation, constant));
            if !constant && left != right {
                changes.push(integer(width, right, left, relation, constant));
            }
        }
        Operands::Switch { width, value, ref cases } => {
            if !cases.is_empty() {
                *known_cases = cases;
            }
            let others = known_cases.iter().filter(|&&case| case != value);
            changes.extend(others.map(|&case| integer(width, value, case, Relation::Equality, true)));
        }
        Operands::Bytes { ref left, ref right } if left != right => {
            changes
                .extend([Change::Bytes { from: left, to: right }, Change::Bytes { from: right, to: left }]);
        }
        Operands::Bytes { .. } => {}
    }
}
