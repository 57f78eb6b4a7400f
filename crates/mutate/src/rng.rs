//! A small, fast and repeatable source of chance.

/// The wyrand generator: one addition and one multiplication a draw. Any seed is good.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    #[inline]
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0xa076_1d64_78bd_642f);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0xe703_7ed1_a0b4_28db);
        (product >> 64) as u64 ^ product as u64
    }

    #[inline]
    pub fn byte(&mut self) -> u8 {
        self.word() as u8
    }

    /// A number in `0..bound`, or 0 if that is empty.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    #[inline]
    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    /// A number in `0.0..1.0`.
    #[inline]
    pub fn fraction(&mut self) -> f64 {
        (self.word() >> 11) as f64 / (1u64 << 53) as f64
    }

    #[inline]
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    /// A number in `1..=most`, with each number of binary digits equally likely. 0 if `most` is 0.
    #[inline]
    pub fn magnitude(&mut self, most: usize) -> usize {
        let Some(digits) = most.checked_ilog2() else { return 0 };
        let least = 1 << self.below(digits as usize + 1);
        least + self.below(least.min(most - least + 1))
    }

    /// Like [`Self::magnitude`], but three times in four at most 16.
    #[inline]
    pub fn length(&mut self, most: usize) -> usize {
        let cap = if self.one_in(4) { 1024 } else { 16 };
        self.magnitude(most.min(cap))
    }
}
