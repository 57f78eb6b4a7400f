//! What the commands print, and how they refuse.

mod common;

use std::fs;

use common::{Workspace, line_of};
use serde_json::{Value, json};

/// Checks each `name:type` of a list.
#[track_caller]
fn assert_shape(object: &Value, fields: &str) {
    for (name, kind) in fields.split_whitespace().map(|field| field.split_once(':').unwrap()) {
        let value = &object[name];
        let fits = match kind {
            "count" => value.is_u64(),
            "number" => value.is_number(),
            "text" => value.is_string(),
            "flag" => value.is_boolean(),
            _ => panic!("{kind} is not a type"),
        };
        assert!(fits, "{name} is no {kind} in {object}");
    }
}

fn with_bugs() -> Workspace {
    let space = Workspace::new();
    space.build("campaign/bugs.cc", "bugs", "-fsanitize=fuzzer -w");
    space
}

#[test]
fn status_and_findings_have_their_shapes() {
    let space = with_bugs();
    space.write("seeds/one", "heap");
    space.asiago("fuzz bugs -i seeds -o out --runs 2 --timeout 20s").exits(1);

    let status = space.status("out");
    assert_shape(&status, "execs:count elapsed_s:number corpus:count edges_covered:count edges_total:count");
    assert_shape(
        &status,
        "targets_reached:count targets_total:count findings:count reset:text metadata:text",
    );
    assert_eq!((&status["findings"], &status["corpus"]), (&json!(1), &json!(space.list("out/corpus").len())));
    assert!(status["edges_covered"].as_u64() > Some(0));
    assert!(space.asiago("status out").exits(0).stdout.contains("1 confirmed"));

    let finding = &space.findings("out")[0];
    assert_shape(finding, "id:text sanitizer:text kind:text input:text confirmed:flag");
    assert_shape(finding, "found_at_s:number found_at_exec:count");
    assert_shape(&finding["frames"][0], "function:text file:text line:count");
    assert!(space.asiago("findings out").exits(0).stdout.contains("heap-buffer-overflow in poke"));
}

#[test]
fn replay_gives_each_input_the_verdict_of_a_stock_sanitizer() {
    let cases = [
        ("add heap", json!("address"), json!("heap-buffer-overflow")),
        ("add shift", json!("undefined"), json!("signed-integer-overflow")),
        ("fine", Value::Null, Value::Null),
        ("leak", json!("leak"), json!("memory-leak")),
        ("mismatch wild", json!("address"), json!("alloc-dealloc-mismatch")),
    ];
    let space = with_bugs();
    cases.iter().for_each(|(words, ..)| space.write(&format!("inputs/{words}"), words));
    let results: Vec<_> = (cases.iter())
        .map(|(words, sanitizer, kind)| json!({"input": format!("inputs/{words}"), "sanitizer": sanitizer, "kind": kind}))
        .collect();
    let replay = space.asiago("replay bugs inputs --json --repeat 30 --timeout 20s").exits(1).json();
    assert_eq!(replay["results"], json!(results));
    assert_eq!(replay["execs"], 150);
    assert_shape(&replay, "cpu_s:number page_faults:count edges_covered:count reset:text metadata:text");
    assert_eq!(space.asiago("replay bugs inputs/fine --timeout 20s").exits(0).stdout, "");
}

#[test]
fn path_hashes_agree_between_modes() {
    let space = Workspace::new();
    space.build("campaign/parser.c", "program", "-fsanitize=fuzzer -O1");
    space.write("inputs/a", "(1 2)");
    space.write("inputs/b", "[[]");
    let results = |mode: &str| {
        let replay =
            space.asiago(&format!("replay program inputs --json --path-hashes --timeout 20s {mode}"));
        replay.exits(0).json()["results"].clone()
    };
    let first = results("--reset snapshot");
    assert_ne!(first[0]["path_hash"], first[1]["path_hash"]);
    for mode in ["--reset fork", "--metadata stock", "--sanitizers none"] {
        assert_eq!(results(mode), first, "{mode}");
    }
}

