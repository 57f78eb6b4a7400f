//! The reset and the warm-up hide nothing that libFuzzer finds.

use std::fs;

use super::common::run;
use super::*;

#[test]
fn bugs_that_take_several_inputs_are_found_with_short_sequences() {
    let space = harness("state.c", "", &[]);
    for (habit, kind, most) in [
        ("stale", "heap-use-after-free", 1),
        ("sized", "heap-buffer-overflow", 1),
        ("chance", "heap-buffer-overflow", 64),
        ("session", "abort", 1),
    ] {
        let asiago = |args: &str| space.asiago_with(&[("HABIT", habit)], args);
        asiago(&format!("fuzz program -o {habit} --runs 2000000 --stop-on-finding {STEADY}")).exits(1);
        let finding = finding_at(&space, habit, "state.c", habit);
        assert_eq!((text(&finding["kind"]), text(&finding["confirmed_by"])), (kind, "stock"));
        let earlier = finding["earlier"].as_array().unwrap();
        assert!((1..=most).contains(&earlier.len()), "{finding:#}");

        let input = text(&finding["input"]);
        asiago(&format!("replay program {habit}")).exits(1);
        asiago(&format!("replay program {input}")).exits(1);
        asiago(&format!("replay program {habit}/findings")).exits(1);
        asiago(&format!("reproduce program {input}")).exits(1).says("SUMMARY: AddressSanitizer");
        fs::copy(input, space.path("alone")).unwrap();
        asiago("replay program alone").exits(0);
    }
}

#[test]
fn a_chosen_reset_is_the_only_one_and_none_confirms_its_sequences() {
    let space = Workspace::new();
    space.build("campaign/stateful.c", "program", "-fsanitize=fuzzer -O1");
    space.asiago(&format!("fuzz program -o snapshot --reset snapshot --runs 20000 {STEADY}")).exits(0);
    space.asiago(&format!("fuzz program -o none --reset none --runs 1000 {STEADY}")).exits(1);
    assert_eq!(space.findings("none")[0]["earlier"].as_array().unwrap().len(), 99);
}

#[test]
fn a_bundle_runs_its_files_in_one_process() {
    let space = harness("state.c", "", &[b"E", b"x"]);
    space.asiago("bundle program -o bundle").exits(0);
    let bundle =
        |args: &str| run(space.command("bundle/program").env("HABIT", "stale").args(args.split(' ')));
    bundle("seeds/1 seeds/0").exits(0);
    bundle("seeds/0 seeds/1").exits(1).says("heap-use-after-free");
    bundle("-runs=2000000 -seed=1 -exact_artifact_path=crash").exits(1);
    bundle("crash").exits(0);
    bundle("crash.earlier/1 crash").exits(1).says("heap-use-after-free");
}

#[test]
fn the_warm_up_hides_no_bug_of_the_first_call() {
    let space = harness("lazy.c", "", &[]);
    for habit in ["bytes", "word"] {
        let fuzz = format!("fuzz program -o {habit} --runs 2000000 --stop-on-finding {STEADY}");
        space.asiago_with(&[("HABIT", habit)], &fuzz).exits(1);
        assert_eq!(finding_at(&space, habit, "lazy.c", habit)["earlier"], Value::Null);
    }
}

#[test]
fn the_search_goes_on_after_the_warm_up_is_dropped() {
    let space = harness("lazy.c", "", &[]);
    space.asiago_with(&[("HABIT", "later")], &format!("fuzz program -o out --runs 8000 {STEADY}")).exits(1);
    finding_at(&space, "out", "lazy.c", "later");
    let read = |name: &String| fs::read(space.path("out/corpus").join(name)).unwrap();
    assert!(space.list("out/corpus").iter().map(read).any(|input| input.starts_with(b"abcd")));
}
