//! The stage that has the harness's own mutators make the inputs.

use anyhow::Result;
use asiago_exec::{Batch, Operands, Order, Want};

use crate::corpus::EntryId;
use crate::havoc::ROUND;
use crate::search::{Round, Search};
use crate::{Runner, Stage, cost};

const TOKENS: usize = 16;
const OPERANDS: usize = Order::MAX_HINTS - TOKENS;
/// libFuzzer starts from this, so a mutator need not cope with an empty input.
const FIRST_INPUT: &[u8] = b"\n";

/// Runs one batch of a few rounds. `is_alone` if no other stage runs, and so none traces the entries.
pub fn step(search: &mut Search, runner: &mut dyn Runner, is_alone: bool) -> Result<()> {
    while is_alone && let Some(id) = search.untraced.pop() {
        learn_operands(search, runner, id)?;
    }
    let (mut orders, mut parents) = (Batch::default(), Vec::new());
    for _ in 0..cost::BATCH / ROUND {
        let parent = search.schedule.pick(&search.corpus, &mut search.rng);
        orders.push(&order(search, parent));
        parents.push(parent);
    }
    let made = runner.mutate(&orders)?;
    let work = made.runs.iter().map(|run| cost::of_run(run, 0, 0, None)).sum();
    search.ledger.charge(Stage::Custom, 0, work);

    let (mut batch, mut rounds) = (Batch::default(), Vec::new());
    for mutants in made.mutants.chunk_by(|a, b| a.0 == b.0) {
        let start = batch.len();
        mutants.iter().for_each(|(_, bytes)| batch.push(&bytes[..bytes.len().min(search.limits.max_len())]));
        rounds.push(Round::new(Stage::Custom, Some(parents[mutants[0].0]), start..batch.len()));
    }
    search.run(runner, &batch, Want::Novel, &mut rounds)?;
    search.charge_parents(&rounds);
    Ok(())
}

fn order(search: &mut Search, parent: EntryId) -> Vec<u8> {
    let Search { corpus, tokens, rng, limits, .. } = search;
    let bytes =
        |id: EntryId| Some(&corpus[id].bytes[..]).filter(|bytes| !bytes.is_empty()).unwrap_or(FIRST_INPUT);
    let entry = &corpus[parent];
    let mut hints: Vec<(&[u8], &[u8])> =
        (0..TOKENS).filter_map(|_| Some((&[][..], tokens.token(rng)?))).collect();
    hints.extend(
        (0..OPERANDS).filter_map(|_| rng.pick(&entry.operands)).map(|(old, new)| (&old[..], &new[..])),
    );
    let mut order = Vec::new();
    Order {
        seed: rng.word() as u32,
        count: (ROUND / entry.mutant_cost.max(1)).max(1) as u32,
        max_len: limits.custom_max_len().max(entry.bytes.len()) as u32,
        parent: bytes(parent),
        other: bytes(corpus.id(rng.below(corpus.entries().len()))),
        hints: &hints,
    }
    .write(&mut order);
    order
}

/// The operands need not occur in the input: `LLVMFuzzerMutate` looks for them in what the mutator has decoded.
fn learn_operands(search: &mut Search, runner: &mut dyn Runner, id: EntryId) -> Result<()> {
    let outcome = runner.trace(&Batch::of(&search.corpus[id].bytes))?;
    search.guide.iter_mut().for_each(|guide| guide.note_calls(&outcome.calls));
    search.ledger.charge(Stage::Custom, 0, 2 * search.corpus[id].cost());
    let number = |value: u64, width: u8| value.to_le_bytes()[..width.into()].to_vec();
    // C widens a byte before it compares it.
    let pair = |old: u64, new: u64, width: u8| {
        let width = if old | new < 256 { 1 } else { width };
        (number(old, width), number(new, width))
    };
    let mut pairs = Vec::new();
    for comparison in outcome.traces.into_iter().flat_map(|trace| trace.comparisons) {
        match comparison.operands {
            Operands::Integers { width, left, right, constant, .. } => {
                pairs.push(pair(left, right, width));
                pairs.extend((!constant).then(|| pair(right, left, width)));
            }
            Operands::Switch { width, value, cases } => {
                pairs.extend(cases.into_iter().map(|case| pair(value, case, width)));
            }
            Operands::Bytes { left, right } => pairs.extend([(left.clone(), right.clone()), (right, left)]),
        }
    }
    pairs.retain(|(old, new)| old != new);
    pairs.sort_unstable();
    pairs.dedup();
    while pairs.len() > 4 * OPERANDS {
        pairs.swap_remove(search.rng.below(pairs.len()));
    }
    search.corpus[id].operands = pairs;
    Ok(())
}
