//! Chosen targets, as `asiago targets` resolves and explains them.

mod common;

use common::{Workspace, line_of, source};

fn decoys(flags: &str) -> Workspace {
    let space = Workspace::new();
    space.build("puzzles/decoys.c", "program", &format!("-fsanitize=fuzzer -O1 {flags}"));
    space
}

fn line(marker: &str) -> u64 {
    line_of("puzzles/decoys.c", marker)
}

/// The line and role of each target, without repeats.
fn listed(space: &Workspace, flags: &str) -> Vec<(u64, String)> {
    let list = space.asiago(&format!("targets program --json {flags}")).exits(0).json();
    let row = |row: &serde_json::Value| (row["line"].as_u64().unwrap(), row["role"].as_str().unwrap().into());
    let mut rows: Vec<_> = list["targets"].as_array().unwrap().iter().map(row).collect();
    rows.dedup();
    rows
}

#[test]
fn lines_functions_patches_and_traces() {
    let space = decoys("");
    let (bug, inner, outer) = (line("// BUG"), line("calls fail"), line("calls climb"));
    assert_eq!(listed(&space, &format!("--target puzzles/decoys.c:{bug}")), [(bug, "target".into())]);
    assert_eq!(listed(&space, "--target climb"), [(inner - 1, "target".into())]);

    space.write("patch", format!("--- a/README\n+++ b/README\n@@ -1 +1 @@\n-a\n+b\n+++ b/puzzles/decoys.c\n@@ -9,0 +{inner} @@\n+fail();\n"));
    assert_eq!(listed(&space, "--diff patch"), [(inner, "target".into())]);
    space.asiago("targets program --diff patch").says("b/README");

    let frames = format!(
        "#0 0x1 in abort stdlib/abort.c:79\n#1 0x2 in fail /elsewhere/decoys.c:{bug}:3\n\
         #2 0x3 in climb /elsewhere/decoys.c:{inner}:5\n#3 0x4 in LLVMFuzzerTestOneInput /elsewhere/decoys.c:{outer}\n"
    );
    space.write("report", frames);
    let expected = [(bug, "target".into()), (inner, "frame".into()), (outer, "frame".into())];
    assert_eq!(listed(&space, "--stack report"), expected);
}

#[test]
fn a_patch_to_data_is_aimed_at_its_users_and_never_passes_unsearched() {
    let space = Workspace::new();
    space.build(
        "project/reader.c",
        "program",
        &format!("-fsanitize=fuzzer -O1 {}", source("project/table.c")),
    );
    let patch = |file: &str, line: u64, text: &str| {
        space.write("patch", format!("--- a/{file}\n+++ b/{file}\n@@ -{line},0 +{line} @@\n+{text}\n"));
    };
    let fuzz = |out: &str| {
        space.asiago(&format!(
            "fuzz program -o {out} --diff patch --seed 1 --runs 20000 --stop-on-finding --without taint"
        ))
    };

    patch("project/table.c", line_of("project/table.c", "// ROW"), "1, 2,");
    let used = line_of("project/reader.c", "// USE");
    assert_eq!(listed(&space, "--diff patch"), [(used, "target".into())]);
    fuzz("row").exits(1);

    // That no check on a line can fail says nothing of the lines after it.
    patch("project/reader.c", used, "size_t at = sizes[data[0] & 3];");
    fuzz("line").exits(1);

    space.write("make_table.c", r#"int main(void) { puts("const int sizes[] = {1, 2};"); }"#);
    for (out, file, line, text) in [
        ("generator", "make_table.c", 1, "int wider;"),
        ("unread", "project/table.c", line_of("project/table.c", "// UNREAD"), "const int unread = 7;"),
        ("included", "project/included.c", 1, "enum { FRAME = 2 };"),
        ("star", "limits.h", 1, "  * WIDTH)"),
        ("build", "CMakeLists.txt", 1, "add_compile_definitions(WIDE)"),
    ] {
        patch(file, line, text);
        fuzz(out).exits(1).says("all of it is searched");
    }
    space.write("patch", "--- a/override.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-int limit = 4;\n");
    fuzz("deleted").exits(1).says("all of it is searched");
    patch("project/first.c", 1, "int other;");
    fuzz("other").exits(0).says("nothing to fuzz");
}

#[test]
fn a_written_list_is_read_back() {
    let space = decoys("");
    space.write("list", space.asiago("targets program --aflgo").exits(0).stdout);
    let lines = |flags| listed(&space, flags).into_iter().map(|(line, _)| line).collect::<Vec<_>>();
    assert!(!lines("").is_empty());
    assert_eq!(lines("--targets-file list"), lines(""));
    let off_path = |flags| {
        space.asiago(&format!("targets program --json {flags}")).json()["blocks_off_path"].as_u64().unwrap()
    };
    assert!(off_path("--target fail") > off_path(""));
}

#[test]
fn what_matches_nothing_is_explained() {
    let space = decoys("");
    let comment = line("is not guarded.");
    space.write("empty", "\n");
    space.write("addresses", "#0 0x51617c (/src/bugs+0x51617c)\n");
    for (flags, message) in [
        (format!("--target decoys.c:{comment}"), "it is a comment".into()),
        (format!("--target decoys.c:{comment}"), format!("decoys.c:{}", comment + 1)),
        (format!("--target decoys.c:{}", line("compiled out")), "dead code".into()),
        ("--target decoys.c:9999".into(), "no such line".into()),
        ("--target decoy.c:1".into(), "puzzles/decoys.c".into()),
        ("--target climbs".into(), "nearest names are climb at".into()),
        ("--targets-file empty".into(), "lists no target".into()),
        ("--diff empty".into(), "not a unified diff".into()),
        ("--stack empty".into(), "no stack trace".into()),
        ("--stack addresses".into(), "only addresses".into()),
        ("--stack missing".into(), "cannot read missing".into()),
        ("--target fail --without guidance".into(), "need guidance".to_owned()),
    ] {
        space.asiago(&format!("fuzz program {flags}")).exits(2).says(&message);
    }
    assert!(!space.path("asiago-out").exists());
    space.asiago("targets program --target spare").exits(0).says("dead code, unless");
}

#[test]
fn an_ambiguous_file_name() {
    let space = decoys(&source("puzzles/twin/decoys.c"));
    space.asiago("targets program --target decoys.c:2").exits(2).says("ambiguous").says("twin/decoys.c");
    assert_eq!(listed(&space, "--target twin/decoys.c:2"), [(2, "target".into())]);
    space.write("list", "decoys.c:2\n");
    space.asiago("targets program --targets-file list").exits(0).says("all are used");
}
