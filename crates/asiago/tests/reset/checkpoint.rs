//! Runs from a checkpoint have the coverage and the verdicts of runs from the start, for less work.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use asiago_exec::{Batch, Config, Executor, Hook, Metadata, Operands, Outcome, Probe, Reset, Sensors, Want};
use asiago_variant::cache::Cache;
use asiago_variant::{Captured, Checks, Variant};

use crate::common::Workspace;

const CHECKED: Variant = Variant::Checked { address: true, undefined: true, checks: Checks::MinShadow };
const TAKEN: &str = "runs start at a checkpoint";

/// Inputs with the bug that each has in the interpreter. The first is clean.
const PROGRAMS: &[(&str, &str)] = &[
    ("..", ""),
    ("oo", "heap-buffer-overflow"),
    ("uu", "heap-use-after-free"),
    ("dd", "double-free"),
    ("ll", "memory-leak"),
    ("gg", "memory-leak"),
    ("rr", "memory-leak"),
    ("nn", "memory-leak"),
    ("kk", ""),
    ("mm", ""),
    ("cx", ""),
    ("a longer one", ""),
];

struct Subject {
    _space: Workspace,
    captured: Captured,
    args: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
}

impl Subject {
    fn build(name: &str, flags: &str) -> Self {
        let space = Workspace::new();
        space.build(&format!("checkpoint/{name}"), "program", flags);
        let cache = Cache::at(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), u64::MAX).unwrap();
        let captured = Captured::open(&space.path("program")).unwrap().with_cache(cache);
        Self { _space: space, captured, args: &[], env: &[] }
    }

    fn start(&self, variant: Variant, reset: Reset, checkpoint: bool) -> Executor {
        let executable = self.captured.derive(&[variant], &mut |_| {}).unwrap().remove(0);
        let config = Config {
            executables: Arc::new(move |_| Ok(executable.clone())),
            origin: Default::default(),
            args: self.args.iter().map(Into::into).collect(),
            env: self.env.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            metadata: Some(Metadata::MinShadow),
            reset: Some(reset),
            checkpoint,
            timeout: Duration::from_secs(60),
            memory_limit: 1 << 30,
            detect_leaks: true,
            sandbox: Default::default(),
            stop: Arc::default(),
        };
        Executor::start(config).unwrap()
    }

    /// Runs the cases both ways. Gives the work of the first from the start and from the checkpoint, if one held.
    #[track_caller]
    fn compare(&self, reset: Reset, cases: &[(&str, &str)]) -> Option<[u64; 2]> {
        // Each input comes after others, often enough for the reset to forget its hot lines.
        let rounds = if reset == Reset::Snapshot { 20 } else { 1 };
        let cases = cases.repeat(rounds);
        let batch: Batch = cases.iter().map(|(input, _)| input.as_bytes()).collect();
        let mut executors = [false, true].map(|checkpoint| self.start(CHECKED, reset, checkpoint));
        let [early, late] =
            executors.each_mut().map(|executor| executor.run(&batch, Want::Coverage).unwrap());
        for (way, outcome) in [("the start", &early), ("the checkpoint", &late)] {
            for (index, (input, kinds)) in cases.iter().enumerate() {
                let expected: BTreeSet<_> = kinds.split_whitespace().collect();
                assert_eq!(kinds_of(outcome, index), expected, "{input:?} from {way}");
            }
        }
        assert_eq!((early.paths(), &early.coverage), (late.paths(), &late.coverage));
        let [_, choice] = executors.map(|executor| executor.reset());
        assert!(choice.value == reset && !choice.why.contains("dropped"), "{choice:?}");
        choice.why.contains(TAKEN).then(|| [early.runs[0].work, late.runs[0].work])
    }
}

fn kinds_of(outcome: &Outcome, index: usize) -> BTreeSet<&str> {
    outcome.suspects.iter().filter(|suspect| suspect.index == index).map(|it| it.kind.word()).collect()
}

#[track_caller]
fn assert_saves_half(work: Option<[u64; 2]>) {
    let [early, late] = work.expect("there is no checkpoint");
    assert!(2 * late < early, "{late} of {early}");
}

#[test]
fn guards_and_a_copy_do_not_keep_a_harness_from_its_checkpoint() {
    let long = "x".repeat(61);
    let before = [
        ("", ""),
        (".", ""),
        (long.as_str(), ""),
        (".é", ""),
        ("ff", ""),
        ("ee", "memory-leak"),
        ("bb", "heap-buffer-overflow"),
    ];
    let cases = [PROGRAMS, &before].concat();
    for level in ["-O0", "-O2"] {
        let subject = Subject::build("harness.c", &format!("{level} -fsanitize=fuzzer"));
        assert_saves_half(subject.compare(Reset::Snapshot, &cases));
        assert_saves_half(subject.compare(Reset::Fork, &cases));
    }
}

#[test]
fn an_object_on_the_stack_is_constructed_once() {
    let subject = Subject::build("harness.cc", "-O1 -fsanitize=fuzzer");
    let more = [
        (".", ""),
        ("tt", ""),
        ("s.", "stack-buffer-overflow"),
        ("too long for a string to hold by itself", ""),
    ];
    assert_saves_half(subject.compare(Reset::Snapshot, &[PROGRAMS, &more].concat()));
}

