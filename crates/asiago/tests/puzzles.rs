//! One small program for each ability of the guided search: solved within a fixed number of runs, and unsolved
//! in that number with the ability off.

mod common;
#[path = "puzzles/feedback.rs"]
mod feedback;
#[path = "puzzles/margins.rs"]
mod margins;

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
fn a_field_with_every_bit_set() {
    let flags = ["--sanitizers address --without margin", "--sanitizers address --without guidance"];
    let space = assert_needs("full.c", 4096, "global-buffer-overflow", 20_000, flags);
    assert!(work(&space.status("on"), |name| name == "extremes") > 0);
}

#[test]
fn a_bug_behind_two_function_tables() {
    let space = assert_needs("tables.c", 4096, "abort", 100_000, ["", "--without dynamic-cfg"]);
    assert_eq!(space.status("on")["indirect_edges"], 4);
    assert_eq!(space.status("off")["indirect_edges"], 0);
}

#[test]
fn a_long_input_is_mutated_where_the_code_reads_it() {
    let space = puzzle("sparse.c", 1 << 15);
    let counts = |out: &str, flags: &str| {
        space.asiago(&fuzz(out, 30_000, &format!("--without margin{flags}"))).exits(0);
        let status = space.status(out);
        let dwell = status["stages"].as_array().unwrap().iter().find(|stage| stage["name"] == "dwell");
        (status["corpus"].as_u64().unwrap(), dwell.unwrap()["finds"].as_u64().unwrap())
    };
    let ((corpus, finds), (blind_corpus, blind_finds)) = (counts("on", ""), counts("off", ",guidance"));
    assert!(finds > 0 && blind_finds == 0 && corpus > blind_corpus, "{corpus} {finds} {blind_corpus}");
}

#[test]
fn a_chosen_line_among_decoys_and_then_its_trace() {
    const RUNS: u64 = 150_000;
    let target = format!("--target decoys.c:{}", line_of("puzzles/decoys.c", "// BUG"));
    let space = assert_needs("decoys.c", 8, "abort", RUNS, [&target, ""]);
    let report = format!("on/findings/{}/report.txt", space.findings("on")[0]["id"].as_str().unwrap());
    // The decoys must not use up what the search needs for the ladder, whichever it meets first.
    for seed in 1..=3 {
        let flags = format!("--seed {seed} --timeout 20s --runs 30000 --stop-on-finding --stack {report}");
        space.asiago(&format!("fuzz puzzle -i seeds -o again{seed} {flags}")).exits(1);
    }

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
fn a_chosen_line_that_depends_on_one_command_of_many() {
    let target = format!("--sanitizers address --target setter.c:{}", line_of("puzzles/setter.c", "// BUG"));
    assert_needs("setter.c", 8, "global-buffer-overflow", 30_000, [&target, "--sanitizers address"]);
}

#[test]
fn each_sanitizer_finds_its_kind_whether_lazy_or_not() {
    let space = puzzle("kinds.c", 2);
    let all = ["address", "leak", "undefined", "memory", "type", "thread"];
    for (mode, lazy) in [("always", &all[..0]), ("auto", &all[3..]), ("lazy", &all[..])] {
        space.asiago(&fuzz(mode, 60_000, &format!("--sanitizers all --no-net --sanitize {mode}"))).exits(1);
        let findings = space.findings(mode);
        for kind in [
            "heap-buffer-overflow",
            "memory-leak",
            "invalid-shift-exponent",
            "use-of-uninitialized-value",
            "type-aliasing-violation",
        ] {
            let is_it = |finding: &Value| finding["kind"] == kind && finding["confirmed"] == true;
            assert!(findings.iter().any(is_it), "no {kind} with {mode}: {findings:#?}");
        }
        assert_eq!(space.status(mode)["sanitize_lazy"], Value::from(lazy));
    }
}

/// The kinds that `replay` gives an input.
fn replayed(space: &Workspace, program: &str, input: &str, sanitizers: &str) -> Value {
    space.write("input", input);
    space.asiago(&format!("replay {program} input --json --sanitizers {sanitizers}")).json()["results"][0]["kind"].clone()
}

#[test]
fn the_type_sanitizer_goes_on_gives_one_finding_per_site_and_honours_suppressions() {
    let space = puzzle("aliasing.c", 2);
    let lines = |out: &str| {
        let findings = space.findings(out);
        assert!(
            findings.iter().all(|finding| finding["confirmed"] == true && finding["sanitizer"] == "type")
        );
        let mut lines: Vec<_> =
            findings.iter().map(|finding| finding["frames"][0]["line"].as_u64().unwrap()).collect();
        lines.sort_unstable();
        lines
    };
    let sites = ["// FIRST", "// SECOND"].map(|marker| line_of("puzzles/aliasing.c", marker));
    space.asiago(&fuzz("out", 5_000, "--sanitizers type")).exits(1);
    assert_eq!(lines("out"), sites);

    space.write("tysan.supp", "type-aliasing-violation:^as_int$\n");
    let options = [("TYSAN_OPTIONS", "suppressions=tysan.supp")];
    space.asiago_with(&options, &fuzz("quiet", 5_000, "--sanitizers type")).exits(1);
    assert_eq!(lines("quiet"), sites[1..]);

    let targets = space.asiago("targets puzzle --sanitizers type --json").exits(0).json();
    assert!(targets["targets"].as_array().unwrap().iter().any(|target| target["line"] == sites[0]));

    // A build without `-O` is checked as clang checks it, and one that allows aliasing is not.
    space.build("puzzles/aliasing.c", "plain", "-fsanitize=fuzzer");
    assert_eq!(replayed(&space, "plain", "tt", "type"), "type-aliasing-violation");
    space.build("puzzles/aliasing.c", "free", "-fsanitize=fuzzer -O1 -fno-strict-aliasing");
    assert_eq!(replayed(&space, "free", "tt", "type"), Value::Null);
}

#[test]
fn the_build_chooses_among_the_checks_for_undefined_behaviour() {
    let space = puzzle("choices.c", 2);
    let kinds = |program| ["sx", "wx", "cx"].map(|input| replayed(&space, program, input, "undefined"));
    assert_eq!(kinds("puzzle"), ["invalid-shift-exponent".into(), Value::Null, Value::Null]);
    let flags = "-O1 -fsanitize=fuzzer,unsigned-integer-overflow,implicit-conversion -fno-sanitize=shift";
    space.build("puzzles/choices.c", "chosen", flags);
    let chosen = ["unsigned-integer-overflow", "implicit-signed-integer-truncation"];
    assert_eq!(kinds("chosen"), [Value::Null, chosen[0].into(), chosen[1].into()]);
    space.asiago("fuzz chosen --seed 1 --runs 20000 --sanitizers undefined").exits(1);
    let findings = space.findings("asiago-out");
    assert!(
        chosen.iter().all(|&kind| findings.iter().any(|one| one["kind"] == kind && one["confirmed"] == true))
    );
}

#[test]
fn the_loss_of_taint_is_a_note() {
    let space = puzzle("untaintable.c", 4);
    space.asiago(&fuzz("out", 50_000, "")).exits(0).says("goes on without taint");
    assert_eq!(space.status("out")["execs"], 50_000);
}
