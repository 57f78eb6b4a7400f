//! Decides which reports are one bug.
//!
//! An id hashes the kind and the faulty line, and nothing that a rebuild, an edit elsewhere or another route
//! to that line changes: no address, no folder, no line number, no caller.

use std::collections::{BTreeMap, BTreeSet};

use asiago_store::{Bug, Frame, ID_DIGITS, Kind, Sanitizer, sha1};

use crate::frames::{bare_name, base_name};
use crate::source::Sources;

/// How many frames a finding lists. The report has all.
pub(crate) const FRAMES: usize = 32;

/// Words in the names of functions that allocate, or end the process, on behalf of their callers. The
/// fault lies with the caller then, and two callers are two bugs.
const ALLOCATORS: &[&str] = &["malloc", "calloc", "realloc", "zalloc", "strdup", "strndup", "memdup"];
const ALLOCATOR_WORDS: &[&str] = &["alloc", "allocate", "xalloc", "operator"];
const QUITTER_WORDS: &[&str] =
    &["abort", "assert", "die", "exit", "fail", "failed", "fatal", "panic", "xexit"];

/// A bug at the top of one stack, not yet confirmed.
pub(crate) fn bug(sanitizer: Sanitizer, kind: &Kind, frames: Vec<Frame>, sources: &mut Sources) -> Bug {
    match kind {
        Kind::Timeout => return hang(&[frames]),
        Kind::StackOverflow => return recursion(frames),
        _ => {}
    }
    named(sanitizer, kind, &place(culprit(kind, &frames), sources), frames, BTreeSet::new())
}

fn place(frame: Option<&Frame>, sources: &mut Sources) -> String {
    frame.map(|frame| format!("{}:{}", function(frame), sources.anchor(frame))).unwrap_or_default()
}

pub(crate) fn places(frames: &[Frame], sources: &mut Sources) -> Vec<String> {
    frames.iter().take(FRAMES).map(|frame| place(Some(frame), sources)).collect()
}

/// A race has two faulty lines, which must come in the order of their [`places`].
pub(crate) fn race(frames: Vec<Frame>, mut other_access: Vec<Frame>, sources: &mut Sources) -> Bug {
    let both = format!("{} {}", place(frames.first(), sources), place(other_access.first(), sources));
    other_access.truncate(FRAMES);
    Bug { other_access, ..named(Sanitizer::Thread, &Kind::DataRace, &both, frames, BTreeSet::new()) }
}

/// Tells the ways to one faulty line apart, since one may be mended and another not.
pub(crate) fn way(bug: &Bug, sources: &mut Sources) -> String {
    // Where a loop or a recursion is stopped is chance.
    let frames = if bug.cycle.is_empty() { &bug.frames[..] } else { &[] };
    let faulty = culprit(&bug.kind, frames);
    let caller = frames.iter().skip_while(|&frame| Some(frame) != faulty).nth(1);
    let (caller, allocation) = (place(caller, sources), place(allocation_site(bug), sources));
    let text = format!("{} {} {} {caller} {allocation}", bug.kind, bug.is_write(), bug.severity());
    sha1(text.as_bytes())[..ID_DIGITS].into()
}

pub(crate) fn allocation_site(bug: &Bug) -> Option<&Frame> {
    culprit(&Kind::Leak, &bug.allocated)
}

/// The frame of the faulty line.
pub(crate) fn culprit<'a>(kind: &Kind, frames: &'a [Frame]) -> Option<&'a Frame> {
    frames.iter().find(|frame| !acts_for_caller(kind, frame)).or(frames.first())
}

/// An endless loop, from stacks sampled while it ran: the innermost function that all of them are in.
pub(crate) fn hang(samples: &[Vec<Frame>]) -> Bug {
    let is_in = |sample: &[Frame], wanted: &str| sample.iter().any(|frame| function(frame) == wanted);
    let first = samples.iter().find(|sample| !sample.is_empty()).map_or(&[][..], Vec::as_slice);
    // A sample that shares nothing with the first was taken during the program's set-up.
    let is_related = |sample: &&Vec<Frame>| first.iter().any(|frame| is_in(sample, &function(frame)));
    let samples: Vec<_> = samples.iter().filter(is_related).collect();
    let shared = first.iter().position(|frame| samples.iter().all(|sample| is_in(sample, &function(frame))));
    let frames = first[shared.unwrap_or(0)..].to_vec();
    let place = frames.first().map(function).unwrap_or_default();
    named(
        Sanitizer::Address,
        &Kind::Timeout,
        &place,
        frames,
        samples.into_iter().flatten().map(function).collect(),
    )
}

/// Which function of a recursion meets the end of the stack is chance, so the cycle names the bug.
fn recursion(mut frames: Vec<Frame>) -> Bug {
    let mut calls = BTreeMap::<String, usize>::new();
    frames.iter().for_each(|frame| *calls.entry(function(frame)).or_default() += 1);
    let most = calls.values().copied().max().unwrap_or(0);
    calls.retain(|_, count| *count > 1 && *count * 4 >= most);
    let cycle: BTreeSet<_> = calls.into_keys().collect();
    let place = cycle.first().cloned().or(frames.first().map(function)).unwrap_or_default();
    frames.drain(..frames.iter().position(|frame| function(frame) == place).unwrap_or(0));
    named(Sanitizer::Address, &Kind::StackOverflow, &place, frames, cycle)
}

