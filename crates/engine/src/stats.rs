//! What the search has achieved, and what each stage has cost.

use crate::StageId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StageStats {
    pub stage: StageId,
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