#[test]
fn targets_are_the_checks_and_seeds_prune_the_hot_ones() {
    let space = Workspace::new();
    space.build("campaign/parser.c", "program", "-fsanitize=fuzzer -O1");
    space.write("seeds/digits", "7".repeat(200));
    let list = space.asiago("targets program --json --sanitizers address --seeds seeds").exits(0).json();
    assert_shape(&list, "blocks_total:count blocks_off_path:count");
    let targets = list["targets"].as_array().unwrap();
    assert_shape(&targets[0], "function:text file:text line:count sanitizer:text score:count pruned:flag");
    assert!(targets.iter().all(|target| target["sanitizer"] == "address"));
    let pruned = |marker| {
        let line = line_of("campaign/parser.c", marker);
        targets.iter().find(|target| target["line"] == line).map(|target| target["pruned"] == true)
    };
    assert_eq!((pruned("= data[at];"), pruned("BUG nesting")), (Some(true), Some(false)));
}

#[test]
fn control_bytes_do_not_reach_the_terminal() {
    let space = with_bugs();
    space.write("inputs/\x1b[2J", "heap");
    let run = space.asiago("replay bugs inputs --timeout 20s").exits(1);
    assert_eq!(run.stdout, "inputs/\\u{1b}[2J: heap-buffer-overflow\n");
}

#[test]
fn mistakes_are_named_and_leave_nothing_behind() {
    let space = with_bugs();
    space.write("mine/notes", "precious");
    space.write("newer/asiago.json", r#"{"format": 99}"#);
    for (args, message) in [
        ("fuzz missing", "cannot read the program missing"),
        ("fuzz missing.c", "cannot read missing.c"),
        ("fuzz /bin/sh", "not built with asiago-cc"),
        ("fuzz bugs seeds", "seeds follow --seeds"),
        ("fuzz bugs -i missing", "cannot read missing"),
        ("fuzz bugs --dict missing", "--dict: cannot read missing"),
        ("fuzz bugs -o mine", "not an output folder"),
        ("fuzz bugs -o newer", "use a newer asiago"),
        ("fuzz bugs --record mine", "give --record a new folder"),
        ("fuzz bugs -j 0", "a number from 1"),
        ("fuzz bugs --time soon", "such as 250ms"),
        ("fuzz bugs --memory-limit 2048", "add a unit"),
        ("fuzz bugs --sanitizers realtime", "is not a sanitizer"),
        ("fuzz bugs --sanitizers undefined --metadata tree", "add address"),
        ("fuzz bugs --frobnicate", "unexpected argument"),
        ("fuzz bugs -- @@", "drop the @@"),
        ("replay bugs missing", "cannot read missing"),
        ("status missing", "does not exist"),
        ("findings mine", "not an output folder"),
    ] {
        assert_eq!(space.asiago(args).exits(2).says(message).stdout, "");
        assert_eq!(space.list("."), ["bugs", "mine", "newer"], "{args}");
    }
    assert_eq!(space.list("mine"), ["notes"]);
}

#[test]
fn all_names_the_sanitizers_that_it_leaves_out() {
    let space = Workspace::new();
    space.build("campaign/unset.c", "unset", "-fsanitize=fuzzer -lcrypt");
    space.asiago("fuzz unset --sanitizers memory").exits(2).says("libcrypt, which is not instrumented");
    let run = space.asiago("fuzz unset -o out --sanitizers all --runs 1 --timeout 20s").exits(0);
    run.says("the memory sanitizer is left out");
    assert_eq!(space.status("out")["sanitizers"], json!(["address", "leak", "undefined", "type", "thread"]));
}

#[test]
fn a_project_with_its_own_malloc_is_told_what_it_loses() {
    let space = Workspace::new();
    space.build("campaign/own_malloc.c", "program", "-fsanitize=fuzzer");
    space.asiago("fuzz program --runs 100 --seed 1 --timeout 20s").exits(0).says("defines its own malloc");
}

#[test]
fn a_fall_back_to_fork_is_explained() {
    let space = Workspace::new();
    space.build("campaign/unchecked.c", "program", "-fsanitize=fuzzer");
    space.write("seed", "fork");
    space.asiago("fuzz program -i seed -o out --runs 2 --timeout 20s").exits(0).says("child process");
    let status = space.status("out");
    assert_eq!(status["reset"], "fork");
    assert!(status["reset_why"].as_str().unwrap().contains("child process"), "{status}");
}

#[test]
fn a_damaged_file_is_set_aside() {
    let space = with_bugs();
    space.asiago("fuzz bugs -o out --runs 1 --timeout 20s").exits(0);
    space.write("out/status.json", "{");
    space
        .asiago("fuzz bugs -o out --runs 1 --timeout 20s")
        .exits(0)
        .says("set aside as out/damaged/status.json");
    assert_eq!(fs::read(space.path("out/damaged/status.json")).unwrap(), b"{");
}
