//! The numbers in an input that descent can change.

use asiago_batch::Sources;
use asiago_mutate::Rng;

/// Descent pays two runs per byte for each gradient, so of more bytes it takes a sample.
const MOST_BYTES: usize = 48;

/// By how much one descent can make an input grow.
const MOST_GROWTH: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Number {
        at: usize,
        width: usize,
        big_endian: bool,
    },
    /// The input's length.
    Length {
        most: usize,
    },
}

/// How a field's bits are read. The program does not say, so both are tried.
#[derive(Clone, Copy, Debug)]
pub enum Sign {
    Unsigned,
    Signed,
}

impl Field {
    /// A field for each byte of the sources that is not held, and one for the length.
    pub fn of(sources: &[&Sources], held: &[u32], len: usize, max_len: usize, rng: &mut Rng) -> Vec<Self> {
        let mut offsets = Vec::new();
        for side in sources {
            let mut own: Vec<_> = side
                .spans
                .iter()
                .map(|span| span.start as usize..len.min(span.start as usize + span.len as usize))
                .collect();
            // Each side gets its half, so that a stored checksum is not lost among the bytes that it sums.
            let mut room = MOST_BYTES / sources.len();
            while room > 0 && !own.is_empty() {
                let span = own.swap_remove(rng.below(own.len()));
                let start = span.start + rng.below(span.len().saturating_sub(room) + 1);
                let part = start..span.end.min(start + room);
                room -= part.len();
                offsets.extend(part);
            }
        }
        offsets.sort_unstable();
        offsets.dedup();
        offsets.retain(|&at| !held.contains(&(at as u32)));
        let length = Self::Length { most: max_len.min(len + MOST_GROWTH).max(len) };
        let bytes = offsets.into_iter().map(|at| Self::Number { at, width: 1, big_endian: false });
        bytes.chain(sources.iter().any(|side| side.length).then_some(length)).collect()
    }

    /// Joins neighbouring bytes into numbers. Where one weighs about 256 times the other, that gives their order.
    /// What the program loaded as one number is joined even where slopes are missing.
    pub fn join(bytes: &[(Self, i128)], sources: &[&Sources]) -> Vec<Self> {
        let mut fields = Vec::new();
        let mut rest = bytes;
        while let Some(&(first, _)) = rest.first() {
            let Self::Number { at, .. } = first else {
                fields.push(first);
                rest = &rest[1..];
                continue;
            };
            let is_in_row = |&(index, byte): &(usize, &(Self, i128))| matches!(byte.0, Self::Number { at: next, .. } if next == at + index);
            let row = &rest[..rest.iter().enumerate().take(8).take_while(is_in_row).count()];
            let outweighs = |high: i128, low: i128| {
                high.checked_div(low).is_some_and(|ratio| (128..=512).contains(&ratio))
            };
            let little = 1 + row.windows(2).take_while(|pair| outweighs(pair[1].1, pair[0].1)).count();
            let big = 1 + row.windows(2).take_while(|pair| outweighs(pair[0].1, pair[1].1)).count();
            let mut spans = sources.iter().flat_map(|side| &side.spans);
            let loaded =
                spans.find(|span| span.whole && span.start as usize == at).map(|span| span.len as usize);
            let (width, big_endian) = match loaded.filter(|width| (2..=row.len()).contains(width)) {
                Some(width) => {
                    let swapped = row[..width].windows(2).any(|pair| outweighs(pair[0].1, pair[1].1));
                    (width, swapped && little == 1)
                }
                None => (little.max(big), big > little),
            };
            fields.push(Self::Number { at, width, big_endian });
            rest = &rest[width..];
        }
        fields
    }

    /// The least and the greatest value.
    pub fn range(self, sign: Sign) -> (i128, i128) {
        match (self, sign) {
            (Self::Length { most }, _) => (0, most as i128),
            (Self::Number { width, .. }, Sign::Unsigned) => (0, (1 << (8 * width)) - 1),
            (Self::Number { width, .. }, Sign::Signed) => (-1 << (8 * width - 1), (1 << (8 * width - 1)) - 1),
        }
    }

    /// Bytes past the input's end count as 0.
    pub fn get(self, input: &[u8], sign: Sign) -> i128 {
        let Self::Number { at, width, big_endian } = self else { return input.len() as i128 };
        let byte = |rank: usize| input.get(at + if big_endian { width - 1 - rank } else { rank });
        let value: i128 = (0..width).map(|rank| i128::from(*byte(rank).unwrap_or(&0)) << (8 * rank)).sum();
        if value > self.range(sign).1 { value - (1 << (8 * width)) } else { value }
    }

    /// A number wraps around, and the length stops at its ends.
    pub fn set(self, input: &mut Vec<u8>, value: i128) {
        match self {
            Self::Length { most } => {
                let filler = input.last().copied().unwrap_or(0);
                input.resize(value.clamp(0, most as i128) as usize, filler);
            }
            Self::Number { at, width, big_endian } => {
                for (index, byte) in input.iter_mut().skip(at).take(width).enumerate() {
                    *byte = (value >> (8 * if big_endian { width - 1 - index } else { index })) as u8;
                }
            }
        }
    }

    /// Moves by as much of `step` as the range allows, and returns how much that is.
    pub fn shift(self, input: &mut Vec<u8>, step: i128, sign: Sign) -> i128 {
        let (value, (least, most)) = (self.get(input, sign), self.range(sign));
        let moved = value.saturating_add(step).clamp(least, most);
        self.set(input, moved);
        moved - value
    }

    pub fn wrap(self, input: &mut Vec<u8>, step: i128) {
        self.set(input, self.get(input, Sign::Unsigned).wrapping_add(step));
    }

    /// An end of its range, or a value of any magnitude.
    pub fn scramble(self, input: &mut Vec<u8>, rng: &mut Rng) {
        let (least, most) = self.range(if rng.one_in(2) { Sign::Signed } else { Sign::Unsigned });
        let value = match rng.below(8) {
            0 => least,
            1 => most,
            2 => -(rng.magnitude(most as usize) as i128),
            _ => rng.magnitude(most as usize) as i128,
        };
        self.set(input, value);
    }
}
