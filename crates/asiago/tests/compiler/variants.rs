//! What the variants count, check and trace, and how the program is described.

use std::fs;
use std::path::Path;
use std::process::Command;

use asiago_program::{EdgeId, Program, Reach, Sanitizer};
use asiago_variant::{Checks, Fact, Variant};

use crate::{Project, STOCK_ADDRESS, run, run_clean, text};

const STOCK_UNDEFINED: Variant = Variant::Stock { address: false, leak: false, undefined: true };
const WITHOUT_MEMORY: [Variant; 5] = [
    Variant::Fast,
    Variant::Trace,
    Variant::Checked { address: true, undefined: true, checks: Checks::MinShadow },
    Variant::Checked { address: true, undefined: false, checks: Checks::Tree },
    Variant::Stock { address: true, leak: true, undefined: true },
];

/// The counters, on which all the variants must agree, as they must on the program's own output.
fn counters(project: &Project, variants: &[Variant]) -> Vec<u32> {
    let native = run_clean(&project.path("program"), "abba");
    let executables = project.open("program").derive(variants, &mut |_| {}).unwrap();
    let outputs: Vec<_> = executables.iter().map(|executable| run_clean(executable, "abba")).collect();
    for (variant, output) in variants.iter().zip(&outputs) {
        assert_eq!(output, &outputs[0], "{variant}");
    }
    let counters = outputs[0].strip_prefix(native.trim_end()).expect("the output is the native one");
    counters.split_whitespace().map(|count| count.parse().unwrap()).collect()
}

fn reach(program: &Program, counters: &[u32]) -> Reach {
    assert_eq!(counters.len(), program.edges as usize);
    let mut reach = Reach::new(program);
    for (edge, _) in (0..).zip(counters).filter(|(_, count)| **count > 0) {
        reach.cover(program, EdgeId(edge));
    }
    reach
}

/// The kind of bug that a stock sanitizer reports.
fn verdict(executable: &Path, argument: &str) -> Option<String> {
    let options = "symbolize=0:report_error_type=1";
    let mut command = Command::new(executable);
    command.arg(argument).envs(["ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS"].map(|name| (name, options)));
    let report = text(&command.output().unwrap().stderr);
    let summary = report.lines().find_map(|line| line.strip_prefix("SUMMARY: "))?;
    Some(if summary.contains("leaked") { "leak" } else { summary.split_whitespace().nth(1)? }.to_owned())
}

#[test]
fn counters_agree_and_tell_which_lines_ran() {
    for level in ["-O0", "-O2"] {
        let project = Project::new();
        project.shell(&format!("$CLANG -c print_counters.c; $CC {level} flow.c print_counters.o -o program"));
        let counters = counters(
            &project,
            &[&WITHOUT_MEMORY[..], &[Variant::Memory, Variant::StockAlone(Sanitizer::Memory)]].concat(),
        );
        assert!(counters.contains(&299), "a loop's count is kept, beyond a byte too");

        let program = project.open("program").program(&[Sanitizer::Address]).unwrap();
        let reach = reach(&program, &counters);
        let source = fs::read_to_string(project.path("flow.c")).unwrap();
        for (line, code) in (1..)
            .zip(source.lines())
            .filter(|(_, code)| code.contains("/* runs") || code.contains("/* never"))
        {
            let targets = program.targets.iter().filter(|target| target.location.unwrap().line == line);
            let reached: Vec<_> = targets.map(|target| reach.has_run(target.block)).collect();
            assert_eq!(reached, [code.contains("/* runs")], "{level} line {line}");
        }
    }
}

#[test]
fn rare_constructs_survive_every_pipeline() {
    for compile in [
        "$CC -fcommon extensions.c",
        "$CC -O2 -D_FORTIFY_SOURCE=2 -fPIC -fexceptions extensions.c",
        "$CXX -std=c++20 coroutine.cc",
        "$CXX -std=c++20 -O2 coroutine.cc",
    ] {
        let project = Project::new();
        project.shell(&format!("$CLANG -c print_counters.c; {compile} print_counters.o -o program"));
        assert!(counters(&project, &WITHOUT_MEMORY[..3]).contains(&1), "{compile}");
    }
}

#[test]
fn copies_of_a_template_share_their_ids() {
    let project = Project::new();
    project.shell("$CLANG -c print_counters.c; $CXX -O2 templates.cc letters.cc print_counters.o -o program");
    let counters = counters(&project, &WITHOUT_MEMORY[..3]);
    let captured = project.open("program");
    let program = captured.program(&[Sanitizer::Address]).unwrap();
    let copies: Vec<_> =
        program.functions.iter().filter(|function| function.name.starts_with("int largest<int>(")).collect();
    assert_eq!(copies.len(), 1);

    // One unit's call throws and the other's returns, so together they run every block but the clean-ups.
    let reach = reach(&program, &counters);
    let entry = &program.blocks[copies[0].entry.index()];
    assert!(entry.successors.len() == 2 && entry.successors.iter().all(|&side| reach.has_run(side)));
    assert!(
        program.blocks.iter().any(|block| block.unwinds_to.iter().any(|&landing| reach.has_run(landing)))
    );
    assert!(captured.facts().contains(&Fact::UninstrumentedLibrary { name: "libstdc++".into() }));
}

