//! A puzzle for each kind of margin and each way of shrinking one, and the report's list of the closest checks.

use std::fs;

use serde_json::{Value, json};

use super::common::{Run, Workspace, line_of};
use super::{fuzz, puzzle};

fn solve(space: &Workspace, name: &str, out: &str, runs: u64, flags: &str) -> Run {
    let flags = format!("--sanitizers address --memory-limit 1M {flags}");
    space.asiago_with(&[("PUZZLE", name)], &fuzz(out, runs, &flags))
}

#[track_caller]
fn assert_needs_guidance(space: &Workspace, name: &str, kind: &str, runs: u64) {
    solve(space, name, name, runs, "--stop-on-finding").exits(1);
    let finding = &space.findings(name)[0];
    assert_eq!((&finding["kind"], &finding["confirmed"]), (&kind.into(), &true.into()), "{name}");
    assert!(
        finding["frames"]
            .as_array()
            .unwrap()
            .iter()
            .any(|frame| { frame["function"] == if name == "depth" { "descend" } else { name } })
    );
    solve(space, name, &format!("{name}-off"), runs, "--without guidance").exits(0);
}

#[test]
fn values_to_which_many_bytes_add_a_little() {
    let space = puzzle("margins.c", 128);
    assert_needs_guidance(&space, "sum", "global-buffer-overflow", 30_000);
    assert_needs_guidance(&space, "climb", "global-buffer-overflow", 100_000);
}

#[test]
fn sizes_lengths_and_depths() {
    let space = puzzle("margins.c", 128);
    assert_needs_guidance(&space, "size", "out-of-memory", 50_000);
    assert_needs_guidance(&space, "heap", "out-of-memory", 50_000);
    assert_needs_guidance(&space, "length", "heap-buffer-overflow", 50_000);
    assert_needs_guidance(&space, "depth", "stack-overflow", 30_000);
}

#[test]
fn the_steps_toward_a_use_after_free() {
    let space = puzzle("margins.c", 128);
    solve(&space, "lifetime", "on", 800_000, "--stop-on-finding").exits(1);
    assert_eq!(space.findings("on")[0]["kind"], "heap-use-after-free");
    solve(&space, "lifetime", "off", 800_000, "--without guidance").exits(0);
}

#[test]
fn a_piece_is_repeated_exactly_as_often_as_it_takes() {
    let space = puzzle("margins.c", 0);
    space.write("seeds/group", "ab;ab;");
    assert_needs_guidance(&space, "stretch", "global-buffer-overflow", 30_000);
}

#[test]
fn the_report_lists_the_closest_check_with_its_input() {
    let space = puzzle("margins.c", 128);
    let closest = |out: &str| {
        let coverage = fs::read(space.path(&format!("{out}/coverage.json"))).unwrap();
        serde_json::from_slice::<Value>(&coverage).unwrap()["closest"].take()
    };
    solve(&space, "guarded", "out", 20_000, "").exits(0);
    let first = closest("out")[0].take();
    assert_eq!(first["line"], line_of("puzzles/margins.c", "// guarded"));
    assert_eq!((&first["margin"], &first["bytes"]), (&json!(0), &json!([[17, 17]])));
    let input = format!("out/closest/{}", first["input"].as_str().unwrap());
    assert_eq!(fs::read(space.path(&input)).unwrap()[17], 199);
    space.asiago("report out").exits(0);
    let page = fs::read_to_string(space.path("out/report.html")).unwrap();
    assert!(page.contains("this write reached the last byte of its buffer, and byte 17 moves it"));

    // A resumed campaign knows it at once.
    solve(&space, "guarded", "out", 5_000, "").exits(0);
    assert_eq!(closest("out")[0], first);
    solve(&space, "guarded", "off", 5_000, "--without guidance").exits(0);
    assert_eq!(closest("off"), json!([]));
}
