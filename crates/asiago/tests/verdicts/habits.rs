//! Arguments, custom mutators, chance and the sandbox change no verdict.

use super::*;

#[test]
fn an_argument_of_the_harness_is_not_taken_for_an_input() {
    let space = harness("habits.c", "", &[b"ABC"]);
    for (out, args) in [("word", "--mode strict"), ("file", "seeds/0 seeds")] {
        space.asiago(&format!("fuzz program -i seeds -o {out} --runs 2 {STEADY} -- {args}")).exits(1);
        assert_eq!(finding_at(&space, out, "habits.c", "end")["confirmed_by"], "stock");
    }
}

#[test]
fn a_custom_mutator_is_offered_the_size_that_libfuzzer_offers() {
    let space = harness("habits.c", "", &[&[b'x'; 5000]]);
    for (size, options) in [("4096", ""), ("5000", "-i seeds"), ("77", "--max-len 77")] {
        let fuzz = format!("fuzz program -o {size} --runs 500000 --stop-on-finding {STEADY} {options}");
        space.asiago_with(&[("EXPECTED_SIZE", size)], &fuzz).exits(1);
        finding_at(&space, size, "habits.c", "end");
    }
}

#[test]
fn a_crash_in_a_custom_mutator_gets_its_report() {
    let space = harness("habits.c", "", &[]);
    let line = line_of("verdicts/habits.c", "BUG mutator");
    space
        .asiago_with(&[("SPILL", "1")], &format!("fuzz program --runs 3000 --fail-on none {STEADY}"))
        .exits(0)
        .says("custom mutator failed (heap-buffer-overflow)")
        .says(&format!("habits.c:{line}"));
}

#[test]
fn an_error_that_depends_on_chance_fails_as_flaky() {
    let space = harness("habits.c", "", &[b"dice"]);
    let env = [("DICE", "1")];
    let fuzz = format!("fuzz program -i seeds -o out --runs 30000 {STEADY}");
    space.asiago_with(&env, &fuzz).exits(1);
    let analysis = &finding_at(&space, "out", "habits.c", "dice")["analysis"];
    assert!(analysis["reproduced"].as_u64().unwrap() < analysis["tried"].as_u64().unwrap(), "{analysis}");
    let replay = space.asiago_with(&env, "replay program out --json").exits(1).json();
    assert!(
        replay["findings"].as_array().unwrap().iter().all(|finding| finding["state"] == "open"),
        "{replay}"
    );
}

#[test]
fn an_error_that_depends_on_chance_is_not_lost_when_its_run_is_repeated() {
    let space = harness("habits.c", "", &[]);
    // About 40 of them fail. If each had to fail twice in a row, hardly one would.
    (0..10_000).for_each(|number| space.write(&format!("many/{number}"), format!("d{number}")));
    let replay = space.asiago_with(&[("DICE", "1")], "replay program many --json").exits(1).json();
    let results = replay["results"].as_array().unwrap();
    let failed = results.iter().filter(|result| result["kind"] == "heap-buffer-overflow").count();
    assert_eq!(replay["reset"], "snapshot");
    assert!(failed >= 8, "{failed}");
}

#[test]
fn an_error_that_depends_on_chance_is_not_lost_when_a_lazy_pass_sees_it_first() {
    let space = harness("habits.c", "", &[]);
    // Dozens of the first pass's runs fail. The checked variant makes too few to fail even once.
    let fuzz = format!("fuzz program -o out --sanitize lazy --runs 600 {STEADY}");
    space.asiago_with(&[("RARE", "1")], &fuzz).exits(1);
    assert_eq!(finding_at(&space, "out", "habits.c", "rare")["kind"], "SEGV");
}

#[test]
fn a_failure_that_a_denial_causes_is_unconfirmed_and_a_bug_behind_a_denial_is_not_lost() {
    let space = harness("habits.c", "", &[b"log!"]);
    space.write("log", "");
    let log = space.path("log");
    let asiago = |args: &str| space.asiago_with(&[("LOG", log.to_str().unwrap())], args);
    asiago(&format!("fuzz program -i seeds -o out --runs 2 {STEADY}")).exits(0).says("1 unconfirmed");
    assert!(text(&space.findings("out")[0]["unjudged"]).contains("sandbox"));
    asiago("replay program out").exits(0);

    space.write("seeds/1", "log?");
    asiago(&format!("fuzz program -i seeds -o out --runs 3 {STEADY}")).exits(1);
    finding_at(&space, "out", "habits.c", "behind");
}

#[test]
fn a_report_that_breaks_off_still_fails_reproduce() {
    let space = harness("wild_jump.c", "", &[]);
    space.write("input", "J");
    space.asiago("reproduce program input").exits(1).says("SEGV");
}
