//! Mutators that change a byte or a binary integer.

use crate::{Mutation, Rng};

pub(crate) fn flip_bit(m: &mut Mutation) -> Option<()> {
    let bit = 1 << m.rng.below(8);
    m.field(1)?[0] ^= bit;
    Some(())
}

pub(crate) fn random_byte(m: &mut Mutation) -> Option<()> {
    let change = 1 + m.rng.below(255) as u8;
    m.field(1)?[0] ^= change;
    Some(())
}

pub(crate) fn overwrite_symbol(m: &mut Mutation) -> Option<()> {
    let symbol = symbol(m);
    let at = m.place(1)?;
    m.replace(at..at + 1, &[symbol])
}

pub(crate) fn insert_symbol(m: &mut Mutation) -> Option<()> {
    let symbol = symbol(m);
    let at = m.place(0)?;
    m.replace(at..at, &[symbol])
}

/// A byte that is likely to mean something to the program.
pub(crate) fn symbol(m: &mut Mutation) -> u8 {
    let likely = match m.rng.below(8) {
        0..=3 => m.material.symbol(m.rng),
        4 | 5 => {
            let at = m.rng.below(m.len());
            m.bytes().get(at).copied()
        }
        6 => Some(b' ' + m.rng.below(95) as u8),
        _ => m.rng.pick(&[0, 0xff]).copied(),
    };
    likely.unwrap_or_else(|| m.rng.byte())
}

pub(crate) fn add_to_integer(m: &mut Mutation) -> Option<()> {
    let step = m.rng.magnitude(63) as u64;
    let step = if m.rng.one_in(2) { step } else { step.wrapping_neg() };
    change_integer(m, |old, _| old.wrapping_add(step))
}

pub(crate) fn interesting_integer(m: &mut Mutation) -> Option<()> {
    let mut rng = Rng::new(m.rng.word());
    change_integer(m, |_, bits| interesting(&mut rng, bits))
}

/// Writes what could be a count, or a length or an offset within the input.
pub(crate) fn plausible_integer(m: &mut Mutation) -> Option<()> {
    let value = match m.rng.below(4) {
        0 => m.len().saturating_sub(m.rng.magnitude(31) - 1),
        1 => m.rng.below(m.len()),
        _ => m.rng.magnitude(63) - 1,
    };
    change_integer(m, |_, _| value as u64)
}

/// Edits an integer of any width and byte order. `change` is given its value and its width in bits.
fn change_integer(m: &mut Mutation, change: impl FnOnce(u64, usize) -> u64) -> Option<()> {
    let width = *m.rng.pick(&[1, 1, 1, 2, 2, 2, 4, 4, 4, 8])?;
    let big_endian = m.rng.one_in(2);
    let field = m.field(width)?;
    if big_endian {
        field.reverse();
    }
    let old = field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    let new = change(old, 8 * width);
    field.iter_mut().zip(new.to_le_bytes()).for_each(|(byte, new)| *byte = new);
    if big_endian {
        field.reverse();
    }
    ((old ^ new) << (64 - 8 * width) != 0).then_some(())
}

/// A value at or next to the edge of some range that fits in `bits`.
fn interesting(rng: &mut Rng, bits: usize) -> u64 {
    let edge: u64 = match rng.below(4) {
        0 => 0,
        1 => 1 << (bits - 1),
        2 => 1 << rng.below(bits),
        _ => (1u64 << rng.below(bits)).wrapping_neg(),
    };
    edge.wrapping_add_signed([-1, -1, 0, 0, 0, 1][rng.below(6)])
}

/// Writes a varint over whatever lies there.
pub(crate) fn overwrite_varint(m: &mut Mutation) -> Option<()> {
    let (bytes, len) = any_varint(m.rng);
    let at = m.place(len)?;
    m.replace(at..at + len, &bytes[..len])
}

/// Takes what lies at some place for a varint, and puts another there.
pub(crate) fn replace_varint(m: &mut Mutation) -> Option<()> {
    let (bytes, len) = any_varint(m.rng);
    let at = m.place(1)?;
    let old = 1 + m.bytes()[at..].iter().take(bytes.len()).position(|&byte| byte < 0x80)?;
    let (total, end) = (m.len(), at + len);
    // A header often holds the input's length, so half the time the end gives way.
    if len > old && end <= total && m.rng.one_in(2) {
        m.bytes_mut().copy_within(at + old..total - (len - old), end);
        m.bytes_mut()[at..end].copy_from_slice(&bytes[..len]);
        return Some(());
    }
    m.replace(at..at + old, &bytes[..len])
}

/// A number with seven bits to a byte, in either order, and its length. All bytes but the last have the top bit.
fn any_varint(rng: &mut Rng) -> ([u8; 10], usize) {
    let number = match rng.below(4) {
        0 => rng.word() >> rng.below(64),
        1 => interesting(rng, 64),
        _ => u64::from(interesting(rng, 32) as u32),
    };
    let len = number.checked_ilog2().unwrap_or(0) as usize / 7 + 1;
    let mut bytes: [u8; 10] = core::array::from_fn(|group| (number >> (7 * group)) as u8 | 0x80);
    if rng.one_in(2) {
        bytes[..len].reverse();
    }
    bytes[len - 1] &= 0x7f;
    (bytes, len)
}
