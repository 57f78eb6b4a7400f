//! Turns candidates into edits of the input, by looking for each way in which it could hold their operands.

use std::collections::HashSet;
use std::ops::Range;

use super::candidates::{Candidate, Change, Relation};
use super::haystack::Haystack;
use crate::Edit;

/// At how many places one candidate is tried.
const OPEN_PLACES: usize = 12;
const CLOSED_PLACES: usize = 3;
const EMPTY_FIELD_PLACES: usize = 32;

const MOST_OPERANDS: usize = 24;
const MOST_HINTS: usize = 256;

/// By how much a comparison that may be of the input's length can make it grow, and how many of them can.
const MOST_GROWTH: u64 = 1 << 16;
const MOST_RESIZES: usize = 16;

/// What one trace suggests.
#[derive(Default)]
pub struct Plan {
    /// The most promising first.
    pub patches: Vec<Edit>,
    pub tokens: Vec<Vec<u8>>,
    pub operands: Vec<(Vec<u8>, Vec<u8>)>,
    pub hints: Vec<(u32, u32)>,
    /// Whether an operand at an open conditional occurs in more places than are tried.
    pub is_ambiguous: bool,
}

impl Plan {
    pub fn new(
        input: &[u8],
        focus: usize,
        max_len: usize,
        most_patches: usize,
        candidates: &[Candidate],
    ) -> Self {
        let haystack = Haystack::new(input, focus);
        let mut planner = Planner {
            haystack: &haystack,
            max_len,
            plan: Self::default(),
            known: HashSet::new(),
            resizes: 0,
        };
        for candidate in candidates {
            if planner.plan.patches.len() >= most_patches {
                break;
            }
            match candidate.change {
                Change::Integer { width, from, to, relation, constant } => {
                    let found = planner.integer(candidate, width, from, to, relation);
                    if constant && relation == Relation::Equality {
                        planner.learn_integer(width, to, found);
                    }
                    planner.length(candidate, from, to);
                }
                Change::Bytes { from, to } => planner.bytes(candidate, from, to),
            }
        }
        planner.plan.patches.truncate(most_patches);
        planner.plan
    }
}

struct Planner<'a> {
    haystack: &'a Haystack<'a>,
    max_len: usize,
    plan: Plan,
    known: HashSet<Edit>,
    resizes: usize,
}

