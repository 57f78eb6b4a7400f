//! What the trace and taint variants measure: indirect calls, one comparison, margins, and the input's bytes.

mod common;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use asiago_exec::{
    Bar, Bars, Batch, Call, Check, Config, Executor, Hook, Operands, Probe, Reset, Sensors, Sources, Status,
    Taint, Want,
};
use asiago_program::{Program, Sanitizer};
use asiago_variant::cache::Cache;
use asiago_variant::{Captured, Variant, tools};
use common::{Workspace, source};

const NO_END: i64 = i64::MAX;

struct Subject {
    captured: Captured,
    program: Program,
}

impl Subject {
    fn build(space: &Workspace, name: &str, flags: &str) -> Self {
        space.build(&format!("sensing/{name}"), "program", flags);
        let cache = Cache::at(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), u64::MAX).unwrap();
        let captured = Captured::open(&space.path("program")).unwrap().with_cache(cache);
        Self { program: captured.program(&[Sanitizer::Address, Sanitizer::Memory]).unwrap(), captured }
    }

    fn harness(name: &str) -> Self {
        Self::build(&Workspace::new(), name, "-O2 -fsanitize=fuzzer")
    }

    fn start(&self, variant: Variant, reset: Reset, args: &[&str]) -> Executor {
        let executable = self.captured.derive(&[variant], &mut |_| {}).unwrap().remove(0);
        let config = Config {
            executables: Arc::new(move |_| Ok(executable.clone())),
            origin: Default::default(),
            args: args.iter().map(Into::into).collect(),
            env: Vec::new(),
            metadata: Some(asiago_exec::Metadata::MinShadow),
            reset: Some(reset),
            checkpoint: false,
            timeout: Duration::from_secs(60),
            memory_limit: 1 << 30,
            detect_leaks: false,
            sandbox: Default::default(),
            stop: Arc::default(),
        };
        Executor::start(config).unwrap()
    }

    /// Without its parameters.
    fn function_of(&self, block: u32) -> &str {
        let function = self.program.blocks[block as usize].function;
        self.program.functions[function.index()].name.split('(').next().unwrap()
    }
}

fn taint_of(executor: &mut Executor, input: &[u8]) -> Taint {
    let (outcome, mut records) = executor.record(&Batch::of(input), Want::Comparisons).unwrap();
    assert_eq!(outcome.runs[0].status, Status::Clean, "{:?}", outcome.suspects);
    records.taints.remove(0)
}

/// Such as `1 4..8 [12..16] length`, with a field in brackets.
fn show(sources: &Sources) -> String {
    let spans = sources.spans.iter().map(|span| match (span.len, span.whole) {
        (1, _) => span.start.to_string(),
        (_, false) => format!("{}..{}", span.start, span.end()),
        (_, true) => format!("[{}..{}]", span.start, span.end()),
    });
    spans.chain(sources.length.then(|| "length".into())).collect::<Vec<_>>().join(" ")
}

/// Checks the sources of what is compared with 1001, 1002 and so on.
#[track_caller]
fn check_flows(taint: &Taint, expected: &[&str]) {
    let seen = taint.comparisons.iter().filter_map(|comparison| match comparison.operands {
        Operands::Integers { right: number @ 1001..1100, .. } => Some((number, show(&comparison.left))),
        _ => None,
    });
    let expected =
        (1001..).zip(expected.iter().map(ToString::to_string)).filter(|(_, text)| !text.is_empty());
    assert_eq!(seen.collect::<BTreeMap<_, _>>(), expected.collect());
}

#[test]
fn indirect_calls_name_their_callees_and_the_bytes_that_choose_them() {
    let subject = Subject::harness("calls.cc");
    let batch = Batch::from_iter([b"00-", b"11f"]);
    let calls = subject
        .start(Variant::Trace, Reset::Snapshot, &[])
        .record(&batch, Want::Comparisons)
        .unwrap()
        .1
        .calls;
    for &Call { block, callee, .. } in &calls {
        assert!(subject.program.blocks[block as usize].calls_indirectly);
        assert!(subject.program.functions.iter().any(|function| function.entry.0 == callee));
    }
    let own = calls.iter().map(|call| (call.index, subject.function_of(call.callee)));
    assert_eq!(
        own.filter(|(_, name)| !name.contains("std::")).collect::<Vec<_>>(),
        [(0, "first"), (0, "Shape::sides"), (1, "second"), (1, "Square::sides"), (1, "third")]
    );

    let taint = taint_of(&mut subject.start(Variant::Taint, Reset::Fork, &[]), b"11f");
    let chosen: Vec<_> =
        taint.calls.iter().map(|call| (subject.function_of(call.callee), show(&call.sources))).collect();
    assert_eq!(chosen, [("second", "0".into()), ("Square::sides", "1".into())]);
}

