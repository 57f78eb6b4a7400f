//! Mutates the entries that showed new data, next to where they did, which walks an automaton state by state.
//!
//! Bytes move a lexer, and words move the parser behind it. A walk that ends in a new edge has spelt a word.

use anyhow::Result;
use asiago_batch::Batch;

use crate::neighbours::Neighbours;
use crate::tokens::is_in_word;
use crate::{Event, Readiness, Runner, Search, Secondary, Stage, cost};

const WORD_LENGTHS: std::ops::RangeInclusive<usize> = 2..=32;

#[derive(Default)]
pub struct Data {
    has_entries: bool,
    words: Vec<Vec<u8>>,
}

impl Data {
    /// Notes the word that ends at or goes through this place.
    fn learn(&mut self, search: &mut Search, input: &[u8], at: usize) {
        let (head, tail) = input.split_at(at.min(input.len()));
        let before = head.iter().rev().take_while(|&&byte| is_in_word(byte)).count();
        let after = tail.iter().take_while(|&&byte| is_in_word(byte)).count();
        let word = &input[head.len() - before..head.len() + after];
        if WORD_LENGTHS.contains(&word.len()) && self.words.iter().all(|known| known != word) {
            search.tokens.learn(word, &mut search.rng);
            self.words.push(word.to_vec());
        }
    }

    /// Inserts words where the entry's step may end.
    fn with_words(&self, search: &mut Search, Neighbours { input, change, cost }: &Neighbours) -> Batch {
        let (rng, len) = (&mut search.rng, input.len());
        let mutant = |_| {
            let at =
                [len, change.end, change.end.saturating_sub(1), rng.below(len + 1)][rng.below(4)].min(len);
            let (word, space) = (&self.words[rng.below(self.words.len())], &b" "[..rng.below(2)]);
            let mut mutant = [&input[..at], space, word, space, &input[at..]].concat();
            mutant.truncate(search.limits.max_len());
            mutant
        };
        (0..cost::runs_per_batch(*cost).min(16 * self.words.len())).map(mutant).collect()
    }
}

impl Stage for Data {
    fn readiness(&self, _: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(self.has_entries)
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        self.has_entries |=
            matches!(event, Event::Found { ticket, .. } if !search.corpus[ticket.id].new_data.is_empty());
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let Some((id, turn)) = search.corpus.secondaries.next(Secondary::Data) else { return Ok(()) };
        let entry = &search.corpus[id];
        let (input, cost) = (entry.bytes.clone(), entry.cost());
        let change = entry.annotations.change.clone().unwrap_or(input.len()..input.len());
        if turn == 0 && entry.has_new_edge {
            self.learn(search, &input, change.end);
        }
        let neighbours = Neighbours { input: &input, change, cost };
        let batch = match turn % 3 == 1 && !self.words.is_empty() {
            true => self.with_words(search, &neighbours),
            false => neighbours.batch(search, turn),
        };
        search.run(runner, &batch, Some(id)).map(drop)
    }
}
