//! From a failing input to a finding: confirming, naming and grouping.

mod common;

use std::fs;

use common::{Workspace, line_of};
use serde_json::Value;

const BUGS: &str = "campaign/bugs.cc";

/// Builds the program of many bugs, with one seed for each list of words.
fn with_seeds(seeds: &[&str]) -> Workspace {
    let space = Workspace::new();
    space.build(BUGS, "bugs", "-fsanitize=fuzzer -w");
    seeds.iter().for_each(|words| space.write(&format!("seeds/{words}"), words));
    space
}

/// Runs the seeds and the empty input, and nothing else.
fn run_seeds(space: &Workspace, env: &[(&str, &str)], options: &str, exit: i32) -> Vec<Value> {
    let runs = space.list("seeds").len() + 1;
    space.asiago_with(env, &format!("fuzz bugs -i seeds -o out --runs {runs} {options}")).exits(exit);
    space.findings("out")
}

/// Each expected finding is a kind and the marker of a line among its top two frames.
#[track_caller]
fn assert_findings(findings: &[Value], expected: &[(&str, &str)]) {
    let all = serde_json::to_string_pretty(findings).unwrap();
    for (kind, marker) in expected {
        let line = line_of(BUGS, &format!("BUG {marker}"));
        let depth = if ["memory-leak", "out-of-memory"].contains(kind) { 2 } else { 1 };
        let is_it = |finding: &&Value| {
            let mut top = finding["frames"].as_array().unwrap().iter().take(depth);
            finding["kind"] == *kind && finding["confirmed"] == true && top.any(|frame| frame["line"] == line)
        };
        assert_eq!(findings.iter().filter(is_it).count(), 1, "{kind} at {marker}, line {line}, in {all}");
    }
    assert_eq!(findings.len(), expected.len(), "{all}");
}

#[test]
fn each_kind_is_confirmed_at_its_line() {
    let cases = [
        ("freed", "heap-use-after-free"),
        ("twice", "double-free"),
        ("strcpy", "heap-buffer-overflow"),
        ("mismatch", "alloc-dealloc-mismatch"),
        ("overlap", "memcpy-param-overlap"),
        ("wild", "SEGV"),
        ("assert", "abort"),
        ("throw", "abort"),
        ("exit", "exit"),
        ("leak", "memory-leak"),
        ("add", "signed-integer-overflow"),
        ("shift", "invalid-shift-exponent"),
        ("huge", "out-of-memory"),
    ];
    let space = with_seeds(&cases.map(|(word, _)| word));
    let findings = run_seeds(&space, &[], "--timeout 20s", 1);
    assert_findings(&findings, &cases.map(|(word, kind)| (kind, word)));
    for frame in findings.iter().flat_map(|finding| finding["frames"].as_array().unwrap()) {
        assert!(frame["file"].as_str().unwrap().ends_with("bugs.cc"), "{frame}");
    }
    let freed = findings.iter().find(|finding| finding["kind"] == "heap-use-after-free").unwrap();
    let report = fs::read_to_string(freed["report"].as_str().unwrap()).unwrap();
    assert!(report.contains("freed by thread T0 here") && report.contains("in run(char const*)"), "{report}");
    assert_eq!(fs::read(freed["input"].as_str().unwrap()).unwrap(), b"freed");
}

#[test]
fn one_faulty_line_is_one_finding_and_two_are_two() {
    let space = with_seeds(&["heap", "heap-again", "flood heap", "first", "second", "leak", "drip"]);
    let overflow = "heap-buffer-overflow";
    let expected = [
        (overflow, "poke"),
        (overflow, "first"),
        (overflow, "second"),
        ("memory-leak", "leak"),
        ("memory-leak", "drip"),
    ];
    assert_findings(&run_seeds(&space, &[], "--timeout 20s", 1), &expected);
}

#[test]
fn ids_outlast_a_rebuild_with_other_flags() {
    let ids = |flags: &str| {
        let space = with_seeds(&["heap", "wild", "recurse"]);
        space.build(BUGS, "bugs", flags);
        let findings = run_seeds(&space, &[], "--timeout 20s --sanitizers address", 1);
        let mut ids: Vec<_> =
            findings.iter().map(|finding| format!("{} {}", finding["kind"], finding["id"])).collect();
        ids.sort();
        ids
    };
    let plain = ids("-fsanitize=fuzzer -w");
    assert!(plain.len() == 3 && plain[2].contains("stack-overflow"), "{plain:?}");
    assert_eq!(plain, ids("-fsanitize=fuzzer -w -O2 -g"));
}

#[test]
fn every_bug_on_the_way_to_a_crash_is_a_finding() {
    let space = with_seeds(&["add mismatch shift wild"]);
    let expected = [
        ("signed-integer-overflow", "add"),
        ("alloc-dealloc-mismatch", "mismatch"),
        ("invalid-shift-exponent", "shift"),
        ("SEGV", "wild"),
    ];
    assert_findings(&run_seeds(&space, &[], "--timeout 20s", 1), &expected);
}

#[test]
fn an_access_that_lands_in_a_neighbour_takes_large_redzones() {
    let findings = run_seeds(&with_seeds(&["far"]), &[], "--timeout 20s", 1);
    assert_findings(&findings, &[("heap-buffer-overflow", "far")]);
    assert_eq!(findings[0]["confirmed_by"], "stock-large-redzones");
}

