//! The records that an input's lengths mark out, and edits that keep each of them whole.

use std::ops::Range;

use asiago_mutate::Rng;

use crate::layout::Link;
use crate::{Draft, Layout};

/// How many bytes before its length a record may start.
const LONGEST_LEAD: usize = 8;
/// Every size of content up to this one is tried alike.
const SHORT: usize = 36;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// With its tag and its checksum.
    pub range: Range<usize>,
    content: Range<usize>,
    /// How many records it lies in.
    depth: usize,
}

/// A record that has been taken out of an input.
pub struct Piece {
    whole: Draft,
    content: Draft,
    depth: usize,
}

impl Piece {
    pub fn new(bytes: &[u8], layout: &Layout, record: &Record) -> Self {
        let [whole, content] =
            [&record.range, &record.content].map(|range| Draft::part(bytes, layout, range.clone()));
        Self { whole, content, depth: record.depth }
    }
}

impl Layout {
    /// In the order of their lengths' fields.
    pub fn records(&self) -> Vec<Record> {
        let mut heads: Vec<&Link> = self.links.iter().filter(|link| link.heads_record()).collect();
        heads.sort_unstable_by_key(|link| link.field.at);
        let checksums = &self.links[self.lengths()..];
        let end_of = |head: &Link| {
            let is_own = |sum: &&Link| sum.field.at == head.end && sum.start + LONGEST_LEAD >= head.field.at;
            checksums.iter().find(is_own).map_or(head.end, |sum| sum.field.end())
        };
        let (mut records, mut open) = (Vec::<Record>::new(), Vec::<usize>::new());
        for (index, head) in heads.iter().enumerate() {
            let (at, end) = (head.field.at, end_of(head));
            let mut before = None;
            while let Some(closed) = open.pop_if(|&mut last| records[last].content.end <= at) {
                before = Some(records[closed].range.end);
            }
            // Only its neighbours tell how long its tag is.
            let next = heads[index..].iter().find(|next| next.field.at >= end);
            let leads = [
                before.and_then(|before| at.checked_sub(before)),
                open.last().and_then(|&outer| at.checked_sub(records[outer].content.start)),
                next.map(|next| next.field.at - end),
            ];
            let lead = leads.into_iter().flatten().find(|&lead| lead <= LONGEST_LEAD.min(at)).unwrap_or(0);
            let content = head.start.max(head.field.end())..head.end;
            records.push(Record { range: head.start.min(at - lead)..end, content, depth: open.len() });
            open.push(index);
        }
        records
    }
}

impl Draft {
    /// Makes one edit at one of its records, if it has any. Repairs nothing yet.
    pub fn edit_record(&mut self, records: &[Record], pieces: &[Piece], rng: &mut Rng) -> Option<()> {
        let record @ Record { range, content, .. } = rng.pick(records)?;
        let part = |range: &Range<usize>| Self::part(&self.bytes, &self.layout, range.clone());
        let (own, range, content) = (part(range), range.clone(), content.clone());
        let mut draws = (0..3).filter_map(|_| rng.pick(pieces));
        let first = draws.next();
        let piece = first.into_iter().chain(draws).find(|piece| piece.depth == record.depth).or(first);
        match rng.below(14) {
            0 | 1 => self.replace(range, &[]),
            2 => self.replace_by(range, &vec![&own; 1 + rng.magnitude(15).min(rng.magnitude(15))]),
            3 => {
                let later = &rng.pick(records).filter(|other| other.range.start >= range.end)?.range;
                let other = part(later);
                self.replace_by(later.clone(), &[&own]);
                self.replace_by(range, &[&other]);
            }
            4 | 5 => self.replace_by(range, &[&piece?.whole, &own]),
            6 => self.replace_by(range, &[&own, &piece?.whole]),
            7 => self.replace_by(range, &[&piece?.whole]),
            8 => self.replace_by(content, &[&piece?.content]),
            9 => self.replace_by(content, &[&own]),
            _ => {
                // Most records that must have a certain size are short.
                let len = match rng.below(4) {
                    0 => rng.below(content.len()),
                    1 => content.len() + rng.length(256),
                    _ => rng.below(SHORT + 1),
                };
                let byte = if rng.one_in(2) { 0 } else { rng.byte() };
                let added = vec![byte; len.saturating_sub(content.len())];
                self.replace(content.end.min(content.start + len)..content.end, &added);
            }
        }
        Some(())
    }
}
