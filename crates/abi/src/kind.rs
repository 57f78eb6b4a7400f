//! The kinds of bug, with one row for each that needs a treatment of its own.

use std::fmt;
use std::string::String;

use serde::{Deserialize, Serialize};

use self::Effect::{Ends, GoesOn, Limit, Needless, Stops};
use crate::Sanitizer;
use crate::Severity::{self, Critical, High, Low, Medium};

/// What a kind does to a program that runs by itself under a stock sanitizer.
#[derive(PartialEq)]
enum Effect {
    /// It takes an executor to tell: such a program has no limits, and may exit.
    Limit,
    /// No option lets it go on.
    Ends,
    /// It stops there, unless its sanitizer is one that goes on.
    Stops,
    /// ASan stops although memory is intact. The check may have an option to itself that turns it off.
    Needless(Option<&'static str>),
    GoesOn,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident = $word:literal, $severity:expr, $effect:expr;)*) => {
        /// Its word is what files hold and what a finding's id is made of.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum Kind {
            $($(#[$doc])* $name,)*
            /// `memcpy-param-overlap` and its like.
            Overlap(String),
            /// Any other word that a sanitizer prints. Make it with `from`, which knows the rows.
            Other(String),
        }

        impl From<&str> for Kind {
            fn from(word: &str) -> Self {
                match word {
                    $($word => Self::$name,)*
                    _ if word.ends_with("-param-overlap") => Self::Overlap(word.into()),
                    _ => Self::Other(word.into()),
                }
            }
        }

        impl Kind {
            fn row(&self) -> (&str, Option<Severity>, Effect) {
                match self {
                    $(Self::$name => ($word, $severity, $effect),)*
                    Self::Overlap(word) => (word, Some(Medium), Needless(None)),
                    Self::Other(word) => (word, None, Stops),
                }
            }
        }
    };
}

kinds! {
    /// A run over the work limit. It is no bug unless a run without that limit shows a time-out.
    Slow = "slow", None, Limit;
    Timeout = "timeout", Some(Medium), Limit;
    Exit = "exit", Some(Medium), Limit;
    OutOfMemory = "out-of-memory", Some(Medium), Limit;
    Abort = "abort", Some(Medium), Ends;
    StackOverflow = "stack-overflow", Some(Medium), Ends;
    Segv = "SEGV", None, Ends;
    Bus = "BUS", None, Ends;
    Fpe = "FPE", Some(Medium), Ends;
    Ill = "ILL", Some(Medium), Ends;
    Trap = "TRAP", Some(Medium), Ends;
    Leak = "memory-leak", Some(Low), GoesOn;
    AllocDeallocMismatch = "alloc-dealloc-mismatch", Some(Low), Needless(Some("alloc_dealloc_mismatch=0"));
    NewDeleteTypeMismatch = "new-delete-type-mismatch", Some(Medium), Needless(Some("new_delete_type_mismatch=0"));
    OdrViolation = "odr-violation", Some(Low), Needless(Some("detect_odr_violation=0"));
    #[default]
    UnknownCrash = "unknown-crash", None, Stops;
    DoubleFree = "double-free", Some(Critical), Stops;
    BadFree = "bad-free", Some(Critical), Stops;
    HeapUseAfterFree = "heap-use-after-free", Some(Critical), Stops;
    NegativeSizeParam = "negative-size-param", Some(Critical), Stops;
    /// ASan cannot see an index that leaves an array but stays in its struct.
    OutOfBoundsIndex = "out-of-bounds-index", Some(High), Stops;
    InsufficientObjectSize = "insufficient-object-size", Some(High), Stops;
    /// Two accesses that nothing orders, of which one writes or frees.
    DataRace = "data-race", Some(High), GoesOn;
}

/// The other words that sanitizers are known to print.
const WORDS: &str = "\
    heap-buffer-overflow stack-buffer-overflow stack-buffer-underflow global-buffer-overflow \
    dynamic-stack-buffer-overflow container-overflow intra-object-overflow stack-use-after-return \
    stack-use-after-scope use-after-poison free-size-mismatch calloc-overflow reallocarray-overflow \
    invalid-allocation-alignment invalid-aligned-alloc-alignment invalid-posix-memalign-alignment \
    bad-malloc_usable_size initialization-order-fiasco overwrites-const-input use-of-uninitialized-value \
    type-aliasing-violation undefined-behavior null-pointer-use nullptr-with-offset \
    nullptr-with-nonzero-offset nullptr-after-nonzero-offset pointer-overflow misaligned-pointer-use \
    alignment-assumption signed-integer-overflow unsigned-integer-overflow integer-divide-by-zero \
    float-divide-by-zero invalid-builtin-use invalid-shift-base invalid-shift-exponent local-out-of-bounds \
    unreachable-call missing-return non-positive-vla-index float-cast-overflow invalid-bool-load \
    invalid-enum-load function-type-mismatch invalid-null-return invalid-null-argument \
    dynamic-type-mismatch implicit-unsigned-integer-truncation implicit-signed-integer-truncation \
    implicit-integer-sign-change";

impl Kind {
    pub fn word(&self) -> &str {
        self.row().0
    }

    /// Whether a bug is known to be of this kind, so that the word is not misspelt.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Other(word) => WORDS.split(' ').any(|known| known == word),
            kind => *kind != Self::Slow,
        }
    }

    /// `None` if it depends on the access.
    pub fn severity(&self, sanitizer: Sanitizer) -> Option<Severity> {
        let is_mild = sanitizer.row().goes_on && sanitizer != Sanitizer::Thread;
        if is_mild && self.row().1 != Some(High) { Some(Low) } else { self.row().1 }
    }

    /// The option that turns off the check behind it, if it has one to itself.
    pub fn off_switch(&self) -> Option<&'static str> {
        if let Needless(switch) = self.row().2 { switch } else { None }
    }

    /// Whether stock ASan stops at this although memory is intact, so that what follows is a bug of its own.
    pub fn stops_needlessly(&self) -> bool {
        matches!(self.row().2, Needless(_))
    }

    /// Whether the program can go on after this.
    pub fn is_survivable(&self, sanitizer: Sanitizer) -> bool {
        sanitizer.row().goes_on || matches!(self.row().2, GoesOn | Needless(_))
    }

    pub fn is_limit(&self) -> bool {
        self.row().2 == Limit
    }

    pub fn is_slow(&self) -> bool {
        matches!(self, Self::Slow | Self::Timeout)
    }

    /// Whether no option lets a stock sanitizer go on after this.
    pub fn ends_process(&self) -> bool {
        self.row().2 == Ends || *self == Self::OutOfMemory
    }
}

impl From<String> for Kind {
    fn from(word: String) -> Self {
        word.as_str().into()
    }
}

impl From<Kind> for String {
    fn from(kind: Kind) -> Self {
        kind.word().into()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.word())
    }
}
