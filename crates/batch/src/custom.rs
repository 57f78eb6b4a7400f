//! The harness's own mutators.

use asiago_abi::{CUSTOM_CROSS_OVER, CUSTOM_MUTATOR};

/// What they made, with the index of its [`Order`](crate::Order).
pub type Mutant = (usize, Vec<u8>);

/// Which of libFuzzer's hooks for mutating a harness defines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Custom {
    #[default]
    None,
    CrossOver,
    /// And perhaps a crossover too.
    Mutator,
}

impl Custom {
    pub fn from_wire(bits: u32) -> Self {
        match (bits & CUSTOM_MUTATOR, bits & CUSTOM_CROSS_OVER) {
            (0, 0) => Self::None,
            (0, _) => Self::CrossOver,
            _ => Self::Mutator,
        }
    }
}
