//! The stage that has the harness's own mutators make the inputs.

use anyhow::Result;
use asiago_batch::{Batch, Custom, Operands, Order, Want};

use crate::havoc::ROUND;
use crate::{EntryId, EntryQueue, Event, Readiness, Round, Runner, Search, Stage, cost};

const TOKENS: usize = 16;
const OPERANDS: usize = Order::MAX_HINTS - TOKENS;
/// libFuzzer starts from this, so a mutator need not cope with an empty input.
const FIRST_INPUT: &[u8] = b"\n";

#[derive(Default)]
pub struct CustomMutators {
    /// Traced here only if no other stage runs.
    untraced: EntryQueue,
}

impl Stage for CustomMutators {
    fn readiness(&self, _: &Search, runner: &dyn Runner) -> Readiness {
        match runner.custom() {
            Custom::None => Readiness::Idle,
            Custom::CrossOver => Readiness::Ready,
            // Such a harness may rely on getting only what its mutator makes.
            Custom::Mutator => Readiness::Urgent,
        }
    }

    fn notice(&mut self, _: &mut Search, event: &Event) {
        if let Event::Found { ticket, is_worth_tracing: true } = *event {
            self.untraced.push(ticket);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        while runner.custom() == Custom::Mutator
            && let Some(id) = self.untraced.pop()
        {
            learn_operands(search, runner, id)?;
        }
        let (mut orders, mut parents) = (Batch::default(), Vec::new());
        for _ in 0..cost::BATCH / ROUND {
            let parent = search.scheduler.pick(&search.corpus, &mut search.rng);
            orders.push(&order(search, parent));
            parents.push(parent);
        }
        let (outcome, mutants) = runner.mutate(&orders)?;
        search.charge(outcome.runs.iter().map(|run| cost::of_run(run, 0, 0, None)).sum());

        let (mut batch, mut rounds) = (Batch::default(), Vec::new());
        for mutants in mutants.chunk_by(|a, b| a.0 == b.0) {
            let start = batch.len();
            mutants
                .iter()
                .for_each(|(_, bytes)| batch.push(&bytes[..bytes.len().min(search.limits.max_len())]));
            rounds.push(Round::new(Some(parents[mutants[0].0]), start..batch.len()));
        }
        search.run_for(runner, &batch, Want::Novel, &mut rounds)?;
        search.charge_parents(&rounds);
        Ok(())
    }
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
    let input = search.corpus[id].bytes.clone();
    let number = |value: u64, width: u8| value.to_le_bytes()[..width.into()].to_vec();
    // C widens a byte before it compares it.
    let pair = |old: u64, new: u64, width: u8| {
        let width = if old | new < 256 { 1 } else { width };
        (number(old, width), number(new, width))
    };
    let mut pairs = Vec::new();
    for comparison in search.trace(runner, id, &input)? {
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
