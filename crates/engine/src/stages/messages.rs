//! For a network server: inserts, deletes, reorders and splices whole messages.

use anyhow::Result;
use asiago_batch::{Batch, MESSAGE_SEPARATOR, Want, first_message_len};
use asiago_mutate::{Material, Mutation, Rng, Style};

use crate::havoc::ROUND;
use crate::tokens::Tokens;
use crate::{Readiness, Round, Runner, Search, Stage, cost};

/// How much a mutation may add to a message.
const GROWTH: usize = 64;

pub struct Messages;

impl Stage for Messages {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(search.has_messages)
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let (mut batch, mut rounds, mut planned) = (Batch::default(), Vec::new(), 0);
        while planned < cost::BATCH - ROUND / 2 {
            let Search { corpus, scheduler, tokens, rng, limits, .. } = search;
            let (parent, start, end) = (scheduler.pick(corpus, rng), batch.len(), planned + ROUND);
            let own = split(&corpus[parent].bytes);
            while planned < end {
                let other = split(&corpus[corpus.id(rng.below(corpus.entries().len()))].bytes);
                let mut messages: Vec<_> = own.iter().map(|message| message.to_vec()).collect();
                for _ in 0..=rng.below(2) {
                    edit(&mut messages, &Donor { messages: &other, tokens }, rng);
                }
                let mut input = messages.join(&MESSAGE_SEPARATOR[..]);
                input.truncate(limits.max_len());
                batch.push(&input);
                planned += corpus[parent].mutant_cost.max(cost::of(0, input.len()));
            }
            rounds.push(Round::new(Some(parent), start..batch.len()));
        }
        search.run_for(runner, &batch, Want::Novel, &mut rounds)?;
        search.charge_parents(&rounds);
        Ok(())
    }
}

/// There is always at least one.
fn split(input: &[u8]) -> Vec<&[u8]> {
    let (mut messages, mut rest) = (Vec::new(), Some(input));
    while let Some(bytes) = rest {
        let len = first_message_len(bytes);
        messages.push(&bytes[..len]);
        rest = bytes.get(len + MESSAGE_SEPARATOR.len()..);
    }
    messages
}

/// Leaves at least one message.
fn edit(messages: &mut Vec<Vec<u8>>, donor: &Donor, rng: &mut Rng) {
    let (at, len) = (rng.below(messages.len()), messages.len());
    // A server's state is furthest along at the end.
    let gap = if rng.one_in(2) { len } else { rng.below(len + 1) };
    let from = rng.below(donor.messages.len());
    match rng.below(10) {
        0 if len > 1 => _ = messages.remove(at),
        1 if len > 1 => messages.swap(at, rng.below(len)),
        2 => messages[at] = donor.messages[from].to_vec(),
        3 => _ = messages.splice(gap.., donor.messages[from..].iter().map(|message| message.to_vec())),
        4 => {
            let cut = rng.below(messages[at].len() + 1);
            let tail = messages[at].split_off(cut);
            messages.insert(at + 1, tail);
        }
        5 | 6 => messages.insert(gap, donor.messages[from].to_vec()),
        7 => messages.insert(gap, messages[at].clone()),
        8 => messages.insert(gap, mutated(donor.messages[from], donor, rng)),
        _ => messages[at] = mutated(&messages[at], donor, rng),
    }
}

fn mutated(message: &[u8], donor: &Donor, rng: &mut Rng) -> Vec<u8> {
    let mut buffer = [message, &[0; GROWTH]].concat();
    let mut mutation = Mutation::new(&mut buffer, message.len(), rng, donor);
    mutation.stack(Style::Havoc);
    mutation.bytes().to_vec()
}

struct Donor<'a> {
    messages: &'a [&'a [u8]],
    tokens: &'a Tokens,
}

impl Material for Donor<'_> {
    fn other(&self, rng: &mut Rng) -> Option<&[u8]> {
        rng.pick(self.messages).copied()
    }

    fn token(&self, rng: &mut Rng) -> Option<&[u8]> {
        self.tokens.token(rng)
    }

    fn symbol(&self, rng: &mut Rng) -> Option<u8> {
        self.tokens.symbol(rng)
    }

    fn operands(&self, _: &mut Rng) -> Option<(&[u8], &[u8])> {
        None
    }
}
