//! What the corpus covers, in the terms of the source: all that a report needs to know of the program.

use serde::{Deserialize, Serialize};

use crate::Bytes;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// Campaign time when it was measured.
    pub elapsed_s: f64,
    /// How many corpus inputs it is from.
    pub inputs: usize,
    /// How many more there was no time for.
    pub unmeasured: usize,
    pub files: Vec<FileCoverage>,
    /// The most checks first.
    pub blockers: Vec<Blocker>,
    /// How many blockers there are, listed or not.
    pub blockers_total: usize,
    /// Functions with checks that no direct call leads to from code that ran, the most checks first.
    pub uncalled: Vec<Unreached>,
    /// The checks that came closest to failing, the closest first.
    pub closest: Vec<CloseCheck>,
}

/// A check that the input moves, and that has come close to failing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CloseCheck {
    pub function: String,
    /// An index into [`Coverage::files`].
    pub file: usize,
    pub line: u32,
    /// 0 is the last value that passes.
    pub margin: u64,
    /// Such as `this write reached the last byte of its buffer`.
    pub what: String,
    /// The SHA-1 that names its input in `closest/`.
    pub input: String,
    /// The bytes of that input that it is known to depend on.
    pub bytes: Bytes,
    pub depends_on_length: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileCoverage {
    pub path: String,
    /// The SHA-1 that names its copy, if it could be read.
    pub source: Option<String>,
    /// Those with code, ascending.
    pub lines: Vec<LineCoverage>,
    pub functions: Vec<FunctionCoverage>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LineCoverage {
    pub line: u32,
    /// At least so many corpus inputs run it.
    pub inputs: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub targets: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub targets_reached: u32,
    /// For each conditional on the line, the `inputs` of each side.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Vec<u32>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FunctionCoverage {
    pub name: String,
    pub line: u32,
    pub inputs: u32,
}

/// A conditional that has run, with checks behind a side that has not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Blocker {
    pub function: String,
    /// An index into [`Coverage::files`].
    pub file: usize,
    pub line: u32,
    /// How many checks lie behind it, and nearer to it than to any other blocker.
    pub checks: usize,
    /// The first of those, nearest first.
    pub behind: Vec<Unreached>,
    /// A short corpus input that reaches it.
    pub input: Option<String>,
    /// The bytes of that input that its comparisons depend on; `None` if that was not measured.
    pub bytes: Option<Bytes>,
    pub depends_on_length: bool,
    /// What it compared when that input ran, such as `0x41 == 0x7f`.
    pub comparison: String,
    /// What it checks, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Where a checksum over its bytes is checked, such as `chunk.c:12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under_checksum: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Checksum,
    Length,
    /// Whether an allocation has failed.
    Allocation,
}

/// Checks that no input has reached, on one line or in one function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unreached {
    pub function: String,
    /// An index into [`Coverage::files`].
    pub file: usize,
    pub line: u32,
    pub checks: usize,
    pub sanitizers: Vec<String>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}
