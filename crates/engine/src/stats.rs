//! What the search has achieved, and what each stage has cost.

/// A way of making inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Seeds, and a resumed corpus.
    Load,
    /// Known inputs run again to measure them.
    Measure,
    Trim,
    /// Input-to-state replacement, with its tracing and colorization.
    Compare,
    Havoc,
    /// Havoc that moves no byte, for formats with offsets and lengths.
    Overwrite,
    /// Tokens, words and pieces of other inputs.
    Splice,
    /// Long runs and repeats, beyond the current length limit.
    Grow,
    /// The queue of conditionals that lead to unreached targets.
    Guided,
}

impl Stage {
    pub const ALL: [Self; 9] = [
        Self::Load,
        Self::Measure,
        Self::Trim,
        Self::Compare,
        Self::Havoc,
        Self::Overwrite,
        Self::Splice,
        Self::Grow,
        Self::Guided,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Measure => "measure",
            Self::Trim => "trim",
            Self::Compare => "compare",
            Self::Havoc => "havoc",
            Self::Overwrite => "overwrite",
            Self::Splice => "splice",
            Self::Grow => "grow",
            Self::Guided => "guided",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StageStats {
    pub stage: Stage,
    pub runs: u64,
    pub work: u64,
    /// Inputs that it added to the corpus.
    pub finds: u64,
    /// Edges that it was the first to cover.
    pub edges: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stats {
    /// How many inputs the corpus holds.
    pub corpus: usize,
    pub corpus_bytes: usize,
    pub edges_covered: usize,
    pub edges_total: usize,
    pub targets_reached: usize,
    pub targets_total: usize,
    /// How long an ordinary mutation may make an input at present.
    pub length_limit: usize,
    pub stages: Vec<StageStats>,
}