impl Planner<'_> {
    /// Returns whether the input holds `from`.
    fn integer(
        &mut self,
        candidate: &Candidate,
        width: usize,
        from: u64,
        to: u64,
        relation: Relation,
    ) -> bool {
        let values = [to, to.wrapping_add(1), to.wrapping_sub(1)];
        let values = &values[..if relation == Relation::Order { 3 } else { 1 }];
        let mut places = Self::places(candidate);
        // Integers are widened before they are compared. A wider match is better evidence, so it goes first.
        for narrow in [8, 4, 3, 2, 1] {
            if narrow > width || !fits(from, width, narrow) || !fits(to, width, narrow) {
                continue;
            }
            for big_endian in [false, true].into_iter().take(narrow) {
                let encode = |value: u64| {
                    if big_endian { (value << (64 - 8 * narrow)).to_be_bytes() } else { value.to_le_bytes() }
                };
                for at in self.find(candidate, &encode(from)[..narrow], &encode(to)[..narrow], &mut places) {
                    values.iter().for_each(|&value| self.overwrite(at, &encode(value)[..narrow]));
                }
            }
        }
        let found = places < Self::places(candidate);
        if candidate.is_open {
            // A reader that has come to the input's end gives a terminator, or -1.
            if let (0 | -1, Ok(to), Relation::Equality) = (signed(from, width), u8::try_from(to), relation) {
                self.overwrite(self.haystack.bytes.len(), &[to]);
            }
            self.decimal(candidate, signed(from, width), values.iter().map(|&value| signed(value, width)));
        }
        // The program may have folded a letter's case.
        if let (false, Ok(from @ (b'a'..=b'z' | b'A'..=b'Z')), Ok(to)) =
            (found, u8::try_from(from), u8::try_from(to))
        {
            for at in self.find(candidate, &[from ^ 0x20], &[to], &mut places) {
                self.overwrite(at, &[to]);
            }
        }
        found
    }

    fn decimal(&mut self, candidate: &Candidate, from: i64, values: impl Iterator<Item = i64> + Clone) {
        let (haystack, text) = (self.haystack, from.to_string());
        let is_digit = |at: usize| haystack.bytes.get(at).is_some_and(u8::is_ascii_digit);
        let is_whole = |&at: &usize| !is_digit(at + text.len()) && !is_digit(at.wrapping_sub(1));
        for at in haystack.find(text.as_bytes()).filter(is_whole).take(CLOSED_PLACES) {
            self.hint(candidate, at);
            values.clone().for_each(|value| self.add(at..at + text.len(), value.to_string().as_bytes()));
        }
    }

    /// Treats `from` as the input's length, or as what is left of it.
    fn length(&mut self, candidate: &Candidate, from: u64, to: u64) {
        let len = self.haystack.bytes.len();
        let is_length = from == len as u64 || (from < len as u64 && from < to && self.resizes < MOST_RESIZES);
        if !candidate.is_open || !is_length || to > from + MOST_GROWTH {
            return;
        }
        let before = self.plan.patches.len();
        let exact = len + to as usize - from as usize;
        for new_len in [exact, exact + 1, exact.saturating_sub(1)] {
            self.add(new_len.min(len)..len, &vec![0; new_len.saturating_sub(len)]);
        }
        self.resizes += usize::from(self.plan.patches.len() > before);
    }

    fn learn_integer(&mut self, width: usize, value: u64, found: bool) {
        let Some(narrow) = [1, 2, 4, 8].into_iter().find(|&narrow| fits(value, width, narrow)) else {
            return;
        };
        let bytes = &value.to_le_bytes()[..narrow];
        // A small constant that was not compared with the input is more likely a state or a flag.
        if found || narrow > 2 {
            self.plan.tokens.extend([bytes.to_vec(), bytes.iter().rev().copied().collect()]);
        }
    }

    fn bytes(&mut self, candidate: &Candidate, from: &[u8], to: &[u8]) {
        let (haystack, len) = (self.haystack, self.haystack.bytes.len());
        let occurs = |pattern: &[u8]| haystack.find(pattern).next().is_some();
        // The operand may run past the input's end, or have been edited after it was copied.
        let held = (1..=from.len()).rev().take(64).find(|&held| {
            (held == from.len() || held >= 4) && occurs(&from[..held])
                || haystack.bytes.ends_with(&from[..held])
        });
        if held == Some(from.len()) || !occurs(to) {
            self.plan.tokens.push(to.to_vec());
        }
        let Some(held) = held else {
            if from.iter().all(|&byte| byte == 0) {
                // An empty field leaves no trace of where it is.
                let near = haystack.near_focus().take(if candidate.is_open { EMPTY_FIELD_PLACES } else { 1 });
                [len].into_iter().chain(near).for_each(|at| self.add(at..at, to));
            }
            return;
        };
        let mut places = Self::places(candidate).max(OPEN_PLACES / 2);
        for at in self.find(candidate, &from[..held], to, &mut places) {
            self.add(at..at + held, to);
            if held != to.len() {
                self.overwrite(at, to);
                self.overwrite(at, &[to, &[0]].concat());
                self.add(at..at, to);
            }
        }
    }

    fn places(candidate: &Candidate) -> usize {
        if candidate.is_open { OPEN_PLACES } else { CLOSED_PLACES }
    }

    /// Up to `places` occurrences of `from`, which are deducted from it.
    fn find(&mut self, candidate: &Candidate, from: &[u8], to: &[u8], places: &mut usize) -> Vec<usize> {
        let skipped = candidate.turn * *places;
        let mut found: Vec<usize> = self.haystack.find(from).take(skipped + *places + 1).collect();
        let first = skipped % found.len().max(1);
        found.rotate_left(first);
        self.plan.is_ambiguous |= candidate.is_open && found.len() > *places && *places == OPEN_PLACES;
        found.truncate(*places);
        *places -= found.len();
        found.iter().take(2).for_each(|&at| self.hint(candidate, at));
        let operands = &mut self.plan.operands;
        if !found.is_empty()
            && from != to
            && operands.len() < MOST_OPERANDS
            && operands.iter().all(|(_, known)| known != to)
        {
            operands.push((from.to_vec(), to.to_vec()));
        }
        found
    }

    fn hint(&mut self, candidate: &Candidate, at: usize) {
        let hint = (candidate.block, at as u32);
        if candidate.is_open && self.plan.hints.len() < MOST_HINTS && !self.plan.hints.contains(&hint) {
            self.plan.hints.push(hint);
        }
    }

    /// Extends the input if the bytes run past its end.
    fn overwrite(&mut self, at: usize, bytes: &[u8]) {
        self.add(at..self.haystack.bytes.len().min(at + bytes.len()), bytes);
    }

    fn add(&mut self, range: Range<usize>, bytes: &[u8]) {
        let input = self.haystack.bytes;
        // Reduced to what changes, the same edit at several widths is one patch.
        let mut patch = Edit::between(&input[range.clone()], bytes);
        patch.range = range.start + patch.range.start..range.start + patch.range.end;
        let is_idle = patch.range.is_empty() && patch.bytes.is_empty();
        let fits = input.len() - patch.range.len() + patch.bytes.len() <= self.max_len;
        if !is_idle && fits && self.known.insert(patch.clone()) {
            self.plan.patches.push(patch);
        }
    }
}

pub fn signed(value: u64, width: usize) -> i64 {
    let unused = 64 - 8 * width;
    (value << unused) as i64 >> unused
}

/// Whether a value of `width` bytes can be the zero or sign extension of one of `narrow` bytes.
fn fits(value: u64, width: usize, narrow: usize) -> bool {
    narrow >= width || value >> (8 * narrow) == 0 || signed(value, width) == signed(value, narrow)
}
