//! Whole campaigns: searching, stopping, resuming.

mod common;

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use common::{ASIAGO, Workspace, line_of, run, source};

/// A time-out that no loaded machine reaches by accident.
const STEADY: &str = "--seed 1 --timeout 20s";

fn harness(name: &str) -> Workspace {
    let space = Workspace::new();
    space.build(&format!("campaign/{name}"), "program", "-fsanitize=fuzzer -O1");
    space
}

/// The sorted kinds of the findings in `out`, all of which must be confirmed.
fn kinds(space: &Workspace) -> Vec<String> {
    let findings = space.findings("out");
    assert!(findings.iter().all(|finding| finding["confirmed"] == true), "{findings:#?}");
    let mut kinds: Vec<String> =
        findings.iter().map(|finding| finding["kind"].as_str().unwrap().into()).collect();
    kinds.sort();
    kinds
}

#[test]
fn sources_and_no_seeds_give_a_finding_with_file_and_line() {
    let space = Workspace::new();
    fs::copy(source("campaign/two_bugs.c"), space.path("two_bugs.c")).unwrap();
    let run = space.asiago(&format!("fuzz two_bugs.c --runs 200000 --stop-on-finding {STEADY}"));
    let run = run.exits(1).says("stopped at a finding").says("next: asiago findings asiago-out");
    let findings = space.findings("asiago-out");
    assert_eq!(findings.len(), 1);
    let id = findings[0]["id"].as_str().unwrap();
    for text in [
        format!("finding {id}: {} in LLVMFuzzerTestOneInput at ", findings[0]["kind"].as_str().unwrap()),
        format!("two_bugs.c:{}", findings[0]["frames"][0]["line"]),
        format!("asiago-out/findings/{id}/input"),
        format!("asiago-out/findings/{id}/report.txt"),
    ] {
        assert!(run.stdout.contains(&text), "{text} in {}", run.transcript());
    }
    assert!(space.status("asiago-out")["execs"].as_u64().unwrap() < 200_000);
}

#[test]
fn the_search_goes_on_after_a_finding_and_a_resume_repeats_none() {
    let space = harness("two_bugs.c");
    let fuzz = format!("fuzz program -o out --runs 50000 {STEADY}");
    space.asiago(&fuzz).exits(1);
    assert_eq!(kinds(&space), ["heap-buffer-overflow", "heap-use-after-free"]);
    let (findings, status) = (space.findings("out"), space.status("out"));
    assert_eq!(status["execs"], 50_000);

    assert_eq!(space.asiago(&fuzz).exits(1).says("resuming").stdout, "");
    assert_eq!(space.findings("out"), findings);
    let resumed = space.status("out");
    assert_eq!(resumed["execs"], 100_000);
    assert!(resumed["elapsed_s"].as_f64() > status["elapsed_s"].as_f64());
}

#[test]
fn bugs_that_every_input_meets_hide_nothing() {
    let space = harness("behind.cc");
    space.asiago(&format!("fuzz program -o out --runs 30000 {STEADY}")).exits(1);
    assert_eq!(kinds(&space), ["SEGV", "alloc-dealloc-mismatch", "memory-leak", "signed-integer-overflow"]);
}

#[test]
fn an_endless_loop_is_one_finding_and_the_search_gets_past_it() {
    let space = harness("hang.c");
    space.asiago("fuzz program -o out --runs 30000 --seed 1 --timeout 500ms").exits(1);
    assert_eq!(kinds(&space), ["abort", "timeout"]);
    let hang = space.findings("out").into_iter().find(|finding| finding["kind"] == "timeout").unwrap();
    assert!(
        hang["frames"].as_array().unwrap().iter().take(2).any(|frame| frame["function"] == "spin"),
        "{hang}"
    );
}

#[test]
fn a_run_that_only_copies_is_cut_short_too() {
    let space = harness("copying.c");
    space.write("logs/log", "");
    let fuzz =
        format!("fuzz program --runs 200 --sanitizers address --without taint --allow-write logs {STEADY}");
    space.asiago_with(&[("LOG", space.path("logs/log").to_str().unwrap())], &fuzz).exits(0);
    let log = fs::read_to_string(space.path("logs/log")).unwrap();
    assert!(log.matches('S').count() > 4 * log.matches('E').count().max(10), "{log}");
}

#[test]
fn the_seeds_run_before_the_variants_of_the_search_are_derived() {
    let space = harness("token.c");
    let derived = |runs: u32| {
        let fuzz = format!("fuzz program --runs {runs} --sanitizers address {STEADY}");
        space.asiago_with(&[("ASIAGO_CACHE", space.path("cache").to_str().unwrap())], &fuzz).exits(0);
        let listed = run(space.command("find").arg("cache")).exits(0).stdout;
        ["/min-shadow-", "/trace-", "/taint-"].map(|variant| listed.contains(variant))
    };
    assert_eq!(derived(1), [true, false, false]);
    assert_eq!(derived(100), [true, true, true]);
}

#[test]
fn a_program_with_main_reads_a_file_or_standard_input() {
    let space = Workspace::new();
    space.build("campaign/reader.c", "reader", "-O1");
    space.write("seeds/nested/one", "WHEY0");
    for (out, args) in [("file", "-- --input=@@"), ("stdin", "")] {
        space
            .asiago(&format!("fuzz reader -i seeds -o {out} --runs 20000 --stop-on-finding {STEADY} {args}"))
            .exits(1);
        let finding = &space.findings(out)[0];
        assert_eq!(finding["frames"][0]["function"], "main");
        assert_eq!(finding["frames"][0]["line"], line_of("campaign/reader.c", "BUG index"));
        space.asiago(&format!("replay reader {out} --timeout 20s {args}")).exits(1);
        space.asiago(&format!("replay reader {out}/corpus --timeout 20s {args}")).exits(0);
    }
}

