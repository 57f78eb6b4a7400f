//! Finds a checksum's algorithm and range, so that repairing it takes no run of the program.

use std::ops::Range;

use super::Checksums;
use crate::Layout;
use crate::algorithm::Algorithm;
use crate::field::{Field, Value};
use crate::layout::{Kind, LONGEST_HEADER, Link};

/// How far from its field the other end of a checksum's range is looked for.
const REACH: usize = 128;

impl Checksums {
    /// The link with its algorithm and its exact range, if those can be found.
    pub(super) fn recognize(&self, link: &Link, layout: &Layout, input: &[u8]) -> Link {
        let Kind::Opaque { site, .. } = link.kind else { return *link };
        let Some(algorithm) = self.sites[usize::from(site)].algorithm else { return *link };
        // Among many ranges, one would fit a narrow field by chance.
        let most = if link.field.truncate(u64::MAX) < 0x1000 { 1 } else { usize::MAX };
        let sample = [zeroed(link.field, input)];
        let range = ranges(link, layout, input.len())
            .take(most)
            .find(|range| fits(algorithm, link.field, range, &sample));
        let kind = Kind::Computed { site, algorithm };
        range.map_or(*link, |Range { start, end }| Link { start, end, kind, ..*link })
    }
}

/// The algorithm that gives what the link's field holds in each of these inputs, which have one layout.
pub(super) fn identify(link: &Link, layout: &Layout, inputs: &[&[u8]]) -> Option<Algorithm> {
    let samples: Vec<_> = inputs.iter().map(|input| zeroed(link.field, input)).collect();
    let mut ranges = ranges(link, layout, inputs.first()?.len());
    ranges.find_map(|range| Algorithm::all().find(|&algorithm| fits(algorithm, link.field, &range, &samples)))
}

/// What the field holds, and the input with 0 in its place.
fn zeroed(field: Field, input: &[u8]) -> (Option<u64>, Vec<u8>) {
    let mut bytes = input.to_vec();
    field.write(&mut bytes, Value::Number(0));
    (field.read(input), bytes)
}

fn fits(
    algorithm: Algorithm,
    field: Field,
    range: &Range<usize>,
    samples: &[(Option<u64>, Vec<u8>)],
) -> bool {
    samples.iter().all(|(stored, bytes)| {
        stored.is_some()
            && bytes.get(range.clone()).map(|bytes| field.truncate(algorithm.of(bytes))) == *stored
    })
}

/// What a checksum may be of, the likeliest first.
fn ranges(link: &Link, layout: &Layout, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let (at, end) = (link.field.at, link.field.end());
    let previous =
        layout.links.iter().map(|other| other.field.end()).filter(|&other| other <= at).max().unwrap_or(0);
    let starts = (previous..at.min(previous + LONGEST_HEADER)).chain((at.saturating_sub(REACH)..at).rev());
    let ends = end + 1..=len.min(end + REACH);
    let whole = [link.start..link.end, 0..at, end..len, 0..len].into_iter();
    whole.chain(starts.map(move |start| start..at)).chain(ends.map(move |far| end..far))
}
