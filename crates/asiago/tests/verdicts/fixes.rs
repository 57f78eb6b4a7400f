//! "Fixed" is earned, and a run that could not judge is not a clean one.

use super::*;

const SEEDS: &[&[u8]] = &[b"B\xffX", b"T\x66."];

fn found(seeds: &[&[u8]]) -> Workspace {
    let space = harness("fixes.c", "-DEDIT=0", seeds);
    space.asiago(&format!("fuzz program -i seeds -o out --runs {} {STEADY}", seeds.len() + 1)).exits(1);
    space
}

/// The `state` and `unjudged` of each finding in a replay.
fn replayed(space: &Workspace, env: &[(&str, &str)], options: &str, exit: i32) -> Vec<String> {
    let replay = space.asiago_with(env, &format!("replay program out --json {options}")).exits(exit).json();
    let verdict =
        |one: &Value| format!("{} {}", text(&one["state"]), one["unjudged"].as_str().unwrap_or("-"));
    replay["findings"].as_array().unwrap().iter().map(verdict).collect()
}

#[test]
fn a_fix_that_only_turns_the_stored_input_away_leaves_the_finding_open() {
    let space = found(SEEDS);
    build(&space, "fixes.c", "-DEDIT=GUARD");
    assert_eq!(replayed(&space, &[], "", 1), ["open -", "open -"]);
    space.asiago(&format!("fuzz program -o out --runs 1 {STEADY}")).exits(1);
    let input = |marker| std::fs::read(text(&finding_at(&space, "out", "fixes.c", marker)["input"])).unwrap();
    assert!(input("field")[1] < 128);
    assert_eq!(input("index")[1], 100);

    build(&space, "fixes.c", "-DEDIT=MEND");
    assert_eq!(replayed(&space, &[], "", 0), ["fixed -", "fixed -"]);
}

#[test]
fn a_bug_behind_a_new_one_is_not_fixed() {
    let space = found(&SEEDS[..1]);
    build(&space, "fixes.c", "-DEDIT=EARLIER_BUG");
    assert_eq!(replayed(&space, &[], "--fail-on critical", 1), ["open another bug ends the run first"]);
}

#[test]
fn a_check_that_is_off_fixes_nothing_and_a_suppression_passes() {
    let space = found(&[b"L.."]);
    let off = [("ASAN_OPTIONS", "detect_leaks=0")];
    assert_eq!(replayed(&space, &off, "", 1), ["open the sanitizer options turn its check off"]);
    assert_eq!(replayed(&space, &[], "--sanitizers address", 1), ["open the leak sanitizer is not in use"]);

    space.write("leaks.supp", "leak:third_party\n");
    let suppressed = [("LSAN_OPTIONS", "suppressions=leaks.supp")];
    assert_eq!(replayed(&space, &suppressed, "", 0), ["open -"]);
    space.asiago_with(&suppressed, "replay program seeds").exits(0);
    space.asiago_with(&suppressed, &format!("fuzz program -o out --runs 1 {STEADY}")).exits(0);
    assert_eq!(space.findings("out")[0]["suppressed"], true);
    space.asiago_with(&suppressed, &format!("fuzz program -i seeds -o new --runs 2 {STEADY}")).exits(0);
    space.asiago_with(&suppressed, "replay program new").exits(0);
}

#[test]
fn a_program_that_ends_before_it_reads_the_input_fixes_nothing() {
    let space = Workspace::new();
    space.build("verdicts/tool.c", "program", "-w -O1");
    space.write("seeds/a", "Bxxxxxxxxxxxxxxxx");
    space.asiago(&format!("fuzz program -i seeds -o out --runs 2 {STEADY} -- @@")).exits(1);
    let verdicts = replayed(&space, &[("UNLICENSED", "1")], "-- @@", 1);
    assert!(verdicts[0].starts_with("open the program ended before it read the input"), "{verdicts:?}");
    assert!(verdicts[0].ends_with("no licence"), "{verdicts:?}");
}
