//! Grouping loses nothing, and shows what belongs together.

use super::*;

#[test]
fn a_finding_is_as_grave_as_its_gravest_way_and_fixed_only_when_all_are() {
    let space = harness("ways.c", "", &[b"H", b"NAMEaaaaaaaaaaaa"]);
    let fuzz = format!("fuzz program -i seeds -o out --runs 3 {STEADY}");
    space.asiago(&format!("{fuzz} --fail-on critical")).exits(1);
    let states = || {
        let finding = &space.findings("out")[0];
        let state = |way: &Value| format!("{} {}", text(&way["severity"]), text(&way["state"]));
        let ways: Vec<_> = finding["ways"].as_array().unwrap().iter().map(state).collect();
        format!("{}: {}", state(finding), ways.join(", "))
    };
    assert_eq!(states(), "critical open: high open, critical open");
    assert!(text(&finding_at(&space, "out", "ways.c", "copy")["message"]).starts_with("WRITE"));

    build(&space, "ways.c", "-DFIX_READ");
    space.asiago("replay program out --fail-on critical").exits(1);

    build(&space, "ways.c", "-DFIX_WRITE");
    space.asiago(&format!("{fuzz} --fail-on critical")).exits(0);
    assert_eq!(states(), "high open: high open, critical fixed");

    build(&space, "ways.c", "-DFIX_READ -DFIX_WRITE");
    space.asiago(&fuzz).exits(0);
    assert_eq!(states(), "high fixed: high fixed, critical fixed");
}

#[test]
fn findings_that_overrun_one_object_are_listed_together() {
    let space = harness("ways.c", "", &[b"P1", b"H", b"P2"]);
    space.asiago(&format!("fuzz program -i seeds -o out --runs 4 {STEADY}")).exits(1);
    let [first, second, other] =
        ["first", "second", "copy"].map(|marker| finding_at(&space, "out", "ways.c", marker));
    assert_eq!(
        [&first["cause"], &second["cause"], &other["cause"]],
        [&first["id"], &first["id"], &Value::Null]
    );
    let list = space.asiago("findings out").exits(0).stdout;
    assert_eq!(list.lines().filter(|line| line.starts_with("finding ")).count(), 2, "{list}");
    assert!(
        list.contains("1 more finding at the end of the block from") && list.contains(text(&second["id"]))
    );
}
