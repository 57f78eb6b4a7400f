//! The kinds of bug that need a treatment of their own.

pub const ABORT: &str = "abort";
pub const EXIT: &str = "exit";
pub const LEAK: &str = "memory-leak";
pub const OUT_OF_MEMORY: &str = "out-of-memory";
/// A run over the work limit. It is no bug unless a run without that limit shows a time-out.
pub const SLOW: &str = "slow";
pub const STACK_OVERFLOW: &str = "stack-overflow";
pub const TIMEOUT: &str = "timeout";

/// The option that turns off the check behind a kind, if it has one to itself.
pub(crate) fn off_switch(kind: &str) -> Option<&'static str> {
    match kind {
        "alloc-dealloc-mismatch" => Some("alloc_dealloc_mismatch=0"),
        "new-delete-type-mismatch" => Some("new_delete_type_mismatch=0"),
        "odr-violation" => Some("detect_odr_violation=0"),
        _ => None,
    }
}

/// Whether stock ASan stops at this although memory is intact, so that what follows is a bug of its own.
pub(crate) fn stops_needlessly(kind: &str) -> bool {
    off_switch(kind).is_some() || kind.ends_with("-param-overlap")
}

/// Whether the program can go on after this.
pub fn is_survivable(sanitizer: &str, kind: &str) -> bool {
    ["undefined", "type"].contains(&sanitizer) || kind == LEAK || stops_needlessly(kind)
}

/// Whether it takes an executor to tell: a program that runs by itself has no limits, and may exit.
pub fn needs_executor(kind: &str) -> bool {
    [TIMEOUT, OUT_OF_MEMORY, EXIT].contains(&kind)
}

/// The same, or a run over the work limit.
pub fn is_limit(kind: &str) -> bool {
    kind == SLOW || needs_executor(kind)
}

pub fn is_slow(kind: &str) -> bool {
    kind == SLOW || kind == TIMEOUT
}

/// Whether no option lets a stock sanitizer go on after this.
pub(crate) fn ends_process(kind: &str) -> bool {
    [ABORT, STACK_OVERFLOW, OUT_OF_MEMORY, "SEGV", "BUS", "FPE", "ILL", "TRAP"].contains(&kind)
}
