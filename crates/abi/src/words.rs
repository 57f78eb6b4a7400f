//! Small values that cross the border between engine and runtime.

/// Declares an enum that is stored as a number, and read back without trusting the writer.
macro_rules! wire_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $value:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        pub enum $name {
            $($(#[$variant_doc])* $variant = $value,)*
        }

        impl $name {
            pub const fn from_wire(value: u32) -> Option<Self> {
                match value {
                    $($value => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

wire_enum! {
    /// What a batch reports beyond each run's status, work, path and suspects.
    Want {
        /// The coverage of each clean run that has an edge in a bucket not seen before. It is then seen.
        Novel = 0,
        /// Nothing more. What is seen stays as it is.
        Digest = 1,
        /// The coverage of every clean run. What is seen stays as it is.
        Coverage = 2,
        /// The comparisons of every run. Only the trace variant logs any.
        Comparisons = 3,
    }
}

wire_enum! {
    /// How a run ended.
    Status {
        /// It came to its end, perhaps with suspects that it survived.
        Clean = 1,
        /// The harness returned -1, which keeps the input out of the corpus.
        Rejected = 2,
        /// A failed check, a signal, the time-out or the memory limit ended it.
        Fault = 3,
        /// It went over the work limit.
        Slow = 4,
    }
}

wire_enum! {
    /// An integer comparison, numbered as in LLVM.
    Predicate {
        Equal = 32,
        NotEqual = 33,
        UnsignedGreater = 34,
        UnsignedGreaterOrEqual = 35,
        UnsignedLess = 36,
        UnsignedLessOrEqual = 37,
        SignedGreater = 38,
        SignedGreaterOrEqual = 39,
        SignedLess = 40,
        SignedLessOrEqual = 41,
    }
}

/// The class of a hit count, as one bit; 0 for an edge that was not taken.
pub const fn bucket(count: u32) -> u8 {
    match count {
        0 => 0,
        1 => 1,
        2 => 2,
        3 => 4,
        4..=7 => 8,
        8..=15 => 16,
        16..=31 => 32,
        32..=127 => 64,
        _ => 128,
    }
}
