//! Chooses which parts of an input to cut. The caller runs the candidates, a few at a time.

use std::ops::Range;

/// Up to this length, cuts of every size are tried at every place.
const SHORT: usize = 64;

/// Cuts of one size, from the input's end to its start.
#[derive(Clone, Copy)]
struct Pass {
    size: usize,
    stride: usize,
}

/// Of the bytes of an input, or of the inputs of a sequence.
pub struct Shrinker<T = u8> {
    best: Vec<T>,
    /// The last is under way.
    passes: Vec<Pass>,
    /// Where the next cut ends.
    end: usize,
    /// The length when the passes were planned.
    planned_for: usize,
    /// Whether cuts at every place are still to be tried.
    exhaustive: bool,
}

impl<T: Clone> Shrinker<T> {
    /// `exhaustive` costs up to 2,000 more runs.
    pub fn new(input: Vec<T>, exhaustive: bool) -> Self {
        let mut shrinker =
            Self { best: input, passes: Vec::new(), end: 0, planned_for: usize::MAX, exhaustive };
        shrinker.plan();
        shrinker
    }

    pub fn best(&self) -> &[T] {
        &self.best
    }

    /// Empty when no cut is left to try.
    pub fn candidates(&self, most: usize) -> Vec<Vec<T>> {
        let without = |cut: Range<usize>| [&self.best[..cut.start], &self.best[cut.end..]].concat();
        self.cuts(most).into_iter().map(without).collect()
    }

    /// What each of those candidates lacks.
    pub fn cuts(&self, most: usize) -> Vec<Range<usize>> {
        let Some(&Pass { size, stride }) = self.passes.last() else { return Vec::new() };
        (1..=self.end).rev().step_by(stride).take(most).map(|end| end.saturating_sub(size)..end).collect()
    }

    /// Takes whether each of the first candidates still showed the bug.
    pub fn learn(&mut self, shows: &[bool]) {
        let Some(&Pass { size, stride }) = self.passes.last() else { return };
        let failed = shows.iter().take_while(|shows| !**shows).count();
        self.end = self.end.saturating_sub(failed * stride);
        if failed < shows.len() {
            let start = self.end.saturating_sub(size);
            self.best.drain(start..self.end);
            self.end = start;
        }
        if self.end == 0 {
            self.passes.pop();
            self.plan();
        }
    }

    fn plan(&mut self) {
        let length = self.best.len();
        self.end = length;
        if length == 0 {
            self.passes.clear();
        } else if self.passes.is_empty() && length < self.planned_for {
            self.passes.extend((0..=length.ilog2()).map(|bits| Pass { size: 1 << bits, stride: 1 << bits }));
            self.planned_for = length;
        } else if self.passes.is_empty() && length <= SHORT && std::mem::take(&mut self.exhaustive) {
            self.passes.extend((2..=length).map(|size| Pass { size, stride: 1 }));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shrink(input: &[u8], shows: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        let mut shrinker = Shrinker::new(input.to_vec(), true);
        while let candidates @ [_, ..] = &shrinker.candidates(5)[..] {
            shrinker.learn(&candidates.iter().map(|candidate| shows(candidate)).collect::<Vec<_>>());
        }
        shrinker.best
    }

    #[test]
    fn records_of_an_odd_size_are_cut_whole() {
        let shows =
            |input: &[u8]| input.len() % 3 == 1 && input.ends_with(b"bug!") && input.starts_with(b"top");
        assert_eq!(shrink(b"topabcdefghibug!", shows), b"topbug!");
        assert_eq!(shrink(b"anything", |_| true), b"");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_what_is_needed_stays(input in prop::collection::vec(any::<u8>(), 0..300)) {
            let needed = |input: &[u8]| input.iter().copied().filter(|byte| byte % 16 == 0).collect::<Vec<_>>();
            prop_assert_eq!(shrink(&input, |candidate| needed(candidate) == needed(&input)), needed(&input));
        }
    }
}
