//! Taint labels: names for sets of input bytes.
//!
//! A single byte and the input's length need no storage. Any other set is a short list of spans, so a
//! checksum over a megabyte is one span, and no union costs more than a few dozen steps.

use asiago_abi::{Span, mix};

use super::slab::Slab;

/// A set with more spans than this has its closest ones joined, and so names some bytes too many.
pub const MAX_SPANS: usize = 24;
const CACHE_SLOTS: usize = 1 << 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Label(pub u32);

impl Label {
    pub const NONE: Self = Self(0);
    /// A flag, which any label may have.
    pub const LENGTH: Self = Self(1 << 31);
    /// The rest is then an index into the store, and otherwise one more than an offset.
    const STORED: u32 = 1 << 30;

    pub const fn of_byte(offset: usize) -> Self {
        if offset < Self::STORED as usize - 1 { Self(offset as u32 + 1) } else { Self::NONE }
    }

    /// The offset, if it stands for just one byte.
    pub const fn byte(self) -> Option<u32> {
        if self.0 < Self::STORED { self.0.checked_sub(1) } else { None }
    }

    pub const fn has_length(self) -> bool {
        self.0 & Self::LENGTH.0 != 0
    }

    const fn bytes(self) -> u32 {
        self.0 & !Self::LENGTH.0
    }

    /// The union, if it takes no look at the sets.
    #[inline(always)]
    pub const fn plain_union(self, other: Self) -> Option<Self> {
        let is_plain = self.bytes() == 0 || other.bytes() == 0 || self.bytes() == other.bytes();
        if is_plain { Some(Self(self.0 | other.0)) } else { None }
    }
}

/// All zeros has no room, and is otherwise valid.
#[repr(C)]
pub struct Labels {
    /// Each set is its number of spans, and then those.
    store: Slab<u64>,
    /// Direct-mapped: two labels and their union, and sets by their hash. A miss costs only room.
    unions: [[u32; 3]; CACHE_SLOTS],
    sets: [u32; CACHE_SLOTS],
    merged: [Span; 2 * MAX_SPANS],
}

impl Labels {
    /// Makes all earlier labels of sets void.
    pub fn reset(&mut self, store: Slab<u64>) {
        if !core::mem::replace(&mut self.store, store).span().is_empty() {
            self.unions.fill([0; 3]);
            self.sets.fill(0);
        }
    }

    /// Ascending. The program can write anywhere, so a label that makes no sense has none.
    pub fn spans(&self, label: Label) -> impl Iterator<Item = Span> + Clone {
        spans(&self.store, label)
    }

    /// The label of `len` bytes that were loaded as one number.
    pub fn field(&mut self, start: u32, len: u32) -> Label {
        self.merged[0] = Span { start, len, whole: true };
        self.intern(1).unwrap_or(Label::of_byte(start as usize))
    }

    /// Once the store is full, a new set gives way to one of its two parts.
    pub fn union(&mut self, a: Label, b: Label) -> Label {
        if let Some(plain) = a.plain_union(b) {
            return plain;
        }
        let (low, high) = (a.bytes().min(b.bytes()), a.bytes().max(b.bytes()));
        let slot = mix(low.into(), u64::from(high) << 32) as usize % CACHE_SLOTS;
        if (self.unions[slot][0], self.unions[slot][1]) != (low, high) {
            let count = self.merge(a, b);
            let same = [high, low].map(Label).into_iter().find(|&part| self.is_merged(part, count));
            let Some(union) = same.or_else(|| self.intern(count)) else {
                return Label(high | (a.0 | b.0) & Label::LENGTH.0);
            };
            self.unions[slot] = [low, high, union.0];
        }
        Label(self.unions[slot][2] | (a.0 | b.0) & Label::LENGTH.0)
    }

    fn merge(&mut self, a: Label, b: Label) -> usize {
        let (mut a, mut b) = (spans(&self.store, a).peekable(), spans(&self.store, b).peekable());
        let (merged, mut count) = (&mut self.merged, 0usize);
        // Of two that start together, the one that can hold the other comes first.
        let order = |span: &Span| (span.start, u32::MAX - span.len, !span.whole);
        while let Some(next) =
            a.next_if(|a| b.peek().is_none_or(|b| order(a) <= order(b))).or_else(|| b.next())
        {
            match count.checked_sub(1).map(|last| &mut merged[last]) {
                Some(last) if next.end() <= last.end() => {}
                Some(last)
                    if next.start < last.end() || next.start == last.end() && !last.whole && !next.whole =>
                {
                    *last = joined(*last, next);
                }
                _ => (merged[count], count) = (next, count + 1),
            }
        }
        while count > MAX_SPANS {
            let at = (1..count).min_by_key(|&at| merged[at].start - merged[at - 1].end()).unwrap_or(1);
            merged[at - 1] = joined(merged[at - 1], merged[at]);
            merged.copy_within(at + 1..count, at);
            count -= 1;
        }
        count
    }

