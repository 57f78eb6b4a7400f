//! The sanitizers, one row each.

wire_enum! {
    /// Signals, time-outs and a lack of memory count as `Address`.
    #[derive(Default, PartialOrd, Ord)]
    #[cfg_attr(feature = "std", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
    Sanitizer {
        #[default]
        Address = 0,
        Leak = 1,
        Undefined = 2,
        Memory = 3,
        Type = 4,
    }
}

pub struct SanitizerRow {
    /// As in `-fsanitize=`.
    pub name: &'static str,
    /// The environment variable with its options.
    pub variable: &'static str,
    /// The LLVM pass that adds its checks, if one does.
    pub pass: Option<&'static str>,
    /// Whether it can run in one process with all others that can.
    pub shares_process: bool,
    /// Whether memory is intact after what it reports, so that the program goes on.
    pub goes_on: bool,
}

impl Sanitizer {
    pub const fn row(self) -> SanitizerRow {
        let (name, variable, pass, shares_process, goes_on) = match self {
            Self::Address => ("address", "ASAN_OPTIONS", Some("asan<use-after-scope>"), true, false),
            Self::Leak => ("leak", "LSAN_OPTIONS", None, true, true),
            Self::Undefined => ("undefined", "UBSAN_OPTIONS", None, true, true),
            Self::Memory => ("memory", "MSAN_OPTIONS", Some("msan<eager-checks>"), false, false),
            Self::Type => ("type", "TYSAN_OPTIONS", Some("tysan"), false, true),
        };
        SanitizerRow { name, variable, pass, shares_process, goes_on }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..).map_while(Self::from_wire)
    }

    pub const fn name(self) -> &'static str {
        self.row().name
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::all().find(|one| one.name() == name)
    }
}

impl core::fmt::Display for Sanitizer {
    fn fmt(&self, out: &mut core::fmt::Formatter) -> core::fmt::Result {
        out.pad(self.name())
    }
}
