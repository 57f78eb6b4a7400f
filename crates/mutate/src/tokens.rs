//! Mutators that bring in material: tokens, comparison operands and pieces of other inputs.

use core::ops::Range;

use crate::{Mutation, Rng};

/// How far a mutator looks for a byte, which bounds its cost on a long input.
const REACH: usize = 256;

pub(crate) fn insert_token(m: &mut Mutation) -> Option<()> {
    let token = m.material.token(m.rng)?;
    let at = boundary(m)?;
    m.replace(at..at, token)
}

pub(crate) fn overwrite_token(m: &mut Mutation) -> Option<()> {
    let token = m.material.token(m.rng)?;
    let at = m.place(token.len())?;
    m.replace(at..at + token.len(), token)
}

/// Replaces a word by a token, or by a word of another input.
pub(crate) fn replace_word(m: &mut Mutation) -> Option<()> {
    let at = m.place(1)?;
    let old = word(m.bytes(), at)?;
    let new = if m.rng.one_in(2) {
        m.material.token(m.rng)?
    } else {
        let other = m.material.other(m.rng)?;
        &other[word(other, m.rng.below(other.len()))?]
    };
    m.replace(old, new)
}

/// Replaces one operand of a comparison by the other.
pub(crate) fn replace_operand(m: &mut Mutation) -> Option<()> {
    let (old, new) = m.material.operands(m.rng)?;
    let from = m.place(old.len())?;
    let at = find(m.bytes(), from, old)?;
    m.replace(at..at + old.len(), new)
}

pub(crate) fn overwrite_operand(m: &mut Mutation) -> Option<()> {
    let (old, new) = m.material.operands(m.rng)?;
    let from = m.place(old.len())?;
    let at = find(m.bytes(), from, old).filter(|at| at + new.len() <= m.len())?;
    m.replace(at..at + new.len(), new)
}

pub(crate) fn insert_other(m: &mut Mutation) -> Option<()> {
    let piece = piece_of(m.material.other(m.rng)?, m.room(), m.rng);
    let at = boundary(m)?;
    m.replace(at..at, piece)
}

pub(crate) fn overwrite_other(m: &mut Mutation) -> Option<()> {
    let piece = piece_of(m.material.other(m.rng)?, m.len(), m.rng);
    let at = m.place(piece.len())?;
    m.replace(at..at + piece.len(), piece)
}

/// Takes over what another input has at the same offset, from where the two next differ. That joins the
/// discoveries of two inputs with one layout.
pub(crate) fn overwrite_aligned(m: &mut Mutation) -> Option<()> {
    let other = m.material.other(m.rng)?;
    let from = m.place(1)?;
    let pairs = m.bytes()[from..].iter().zip(other.get(from..)?);
    let at = from + pairs.take(REACH).position(|(ours, theirs)| ours != theirs)?;
    let end = at + m.rng.length(other.len().min(m.len()) - at);
    m.replace(at..end, &other[at..end])
}

/// Goes on as another input does after the same byte.
pub(crate) fn cross_over(m: &mut Mutation) -> Option<()> {
    let other = m.material.other(m.rng)?;
    let at = m.place(1)?;
    let anywhere = m.rng.below(other.len());
    let tail = &other[find(other, anywhere, &m.bytes()[at..=at]).unwrap_or(anywhere)..];
    let fits = tail.len().min(m.len() - at + m.room());
    m.replace(at..m.len(), &tail[..fits])
}

/// Puts a record of another input before, or in place of, one that starts with the same byte.
pub(crate) fn splice_record(m: &mut Mutation) -> Option<()> {
    let other = m.material.other(m.rng)?;
    let new = &other[record(other, m.rng.below(other.len()))?];
    let from = m.place(1)?;
    let at = find(m.bytes(), from, &new[..1])?;
    let old = if m.rng.one_in(2) { at..at } else { record(m.bytes(), at)? };
    m.replace(old, new)
}

/// Puts a bracketed group of another input anywhere, or in place of one in the same brackets.
pub(crate) fn splice_group(m: &mut Mutation) -> Option<()> {
    let other = m.material.other(m.rng)?;
    let new = &other[group(other, m.rng.below(other.len()))?];
    let at = boundary(m)?;
    let old = if m.rng.one_in(2) { at..at } else { group(m.bytes(), find(m.bytes(), at, &new[..1])?)? };
    m.replace(old, new)
}

/// A place to insert at, mostly not within a word.
fn boundary(m: &mut Mutation) -> Option<usize> {
    let at = m.place(0)?;
    Some(if m.rng.one_in(3) { at } else { word_start(m.bytes(), at) })
}

fn piece_of<'a>(bytes: &'a [u8], most: usize, rng: &mut Rng) -> &'a [u8] {
    let start = rng.below(bytes.len());
    let len = rng.length(most.min(bytes.len() - start));
    let whole_words = bytes.get(word_start(bytes, start)..word_start(bytes, start + len));
    whole_words.filter(|words| !words.is_empty() && rng.one_in(2)).unwrap_or(&bytes[start..start + len])
}

fn in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The start of the word that `at` lies within, or else `at`.
pub(crate) fn word_start(bytes: &[u8], at: usize) -> usize {
    if !bytes.get(at).is_some_and(in_word) {
        return at;
    }
    at - bytes[..at].iter().rev().take(32).take_while(|byte| in_word(byte)).count()
}

/// The word at or soon after `from`.
fn word(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let at = from + bytes[from..].iter().take(8).position(in_word)?;
    Some(word_start(bytes, at)..at + bytes[at..].iter().take(32).take_while(|byte| in_word(byte)).count())
}

/// From the first separator at or after `from` up to its next occurrence: a line, a tag, an argument, a segment.
pub(crate) fn record(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let start = from + bytes[from..].iter().take(32).position(|byte| !in_word(byte))?;
    let rest = &bytes[start + 1..bytes.len().min(start + REACH)];
    Some(start..start + 1 + rest.iter().position(|&byte| byte == bytes[start]).unwrap_or(rest.len()))
}

/// The first balanced pair of brackets at or after `from`, with what is between them.
fn group(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let start =
        from + bytes[from..].iter().take(32).position(|byte| matches!(byte, b'(' | b'[' | b'{' | b'<'))?;
    let open = bytes[start];
    let close = if open == b'(' { b')' } else { open + 2 };
    let mut depth = 0;
    let last = bytes[start..].iter().take(REACH).position(|&byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth == 0
    })?;
    Some(start..start + last + 1)
}

/// The first occurrence of the pattern soon after `from`, or else the last one shortly before it.
fn find(bytes: &[u8], from: usize, pattern: &[u8]) -> Option<usize> {
    let Some(&first) = pattern.first() else { return Some(from) };
    let occurs = |&at: &usize| bytes[at] == first && (pattern.len() == 1 || bytes[at..].starts_with(pattern));
    let after = (from..bytes.len().min(from + REACH)).find(occurs);
    after.or_else(|| (from.saturating_sub(REACH)..from).rfind(occurs))
}
