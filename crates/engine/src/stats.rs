//! What the search has achieved, and what each stage has cost.

/// A way of making inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Seeds, and a resumed corpus.
    Load,
    /// Known inputs run again to measure them.
    Measure,
    /// Keeping the graph, the distances and pruning up to date.
    Graph,
    /// Following the bytes of new entries.
    Taint,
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
    /// Descent on the bytes that a conditional depends on.
    Solve,
    /// Descent and havoc on the margins of reached targets.
    Exploit,
    /// The harness's own mutators.
    Custom,
    /// Havoc on the bytes that a function with seldom run targets uses.
    Dwell,
    /// Extreme values over the bytes that drive a check.
    Extremes,
}

impl Stage {
    pub const ALL: [Self; 16] = [
        Self::Load,
        Self::Measure,
        Self::Graph,
        Self::Taint,
        Self::Trim,
        Self::Compare,
        Self::Havoc,
        Self::Overwrite,
        Self::Splice,
        Self::Grow,
        Self::Guided,
        Self::Solve,
        Self::Exploit,
        Self::Custom,
        Self::Dwell,
        Self::Extremes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Measure => "measure",
            Self::Graph => "graph",
            Self::Taint => "taint",
            Self::Trim => "trim",
            Self::Compare => "compare",
            Self::Havoc => "havoc",
            Self::Overwrite => "overwrite",
            Self::Splice => "splice",
            Self::Grow => "grow",
            Self::Guided => "guided",
            Self::Solve => "solve",
            Self::Exploit => "exploit",
            Self::Custom => "custom",
            Self::Dwell => "dwell",
            Self::Extremes => "extremes",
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
    /// Where targets are chosen, these count them and a trace's frames.
    pub targets_reached: usize,
    pub targets_total: usize,
    /// Of the sanitizers' targets.
    pub targets_pruned: usize,
    /// Edges that indirect calls have added to the flow graph.
    pub indirect_edges: usize,
    /// How long an ordinary mutation may make an input at present.
    pub length_limit: usize,
    pub stages: Vec<StageStats>,
}
