//! What is kept about a bug.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A call in the program's own code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// Empty without debug information.
    pub file: String,
    /// 0 without debug information.
    pub line: u32,
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => write!(out, "{}", self.function),
            (file, 0) => write!(out, "{} at {file}", self.function),
            (file, line) => write!(out, "{} at {file}:{line}", self.function),
        }
    }
}

/// Which build showed the bug again in a fresh process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Witness {
    Stock,
    StockLargeRedzones,
    StockMemory,
    Asiago,
}

impl fmt::Display for Witness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Stock => "the stock sanitizer",
            Self::StockLargeRedzones => "stock ASan with large redzones",
            Self::StockMemory => "stock MSan",
            Self::Asiago => "asiago's runtime in a fresh process",
        })
    }
}

/// What went wrong and where, whichever input shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bug {
    /// Hexadecimal digits.
    pub id: String,
    pub sanitizer: String,
    pub kind: String,
    /// One line of detail, such as the size of the access. It may be empty.
    pub message: String,
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub confirmed_by: Option<Witness>,
    /// The functions that a loop or a recursion was seen to pass through. Empty for other bugs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cycle: Vec<String>,
}

/// A bug with the first input that showed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub bug: Bug,
    pub confirmed: bool,
    /// On disk it is relative to the finding's folder, like `report`, so that the folder can move.
    pub input: PathBuf,
    pub report: PathBuf,
    pub found_at_s: f64,
    pub found_at_exec: u64,
}