#[test]
fn the_description_has_calls_tokens_and_each_sanitizers_targets() {
    let project = Project::new();
    project.shell("$CC -O2 flow.c print_counters.c -o program");
    let all = [Sanitizer::Address, Sanitizer::Leak, Sanitizer::Undefined, Sanitizer::Memory];
    let program = project.open("program").program(&all).unwrap();
    assert_eq!(program.tokens, [&b"keyword"[..], b"\x89PN"]);

    let name = |function: asiago_program::FunctionId| program.functions[function.index()].name.as_str();
    let in_main = program.blocks.iter().filter(|block| name(block.function) == "main");
    let mut called: Vec<_> = in_main.flat_map(|block| &block.calls).map(|&callee| name(callee)).collect();
    called.sort();
    assert_eq!(called, ["cases", "endless", "print_counters", "scopes", "threaded"]);

    let source = fs::read_to_string(project.path("flow.c")).unwrap();
    let sanitizers_at = |code: &str| {
        let line = source.lines().position(|line| line.contains(code)).unwrap() as u32 + 1;
        let is_there = |location: asiago_program::Location| {
            location.line == line && program.files[location.file.index()].ends_with("/flow.c")
        };
        let has = |&sanitizer: &Sanitizer| {
            program
                .targets
                .iter()
                .any(|target| target.sanitizer == sanitizer && target.location.is_some_and(is_there))
        };
        all.into_iter().filter(has).collect::<Vec<_>>()
    };
    assert!(sanitizers_at("calloc(").contains(&Sanitizer::Leak));
    assert_eq!(sanitizers_at("seen[4]++"), [Sanitizer::Address, Sanitizer::Undefined, Sanitizer::Memory]);
    assert_eq!(sanitizers_at("return letter >"), [Sanitizer::Memory]);
    assert_eq!(sanitizers_at("int sum = 0"), []);
    assert!(program.targets.iter().all(|target| target.score > 0));
}

#[test]
fn an_unoptimized_unit_keeps_its_bugs() {
    let project = Project::new();
    project.shell("$CC dead_bugs.c -o program; $CLANG -fsanitize=address dead_bugs.c -o oracle");
    let derived = project.derive("program", STOCK_ADDRESS);
    for bug in
        ["heap", "stack", "global", "strlen", "null", "return", "recursion", "leak", "freed", "twice", "none"]
    {
        let expected = verdict(&project.path("oracle"), bug);
        assert_eq!(expected.is_none(), bug == "none", "{bug}");
        assert_eq!(verdict(&derived, bug), expected, "{bug}");
    }
}

#[test]
fn one_capture_serves_each_sanitizer_and_no_other() {
    let project = Project::new();
    project.shell("$CC -O2 checks.c -o program");
    let bugs = ["overflow", "excused", "pool", "signed"];
    let verdicts = |variant| {
        let executable = project.derive("program", variant);
        bugs.map(|bug| verdict(&executable, bug).unwrap_or_default())
    };
    assert_eq!(verdicts(STOCK_ADDRESS), ["heap-buffer-overflow", "", "use-after-poison", ""]);
    assert_eq!(verdicts(STOCK_UNDEFINED), ["", "", "", "signed-integer-overflow"]);
    assert_eq!(verdicts(Variant::StockAlone(Sanitizer::Memory))[2..], ["", ""]);
    let memory = project.derive("program", Variant::StockAlone(Sanitizer::Memory));
    assert_eq!(verdict(&memory, "uninitialized").unwrap(), "use-of-uninitialized-value");
    assert_eq!(text(&run(&project.derive("program", STOCK_UNDEFINED), "signed").stdout), "went on\n");
    assert_eq!(project.open("program").facts(), [Fact::TestsMemorySanitizer { source: "checks.c".into() }]);
}

#[test]
fn the_users_flags_switch_checks_off() {
    let both = Variant::Stock { address: true, leak: true, undefined: true };
    for (flags, finds_overflow, finds_signed) in [
        ("-fsanitize=address -fsanitize-ignorelist=ignore.txt", false, true),
        ("-fno-sanitize=signed-integer-overflow", true, false),
        ("-fwrapv", true, false),
        ("-fno-sanitize=all", false, false),
        ("-fno-sanitize=all -fsanitize=address", true, false),
    ] {
        let project = Project::new();
        project.shell(&format!("$CC -O2 {flags} checks.c -o program"));
        let executable = project.derive("program", both);
        let found = ["overflow", "signed"].map(|bug| verdict(&executable, bug).is_some());
        assert_eq!(found, [finds_overflow, finds_signed], "{flags}");
    }
}

#[test]
fn comparisons_are_traced_at_their_source_width() {
    let project = Project::new();
    project.shell(
        "$CLANG -c print_hooks.c
         $CC -O2 comparisons.c print_hooks.o -o program \
             -Wl,--wrap=__asiago_compare,--wrap,__asiago_switch -Xlinker --wrap=__asiago_compare_bytes",
    );
    let trace = run_clean(&project.derive("program", Variant::Trace), "ab");
    let expected = [
        "compare 61 7a width 1 constant 1 predicate 34",
        "compare 61 fe width 1 constant 1 predicate 32",
        "compare 61 2 width 4 constant 0 predicate 32",
        "compare 2 1122334455 width 8 constant 1 predicate 32",
        "switch 62 width 1 cases 2 last f0",
        "bytes ab GIF89 limit 5 flags 1",
        "bytes ab word limit -1 flags 3",
        "compare 61 77 width 1 constant 0 predicate 32",
    ];
    assert_eq!(trace.lines().collect::<Vec<_>>(), expected);
}
