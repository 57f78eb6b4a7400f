//! `minimize` and `merge`.

use std::fs;

use super::*;

#[test]
fn minimizing_keeps_the_bug_and_not_just_the_crash() {
    let space = with_seeds(&[]);
    // Most cuts of the first record leave the second, which is another bug of the same kind.
    space.write("crash", [&[b'.'; 70_000][..], b"!Az!M\x12", &[b'.'; 9], b"!L\x12!L\x12"].concat());
    let run = space.asiago("minimize records crash -o small --timeout 20s").exits(0);
    assert!(run.stdout.contains(&format!("records.c:{}", line_of(RECORDS, "BUG second"))), "{}", run.stdout);
    assert_eq!(fs::read(space.path("small")).unwrap(), b"!M\x12");

    space.asiago("minimize records records.c -o none --timeout 20s").exits(2).says("shows no bug");
    assert!(!space.path("none").exists());
}

#[test]
fn merging_keeps_the_coverage_and_leaves_out_what_fails() {
    let large_hang = [&vec![b'.'; 2 << 20][..], b"!H."].concat();
    let space = with_seeds(&[
        b"text",
        b"more text",
        b"!L\x01",
        b"!M\x01",
        b"..!L\x02!M\x02",
        b"#abcdef",
        b"!R.",
        &large_hang,
    ]);
    let merged = space.asiago("merge records seeds -o few --timeout 500ms --json").exits(0).json();
    let kinds: Vec<_> =
        merged["left_out"].as_array().unwrap().iter().map(|left| text(&left["kind"])).collect();
    assert_eq!(kinds, ["heap-use-after-free", "timeout"]);
    let kept = space.list("few");
    assert!(kept.len() <= 3, "{merged}");

    let edges = |inputs: &str| {
        space.asiago(&format!("replay records {inputs} --json --timeout 20s")).exits(0).json()["edges_covered"].clone()
    };
    assert_eq!(edges("few"), edges("seeds/0 seeds/1 seeds/2 seeds/3 seeds/4 seeds/5"));

    space.write("more/new", b"!T\x01");
    space.asiago("merge records more seeds/0 -o few --timeout 20s").exits(0).says("added 1 of 2 inputs");
    assert_eq!(space.list("few").len(), kept.len() + 1);
}
