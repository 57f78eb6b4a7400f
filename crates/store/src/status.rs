//! The figures of a campaign.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub program: String,
    /// How often the campaign was started. Like `execs` and `elapsed_s`, it adds up over resumes.
    pub starts: u64,
    pub execs: u64,
    pub elapsed_s: f64,
    /// The length of all inputs that `execs` counts.
    pub input_bytes: u64,
    pub corpus: usize,
    pub edges_covered: usize,
    pub edges_total: usize,
    pub targets_reached: usize,
    pub targets_total: usize,
    /// Confirmed or not.
    pub findings: usize,
    pub findings_confirmed: usize,
    /// Of the latest start, like all that follows.
    pub seed: u64,
    pub sanitizers: Vec<String>,
    pub reset: String,
    pub reset_why: String,
    pub metadata: String,
    pub metadata_why: String,
    /// The sanitizers that check every input, and those that check some.
    pub sanitize_always: Vec<String>,
    pub sanitize_lazy: Vec<String>,
    pub sanitize_why: String,
    pub stages: Vec<StageStatus>,
}

/// What one stage of the search has cost and found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageStatus {
    pub name: String,
    pub runs: u64,
    /// Counted work, which stands in for time.
    pub work: u64,
    /// Inputs that it added to the corpus.
    pub finds: u64,
}
