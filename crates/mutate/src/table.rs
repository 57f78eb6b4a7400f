//! Every mutator, and how often each style draws it.

use crate::{Mutation, Rng, numbers, pieces, tokens, values};

/// A mix of mutators. Which mix pays depends on the input format, so the caller measures that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Something of everything.
    Havoc,
    /// Moves no byte, so that offsets and lengths stay right.
    Overwrite,
    /// Whole tokens, words and records, so that text stays well-formed.
    Splice,
    /// One long run or repeat.
    Grow,
}

pub struct Mutator {
    pub name: &'static str,
    /// Returns `None`, and leaves the input as it was, if it does not apply.
    pub apply: fn(&mut Mutation) -> Option<()>,
    /// By style.
    weights: [usize; 4],
}

macro_rules! mutators {
    ($($module:ident::$name:ident $weights:expr,)*) => {
        &[$(Mutator { name: stringify!($name), apply: $module::$name, weights: $weights },)*]
    };
}

pub const MUTATORS: &[Mutator] = mutators! {
    // The weights for Havoc, Overwrite, Splice and Grow.
    values::flip_bit            [4, 8, 0, 0],
    values::random_byte         [4, 8, 0, 0],
    values::overwrite_symbol    [5, 3, 2, 0],
    values::insert_symbol       [6, 0, 4, 0],
    values::add_to_integer      [3, 8, 0, 0],
    values::interesting_integer [3, 6, 0, 0],
    values::plausible_integer   [2, 5, 0, 0],
    values::overwrite_varint    [1, 2, 0, 0],
    values::replace_varint      [1, 0, 0, 0],
    numbers::change_number      [2, 0, 2, 0],
    numbers::insert_number      [1, 0, 1, 0],
    pieces::erase               [6, 0, 3, 0],
    pieces::erase_record        [1, 0, 2, 0],
    pieces::truncate            [1, 0, 0, 0],
    pieces::insert_random       [3, 0, 0, 0],
    pieces::overwrite_random    [1, 2, 0, 0],
    pieces::shuffle             [1, 1, 0, 0],
    pieces::rotate              [1, 0, 1, 0],
    pieces::overwrite_run       [1, 1, 0, 0],
    pieces::overwrite_copy      [3, 3, 0, 0],
    pieces::insert_copy         [3, 0, 4, 0],
    pieces::insert_run          [2, 0, 0, 0],
    pieces::insert_long_run     [0, 0, 0, 1],
    pieces::repeat              [2, 0, 2, 0],
    pieces::repeat_long         [0, 0, 0, 1],
    tokens::insert_token        [3, 0, 5, 0],
    tokens::overwrite_token     [2, 2, 1, 0],
    tokens::replace_word        [1, 0, 6, 0],
    tokens::replace_operand     [2, 0, 2, 0],
    tokens::overwrite_operand   [1, 3, 0, 0],
    tokens::insert_other        [3, 0, 8, 0],
    tokens::overwrite_other     [2, 2, 1, 0],
    tokens::overwrite_aligned   [1, 4, 0, 0],
    tokens::cross_over          [1, 0, 3, 0],
    tokens::splice_record       [1, 0, 6, 0],
    tokens::splice_group        [0, 0, 4, 0],
};

/// For each style, the mutator that a random byte selects.
static DRAWS: [[u8; 256]; 4] = [draws(0), draws(1), draws(2), draws(3)];

const fn draws(style: usize) -> [u8; 256] {
    let (mut total, mut mutator) = (0, 0);
    while mutator < MUTATORS.len() {
        total += MUTATORS[mutator].weights[style];
        mutator += 1;
    }
    let mut draws = [0; 256];
    let (mut slot, mut sum, mut mutator) = (0, 0, 0);
    while slot < draws.len() {
        sum += MUTATORS[mutator].weights[style];
        while slot < draws.len() * sum / total {
            draws[slot] = mutator as u8;
            slot += 1;
        }
        mutator += 1;
    }
    draws
}

impl Style {
    pub(crate) fn draw(self, rng: &mut Rng) -> &'static Mutator {
        &MUTATORS[usize::from(DRAWS[self as usize][usize::from(rng.byte())])]
    }
}

/// How many mutators are drawn in search of one that applies.
const MOST_TRIES: usize = 16;

impl Mutation<'_> {
    /// Applies a few mutators of the style: mostly one or two, and more the longer the input is.
    pub fn stack(&mut self, style: Style) {
        let deepest = match style {
            Style::Grow => 1,
            _ if self.rng.one_in(2) => 3,
            _ if !self.dwell_places.is_empty() => self.dwell_places.len().clamp(3, 7),
            _ => (self.len() / 8).clamp(3, 31),
        };
        for _ in 0..self.rng.magnitude(deepest) {
            self.once(style);
        }
    }

    /// Applies one mutator of the style.
    pub fn once(&mut self, style: Style) {
        if (0..MOST_TRIES).any(|_| (style.draw(self.rng).apply)(self).is_some()) {
            // What has to change together mostly lies together.
            self.focus = self.rng.one_in(3).then_some(self.last_place);
        }
    }
}
