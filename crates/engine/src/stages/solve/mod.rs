//! Flips conditionals by changing the bytes that their comparison depends on, and tries each indirect call's
//! other callees.

pub mod descent;
pub mod field;
mod strings;

use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Batch, Operands, Predicate, Probe, Sources, TaintedComparison};
use asiago_mutate::Rng;
use asiago_program::BlockId;

use self::descent::{Condition, Descent};
use self::field::Field;
use crate::{Event, Frontier, Item, Rank, Readiness, Runner, Search, Seed, Stage, cost};

/// With how many seeds one conditional is queued, and how often each is tried.
const MOST_SEEDS: u8 = 3;
const MOST_RUNS: u32 = 4;

/// How many of the bytes that choose a callee are each given every value.
const MOST_SELECTOR_BYTES: usize = 4;

struct Problem {
    seed: Arc<Seed>,
    comparison: TaintedComparison,
}

#[derive(Default)]
pub struct Solve {
    queue: Frontier<Problem>,
    /// Seeds, each with a byte that chooses a callee.
    choices: Vec<(Arc<Seed>, usize)>,
}

impl Solve {
    /// Queues the comparison that decides an open conditional.
    fn offer(&mut self, search: &Search, seed: &Arc<Seed>, comparison: &TaintedComparison) {
        // Near a chosen target, every seed that comes closer is a new chance.
        let most = if search.corpus[seed.entry].is_close { 4 * MOST_SEEDS } else { MOST_SEEDS };
        if let Some(queued) = search.claims().conditionals.take(comparison.hook.block, most) {
            let problem = Problem { seed: seed.clone(), comparison: comparison.clone() };
            // A further seed waits as a further run does.
            let runs = u32::from(queued > 0);
            self.push(search, Item { conditional: BlockId(comparison.hook.block), runs, seed: problem });
        }
    }

    fn offer_call(&mut self, search: &Search, seed: &Arc<Seed>, block: u32, sources: &Sources) {
        if !sources.spans.is_empty() && search.claims().calls.take(block, MOST_SEEDS).is_some() {
            let offsets: Vec<_> = sources.offsets().take(1 << 10).collect();
            // Earlier bytes have mostly chosen the table, and the last ones choose within it.
            let last = &offsets[offsets.len().saturating_sub(MOST_SELECTOR_BYTES)..];
            self.choices.extend(last.iter().map(|&at| (seed.clone(), at)));
        }
    }

    fn push(&mut self, search: &Search, item: Item<Problem>) {
        let rank = rank(search, &item);
        self.queue.push(item, Some(rank));
    }
}

