//! The fields of one input that describe other bytes of it, and what an edit does to them.

use std::ops::Range;

use crate::algorithm::Algorithm;
use crate::field::{Field, Value};

/// Every mutant pays for each link of its parent.
const MOST_LINKS: usize = 96;

/// How far before its field, and how far after, the bytes that a record's length counts may start.
const LONGEST_TAG: usize = 4;
pub(crate) const LONGEST_HEADER: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The field counts the bytes of the range, and had this value when it last did. An offset counts from 0.
    Length(u64),
    /// A checksum of the range, which the program checks at this site. If the field is in the range, it counts as 0.
    Computed { site: u8, algorithm: Algorithm },
    /// A checksum that only the program can compute. `seal` is a hash of the bytes that it last accepted.
    Opaque { site: u8, seal: Option<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    pub field: Field,
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
}

impl Link {
    pub fn length(field: Field, start: usize, value: usize) -> Self {
        Self { field, start, end: start + value, kind: Kind::Length(value as u64) }
    }

    pub fn opaque(field: Field, range: Range<usize>, site: u8) -> Self {
        Self { field, start: range.start, end: range.end, kind: Kind::Opaque { site, seal: None } }
    }

    /// `None` for a length.
    pub fn site(&self) -> Option<u8> {
        match self.kind {
            Kind::Length(_) => None,
            Kind::Computed { site, .. } | Kind::Opaque { site, .. } => Some(site),
        }
    }

    /// Whether it is a length in the header of what it counts.
    pub fn heads_record(&self) -> bool {
        self.site().is_none() && self.is_beside_field() && self.end >= self.field.end()
    }

    fn is_beside_field(&self) -> bool {
        self.start + LONGEST_TAG >= self.field.at && self.start <= self.field.end() + LONGEST_HEADER
    }

    fn hash(&self, input: &[u8]) -> Option<u32> {
        let [summed, stored] = [self.start..self.end, self.field.range()].map(|range| input.get(range));
        Some(crc32fast::hash(summed?) ^ crc32fast::hash(stored?).rotate_left(7))
    }

    /// Notes that the program accepts the checksum as it is.
    pub fn seal(&mut self, input: &[u8]) {
        if let Kind::Opaque { site, .. } = self.kind {
            self.kind = Kind::Opaque { site, seal: self.hash(input) };
        }
    }

    pub fn is_stale(&self, input: &[u8]) -> bool {
        matches!(self.kind, Kind::Opaque { seal, .. } if seal.is_none() || seal != self.hash(input))
    }

    pub fn compute(&self, algorithm: Algorithm, input: &mut [u8]) {
        self.field.write(input, Value::Number(0));
        if let Some(sum) = input.get(self.start..self.end).map(|bytes| algorithm.of(bytes)) {
            self.field.write(input, Value::Number(self.field.truncate(sum)));
        }
    }

    /// Returns whether its field is left.
    fn follow(&mut self, range: &Range<usize>, len: usize) -> bool {
        if self.field.overlaps(range) {
            return false;
        }
        // What is inserted at either end of the range joins it, but a range that is pointed to moves as a whole.
        let keeps_start = self.start == 0 || self.site().is_some() || self.is_beside_field();
        let moved = |at: usize| match at {
            _ if at >= range.end => at - range.len() + len,
            _ => at.min(range.start + len),
        };
        if self.start != range.start || !keeps_start {
            self.start = moved(self.start);
        }
        (self.end, self.field.at) = (moved(self.end), moved(self.field.at));
        true
    }
}

/// Lengths come first and then checksums, inner ones before outer ones: the order in which they are repaired.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub(crate) links: Vec<Link>,
}

impl Layout {
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// How many lengths and offsets it has.
    pub fn lengths(&self) -> usize {
        self.links.partition_point(|link| link.site().is_none())
    }

    pub fn checksums(&self) -> usize {
        self.links.len() - self.lengths()
    }

    pub(crate) fn has_field_in(&self, range: &Range<usize>) -> bool {
        self.links.iter().any(|link| link.field.overlaps(range))
    }

    /// It takes the place of any link with a field there.
    pub(crate) fn add(&mut self, link: Link) {
        self.links.retain(|old| !old.field.overlaps(&link.field.range()));
        self.extend([link]);
    }

    pub(crate) fn extend(&mut self, links: impl IntoIterator<Item = Link>) {
        let room = MOST_LINKS - self.links.len();
        self.links.extend(links.into_iter().take(room));
        self.links.sort_by_key(|link| (link.site().is_some(), link.end - link.start));
    }