    fn is_merged(&self, label: Label, count: usize) -> bool {
        self.spans(label).eq(self.merged[..count].iter().copied())
    }

    fn intern(&mut self, count: usize) -> Option<Label> {
        let slot = self.merged[..count].iter().map(|span| span.to_word()).fold(0, mix) as usize % CACHE_SLOTS;
        if !self.is_merged(Label(self.sets[slot]), count) {
            let index = self.store.push(count as u64)?;
            self.merged[..count].iter().try_for_each(|span| self.store.push(span.to_word()).map(drop))?;
            self.sets[slot] = Label::STORED | index as u32;
        }
        Some(Label(self.sets[slot]))
    }
}

fn spans(store: &[u64], label: Label) -> impl Iterator<Item = Span> + Clone {
    let set = label.bytes().checked_sub(Label::STORED).and_then(|index| {
        let (&count, rest) = store.get(index as usize..)?.split_first()?;
        rest.get(..(count as usize).min(MAX_SPANS))
    });
    let byte = Label(label.bytes()).byte().map(|start| Span { start, len: 1, whole: false });
    byte.into_iter().chain(set.unwrap_or_default().iter().map(|&word| Span::from_word(word)))
}

fn joined(first: Span, second: Span) -> Span {
    Span { start: first.start, len: second.end() - first.start, whole: false }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tables::slab::room;

    fn labels(memory: &mut [u64]) -> Labels {
        // SAFETY: all zeros is valid, and each test keeps the memory and leaves it alone.
        let (mut labels, store) = unsafe { (core::mem::zeroed::<Labels>(), Slab::new(room(memory))) };
        labels.reset(store);
        labels
    }

    fn offsets(labels: &Labels, label: Label) -> Vec<u32> {
        labels.spans(label).flat_map(|span| span.start..span.end()).collect()
    }

    #[test]
    fn fields_stay_apart_and_single_bytes_join() {
        let mut memory = vec![0; 100];
        let mut labels = labels(&mut memory);
        let mut parts = vec![labels.field(0, 4), labels.field(4, 2), Label::LENGTH];
        parts.extend([7, 1, 6].map(Label::of_byte));
        let all = parts.into_iter().fold(Label::NONE, |all, part| labels.union(all, part));
        let spans: Vec<_> = labels.spans(all).map(|span| (span.start, span.len, span.whole)).collect();
        assert_eq!((spans, all.has_length()), (vec![(0, 4, true), (4, 2, true), (6, 2, false)], true));
    }

    #[test]
    fn a_full_store_loses_bytes_and_invents_none() {
        let mut memory = vec![0; 7];
        let mut labels = labels(&mut memory);
        let all = (0..100).map(Label::of_byte).fold(Label::NONE, |all, byte| labels.union(all, byte));
        assert_eq!(offsets(&labels, all), [0, 1, 2, 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_union_holds_its_parts_and_no_more_while_it_is_small(
            loads in prop::collection::vec((0..400u32, 0..4u32), 60),
            unions in prop::collection::vec(any::<(usize, u8)>(), 200),
        ) {
            let mut memory = vec![0; 1 << 14];
            let mut labels = labels(&mut memory);
            let mut known = Vec::new();
            for (start, shift) in loads {
                let label = if shift == 0 { Label::of_byte(start as usize) } else { labels.field(start, 1 << shift) };
                known.push(label);
            }
            for (any, recent) in unions {
                let (a, b) = (known[any % known.len()], known[known.len() - 1 - usize::from(recent % 4)]);
                let union = labels.union(a, b);
                let parts: BTreeSet<_> = [a, b].into_iter().flat_map(|part| offsets(&labels, part)).collect();
                let got = offsets(&labels, union);
                prop_assert!(got.is_sorted_by(|a, b| a < b) && parts.iter().all(|offset| got.contains(offset)));
                prop_assert!(got.len() == parts.len() || labels.spans(union).count() == MAX_SPANS);
                known.push(union);
            }
        }
    }
}
