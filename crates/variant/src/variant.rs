//! The executables that can be derived from one captured program.

use std::fmt;

use asiago_program::Sanitizer;
use serde::{Deserialize, Serialize};

/// How the address sanitizer's checks reach their metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Checks {
    /// Inline reads of shadow memory.
    MinShadow,
    /// Calls into the runtime, which keeps a tree of redzones.
    Tree,
}

/// Every variant counts coverage, with the same ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variant {
    /// No checks. Our runtime still sees leaks and bad frees.
    Fast,
    /// Reports its comparisons, indirect calls and margins to the runtime.
    Trace,
    /// Follows the input's bytes. Run it with `Want::Comparisons` and `Reset::Fork`, for `Records::taints`.
    Taint,
    /// ASan's and UBSan's checks on our runtime.
    Checked { address: bool, undefined: bool, checks: Checks },
    /// MSan's checks on our runtime.
    Memory,
    /// On clang's own sanitizer runtimes.
    Stock { address: bool, leak: bool, undefined: bool },
    /// On clang's own runtime for a sanitizer that shares no process. MSan has origins.
    StockAlone(Sanitizer),
}

impl Variant {
    pub fn is_stock(self) -> bool {
        matches!(self, Self::Stock { .. } | Self::StockAlone(_))
    }

    /// The one name among those for the same executable.
    pub(crate) fn canonical(self) -> Self {
        match self {
            Self::Checked { address: false, undefined: false, .. } => Self::Fast,
            Self::Checked { address: false, undefined, .. } => {
                Self::Checked { address: false, undefined, checks: Checks::MinShadow }
            }
            // Stock ASan always contains LSan.
            Self::Stock { address: true, undefined, .. } => {
                Self::Stock { address: true, leak: true, undefined }
            }
            other => other,
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (base, address, leak, undefined) = match *self {
            Self::Fast => ("fast", false, false, false),
            Self::Trace => ("trace", false, false, false),
            Self::Taint => ("taint", false, false, false),
            Self::Checked { address, undefined, checks: Checks::MinShadow } => {
                ("min-shadow", address, false, undefined)
            }
            Self::Checked { address, undefined, checks: Checks::Tree } => ("tree", address, false, undefined),
            Self::Memory => ("memory", false, false, false),
            Self::Stock { address, leak, undefined } => ("stock", address, leak, undefined),
            Self::StockAlone(sanitizer) => return write!(out, "stock-{sanitizer}"),
        };
        out.write_str(base)?;
        [(address, "-address"), (leak, "-leak"), (undefined, "-undefined")]
            .into_iter()
            .filter(|(chosen, _)| *chosen)
            .try_for_each(|(_, word)| out.write_str(word))
    }
}
