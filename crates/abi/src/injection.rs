//! How a case says which of its allocations is to fail. That rides at the end of its input, so whatever stores,
//! sends or shrinks inputs needs to know nothing of it. Only variants that are linked for injection take it off.

/// Their allocating calls go to the runtime first.
pub const INJECTED_FUNCTIONS: [&str; 17] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
    "strdup",
    "strndup",
    "_Znwm",
    "_Znam",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmRKSt9nothrow_t",
    "_ZnamRKSt9nothrow_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
];

/// `NUMBER:SIZE`, for a program with `main` that has no engine, since that reads its input by itself.
pub const INJECTION_VARIABLE: &core::ffi::CStr = c"ASIAGO_FAIL_ALLOCATION";

/// What such a program prints before the stack of the allocation.
pub const INJECTION_HEADING: &str = "This allocation was made to fail";

/// Body: a hash of the place that allocates, then the size.
pub const RECORD_ALLOCATION: u8 = 33;

const MARK: [u8; 16] = *b"asiago injection";

/// The so-manieth allocation of this size in a run. Counting each size by itself lets the name outlast most
/// changes to the input or the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Injection {
    /// From 1.
    pub number: u64,
    pub size: u64,
}

impl Injection {
    /// Fails none, and has each recorded.
    pub const LIST: Self = Self { number: 0, size: 0 };

    pub fn trailer(self) -> impl Iterator<Item = u8> {
        self.number.to_le_bytes().into_iter().chain(self.size.to_le_bytes()).chain(MARK)
    }

    /// What the program gets, and the injection. It makes no call of `memcmp`, which the runtime intercepts.
    pub fn split(case: &[u8]) -> (&[u8], Option<Self>) {
        let split = || {
            let is_marked =
                |(_, mark): &(_, &[u8; 16])| u128::from_le_bytes(**mark) == u128::from_le_bytes(MARK);
            let (rest, size) = case.split_last_chunk().filter(is_marked)?.0.split_last_chunk()?;
            let (input, number) = rest.split_last_chunk()?;
            Some((input, Some(Self { number: u64::from_le_bytes(*number), size: u64::from_le_bytes(*size) })))
        };
        split().unwrap_or((case, None))
    }
}
