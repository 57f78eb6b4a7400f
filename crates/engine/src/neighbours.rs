//! Mutants of an input that has just made a step, most of them next to where it made it.

use std::ops::Range;

use asiago_batch::Batch;
use asiago_mutate::{Material, Mutation, Rng, Style};

use crate::tokens::Tokens;
use crate::{Search, cost};

pub struct Neighbours<'a> {
    pub input: &'a [u8],
    /// Where it made the step.
    pub change: Range<usize>,
    /// What a run of it costs.
    pub cost: u64,
}

impl Neighbours<'_> {
    /// The first turns try each value of the byte after the change, and later ones draw what to do.
    pub fn batch(&self, search: &mut Search, turn: u32) -> Batch {
        let (Range { start, end }, len, rng) = (self.change.clone(), self.input.len(), &mut search.rng);
        let near = [end, end + 1, start.saturating_sub(1), end.saturating_sub(1), rng.below(len + 1)];
        match turn {
            0 => self.sweep(search, end..end + 1),
            1 if end < len => self.sweep(search, end..end),
            _ if turn > 2 && rng.one_in(2) => {
                let at = if rng.one_in(2) { near[rng.below(near.len())] } else { rng.below(len + 1) };
                let replaced = usize::from(!rng.one_in(4));
                self.sweep(search, at..at + replaced)
            }
            _ => self.havoc(search),
        }
    }

    /// Puts each byte in place of the range, or as many as a few batches allow.
    pub fn sweep(&self, search: &mut Search, range: Range<usize>) -> Batch {
        let len = self.input.len();
        let (head, tail) = (&self.input[..range.start.min(len)], &self.input[range.end.min(len)..]);
        if head.len() + tail.len() >= search.limits.max_len() {
            return self.havoc(search);
        }
        let (mut mutant, first) = ([head, &[0], tail].concat(), search.rng.byte());
        let mut batch = Batch::default();
        for step in (0..=u8::MAX).take(4 * cost::runs_per_batch(self.cost)) {
            // An odd stride spreads a few values, and meets all in the end.
            mutant[head.len()] = first.wrapping_add(step.wrapping_mul(157));
            batch.push(&mutant);
        }
        batch
    }

    fn havoc(&self, search: &mut Search) -> Batch {
        let Search { rng, tokens, limits, .. } = search;
        let len = self.input.len();
        let (mut buffer, mut batch) = (vec![0; limits.length_for(len).max(len)], Batch::default());
        for _ in 0..cost::runs_per_batch(4 * self.cost) {
            buffer[..len].copy_from_slice(self.input);
            let focus = [None, None, Some(self.change.start), Some(self.change.end)][rng.below(4)];
            let style = [Style::Havoc, Style::Havoc, Style::Overwrite, Style::Splice][rng.below(4)];
            let mut mutation = Mutation::new(&mut buffer, len, rng, tokens);
            focus.into_iter().for_each(|place| mutation.focus_on(place.min(len)));
            mutation.stack(style);
            batch.push(mutation.bytes());
        }
        batch
    }
}

impl Material for Tokens {
    fn other(&self, _: &mut Rng) -> Option<&[u8]> {
        None
    }

    fn token(&self, rng: &mut Rng) -> Option<&[u8]> {
        self.token(rng)
    }

    fn symbol(&self, rng: &mut Rng) -> Option<u8> {
        self.symbol(rng)
    }

    fn operands(&self, _: &mut Rng) -> Option<(&[u8], &[u8])> {
        None
    }
}
