//! One small program for each ability of the guided search: solved within a fixed number of runs, and unsolved
//! in that number with the ability off.

mod common;

use common::{Workspace, line_of};
use serde_json::Value;

/// The seed is so many zeros.
fn puzzle(name: &str, seed_length: usize) -> Workspace {
    let space = Workspace::new();
    space.build(&format!("puzzles/{name}"), "puzzle", "-fsanitize=fuzzer -O1");
    space.write("seeds/zeros", vec![0; seed_length]);
    space
}

fn fuzz(out: &str, runs: u64, flags: &str) -> String {
    format!("fuzz puzzle -i seeds -o {out} --seed 1 --timeout 20s --runs {runs} {flags}")
}

#[track_caller]
fn assert_needs(name: &str, seed_length: usize, kind: &str, runs: u64, [on, off]: [&str; 2]) -> Workspace {
    let space = puzzle(name, seed_length);
    space.asiago(&fuzz("on", runs, &format!("--stop-on-finding {on}"))).exits(1);
    let finding = &space.findings("on")[0];
    assert_eq!((&finding["kind"], &finding["confirmed"]), (&kind.into(), &true.into()));
    assert_eq!(finding["frames"][0]["line"], line_of(&format!("puzzles/{name}"), "// BUG"));
    space.asiago(&fuzz("off", runs, off)).exits(0);
    space
}

fn work(status: &Value, stages: impl Fn(&str) -> bool) -> u64 {
    let all = status["stages"].as_array().unwrap().iter();
    all.filter(|stage| stages(stage["name"].as_str().unwrap()))
        .map(|stage| stage["work"].as_u64().unwrap())
        .sum()
}

#[test]
fn arithmetic_on_distant_fields() {
    assert_needs("fields.c", 4096, "abort", 100_000, ["", "--without taint"]);
}

#[test]
fn a_checksum_and_a_masked_string() {
    assert_needs("checksum.c", 256, "abort", 100_000, ["", "--without taint"]);
}

#[test]
fn an_overflow_that_no_branch_leads_to() {
    assert_needs("overflow.c", 1024, "heap-buffer-overflow", 50_000, ["", "--without margin"]);
}

#[test]
fn a_product_that_overflows_in_a_narrow_window() {
    assert_needs("product.c", 512, "signed-integer-overflow", 100_000, ["", "--without margin"]);
}

#[test]
fn a_bug_behind_two_function_tables() {
    let space = assert_needs("tables.c", 4096, "abort", 100_000, ["", "--without dynamic-cfg"]);
    assert_eq!(space.status("on")["indirect_edges"], 4);
    assert_eq!(space.status("off")["indirect_edges"], 0);
}

#[test]
fn a_chosen_line_among_decoys_and_then_its_trace() {
    const RUNS: u64 = 100_000;
    let target = format!("--target decoys.c:{}", line_of("puzzles/decoys.c", "// BUG"));
    let space = assert_needs("decoys.c", 8, "abort", RUNS, [&target, ""]);
    let report = format!("on/findings/{}/report.txt", space.findings("on")[0]["id"].as_str().unwrap());
    space.asiago(&fuzz("again", RUNS, &format!("--stop-on-finding --stack {report}"))).exits(1);

    // An undirected campaign with much new coverage is where upkeep is dearest.
    let status = space.status("off");
    let upkeep = work(&status, |name| ["taint", "graph"].contains(&name));
    assert!(upkeep > 0 && upkeep <= work(&status, |_| true) / 20, "{status}");
    assert!(status["targets_pruned"].as_u64() > Some(0));
    space.asiago(&fuzz("twin", RUNS, "")).exits(0);
    assert_eq!(space.list("twin/corpus"), space.list("off/corpus"));
    space.asiago(&fuzz("unpruned", 5_000, "--without pruning")).exits(0);
    assert_eq!(space.status("unpruned")["targets_pruned"], 0);
}

#[test]
fn each_sanitizer_finds_its_kind_whether_lazy_or_not() {
    let space = puzzle("kinds.c", 2);
    let all = ["address", "leak", "undefined", "memory"];
    for (mode, lazy) in [("always", &all[..0]), ("auto", &all[3..]), ("lazy", &all[..])] {
        space.asiago(&fuzz(mode, 20_000, &format!("--sanitizers all --no-net --sanitize {mode}"))).exits(1);
        let findings = space.findings(mode);
        for kind in
            ["heap-buffer-overflow", "memory-leak", "invalid-shift-exponent", "use-of-uninitialized-value"]
        {
            let is_it = |finding: &Value| finding["kind"] == kind && finding["confirmed"] == true;
            assert!(findings.iter().any(is_it), "no {kind} with {mode}: {findings:#?}");
        }
        assert_eq!(space.status(mode)["sanitize_lazy"], Value::from(lazy));
    }
}

#[test]
fn the_loss_of_taint_is_a_note() {
    let space = puzzle("untaintable.c", 4);
    space.asiago(&fuzz("out", 50_000, "")).exits(0).says("goes on without taint");
    assert_eq!(space.status("out")["execs"], 50_000);
}