#[test]
fn the_cross_check_catches_what_only_the_stock_sanitizer_checks() {
    let space = Workspace::new();
    space.build("campaign/unchecked.c", "program", "-fsanitize=fuzzer");
    space.write("seed", "path");
    let fuzz = |options: &str| {
        let command = format!("fuzz program -i seed --runs 2 --timeout 20s {options}");
        space.asiago_with(&[("ASAN_OPTIONS", "handle_ioctl=1")], &command)
    };
    fuzz("-o bare --no-net").exits(0);
    fuzz("-o checked").exits(1);
    assert_eq!(
        space.findings("checked")[0]["frames"][0]["line"],
        line_of("campaign/unchecked.c", "BUG ioctl")
    );
}

#[test]
fn a_waiting_input_is_a_time_out() {
    let space = with_seeds(&["sleep"]);
    assert_findings(&run_seeds(&space, &[], "--timeout 300ms", 1), &[("timeout", "sleep")]);
}

#[test]
fn memory_that_adds_up_is_out_of_memory() {
    let space = with_seeds(&["hoard"]);
    let findings = run_seeds(&space, &[], "--timeout 20s --memory-limit 64M", 1);
    assert_findings(&findings, &[("out-of-memory", "hoard")]);
}

#[test]
fn what_the_environment_turns_off_is_no_finding() {
    let space = with_seeds(&["mismatch", "leak", "add"]);
    space.write("lsan.supp", "leak:xmalloc\n");
    space.write("ubsan.supp", "signed-integer-overflow:bugs.cc\n");
    let env = [
        ("ASAN_OPTIONS", "alloc_dealloc_mismatch=0"),
        ("LSAN_OPTIONS", "suppressions=lsan.supp"),
        ("UBSAN_OPTIONS", "suppressions=ubsan.supp"),
    ];
    assert_findings(&run_seeds(&space, &env, "--timeout 20s", 0), &[]);
}

#[test]
fn what_the_program_turns_off_is_no_finding() {
    let space = with_seeds(&["mismatch", "leak"]);
    common::run(space.command(common::CC).args(["-c", &common::source("campaign/quiet.c")])).exits(0);
    space.build(BUGS, "bugs", "-fsanitize=fuzzer -w quiet.o");
    assert_findings(&run_seeds(&space, &[], "--timeout 20s", 0), &[]);
}

#[test]
fn options_that_change_a_reports_form_do_no_harm() {
    let space = with_seeds(&["heap", "add", "leak"]);
    let options =
        "color=always:log_path=log:symbolize=0:print_summary=0:stack_trace_format=%f:abort_on_error=1";
    let env =
        [("ASAN_OPTIONS", options), ("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=0:color=always")];
    let expected =
        [("heap-buffer-overflow", "poke"), ("signed-integer-overflow", "add"), ("memory-leak", "leak")];
    assert_findings(&run_seeds(&space, &env, "--timeout 20s", 1), &expected);
}

#[test]
fn stock_metadata_gives_the_same_findings() {
    let space = with_seeds(&["heap", "wild", "add"]);
    let expected = [("heap-buffer-overflow", "poke"), ("SEGV", "wild"), ("signed-integer-overflow", "add")];
    assert_findings(&run_seeds(&space, &[], "--timeout 20s --metadata stock", 1), &expected);
}

#[test]
fn without_sanitizers_a_crash_is_still_a_finding() {
    let space = with_seeds(&["wild", "add"]);
    let findings = run_seeds(&space, &[], "--timeout 20s --sanitizers none", 1);
    assert_findings(&findings, &[("SEGV", "wild")]);
    assert_eq!(findings[0]["confirmed_by"], "asiago");
}

#[test]
fn an_unconfirmed_finding_is_kept_and_later_upgraded() {
    let space = Workspace::new();
    space.build("campaign/once.c", "once", "-fsanitize=fuzzer");
    let fuzz =
        "fuzz once -o out --reset none --runs 1000 --seed 1 --stop-on-finding --timeout 20s --allow-write .";
    let marker = space.path("marker");
    space
        .asiago_with(&[("MARKER", marker.to_str().unwrap())], fuzz)
        .exits(0)
        .says("0 confirmed findings, 1 unconfirmed");
    assert_eq!(space.status("out")["execs"], 1000);
    let before = space.findings("out");
    assert_eq!((before.len(), &before[0]["confirmed"]), (1, &Value::Bool(false)));

    space.asiago_with(&[("ALWAYS_ABORT", "1")], fuzz).exits(1);
    let after = space.findings("out");
    assert_eq!((after.len(), &after[0]["confirmed"]), (1, &Value::Bool(true)));
    assert_eq!(after[0]["frames"][0]["line"], line_of("campaign/once.c", "BUG abort"));
}

#[test]
fn uninitialized_values_are_confirmed_with_their_origin() {
    let space = Workspace::new();
    space.build("campaign/unset.c", "unset", "-fsanitize=fuzzer");
    for (out, sanitizers) in [("alone", "memory"), ("beside", "all")] {
        let options = "--runs 20000 --seed 1 --stop-on-finding --timeout 20s";
        space.asiago(&format!("fuzz unset -o {out} --sanitizers {sanitizers} {options}")).exits(1);
        let finding = &space.findings(out)[0];
        assert_eq!(finding["kind"], "use-of-uninitialized-value");
        assert_eq!(finding["frames"][0]["line"], line_of("campaign/unset.c", "BUG unset"));
        let report = fs::read_to_string(finding["report"].as_str().unwrap()).unwrap();
        assert!(report.contains("created by a heap allocation"), "{report}");
    }
}
