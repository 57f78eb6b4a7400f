//! Mutators that add, remove and move pieces of the input itself.

use crate::Mutation;
use crate::tokens::{record, word_start};
use crate::values::symbol;

pub(crate) fn erase(m: &mut Mutation) -> Option<()> {
    let span = m.span()?;
    m.replace(span, &[])
}

pub(crate) fn erase_record(m: &mut Mutation) -> Option<()> {
    let at = m.place(1)?;
    m.replace(record(m.bytes(), at)?, &[])
}

pub(crate) fn truncate(m: &mut Mutation) -> Option<()> {
    let at = m.place(1)?;
    m.replace(at..m.len(), &[])
}

pub(crate) fn insert_random(m: &mut Mutation) -> Option<()> {
    let len = m.rng.magnitude(m.room().min(7));
    let at = if m.rng.one_in(4) { m.len() } else { m.place(0)? };
    let bytes = m.rng.word().to_le_bytes();
    m.replace(at..at, &bytes[..len])
}

pub(crate) fn overwrite_random(m: &mut Mutation) -> Option<()> {
    let len = 1 + m.rng.magnitude(7);
    let bytes = m.rng.word().to_le_bytes();
    m.field(len)?.copy_from_slice(&bytes[..len]);
    Some(())
}

pub(crate) fn shuffle(m: &mut Mutation) -> Option<()> {
    let len = 1 + m.rng.magnitude(7);
    let at = m.place(len)?;
    for last in 1..len {
        let other = m.rng.below(last);
        m.bytes_mut().swap(at + last, at + other);
    }
    Some(())
}

/// Swaps two neighbouring pieces.
pub(crate) fn rotate(m: &mut Mutation) -> Option<()> {
    let first = m.span()?;
    let second = m.rng.length(m.len() - first.end);
    (second > 0).then(|| m.bytes_mut()[first.start..first.end + second].rotate_right(second))
}

pub(crate) fn overwrite_run(m: &mut Mutation) -> Option<()> {
    let byte = symbol(m);
    let span = m.span()?;
    m.bytes_mut()[span].fill(byte);
    Some(())
}

pub(crate) fn overwrite_copy(m: &mut Mutation) -> Option<()> {
    let span = m.span()?;
    let from = m.rng.below(m.len() - span.len() + 1);
    (from != span.start).then(|| m.bytes_mut().copy_within(from..from + span.len(), span.start))
}

pub(crate) fn insert_copy(m: &mut Mutation) -> Option<()> {
    let mut from = m.rng.below(m.len());
    let mut end = from + m.rng.length(m.room().min(m.len() - from));
    let mut at = m.place(0)?;
    if m.rng.one_in(2) {
        [from, end, at] = [from, end, at].map(|place| word_start(m.bytes(), place));
    }
    let len = end.checked_sub(from).filter(|&len| len > 0)?;
    m.resize(at..at, len)?;
    // The part of the source that lay after the gap has moved.
    let before = at.saturating_sub(from).min(len);
    m.bytes_mut().copy_within(from..from + before, at);
    m.bytes_mut().copy_within(from + before + len..end + len, at + before);
    Some(())
}

pub(crate) fn insert_run(m: &mut Mutation) -> Option<()> {
    let len = m.rng.length(m.room());
    run(m, len)
}

/// Overflows need more of something than anyone planned for.
pub(crate) fn insert_long_run(m: &mut Mutation) -> Option<()> {
    let len = long(m);
    run(m, len)
}

fn run(m: &mut Mutation, len: usize) -> Option<()> {
    let at = if m.rng.one_in(8) { m.len() } else { m.place(0)? };
    // A byte like its neighbour is the likeliest to be accepted there.
    let byte = match at.checked_sub(1) {
        Some(before) if m.rng.one_in(2) => m.bytes()[before],
        _ => symbol(m),
    };
    m.resize(at..at, len)?.fill(byte);
    (len > 0).then_some(())
}

pub(crate) fn repeat(m: &mut Mutation) -> Option<()> {
    let piece = piece(m)?;
    let times = m.rng.magnitude((m.room() / piece.len()).min(7));
    repeat_piece(m, piece, times)
}

pub(crate) fn repeat_long(m: &mut Mutation) -> Option<()> {
    let piece = piece(m)?;
    let times = long(m) / piece.len();
    repeat_piece(m, piece, times)
}

fn piece(m: &mut Mutation) -> Option<core::ops::Range<usize>> {
    let span = m.span()?;
    if m.rng.one_in(2) { record(m.bytes(), span.start) } else { Some(span) }
}

fn repeat_piece(m: &mut Mutation, piece: core::ops::Range<usize>, times: usize) -> Option<()> {
    let mut filled = piece.len();
    let all = m.resize(piece, filled * (times + 1))?;
    while filled < all.len() {
        let more = filled.min(all.len() - filled);
        all.copy_within(..more, filled);
        filled += more;
    }
    (times > 0).then_some(())
}

/// A length of any magnitude that there is room for, 16 or more if possible.
fn long(m: &mut Mutation) -> usize {
    match m.rng.magnitude(m.room() / 16) {
        0 => m.room(),
        sixteens => (16 * sixteens + m.rng.below(16)).min(m.room()),
    }
}
