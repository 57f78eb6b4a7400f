//! `--sanitizers thread` gives the verdicts of clang's TSan, and each race once.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use super::common::{run, source};
use super::*;

const PROGRAM: &str = "races.cc";

#[test]
fn races_and_correct_threads_get_the_verdict_of_plain_tsan() {
    let space = harness(PROGRAM, cases::FEW_CHECKS, &[]);
    let [racy, fine] = ["racy_", "fine_"].map(|prefix| cases::write(&space, PROGRAM, prefix, "seeds"));
    assert!(racy.len() >= 20 && fine.len() >= 20);
    let sources = [PROGRAM, "from_stdin.cc"].map(|name| source(&format!("verdicts/{name}")));
    let mut clang = space.command("clang++-22");
    run(clang.args(["-w", "-O1", "-fsanitize=thread", "-o", "plain"]).args(sources)).exits(0);
    for name in racy.iter().chain(&fine) {
        let input = fs::File::open(space.path("seeds").join(name)).unwrap();
        let plain =
            run(space.command("./plain").stdin(input).env("TSAN_OPTIONS", "symbolize=0:atexit_sleep_ms=0"));
        assert_eq!(plain.stderr.contains("data race"), racy.contains(name), "{}", plain.transcript());
    }

    let replay =
        space.asiago("replay program seeds --sanitizers thread --timeout 20s --json").exits(1).json();
    assert_eq!(cases::failing(&replay, "data-race"), BTreeSet::from_iter(racy.clone()));
}

#[test]
fn a_build_for_tsan_selects_it_and_a_race_is_found_minimized_reported_and_suppressed() {
    let space = harness("race.c", "-fsanitize=thread", &[b"rack and more"]);
    space.asiago(&format!("fuzz program -i seeds -o out --runs 1000 {STEADY}")).exits(1);
    assert_eq!(space.status("out")["sanitizers"], json!(["address", "leak", "undefined", "thread"]));
    let finding = the_race(&space);
    assert_eq!((text(&finding["sanitizer"]), text(&finding["confirmed_by"])), ("thread", "stock-thread"));
    let input = text(&finding["input"]);
    assert_eq!(fs::read(input).unwrap(), b"race");
    let shown = space.asiago(&format!("findings out {}", text(&finding["id"]))).exits(0).stdout;
    assert!(["Other access", "Allocated", "showed in 5 of 5"].iter().all(|it| shown.contains(it)), "{shown}");
    assert!(text(&finding["reproduce"]).ends_with("--sanitizers=thread"));
    space.asiago(&format!("reproduce program {input} --sanitizers=thread")).exits(1).says("Previous write");

    space.write("tsan.supp", "race:^count$\n");
    let replay = format!("replay program {input}");
    space.asiago(&replay).exits(1);
    space.asiago_with(&[("TSAN_OPTIONS", "suppressions=tsan.supp")], &replay).exits(0);
}

#[test]
fn a_race_that_shows_only_sometimes_is_open_until_it_is_gone() {
    let space = harness("race.c", "-fsanitize=thread", &[b"race"]);
    let asiago = |dice, args: &str| space.asiago_with(&[("DICE", dice)], args);
    asiago("64", &format!("fuzz program -i seeds -o out --sanitize always --runs 400 {STEADY}")).exits(1);
    the_race(&space);
    for _ in 0..2 {
        assert_eq!(asiago("64", "replay program out --json").exits(1).json()["findings"][0]["state"], "open");
    }
    assert_eq!(asiago("0", "replay program out --json").exits(0).json()["findings"][0]["state"], "fixed");
}

#[test]
fn inputs_that_hang_only_under_tsan_are_cut_short_and_hide_no_race() {
    let space = harness("stuck.c", "", &[b"w", b"-w", b"--w", b"race here"]);
    let fuzz = "fuzz program -i seeds -o out --sanitizers thread --seed 1 --runs 5 --timeout 1s";
    space.asiago(fuzz).exits(1).says("never end under TSan");
    let kinds: Vec<_> = space.findings("out").iter().map(|finding| finding["kind"].clone()).collect();
    assert_eq!(kinds, ["data-race"]);
}

#[test]
fn a_use_after_free_within_one_thread_is_no_race() {
    let space = harness("freed_alone.c", "", &[b"U"]);
    space
        .asiago(&format!("fuzz program -i seeds -o out --sanitizers thread --reset none --runs 2 {STEADY}"))
        .exits(1);
    let finding = finding_at(&space, "out", "freed_alone.c", "use");
    assert_eq!((text(&finding["kind"]), text(&finding["severity"])), ("heap-use-after-free", "critical"));
    assert_eq!(space.findings("out").len(), 1);
}

/// The only finding, which must have both accesses.
fn the_race(space: &Workspace) -> Value {
    let [finding] = &space.findings("out")[..] else { panic!("{:#?}", space.findings("out")) };
    let lines = ["frames", "other_access"].map(|stack| finding[stack][0]["line"].as_u64().unwrap());
    assert_eq!(lines, ["BUG main", "BUG thread"].map(|marker| line_of("verdicts/race.c", marker)));
    assert_eq!((text(&finding["kind"]), &finding["confirmed"]), ("data-race", &json!(true)));
    finding.clone()
}
