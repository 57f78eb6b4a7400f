//! The figures of a campaign.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Finding, State};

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
    /// Fixed or not.
    pub findings_confirmed: usize,
    pub findings_fixed: usize,
    /// Those that set the exit code.
    pub findings_failing: usize,
    /// Campaign time when an edge was last new.
    pub grown_at_s: f64,
    /// Of the latest start, like all that follows.
    pub seed: u64,
    pub sanitizers: Vec<String>,
    pub reset: String,
    pub reset_why: String,
    pub metadata: String,
    pub metadata_why: String,
    /// Whether the `targets_` figures count the way to chosen targets, and not the sanitizers' checks.
    #[serde(skip)]
    pub is_directed: bool,
    /// Where the time goes, the largest share first.
    pub activities: Vec<Activity>,
    /// What seems wrong and what to do about it, as sentences.
    pub advice: Vec<String>,
    /// What the sandbox has denied the program.
    pub denied: Vec<Denied>,
    /// The sanitizers that check every input, and those that check some.
    pub sanitize_always: Vec<String>,
    pub sanitize_lazy: Vec<String>,
    pub sanitize_why: String,
    /// Of the sanitizers' targets, by the corpus so far.
    pub targets_pruned: usize,
    /// Edges that indirect calls have added to the flow graph.
    pub indirect_edges: usize,
    pub stages: Vec<StageStatus>,
    pub workers: usize,
    /// How often a worker has run an input that another worker or machine found. `execs` leaves these out.
    pub shared_runs: u64,
    /// What that took all workers together, with passing on their own finds.
    pub sharing_s: f64,
}

/// Calls of one kind that the sandbox has denied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Denied {
    /// The first of them, such as "writing /etc/x".
    pub what: String,
    /// The flag that allows them.
    pub flag: String,
    pub count: u64,
}

impl fmt::Display for Denied {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let times = if self.count == 1 { "once".into() } else { format!("{} times", self.count) };
        write!(out, "{}, {times} ({} allows it)", self.what, self.flag)
    }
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

/// A stage of the search, or work beside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub name: String,
    /// From 0 to 1.
    pub share: f64,
    /// Inputs that it added to the corpus.
    pub finds: u64,
}

/// A line of the campaign's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub elapsed_s: f64,
    pub execs: u64,
    pub corpus: usize,
    pub edges_covered: usize,
    pub targets_reached: usize,
    pub findings: usize,
}

impl Status {
    /// The shares of the activities, summed by what they do for the user.
    pub fn time_by_purpose(&self) -> [(&'static str, f64); 4] {
        let mut time = ["searching", "solving", "confirming", "minimizing"].map(|purpose| (purpose, 0.0));
        for Activity { name, share, .. } in &self.activities {
            let purpose = match name.as_str() {
                "compare" | "taint" | "solve" | "exploit" => 1,
                "confirm" | "recheck" => 2,
                "minimize" => 3,
                _ => 0,
            };
            time[purpose].1 += share;
        }
        time
    }

    pub fn sample(&self) -> Sample {
        Sample {
            elapsed_s: self.elapsed_s,
            execs: self.execs,
            corpus: self.corpus,
            edges_covered: self.edges_covered,
            targets_reached: self.targets_reached,
            findings: self.findings_confirmed,
        }
    }

    /// Whether a campaign can go on counting from these figures.
    pub(crate) fn is_plausible(&self) -> bool {
        let counts = [self.starts, self.execs, self.input_bytes];
        let times = [self.elapsed_s, self.grown_at_s];
        counts.iter().all(|&count| count < 1 << 63) && times.iter().all(|time| (0.0..1e12).contains(time))
    }

    pub fn count_findings(&mut self, findings: &[Finding]) {
        self.findings = findings.len();
        self.findings_confirmed = findings.iter().filter(|finding| finding.confirmed).count();
        self.findings_fixed = findings.iter().filter(|finding| finding.state == State::Fixed).count();
    }
}
