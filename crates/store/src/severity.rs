//! How much a bug matters, going by its kind alone.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Bug;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Undefined behaviour or a leak, with memory intact.
    #[default]
    Low,
    /// The program dies or hangs.
    Medium,
    /// It reads what it must not.
    High,
    /// It corrupts memory.
    Critical,
}

impl Severity {
    pub const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];

    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Bug {
    pub fn severity(&self) -> Severity {
        match (self.sanitizer.as_str(), self.kind.as_str()) {
            // ASan cannot see an index that leaves an array but stays in its struct.
            (_, "out-of-bounds-index" | "insufficient-object-size") => Severity::High,
            ("undefined" | "leak" | "type", _) => Severity::Low,
            (_, "alloc-dealloc-mismatch" | "odr-violation") => Severity::Low,
            (_, "double-free" | "bad-free" | "heap-use-after-free" | "negative-size-param") => {
                Severity::Critical
            }
            (_, "abort" | "exit" | "timeout" | "out-of-memory" | "stack-overflow") => Severity::Medium,
            (_, "FPE" | "ILL" | "TRAP" | "new-delete-type-mismatch") => Severity::Medium,
            (_, kind) if kind.ends_with("-param-overlap") => Severity::Medium,
            _ if self.message.ends_with("null pointer") => Severity::Medium,
            _ if self.is_write() => Severity::Critical,
            _ => Severity::High,
        }
    }
}
