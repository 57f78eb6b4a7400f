//! Mutators that change a number written as text.

use core::ops::Range;

use crate::{Mutation, Rng};

/// As many digits as 64 bits take in decimal.
const MOST_DIGITS: usize = 20;

/// One number in so many is written in the other base. Parsers that refuse a huge decimal often let hex wrap.
const OTHER_BASE_ODDS: usize = 6;

/// Changes a number written in decimal, or in hex after `0x`.
pub(crate) fn change_number(m: &mut Mutation) -> Option<()> {
    let from = m.place(1)?;
    let (range, old, is_hex) = number(m.bytes(), from)?;
    let new = match m.rng.below(6) {
        0 => old.wrapping_add(m.rng.magnitude(15) as u64),
        1 => old.saturating_sub(m.rng.magnitude(15) as u64),
        2 => old.wrapping_mul(2),
        3 => old / 2,
        _ => any_number(m.rng),
    };
    write_number(m, range, new, is_hex)
}

pub(crate) fn insert_number(m: &mut Mutation) -> Option<()> {
    let at = m.place(0)?;
    let number = any_number(m.rng);
    write_number(m, at..at, number, false)
}

/// The number that `from` lies within or shortly before: its place, its value, and whether it is in hex.
fn number(bytes: &[u8], from: usize) -> Option<(Range<usize>, u64, bool)> {
    let at = from + bytes[from..].iter().take(64).position(u8::is_ascii_digit)?;
    let back = |is_digit: fn(&u8) -> bool| {
        at - bytes[..at].iter().rev().take(MOST_DIGITS - 1).take_while(|byte| is_digit(byte)).count()
    };
    let prefix = [back(u8::is_ascii_hexdigit).checked_sub(2), Some(at)]
        .into_iter()
        .flatten()
        .find(|&start| matches!(bytes[start..], [b'0', b'x' | b'X', ..]));
    let (start, first, base) = match prefix {
        Some(start) => (start, start + 2, 16),
        None => (back(u8::is_ascii_digit), back(u8::is_ascii_digit), 10),
    };
    let digits = bytes[first..].iter().take(MOST_DIGITS).map_while(|&byte| char::from(byte).to_digit(base));
    let (value, end) = digits.fold((0u64, first), |(value, end), digit| {
        (value.wrapping_mul(base.into()).wrapping_add(digit.into()), end + 1)
    });
    Some((start..end, value, prefix.is_some()))
}

fn any_number(rng: &mut Rng) -> u64 {
    match rng.below(4) {
        0 | 1 => rng.magnitude(1023) as u64 - 1,
        2 => rng.word() >> rng.below(64),
        _ => (1u64 << [7, 8, 15, 16, 31, 32, 63][rng.below(7)]) - rng.below(2) as u64,
    }
}

fn write_number(m: &mut Mutation, range: Range<usize>, mut number: u64, was_hex: bool) -> Option<()> {
    let is_hex = was_hex != m.rng.one_in(OTHER_BASE_ODDS);
    let base = if is_hex { 16 } else { 10 };
    let mut text = [b'-'; MOST_DIGITS + 1];
    let first = if is_hex { 3 } else { 1 };
    let end = first + number.checked_ilog(base).unwrap_or(0) as usize + 1;
    text[1..3].copy_from_slice(b"0x");
    for digit in text[first..end].iter_mut().rev() {
        *digit = b"0123456789abcdef"[(number % base) as usize];
        number /= base;
    }
    let start = usize::from(!m.rng.one_in(8));
    m.replace(range, &text[start..end])
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn a_number_is_read_whole_from_any_place_in_it() {
        let text = b"a = 1234 + 0x7fA0;";
        (0..8).for_each(|from| assert_eq!(number(text, from), Some((4..8, 1234, false)), "from {from}"));
        (8..17).for_each(|from| assert_eq!(number(text, from), Some((11..17, 0x7fa0, true)), "from {from}"));
        assert_eq!(number(text, 17), None);
    }
}
