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
        Thread = 5,
    }
}

pub struct SanitizerRow {
    /// As in `-fsanitize=`.
    pub name: &'static str,
    pub abbreviation: &'static str,
    /// The environment variable with its options.
    pub variable: &'static str,
    /// The LLVM pass that adds its checks, if one does.
    pub pass: Option<&'static str>,
    /// Whether it can run in one process with all others that can.
    pub shares_process: bool,
    /// Whether memory is intact after what it reports, so that the program goes on.
    pub goes_on: bool,
    /// The options of clang's runtime while it checks batches, where a report must be quick.
    pub for_batches: &'static str,
    /// The same while it writes a report.
    pub for_reports: &'static str,
}

/// TSan reports more than races, and sleeps for a second at exit.
macro_rules! races_only {
    () => {
        "halt_on_error=0:atexit_sleep_ms=0:detect_deadlocks=0:report_thread_leaks=0:report_destroy_locked=0:\
         report_mutex_bugs=0:report_signal_unsafe=0"
    };
}

impl Sanitizer {
    #[rustfmt::skip]
    pub const fn row(self) -> SanitizerRow {
        let (name, abbreviation, variable, pass, shares_process, goes_on, for_batches, for_reports) = match self {
            Self::Address => ("address", "ASan", "ASAN_OPTIONS", Some("asan<use-after-scope>"), true, false,
                "print_legend=0:malloc_context_size=4", "halt_on_error=1:sleep_before_dying=0:print_legend=0"),
            Self::Leak => ("leak", "LSan", "LSAN_OPTIONS", None, true, true, "leak_check_at_exit=1", ""),
            Self::Undefined => ("undefined", "UBSan", "UBSAN_OPTIONS", None, true, true,
                "report_error_type=1:halt_on_error=0:print_stacktrace=0",
                "report_error_type=1:halt_on_error=0:print_stacktrace=1"),
            Self::Memory => ("memory", "MSan", "MSAN_OPTIONS", Some("msan<eager-checks>"), false, false,
                "malloc_context_size=2", "halt_on_error=1"),
            Self::Type => ("type", "TySan", "TYSAN_OPTIONS", Some("tysan"), false, true,
                "print_stacktrace=0", "print_stacktrace=1"),
            Self::Thread => ("thread", "TSan", "TSAN_OPTIONS", Some("tsan-module,function(tsan)"), false, true,
                concat!(races_only!(), ":exitcode=0"), races_only!()),
        };
        SanitizerRow { name, abbreviation, variable, pass, shares_process, goes_on, for_batches, for_reports }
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
