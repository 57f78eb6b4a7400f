//! What a finding tells.

use std::fs;

use serde_json::json;

use super::*;

#[test]
fn a_finding_is_minimized_and_explained() {
    let original = b"some text !L\x12 and more of it";
    let space = with_seeds(&[original, b"!R.", b"!F\x10"]);
    run_seeds(&space, "").exits(1);

    let overflow = finding_at(&space, "first");
    assert_eq!(fs::read(text(&overflow["input"])).unwrap(), b"!L\x12");
    assert_eq!(fs::read(text(&overflow["original"])).unwrap(), original);
    let analysis = &overflow["analysis"];
    assert_eq!((&analysis["driving"], &analysis["needed"]), (&json!([[2, 2]]), &json!([[0, 2]])));
    assert_eq!((&analysis["reproduced"], &overflow["severity"]), (&analysis["tried"], &json!("high")));

    assert_eq!(finding_at(&space, "far")["analysis"]["driving"], json!([[2, 2]]));

    let reuse = finding_at(&space, "reuse");
    assert_eq!(reuse["severity"], "critical");
    assert_eq!(reuse["allocated"][0]["line"], line_of(RECORDS, "the allocation"));
    assert_eq!(reuse["freed"][0]["line"], line_of(RECORDS, "the free"));

    let shown = space.asiago(&format!("findings out {}", &text(&overflow["id"])[..6])).exits(0).stdout;
    for part in ["sink = table[index]; // BUG first", "Allocated", "21 4c 12", "-- -- ^^", "--gdb"] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    space.asiago("findings out nothing").exits(2).says("there is no finding");

    let place = format!("records.c:{}", overflow["frames"][0]["line"]);
    run(&mut shell(&space, text(&overflow["reproduce"]))).exits(1).says("heap-buffer-overflow").says(&place);
    let session = run(&mut shell(&space, &format!("echo backtrace | {}", text(&overflow["debug"]))));
    assert!(
        session.stdout.contains("SIGABRT") && session.stdout.contains(&place),
        "{}",
        session.transcript()
    );
    space.asiago("reproduce records records.c").exits(0).says("reported nothing");
}

#[test]
fn one_bug_that_two_sanitizers_see_is_one_finding() {
    let at_once = with_seeds(&[b"!T\x08"]);
    run_seeds(&at_once, "").exits(1);
    let finding = finding_at(&at_once, "tally");
    assert_eq!(finding["kind"], "global-buffer-overflow");
    assert_eq!(finding["also"][0]["kind"], "out-of-bounds-index");

    let in_turn = with_seeds(&[b"!T\x08"]);
    run_seeds(&in_turn, "--sanitizers undefined").exits(1);
    let lesser = finding_at(&in_turn, "tally");
    in_turn.write("accepted", text(&lesser["id"]));
    run_seeds(&in_turn, "--accept accepted --no-reuse").exits(1);
    assert_eq!(finding_at(&in_turn, "tally")["id"], finding["id"]);
    let by_old_id = in_turn.asiago(&format!("findings out {} --json", text(&lesser["id"]))).exits(0).json();
    assert_eq!(by_old_id["id"], finding["id"]);
}

#[test]
fn a_call_on_null_and_the_fault_in_the_method_are_one_finding() {
    let space = Workspace::new();
    space.build("aftercare/method.cc", "method", "-O1 -fsanitize=fuzzer");
    space.write("seeds/odd", "1");
    space.asiago("fuzz method -i seeds -o out --runs 2 --timeout 20s").exits(1);
    let findings = space.findings("out");
    assert_eq!((findings.len(), &findings[0]["kind"]), (1, &json!("SEGV")), "{findings:#?}");
    assert_eq!(findings[0]["also"][0]["kind"], "null-pointer-use");
}

#[test]
fn a_flaky_finding_says_how_often_it_shows() {
    let space = with_seeds(&[b"!W."]);
    run_seeds(&space, "--work-dir . --allow-write .").exits(1);
    let analysis = finding_at(&space, "waver")["analysis"].clone();
    assert!(
        analysis["tried"] == 20 && (1..20).contains(&analysis["reproduced"].as_u64().unwrap()),
        "{analysis}"
    );
    assert!(space.asiago("findings out").exits(0).stdout.contains("of 20 runs"));
}