/// Whether two reports show one bug. Beyond equal ids: samples of one loop, or of one recursion, can
/// settle on different functions, but then each has seen the function that the other settled on.
pub fn same_bug(a: &Bug, b: &Bug) -> bool {
    let has_seen =
        |one: &Bug, other: &Bug| other.frames.first().is_some_and(|top| one.cycle.contains(&function(top)));
    match a.kind {
        _ if a.key() == b.key() => true,
        _ if a.kind != b.kind => false,
        Kind::StackOverflow => has_seen(a, b) || has_seen(b, a),
        _ => has_seen(a, b) && has_seen(b, a),
    }
}

fn function(frame: &Frame) -> String {
    format!("{}:{}", base_name(&frame.file), bare_name(&frame.function))
}

fn acts_for_caller(kind: &Kind, frame: &Frame) -> bool {
    let name = bare_name(&frame.function);
    let has_word = |list: &[&str]| words(&name).iter().any(|word| list.contains(&word.as_str()));
    match kind {
        Kind::Leak | Kind::OutOfMemory => {
            has_word(ALLOCATOR_WORDS) || ALLOCATORS.iter().any(|part| name.to_lowercase().contains(part))
        }
        Kind::Abort | Kind::Exit => has_word(QUITTER_WORDS),
        _ => false,
    }
}

/// The lower-case words of a name in snake case or camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_uppercase() {
            spaced.push('_');
        }
        after_lower = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|letter: char| !letter.is_alphabetic()).map(String::from).collect()
}

fn named(
    sanitizer: Sanitizer,
    kind: &Kind,
    place: &str,
    mut frames: Vec<Frame>,
    cycle: BTreeSet<String>,
) -> Bug {
    frames.truncate(FRAMES);
    Bug {
        id: sha1(format!("{kind} {place}").as_bytes())[..ID_DIGITS].into(),
        sanitizer,
        kind: kind.clone(),
        frames,
        cycle: cycle.into_iter().collect(),
        ..Bug::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bug(kind: &str, frames: Vec<Frame>) -> Bug {
        super::bug(Sanitizer::Address, &kind.into(), frames, &mut Sources::default())
    }

    /// Reads `f:1 g:2`, innermost first.
    fn stack(text: &str) -> Vec<Frame> {
        let frame = |word: &str| {
            let (function, line) = word.split_once(':').unwrap_or((word, "1"));
            Frame { function: function.into(), file: "/src/a.c".into(), line: line.parse().unwrap() }
        };
        text.split_whitespace().map(frame).collect()
    }

    #[test]
    fn one_faulty_line_is_one_bug() {
        for (kind, a, b, same) in [
            ("SEGV", "get:3 parse:9", "get:3 print:20 main", true),
            ("SEGV", "get:3 parse:9", "get:4 parse:9", false),
            ("SEGV", "xmalloc:3 parse:9", "xmalloc:3 print:20", true),
            ("memory-leak", "xmalloc:3 parse:9", "xmalloc:3 print:20", false),
            ("memory-leak", "node:3 parse:9", "node:3 print:20", true),
            ("abort", "FatalError:3 parse:9", "FatalError:3 parse:12", false),
            ("abort", "bodies:3 parse:9", "bodies:3 parse:12", true),
            ("stack-overflow", "leaf a b a b a b", "b a b a b a", true),
            ("stack-overflow", "c b c b c b", "a b c a b c a b c", true),
            ("stack-overflow", "leaf a a a a", "leaf b b b b", false),
        ] {
            let [first, second] = [a, b].map(|text| bug(kind, stack(text)));
            assert_eq!(same_bug(&first, &second), same, "{kind}: {a} and {b}");
        }
    }

    #[test]
    fn an_id_depends_on_the_kind_but_not_on_the_folder() {
        let here = stack("get:3");
        let moved = vec![Frame { file: "/elsewhere/a.c".into(), ..here[0].clone() }];
        assert_eq!(bug("SEGV", here.clone()).id, bug("SEGV", moved).id);
        assert_ne!(bug("SEGV", here.clone()).id, bug("FPE", here).id);
    }

    #[test]
    fn samples_of_one_loop_are_one_bug() {
        let sampled = |texts: &[&str]| hang(&texts.iter().map(|text| stack(text)).collect::<Vec<_>>());
        let both = sampled(&["tick spin:4 main", "tock spin:5 main"]);
        assert_eq!(both.frames, stack("spin:4 main"));
        assert_eq!(both.id, sampled(&["spin:6 main", "tock spin:5 main"]).id);
        assert!(same_bug(&both, &sampled(&["tick spin main", "tick spin main"])));
        assert!(!same_bug(&both, &sampled(&["other spin main", "other spin main"])));
        assert!(!same_bug(&both, &sampled(&["tick wait main", "tock wait main"])));
    }
}
