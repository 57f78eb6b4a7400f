//! Small values that cross the border between engine and runtime.

/// Declares an enum that is stored as a number, and read back without trusting the writer.
macro_rules! wire_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $value:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $(#[$doc])*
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
        /// The comparisons of every run. The trace variant logs them with its indirect calls, and the taint
        /// variant logs what depends on the input.
        Comparisons = 3,
        /// As `Digest`, with the reset verified after every run, so that none is made twice.
        Verified = 4,
        /// Each input is an `Order` for the custom mutator, and what that makes is reported.
        Mutants = 8,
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

wire_enum! {
    /// Runs the batch from `Header::committed` on. The first `Fork` or `Snapshot` ends set-up, so `Loop`
    /// may come before those, as a warm-up, but not after.
    Command {
        /// In the server itself, with no reset.
        Loop = 1,
        /// Each input in a child of the server.
        Fork = 2,
        /// In a child of the server that is put back to a snapshot after each input.
        Snapshot = 3,
        /// Runs no input, but takes a checkpoint if one pays. It may come once, and no `Loop` after it.
        Checkpoint = 4,
    }
}

wire_enum! {
    Reply {
        /// Set-up is over.
        Ready = 1,
        /// The results up to `Header::committed` stand. That may be short of the batch's end.
        Done = 2,
        /// As `Done`, and the server is about to exit because it must not run another input.
        Spent = 3,
        /// The child that ran input `Header::current` ended with `Header::wait_status`.
        Died = 4,
        /// Input `Header::current` did what a snapshot cannot undo; `Header::obstacle` says what.
        Obstacle = 5,
    }
}

wire_enum! {
    /// Why the engine ends a run from outside.
    Interrupt {
        Timeout = 1,
        Slow = 2,
        OutOfMemory = 3,
    }
}

/// Folds a word into a hash.
pub const fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word ^ 0x5851_f42d_4c95_7f2d) as u128 * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}