#[test]
fn a_dictionary_is_used_despite_a_bad_line() {
    let space = harness("token.c");
    space.write("words", "# cheeses\nunquoted\nsheep=\"peco\\x72ino\"\n");
    let fuzz = format!("fuzz program --runs 20000 --stop-on-finding {STEADY}");
    space.asiago(&format!("{fuzz} -o without")).exits(0);
    space.asiago(&format!("{fuzz} -o with --dict words")).exits(1).says("words: line 2 is skipped");
}

#[test]
fn a_bug_that_the_warm_up_hides_is_found_cold() {
    let space = harness("lazy.c");
    space.asiago(&format!("fuzz program -o out --runs 20000 --stop-on-finding --no-net {STEADY}")).exits(1);
    assert_eq!(space.findings("out")[0]["frames"][0]["line"], line_of("campaign/lazy.c", "BUG cold"));
}

#[test]
fn one_seed_gives_one_corpus() {
    for name in ["parser.c", "hang.c"] {
        let space = harness(name);
        let corpus = |out: &str, seed: u32| {
            space.asiago(&format!("fuzz program -o {out} --runs 10000 --seed {seed} --timeout 500ms"));
            assert_eq!(space.status(out)["execs"], 10_000);
            space.list(&format!("{out}/corpus"))
        };
        let first = corpus("a", 1);
        assert_eq!(first, corpus("b", 1), "{name}");
        if name == "parser.c" {
            assert!(first.len() > 10);
            assert_ne!(first, corpus("c", 2));
        }
    }
}

#[test]
fn a_resume_tries_other_inputs_and_a_recording_shows_them() {
    let space = harness("stateful.c");
    let recording = |folder: &str| {
        space
            .asiago(&format!("fuzz program -o out --runs 900 --record {folder} --record-count 50 {STEADY}"))
            .exits(0);
        let read = |name: &String| fs::read(space.path(folder).join(name)).unwrap();
        space.list(folder).iter().map(read).collect::<Vec<_>>()
    };
    let (first, second) = (recording("first"), recording("second"));
    assert_eq!((first.len(), second.len()), (50, 50));
    assert_ne!(first, second);
}

#[test]
fn a_stored_input_that_now_crashes_becomes_a_finding() {
    let space = harness("parser.c");
    space.write("seeds/deep", "((((");
    space.asiago(&format!("fuzz program -i seeds -o out --runs 2 {STEADY}")).exits(0);
    let corpus = space.list("out/corpus");
    space.build("campaign/parser.c", "program", "-fsanitize=fuzzer -O1 -DBROKEN");
    space.asiago(&format!("fuzz program -o out --runs 2 {STEADY}")).exits(1);
    assert_eq!(space.findings("out")[0]["frames"][0]["line"], line_of("campaign/parser.c", "BUG nesting"));
    assert_eq!(space.list("out/corpus"), corpus);
}

#[test]
fn seeds_of_any_size_go_through_every_command() {
    let space = harness("parser.c");
    for size in [0, (1 << 20) + 1, 16 << 20] {
        space.write(&format!("seeds/{size}"), vec![b'7'; size]);
    }
    space.asiago(&format!("fuzz program -i seeds -o out --runs 20 {STEADY}")).exits(0);
    space.asiago("replay program seeds --timeout 20s").exits(0).says("0 of 3 inputs failed");
    space.asiago("targets program -i seeds").exits(0);

    space.asiago(&format!("fuzz program -i seeds -o short --runs 2000 --max-len 9 {STEADY}")).exits(0);
    for name in space.list("short/corpus") {
        assert!(fs::metadata(space.path("short/corpus").join(name)).unwrap().len() <= 9);
    }
}

#[test]
fn the_clock_ends_a_campaign() {
    let space = harness("parser.c");
    space.asiago(&format!("fuzz program -o out --time 200ms {STEADY}")).exits(0).says("at the time limit");
}

/// Ends with the test, whatever becomes of that.
struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_running_campaign_can_be_read_but_not_joined_and_a_signal_ends_it() {
    let space = harness("parser.c");
    for signal in ["KILL", "INT", "TERM"] {
        let mut fuzz = space.command(ASIAGO);
        fuzz.args("fuzz program -o out --timeout 20s".split(' ')).stderr(Stdio::piped());
        let mut fuzz = Background(fuzz.spawn().unwrap());
        let mut stderr = BufReader::new(fuzz.0.stderr.take().unwrap());
        assert!(stderr.by_ref().lines().any(|line| line.unwrap().starts_with("fuzzing program")));

        space.asiago("fuzz program -o out --runs 1").exits(2).says("in use by another");
        assert_eq!(space.status("out")["program"], "program");
        assert!(space.findings("out").is_empty());

        common::run(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", fuzz.0.id())])).exits(0);
        let code = fuzz.0.wait().unwrap().code();
        if signal != "KILL" {
            assert_eq!(code, Some(0));
            assert!(stderr.lines().any(|line| line.unwrap().starts_with("stopped on request")));
        }
    }
    assert_eq!(space.status("out")["starts"], 3);
}
