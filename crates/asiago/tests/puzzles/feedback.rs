//! Progress that edges and classes of hit counts do not show.

use super::common::{Run, Workspace, line_of};
use super::work;

fn build(name: &str) -> Workspace {
    let space = Workspace::new();
    space.build(&format!("puzzles/{name}"), "puzzle", "-fsanitize=fuzzer -O1");
    space
}

/// `puzzle` chooses among those of one program, and names the output folder together with the flags.
fn fuzz(space: &Workspace, puzzle: &str, runs: u64, flags: &str) -> (Run, String) {
    let out = format!("{puzzle}{}", flags.replace(' ', ""));
    let command =
        format!("fuzz puzzle -o {out} --seed 1 --timeout 20s --stop-on-finding --runs {runs} {flags}");
    (space.asiago_with(&[("PUZZLE", puzzle)], &command), out)
}

#[track_caller]
fn assert_solves(space: &Workspace, name: &str, puzzle: &str, runs: u64, flags: &str) -> String {
    let (run, out) = fuzz(space, puzzle, runs, flags);
    run.exits(1);
    let finding = &space.findings(&out)[0];
    assert_eq!((&finding["kind"], &finding["confirmed"]), (&"abort".into(), &true.into()));
    assert_eq!(finding["frames"][0]["line"], line_of(&format!("puzzles/{name}"), "// BUG"));
    out
}

#[track_caller]
fn assert_needs(puzzle: &str, runs: u64, part: &str) {
    let space = build("blind_spots.c");
    assert_solves(&space, "blind_spots.c", puzzle, runs, "");
    fuzz(&space, puzzle, runs, &format!("--without {part}")).0.exits(0);
}

#[test]
fn keywords_that_one_helper_matches() {
    let space = build("blind_spots.c");
    for puzzle in ["keywords", "keyword_list", "spelt_keywords"] {
        assert_solves(&space, "blind_spots.c", puzzle, 200_000, "");
    }
}

#[test]
fn a_keyword_s_letters_are_tried_as_soon_as_each_is_reached() {
    let space = build("blind_spots.c");
    let status = space.status(&assert_solves(&space, "blind_spots.c", "letters", 20_000, ""));
    let fresh = status["stages"].as_array().unwrap().iter().find(|stage| stage["name"] == "fresh");
    assert!(fresh.unwrap()["finds"].as_u64() >= Some(10), "{status}");
}

#[test]
fn comparisons_that_are_called_through_pointers() {
    assert_solves(&build("blind_spots.c"), "blind_spots.c", "pointers", 100_000, "");
}

#[test]
fn calls_in_an_order_that_only_their_sites_show() {
    assert_needs("call_order", 300_000, "dynamic-cfg");
}

#[test]
fn operands_that_branches_have_put_together() {
    assert_needs("flags", 100_000, "taint");
    assert_needs("tally", 300_000, "taint");
}

#[test]
fn progress_within_a_class_of_hit_counts() {
    assert_needs("prefix", 400_000, "taint");
}

#[test]
fn fields_from_both_ends_of_the_input() {
    assert_solves(&build("provider.cc"), "provider.cc", "provider", 500_000, "");
}

#[test]
fn the_harness_s_own_counters_guide_the_search_and_a_merge() {
    let space = build("blind_spots.c");
    for flags in ["", "--without data-coverage"] {
        assert_solves(&space, "blind_spots.c", "extra_counters", 400_000, flags);
    }
    for (name, input) in [("a", b"------"), ("b", b"\x05-----"), ("c", b"\x05\x2a----"), ("d", b"++++++")] {
        space.write(&format!("inputs/{name}"), input);
    }
    for reset in ["snapshot", "fork", "none"] {
        let merge =
            format!("merge puzzle inputs -o {reset} --hit-counts --reset {reset} --metadata min-shadow");
        space.asiago_with(&[("PUZZLE", "extra_counters")], &merge).exits(0);
        assert_eq!(space.list(reset).len(), 3, "{reset}");
    }
}

#[test]
fn the_states_of_an_automaton() {
    assert_needs("automaton", 600_000, "data-coverage");
}

#[test]
fn tables_do_not_flood_the_corpus() {
    let space = build("blind_spots.c");
    let corpus = |puzzle: &str, flags: &str| {
        let (run, out) = fuzz(&space, puzzle, 30_000, flags);
        run.exits(0);
        space.list(&format!("{out}/corpus"))
    };
    assert_eq!(corpus("checksum", ""), corpus("checksum", "--without data-coverage"));
    let (with, without) =
        (corpus("many_states", "").len(), corpus("many_states", "--without data-coverage").len());
    assert!(without < 20 && (40..100).contains(&with), "{with} and {without} entries for 1,024 states");
}

#[test]
fn blocks_of_a_language_within_each_other() {
    let space = build("nesting.c");
    let blocks = [
        "print sleep",
        "if ready then print end if",
        "while busy do print done again",
        "try hard print catch all",
        "with lock held print let go",
    ];
    blocks.iter().enumerate().for_each(|(index, text)| space.write(&format!("seeds/{index}"), text));
    assert_solves(&space, "nesting.c", "nesting", 400_000, "-i seeds");
    fuzz(&space, "nesting", 400_000, "-i seeds --without structure").0.exits(0);
}

#[test]
fn a_binary_format_is_not_taken_for_text() {
    let space = super::puzzle("decoys.c", 8);
    space.asiago(&super::fuzz("out", 20_000, "")).exits(0);
    let status = space.status("out");
    assert!(status["corpus"].as_u64() > Some(20), "{status}");
    assert_eq!(work(&status, |name| name == "text"), 0);
}