impl Stage for Solve {
    fn readiness(&self, _: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(!self.queue.is_empty() || !self.choices.is_empty())
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        if let Event::Tainted { seed, taint, deciding } = event {
            deciding.values().for_each(|comparison| self.offer(search, seed, comparison));
            taint.calls.iter().for_each(|call| self.offer_call(search, seed, call.block, &call.sources));
        } else if let Event::DistancesChanged = event {
            let work = self.queue.reorder(&search.program, &search.reach, |item| Some(rank(search, item)));
            search.charge(work);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        if (self.queue.is_empty() || search.rng.one_in(4))
            && let Some((seed, at)) = self.choices.pop()
        {
            return try_every_value(search, runner, &seed, at);
        }
        let Some(item) = self.queue.pop(&search.program, &search.reach) else { return Ok(()) };
        let Problem { seed, comparison } = &item.seed;
        // No slope is needed where all values cost less than a descent.
        if let Some(at) =
            only_byte(comparison).filter(|_| 256 * search.corpus[seed.entry].cost() <= cost::BATCH)
        {
            return try_every_value(search, runner, seed, at);
        }
        attempt(search, runner, &item)?;
        if item.runs < MOST_RUNS + open_cases(search, &item.seed.comparison).len() as u32 {
            self.push(search, item);
        }
        Ok(())
    }
}

fn try_every_value(search: &mut Search, runner: &mut dyn Runner, seed: &Seed, at: usize) -> Result<()> {
    let batch = strings::every_value(&seed.input, at, search.limits.max_len());
    let batch = batch.spread(search.corpus[seed.entry].allowance());
    search.run(runner, &batch, Some(seed.entry)).map(drop)
}

/// The offset of the one byte that decides a comparison of numbers, if there is nothing else to it.
fn only_byte(TaintedComparison { operands, left, right, .. }: &TaintedComparison) -> Option<usize> {
    let mut offsets = left.offsets().chain(right.offsets());
    let is_plain = !left.length && !right.length && !matches!(operands, Operands::Bytes { .. });
    offsets.next().filter(|&first| is_plain && offsets.all(|at| at == first))
}

/// A conditional that leads to no target still leads to new coverage, so it only waits longer.
fn rank(search: &Search, item: &Item<Problem>) -> Rank {
    let wait = if search.directed().is_some() { 1000 } else { 1 };
    search.rank(item).unwrap_or(Rank::new((wait * (item.runs + 1)) as f32, f32::INFINITY))
}

fn attempt(search: &mut Search, runner: &mut dyn Runner, item: &Item<Problem>) -> Result<()> {
    let Problem { seed, comparison } = &item.seed;
    let TaintedComparison { hook, occurrence, operands, left, right } = comparison;
    let (max_len, mut rng) = (search.limits.max_len(), Rng::new(search.rng.word()));
    let case = rng.pick(&open_cases(search, comparison)).copied();
    let held = search.held_for(&seed.selectors, item.conditional);
    let probe = Probe { hook: *hook, occurrence: *occurrence };
    let end = search.budget.now() + cost::effort(search.corpus[seed.entry].cost(), item.runs);
    let mut read = |batch: &Batch| -> Result<Vec<Option<Operands>>> {
        if batch.is_empty() || search.budget.now() >= end {
            return Ok(Vec::new());
        }
        let (runs, readings) =
            search.sense(runner, batch, seed.entry, 1, |runner, batch| runner.probe(batch, probe))?;
        let mut operands = vec![None; runs];
        for reading in readings.into_iter().filter(|reading| reading.index < runs) {
            operands[reading.index] = Some(reading.operands);
        }
        Ok(operands)
    };
    if let Operands::Bytes { left: first, right: second } = operands
        && first != second
    {
        let is_left = right.spans.is_empty() || (!left.spans.is_empty() && rng.one_in(2));
        let pair = move |operands: Operands| match operands {
            Operands::Bytes { left, right } => Some(if is_left { (left, right) } else { (right, left) }),
            _ => None,
        };
        let offsets: Vec<_> =
            if is_left { left } else { right }.offsets().take(first.len().max(second.len())).collect();
        let mut read = |batch: &Batch| Ok(read(batch)?.into_iter().map(|reading| pair(reading?)).collect());
        return strings::match_up(
            &seed.input,
            &offsets,
            pair(operands.clone()).unwrap_or_default(),
            max_len,
            &mut read,
        );
    }
    let Some((objective, value)) = Objective::to_flip(operands, case) else { return Ok(()) };
    let sources: Vec<_> = [left, right].into_iter().filter(|side| !side.is_empty()).collect();
    let bytes = Field::of(&sources, &held, seed.input.len(), max_len, &mut rng);
    let mut measure =
        |batch: &Batch| Ok(read(batch)?.iter().map(|reading| objective.value(reading.as_ref()?)).collect());
    let descent = Descent::new(objective.condition, &seed.input, value, &mut measure);
    descent.run(&bytes, &sources, 2 * (item.runs - 1), &mut rng).map(drop)
}

/// The values of a switch's cases that have not run.
fn open_cases(search: &Search, comparison: &TaintedComparison) -> Vec<u64> {
    let Operands::Switch { cases, .. } = &comparison.operands else { return Vec::new() };
    let sides = search.program.blocks[comparison.hook.block as usize].successors.iter().skip(1);
    cases.iter().zip(sides).filter(|&(_, &side)| !search.reach.has_run(side)).map(|(&case, _)| case).collect()
}

/// Turns a comparison into one number, and what that must become for the comparison to go the other way.
#[derive(Clone, Copy)]
struct Objective {
    condition: Condition,
    is_signed: bool,
    /// The number is the operands' difference, times `direction`, less `slack`.
    direction: i128,
    slack: i128,
    /// What a switch's value is compared with.
    case: u64,
}

impl Objective {
    /// Also gives the number for these operands.
    fn to_flip(operands: &Operands, case: Option<u64>) -> Option<(Self, i128)> {
        use Predicate::*;
        let zero = |width: u8| Condition::Zero(8 * u32::from(width.clamp(1, 8)));
        let mut objective =
            Self { condition: Condition::NonZero, is_signed: true, direction: 1, slack: 0, case: 0 };
        match *operands {
            Operands::Switch { width, .. } => (objective.condition, objective.case) = (zero(width), case?),
            Operands::Integers { width, predicate: Equal | NotEqual, left, right, .. } if left != right => {
                objective.condition = zero(width);
            }
            Operands::Integers { predicate: Equal | NotEqual, .. } | Operands::Bytes { .. } => {}
            Operands::Integers { predicate, .. } => {
                objective.condition = Condition::Negative;
                objective.is_signed = matches!(
                    predicate,
                    SignedLess | SignedLessOrEqual | SignedGreater | SignedGreaterOrEqual
                );
                // `>=` is decided where `<` is, and `>` where `<=` is.
                let is_strict = matches!(
                    predicate,
                    SignedLess | UnsignedLess | SignedGreaterOrEqual | UnsignedGreaterOrEqual
                );
                objective.slack = i128::from(!is_strict);
                if objective.value(operands)? < 0 {
                    (objective.direction, objective.slack) = (-1, 1 - objective.slack);
                }
            }
        }
        Some((objective, objective.value(operands)?))
    }

    fn value(self, operands: &Operands) -> Option<i128> {
        let (width, left, right) = match *operands {
            Operands::Integers { width, left, right, .. } => (width, left, right),
            Operands::Switch { width, value, .. } => (width, value, self.case),
            Operands::Bytes { ref left, ref right } => return Some((left != right).into()),
        };
        let unused = 64 - 8 * u32::from(width.clamp(1, 8));
        let number = |bits: u64| {
            if self.is_signed { i128::from((bits << unused) as i64 >> unused) } else { bits.into() }
        };
        Some(self.direction * (number(left) - number(right)) - self.slack)
    }
}
