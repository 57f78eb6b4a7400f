//! Allocations that fail on purpose.

use std::fs;

use crate::common::{ASIAGO, Workspace, line_of, run};
use crate::{STEADY, text};

const RECORDS: &str = "inject/records.c";
const INJECT: &str = "--inject malloc --without taint";

fn records(flags: &str) -> Workspace {
    let space = Workspace::new();
    space.build(RECORDS, "program", flags);
    space.write("seeds/unchecked", "U and more");
    space.write("seeds/twice", "T");
    space
}

/// Each finding's kind, its line, and that of the allocation that failed, once its own command has shown it.
fn reproduced(space: &Workspace, out: &str) -> Vec<(String, u64, u64)> {
    let mut all = Vec::new();
    for finding in space.findings(out) {
        assert_eq!(finding["confirmed_by"], "stock", "{finding:#}");
        let command = text(&finding["reproduce"]).replacen("asiago", ASIAGO, 1);
        run(space.command("sh").args(["-c", &command])).exits(1).says("This allocation was made to fail");
        let line = |stack: &str| finding[stack][0]["line"].as_u64().unwrap();
        all.push((text(&finding["kind"]).into(), line("frames"), line("failed_allocation")));
    }
    all.sort();
    all
}

fn both_bugs() -> [(String, u64, u64); 2] {
    let line = |marker| line_of(RECORDS, marker);
    [
        ("SEGV".into(), line("BUG null */"), line("FAILS */ }")),
        ("double-free".into(), line("BUG twice */"), line("realloc(name, 100);")),
    ]
}

#[test]
fn failed_allocations_add_coverage_and_findings_that_only_a_fix_closes() {
    let space = records("-O1 -fsanitize=fuzzer");
    let fuzz = format!("fuzz program -i seeds --runs 3000 {STEADY}");
    space.asiago(&format!("{fuzz} -o plain --without taint")).exits(0);
    space.asiago("report plain").exits(0);
    assert!(fs::read_to_string(space.path("plain/report.html")).unwrap().contains("--inject malloc"));

    space.asiago(&format!("{fuzz} -o out {INJECT}")).exits(1);
    assert_eq!(reproduced(&space, "out"), both_bugs());
    let edges = |out| space.status(out)["edges_covered"].as_u64().unwrap();
    assert!(edges("out") > edges("plain"));
    assert!(space.findings("out").iter().all(|finding| finding["analysis"]["size"].as_u64().unwrap() <= 33));

    assert_ne!(space.asiago("replay program out --inject none").code, Some(0));
    space.build(RECORDS, "program", "-O1 -fsanitize=fuzzer -DMOVED");
    assert!(!space.asiago("replay program out").exits(1).stdout.contains("fixed"));
    space.build(RECORDS, "program", "-O1 -fsanitize=fuzzer -DFIXED");
    space.asiago("replay program out").exits(0);
}

#[test]
fn a_program_with_main_reads_its_input_without_the_injection() {
    let space = records("-O1 -DTOOL");
    space.asiago(&format!("fuzz program -i seeds -o out --runs 1000 {STEADY} {INJECT}")).exits(1);
    assert_eq!(reproduced(&space, "out"), both_bugs());
}

#[test]
fn new_throws_and_only_what_is_handled_badly_is_a_finding() {
    let (space, name) = (Workspace::new(), "inject/throwing.cc");
    space.build(name, "program", "-O1 -fsanitize=fuzzer");
    space.asiago(&format!("fuzz program -o out --runs 1000 {STEADY} {INJECT}")).exits(1);
    let leak = ("memory-leak".into(), line_of(name, "BUG leak"), line_of(name, "FAILS"));
    assert_eq!(reproduced(&space, "out"), [leak]);
}