#[test]
fn a_probe_reads_one_execution_of_one_comparison() {
    let subject = Subject::harness("probed.c");
    let batch = Batch::from_iter([&b"\x01\x60\x66\xbewhzz"[..], b"short", b"!\x30\x64\x02elsa"]);
    let taint = taint_of(&mut subject.start(Variant::Taint, Reset::Fork, &[]), batch.get(0));
    let hooks_in = |function| {
        let hooks = taint.comparisons.iter().map(|comparison| comparison.hook);
        hooks.filter(|hook| subject.function_of(hook.block) == function).collect::<Vec<_>>()
    };
    for reset in [Reset::Snapshot, Reset::Fork] {
        let mut executor = subject.start(Variant::Trace, reset, &[]);
        let mut read = |hook: Hook, occurrence| {
            let (outcome, records) =
                executor.sense(&batch, Want::Digest, Sensors::Probe(Probe { hook, occurrence })).unwrap();
            assert!(records.traces.is_empty() && outcome.runs[2].status == Status::Fault);
            let readings = records.readings.into_iter().map(|reading| match reading.operands {
                Operands::Integers { left, .. } | Operands::Switch { value: left, .. } => {
                    (reading.index, left.to_string())
                }
                Operands::Bytes { right, .. } => (reading.index, String::from_utf8(right).unwrap()),
            });
            readings.map(|(index, value)| format!("{index}:{value}")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(read(hooks_in("in_loop")[0], 1), "0:288 2:144");
        assert_eq!(read(hooks_in("in_loop")[0], 4), "");
        assert_eq!(read(hooks_in("in_loop")[0], 2), "0:306 2:300");
        assert_eq!(read(hooks_in("two_in_a_block")[0], 0), "0:1 2:33");
        assert_eq!(read(hooks_in("two_in_a_block")[1], 0), "0:96 2:48");
        assert_eq!(read(hooks_in("chooses")[0], 3), "0:190 2:2");
        assert_eq!(read(hooks_in("keywords")[0], 1), "0:when 2:when");

        let traced = executor.record(&batch, Want::Comparisons).unwrap().1;
        assert!(traced.readings.is_empty());
        for tainted in &taint.comparisons {
            let has_it = |hook, operands| hook == tainted.hook && operands == &tainted.operands;
            let mut all = traced.traces[0].comparisons.iter();
            assert!(
                all.any(|one| has_it(Hook { block: one.block, nth: one.nth }, &one.operands)),
                "{tainted:?}"
            );
        }
    }
}

fn numbers(letter: char, a: i32, b: i32) -> Vec<u8> {
    [letter as i32, a, b].into_iter().flat_map(i32::to_le_bytes).collect()
}

#[test]
fn margins_fall_below_zero_where_a_check_would_fail() {
    const PRODUCT: i64 = 40_000 * 50_000;
    let cases = [
        ("store", Check::Access, ('h', 7, 10), (7, 2)),
        ("store", Check::Access, ('h', 1000, 10), (1000, -991)),
        ("store", Check::Access, ('h', -9, 10), (-9, 18)),
        ("store", Check::Access, ('s', 15, 0), (15, 0)),
        ("store", Check::Access, ('s', 16, 0), (16, -1)),
        ("store", Check::Access, ('g', 20, 0), (20, 3)),
        ("walk", Check::Access, ('w', 6, 10), (0, 4)),
        ("walk", Check::Access, ('w', 13, 10), (0, -3)),
        ("walk", Check::Access, ('W', 18, 0), (0, -2)),
        ("copy", Check::Access, ('c', 11, 10), (0, -1)),
        ("copy_string", Check::Access, ('t', 12, 0), (0, 3)),
        (
            "multiply",
            Check::Arithmetic,
            ('*', 40_000, 50_000),
            (PRODUCT + (1 << 31), (1 << 31) - 1 - PRODUCT),
        ),
        ("multiply", Check::Arithmetic, ('*', -65_536, 32_769), (-65_536, (1 << 32) + 65_535)),
        ("shift", Check::Shift, ('<', 255, 23), (23, 0)),
        ("shift", Check::Shift, ('<', 0, 33), (0, -2)),
        ("divide", Check::Division, ('/', 9, -5), (NO_END, 4)),
        ("divide", Check::Division, ('/', 9, 0), (NO_END, -1)),
        ("member", Check::Index, ('m', 5, 0), (5, -2)),
    ];
    let batch: Batch = cases.iter().map(|&(_, _, (letter, a, b), _)| numbers(letter, a, b)).collect();
    for level in ["-O0", "-O2"] {
        let subject = Subject::build(&Workspace::new(), "margins.c", &format!("{level} -fsanitize=fuzzer"));
        let mut executor = subject.start(Variant::Trace, Reset::Snapshot, &[]);
        for (index, (function, check, input, expected)) in cases.into_iter().enumerate() {
            let mut margins =
                |bars| executor.sense(&batch, Want::Digest, Sensors::Margins(bars)).unwrap().1.margins;
            let own = margins(Bars::all()).into_iter().filter(|margin| {
                (margin.index, margin.check) == (index, check)
                    && subject.function_of(margin.hook.block) == function
            });
            let least = own.min_by_key(|margin| margin.high).unwrap();
            assert_eq!((least.low, least.high), expected, "{level} {input:?}");

            // Only what passes under a bar is reported.
            let key = least.tag.key(least.hook.block);
            let alone = margins(Bars::only(key));
            assert!(alone.contains(&least) && alone.iter().all(|margin| margin.hook == least.hook));
            let listed = vec![Bar { key, low: least.low, high: least.high }].into();
            assert!(margins(Bars { listed, others: Bar::CLOSED }).iter().all(|margin| margin.index != index));
        }
        assert!(executor.record(&batch, Want::Digest).unwrap().1.margins.is_empty());
    }
}

#[test]
fn a_check_names_the_bytes_that_drive_it() {
    let subject = Subject::build(&Workspace::new(), "margins.c", "-O2 -fsanitize=fuzzer");
    let mut tainted = subject.start(Variant::Taint, Reset::Fork, &[]);
    let mut traced = subject.start(Variant::Trace, Reset::Snapshot, &[]);
    for (letter, function, expected) in [
        ('h', "store", "[4..8] [8..12]"),
        ('s', "store", "[4..8]"),
        ('c', "copy", "[4..8] [8..12]"),
        ('*', "multiply", "[4..8] [8..12]"),
        ('/', "divide", "[8..12]"),
    ] {
        let input = numbers(letter, 3, 10);
        let checks = taint_of(&mut tainted, &input).checks;
        let check = checks.iter().find(|check| subject.function_of(check.hook.block) == function).unwrap();
        assert_eq!(show(&check.sources), expected, "{letter}");
        let margins =
            traced.sense(&Batch::of(&input), Want::Digest, Sensors::Margins(Bars::all())).unwrap().1.margins;
        assert!(margins.iter().any(|margin| (margin.hook, margin.check) == (check.hook, check.check)));
    }
    for sanitizer in [Sanitizer::Address, Sanitizer::Memory] {
        let mut targets = subject.program.targets.iter().filter(|target| target.sanitizer == sanitizer);
        assert!(targets.any(|target| subject.function_of(target.block.0) == "copy"), "{sanitizer:?}");
    }
}

#[test]
fn taint_follows_cxx_and_survives_uninstrumented_code() {
    let space = Workspace::new();
    space.build("sensing/unfit.c", "unfit.o", "-O2 -c");
    let mut clang = Command::new(tools::clang().unwrap());
    common::run(clang.args(["-O2", "-c", &source("sensing/foreign.c"), "-o"]).arg(space.path("foreign.o")))
        .exits(0);
    let subject = Subject::build(&space, "flows.cc", "-O2 -w -fsanitize=fuzzer unfit.o foreign.o");
    let input = [&[b'z'; 40][..], b"1234", &[b'z'; 20]].concat();
    let expected = [
        "[4..8] [60..62]",
        "1..3",
        "3",
        "10",
        "12",
        "13",
        "14 16",
        "17",
        "18",
        "19",
        "20",
        "",
        "",
        "",
        "24",
        "25",
        "40..44",
        "30",
        "0",
        "32..64",
        "length",
        "51",
        "33",
    ];
    for reset in [Reset::Fork, Reset::Snapshot, Reset::None] {
        let mut executor = subject.start(Variant::Taint, reset, &[]);
        let taint = taint_of(&mut executor, &input);
        check_flows(&taint, &expected);
        let is_magic =
            |operands: &Operands| matches!(operands, Operands::Bytes { right, .. } if right == b"magic");
        let magic = taint.comparisons.iter().find(|comparison| is_magic(&comparison.operands)).unwrap();
        assert_eq!((show(&magic.left).as_str(), magic.right.is_empty()), ("24..29", true));
        assert_eq!(taint.comparisons.last().unwrap().occurrence, 2);

        let (endless, records) = executor.record(&Batch::of(b"x"), Want::Comparisons).unwrap();
        assert_eq!((endless.runs[0].status, records.taints.len()), (Status::Slow, 1));
        assert_eq!(taint_of(&mut executor, &input), taint);
    }
}

#[test]
fn a_program_with_main_gets_labels_however_it_reads() {
    let subject = Subject::build(&Workspace::new(), "reader.cc", "-O2 -w");
    for args in [&["@@"][..], &[]] {
        let taint = taint_of(&mut subject.start(Variant::Taint, Reset::Fork, args), b"01234\0b\ncd\nefghijk");
        check_flows(&taint, &["0", "4", "6", "8", "11", "length", "11", "14", "length", "15", "", "3"]);
    }
}
