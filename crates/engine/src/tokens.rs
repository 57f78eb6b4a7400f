//! The words and bytes that the program is known to look for.

use std::collections::HashSet;

use asiago_mutate::Rng;

/// A longer operand is seldom a word of the format, and would crowd out the rest of an input.
const LONGEST_LEARNED: usize = 32;

/// Beyond this, a new learned token takes the place of an old one.
const MOST_LEARNED: usize = 1024;

pub fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[derive(Debug)]
pub struct Tokens {
    given: Vec<Vec<u8>>,
    /// Constants of the program, whether or not the code that uses them has run.
    constants: Vec<Vec<u8>>,
    /// What the program has compared inputs with.
    learned: Vec<Vec<u8>>,
    is_learned: HashSet<Vec<u8>>,
    symbols: Vec<u8>,
}

impl Tokens {
    pub fn new(mut given: Vec<Vec<u8>>, constants: &[Vec<u8>]) -> Self {
        given.retain(|token| !token.is_empty());
        let constants = constants.iter().filter(|token| (1..=LONGEST_LEARNED).contains(&token.len()));
        Self {
            given,
            constants: constants.cloned().collect(),
            learned: Vec::new(),
            is_learned: HashSet::new(),
            symbols: Vec::new(),
        }
    }

    pub fn learn(&mut self, token: &[u8], rng: &mut Rng) {
        match *token {
            [] => {}
            [symbol] if self.symbols.contains(&symbol) => {}
            [symbol] => self.symbols.push(symbol),
            _ if token.len() > LONGEST_LEARNED || self.is_learned.contains(token) => {}
            _ => {
                if self.learned.len() == MOST_LEARNED {
                    self.is_learned.remove(&self.learned.swap_remove(rng.below(MOST_LEARNED)));
                }
                self.is_learned.insert(token.to_vec());
                self.learned.push(token.to_vec());
            }
        }
    }

    /// Each source that has tokens is drawn from, however many the others have.
    pub fn token(&self, rng: &mut Rng) -> Option<&[u8]> {
        let sources = [&self.given, &self.learned, &self.constants];
        let first = rng.below(sources.len());
        let source =
            sources.into_iter().cycle().skip(first).take(sources.len()).find(|list| !list.is_empty())?;
        rng.pick(source).map(Vec::as_slice)
    }

    pub fn symbol(&self, rng: &mut Rng) -> Option<u8> {
        rng.pick(&self.symbols).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_operands_become_tokens() {
        let (short, long, rng) =
            (vec![b's'; LONGEST_LEARNED], vec![b'l'; LONGEST_LEARNED + 1], &mut Rng::new(1));
        let mut tokens = Tokens::new(Vec::new(), std::slice::from_ref(&long));
        tokens.learn(&long, rng);
        assert_eq!(tokens.token(rng), None);
        tokens.learn(&short, rng);
        assert_eq!(tokens.token(rng), Some(&short[..]));
    }
}