#[test]
fn a_bug_in_the_set_up_shows_for_just_the_inputs_that_get_there() {
    let build = |bug: &str| Subject::build("harness.c", &format!("-O0 -fsanitize=fuzzer -D{bug}"));
    let overflows = [("..", "signed-integer-overflow"), (".", ""), ("ff", "")];
    assert_saves_half(build("OVERFLOWS_IN_SET_UP").compare(Reset::Snapshot, &overflows));
    // No checkpoint would do justice to these.
    for (bug, cases) in [
        ("FAULTS_IN_SET_UP", [("..", "heap-buffer-overflow"), (".", "")]),
        ("LEAKS_AT_GUARD", [("..", ""), (".", "memory-leak")]),
        ("SET_UP_READS_INPUT", [("..", ""), ("ii", "abort")]),
    ] {
        assert_eq!(build(bug).compare(Reset::Snapshot, &cases), None, "{bug}");
    }
}

#[test]
fn a_program_with_main_starts_where_it_first_touches_its_input() {
    let mut subject = Subject::build("tool.c", "-O2");
    let cases = [
        PROGRAMS,
        &[("", ""), ("pp", "SEGV"), ("FF", "heap-use-after-free"), ("LL", "memory-leak"), ("xx", "")],
    ]
    .concat();
    for args in [&[][..], &["@@"]] {
        subject.args = args;
        assert_saves_half(subject.compare(Reset::Snapshot, &cases));
        assert_saves_half(subject.compare(Reset::Fork, &cases));
    }
    assert!(subject.compare(Reset::Snapshot, &[("..", ""), (".", "memory-leak")]).is_some());
    subject.env = &[("WRITES_FIRST", "1")];
    assert!(subject.compare(Reset::Snapshot, &[("..", ""), ("a longer one", "")]).is_some());
}

#[test]
fn the_audit_drops_a_checkpoint_that_runs_disagree_with() {
    let mut subject = Subject::build("tool.c", "-O2");
    subject.env = &[("KEEPS_A_FILE", "1")];
    let mut executor = subject.start(CHECKED, Reset::Snapshot, true);
    assert!(executor.reset().why.contains(TAKEN));
    let outcome = executor.run(&["..", "cx"].into_iter().collect(), Want::Digest).unwrap();
    assert!(
        outcome.suspects.is_empty() && executor.reset().why.contains("dropped"),
        "{:?}",
        executor.reset()
    );
}

#[test]
fn a_checkpoint_that_costs_more_than_it_saves_is_dropped() {
    let mut executor = Subject::build("tool.c", "-O2").start(CHECKED, Reset::Snapshot, true);
    let outcome = executor.run(&["..", "ZZ"].into_iter().collect(), Want::Digest).unwrap();
    let reset = executor.reset();
    assert_eq!((outcome.runs.len(), outcome.suspects.len(), reset.value), (2, 0, Reset::Snapshot));
    assert!(reset.why.contains("dropped"), "{reset:?}");
}

#[test]
fn a_probe_counts_the_comparisons_before_the_checkpoint() {
    let subject = Subject::build("harness.c", "-O0 -fsanitize=fuzzer");
    let [mut early, mut late] = [false, true].map(|it| subject.start(Variant::Trace, Reset::Snapshot, it));
    let batch = Batch::of(b"cQ");
    let is_wanted =
        |operands: &Operands| matches!(*operands, Operands::Integers { left: 0x51, right: 0x78, .. });
    let trace = late.record(&batch, Want::Comparisons).unwrap().1.traces.remove(0);
    let comparison = trace.comparisons.iter().find(|it| is_wanted(&it.operands)).unwrap();
    // The set-up makes it once for each symbol.
    let probe = Probe { hook: Hook { block: comparison.block, nth: comparison.nth }, occurrence: 1000 };
    for executor in [&mut early, &mut late] {
        let readings = executor.sense(&batch, Want::Digest, Sensors::Probe(probe)).unwrap().1.readings;
        assert!(is_wanted(&readings[0].operands));
    }
    assert!(late.reset().why.contains(TAKEN));
}

#[test]
fn a_campaign_finds_the_same_with_and_without() {
    let space = Workspace::new();
    space.build("checkpoint/harness.c", "harness", "-O0 -fsanitize=fuzzer");
    for input in ["..", ".", "oo", "ll", "bb"] {
        space.write(&format!("seeds/{input}x"), input);
    }
    let fuzz = |out: &str, flags: &str| {
        space.asiago(&format!("fuzz harness --seeds seeds --out {out} --runs 6 --seed 1 {flags}")).exits(1);
        let status = space.status(out);
        let findings: BTreeSet<_> = space.findings(out).iter().map(|it| it["id"].to_string()).collect();
        (
            status["reset_why"].as_str().unwrap().contains(TAKEN),
            status["edges_covered"].as_u64().unwrap(),
            findings,
        )
    };
    let (with, without) = (fuzz("with", ""), fuzz("without", "--without checkpoint"));
    assert_eq!((with.0, without.0, with.2.len()), (true, false, 3));
    assert_eq!((with.1, with.2), (without.1, without.2));
}
