//! Ids across edits, fixed findings, and what fails CI.

use std::fs;

use super::*;

const SEEDS: &[&[u8]] = &[b"!L\x12", b"!M\x12", b"!Az"];

/// Moves every line, and mends the first bug.
fn fix_first(text: String) -> String {
    format!("// A new line.\n{}", text.replace("(letter == 'L') sink", "(letter == 'L' && index < 16) sink"))
}

fn ids(space: &Workspace) -> [String; 3] {
    ["first", "second", "add"].map(|marker| text(&finding_at(space, marker)["id"]).into())
}

#[track_caller]
fn assert_states(space: &Workspace, ids: &[String; 3], states: [&str; 3]) {
    let findings = space.findings("out");
    let state = |id: &String| text(&findings.iter().find(|finding| finding["id"] == **id).unwrap()["state"]);
    assert_eq!((ids.each_ref().map(state), findings.len()), (states, 3), "{findings:#?}");
}

#[test]
fn a_resume_marks_findings_fixed_or_still_open() {
    let space = with_seeds(SEEDS);
    run_seeds(&space, "").exits(1);
    let ids = ids(&space);

    rebuild(&space, "records.c", fix_first);
    let replay = space.asiago("replay records out --timeout 20s").exits(1).stdout;
    let resume = run_seeds(&space, "").exits(1).stdout;
    for line in [format!("fixed: finding {}", ids[0]), format!("still open: finding {}", ids[1])] {
        assert!(replay.contains(&line) && resume.contains(&line), "{line} in {replay} and {resume}");
    }
    assert_states(&space, &ids, ["fixed", "open", "open"]);
    space.write("accepted", format!("# Known.\n{}\n{} it may wrap\n", ids[1], ids[2]));
    run_seeds(&space, "--accept accepted").exits(0).says("2 of them tolerated, 1 fixed");

    // A new campaign on the edited source gives the same ids.
    space.asiago("fuzz records -i seeds -o new --runs 4 --timeout 20s --accept accepted").exits(0);
    assert_eq!(space.findings("new").len(), 2);

    rebuild(&space, "records.c", |text| text);
    space.asiago("replay records out --timeout 20s --accept accepted").exits(1);
    assert!(run_seeds(&space, "--accept accepted").exits(1).stdout.contains("open again"));
    assert_states(&space, &ids, ["open", "open", "open"]);
}

#[test]
fn without_the_source_a_resume_still_knows_its_findings() {
    let space = with_seeds(SEEDS);
    fs::remove_file(space.path("records.c")).unwrap();
    run_seeds(&space, "").exits(1);
    let ids = ids(&space);

    rebuild(&space, "records.c", fix_first);
    fs::remove_file(space.path("records.c")).unwrap();
    run_seeds(&space, "").exits(1);
    assert_states(&space, &ids, ["fixed", "open", "open"]);

    rebuild(&space, "records.c", |text| text);
    fs::remove_file(space.path("records.c")).unwrap();
    run_seeds(&space, "").exits(1);
    assert_states(&space, &ids, ["open", "open", "open"]);
}

#[test]
fn only_the_chosen_kinds_fail() {
    let space = with_seeds(&[b"!Az"]);
    run_seeds(&space, "--fail-on high --stop-on-finding").exits(0).says("at the limit on runs");
    space.write("both", b"!Az!L\x12");
    space.write("accepted", "undefined records.c");
    for (options, exit) in [
        ("out", 1),
        ("out --fail-on address,leak", 0),
        ("out --fail-on signed-integer-overflow", 1),
        ("out --accept accepted", 0),
        ("out both --accept accepted", 1),
        ("both --fail-on critical", 0),
        ("both --fail-on high", 1),
    ] {
        space.asiago(&format!("replay records {options} --timeout 20s")).exits(exit);
    }
    space.write("accepted", "\nsigned-overflow");
    space.asiago("replay records out --accept accepted").exits(2).says("accepted:2");
    space.asiago("replay records out --fail-on heap-overflow").exits(2).says("is not a severity");
}
