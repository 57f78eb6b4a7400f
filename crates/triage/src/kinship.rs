//! Reports with different ids that are one bug all the same.

use std::collections::BTreeSet;

use asiago_store::{Bug, Frame, Kind};

use crate::frames::{bare_name, base_name};
use crate::group::culprit;
use crate::source::code;

/// Whether `lesser` is another sanitizer's view of the error that `graver` reports.
pub fn explains(graver: &Bug, lesser: &Bug) -> bool {
    let kind = &graver.kind;
    let is_signal = matches!(kind, Kind::Segv | Kind::Bus);
    let is_bad_access = is_signal
        || *kind == Kind::UnknownCrash
        || ["-buffer-", "use-after-"].iter().any(|part| kind.word().contains(part));
    let fits = match lesser.kind.word() {
        "out-of-bounds-index" | "insufficient-object-size" | "pointer-overflow" => is_bad_access,
        "use-of-uninitialized-value" => is_bad_access,
        "null-pointer-use" | "invalid-null-argument" | "misaligned-pointer-use" => is_signal,
        "nullptr-with-offset" | "nullptr-with-nonzero-offset" => is_signal,
        "integer-divide-by-zero" => *kind == Kind::Fpe,
        "signed-integer-overflow" => *kind == Kind::Fpe && lesser.message.starts_with("division"),
        "unreachable-call" | "missing-return" => matches!(kind, Kind::Ill | Kind::Trap),
        _ => false,
    };
    fits && (same_line(graver, lesser) || is_call_on_null(graver, lesser))
}

/// UBSan reports the call of a method on a null pointer, and the fault then comes in the method.
fn is_call_on_null(fault: &Bug, call: &Bug) -> bool {
    call.message.starts_with("member call on null pointer")
        && fault.message.ends_with("null pointer")
        && fault.frames.get(1).zip(call.frames.first()).is_some_and(|(a, b)| is_one_line(a, b))
}

fn is_one_line(a: &Frame, b: &Frame) -> bool {
    a.line != 0 && (a.line, base_name(&a.file)) == (b.line, base_name(&b.file))
}

/// For two reports from one build.
pub fn same_line(a: &Bug, b: &Bug) -> bool {
    let both = culprit(&a.kind, &a.frames).zip(culprit(&b.kind, &b.frames));
    both.is_some_and(|(a, b)| is_one_line(a, b))
}

/// Whether the other's stack passes through the function of the bug's faulty line, or the other is of its kind and file.
pub fn shares_function(bug: &Bug, other: &Bug) -> bool {
    let Some(faulty) = culprit(&bug.kind, &bug.frames) else { return true };
    let is_faulty = |frame: &Frame| bare_name(&frame.function) == bare_name(&faulty.function);
    // A function that was renamed is still in its file.
    other.frames.iter().any(is_faulty)
        || other
            .frames
            .first()
            .is_some_and(|top| bug.kind == other.kind && base_name(&top.file) == base_name(&faulty.file))
}

/// How much a report from a later build resembles a bug that the same input showed before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The kind and the function are the same: the line was edited, or has moved and there is no source.
    Function,
    /// The kind and the line's code are the same: the function was renamed, or moved to another file.
    Code,
    Id,
}

pub fn likeness(before: &Bug, after: &Bug) -> Option<Likeness> {
    let faulty = |bug: &Bug| bug.source.iter().find(|line| line.faulty).map(|line| code(&line.text));
    let function = |bug: &Bug| culprit(&bug.kind, &bug.frames).map(|frame| bare_name(&frame.function));
    match () {
        () if crate::same_bug(before, after) || before.id == after.id => Some(Likeness::Id),
        () if before.kind != after.kind => None,
        () if before.kind == Kind::DataRace => {
            let functions = |bug: &Bug| {
                let tops = [bug.frames.first(), bug.other_access.first()].into_iter().flatten();
                tops.map(|frame| bare_name(&frame.function)).collect::<BTreeSet<_>>()
            };
            (functions(before) == functions(after)).then_some(Likeness::Function)
        }
        () if faulty(before).is_some() && faulty(before) == faulty(after) => Some(Likeness::Code),
        () => (function(before) == function(after)).then_some(Likeness::Function),
    }
}