    /// Moves along with an edit that puts `len` bytes in place of the range.
    pub fn follow(&mut self, range: Range<usize>, len: usize) {
        self.links.retain_mut(|link| link.follow(&range, len));
    }

    /// Sets each length whose range has changed, unless the edit has changed the length itself.
    pub fn repair_lengths(&mut self, input: &mut [u8]) {
        for link in &mut self.links {
            let (Kind::Length(held), value) = (link.kind, (link.end - link.start) as u64) else { break };
            if held != value
                && link.field.read(input) == Some(held)
                && link.field.write(input, Value::Number(value))
            {
                link.kind = Kind::Length(value);
            }
        }
    }

    /// Sets the checksums whose algorithm is known.
    pub fn repair_checksums(&self, input: &mut [u8]) {
        for link in &self.links {
            if let Kind::Computed { algorithm, .. } = link.kind {
                link.compute(algorithm, input);
            }
        }
    }

    /// For a mutant whose checksums are to stay as they fall.
    pub fn forget_checksums(&mut self) {
        self.links.truncate(self.lengths());
    }

    /// Drops the lengths that are wrong.
    pub fn settle(&mut self, input: &[u8]) {
        self.links.retain_mut(|link| {
            let value = (link.end - link.start) as u64;
            if link.site().is_none() {
                link.kind = Kind::Length(value);
            }
            link.end.max(link.field.end()) <= input.len()
                && (link.site().is_some() || link.field.read(input) == Some(value))
        });
    }

    /// The one range of `old` that `new` has replaced, and its new length. Repairs do not count as a difference.
    pub fn difference(&self, old: &[u8], new: &[u8]) -> (Range<usize>, usize) {
        let agrees = |at: usize, byte: u8| old[at] == byte || self.has_field_in(&(at..at + 1));
        // A field that differs right beside the edit may be a part of it.
        let shared = |pairs: &mut dyn Iterator<Item = (usize, &u8)>| {
            let pairs = pairs.take_while(|&(at, &byte)| agrees(at, byte)).zip(1..);
            pairs.filter(|&((at, &byte), _)| old[at] == byte).last().map_or(0, |(_, count)| count)
        };
        let head = shared(&mut (0..old.len()).zip(new));
        let tail = shared(&mut (head..old.len()).rev().zip(new[head..].iter().rev()));
        (head..old.len() - tail, new.len() - tail - head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draft;
    use crate::field::Coding;

    fn byte(at: usize) -> Field {
        Field { at, width: 1, coding: Coding::Little }
    }

    /// An offset, then a record that holds a record with a sum, then what the offset points to.
    fn nested() -> Draft {
        let algorithm = Algorithm::all().find(|algorithm| algorithm.of(&[1, 3]) == 4).unwrap();
        let mut layout = Layout::default();
        layout.extend([
            Link::length(byte(0), 0, 6),
            Link::length(byte(1), 2, 4),
            Link::length(byte(2), 3, 2),
        ]);
        layout.add(Link { field: byte(5), start: 3, end: 5, kind: Kind::Computed { site: 0, algorithm } });
        Draft { bytes: vec![6, 4, 2, 10, 20, 30, 99], layout }
    }

    #[test]
    fn an_edit_repairs_all_that_is_around_it() {
        let edited = |range, bytes: &[u8]| {
            let mut draft = nested();
            draft.replace(range, bytes);
            draft.repair();
            draft.bytes
        };
        assert_eq!(edited(5..5, &[1, 2]), [8, 6, 4, 10, 20, 1, 2, 33, 99]);
        assert_eq!(edited(3..3, &[1]), [7, 5, 3, 1, 10, 20, 31, 99]);
        assert_eq!(edited(3..4, &[]), [5, 3, 1, 20, 20, 99]);
        assert_eq!(edited(2..6, &[]), [2, 0, 99]);
        assert_eq!(edited(7..7, &[1]), [6, 4, 2, 10, 20, 30, 99, 1]);
    }

    #[test]
    fn a_length_that_was_mutated_stays_wrong_and_is_not_inherited() {
        let mut draft = nested();
        draft.bytes[2] = 200;
        draft.replace(4..4, &[0]);
        draft.repair();
        assert_eq!(draft.bytes[..3], [7, 5, 200]);
        draft.layout.settle(&draft.bytes);
        assert_eq!(draft.layout.lengths(), 2);
    }
}
