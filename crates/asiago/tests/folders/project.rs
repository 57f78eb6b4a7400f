//! Several programs with one budget and one output folder.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::common::line_of;
use super::*;

const FUZZ: &str = "fuzz bin -o out --seed 1 --timeout 20s --without taint";

fn build(space: &Workspace, name: &str, flags: &str) {
    let flags = format!("{} -g -fsanitize=fuzzer {flags}", source("project/library.c"));
    space.build(&format!("project/{name}.c"), &format!("bin/{name}"), &flags);
}

/// `bin` has both harnesses, and the leak that the second reaches is turned off by its options.
fn project(flags: &str) -> Workspace {
    let space = Workspace::new();
    space.write("bin/first_seed_corpus/bug", "B12345678");
    space.write("bin/second_seed_corpus/bug", "B87654321");
    space.write("bin/second_seed_corpus/leak", "L");
    space.write("bin/second.options", "[libfuzzer]\nmax_len = 64\n\n[asan]\ndetect_leaks=0\n");
    space.write("bin/README", "not a program");
    ["first", "second"].into_iter().for_each(|name| build(&space, name, flags));
    space
}

fn fuzz(space: &Workspace, more: &str) -> Run {
    space.asiago(&format!("{FUZZ} {more}"))
}

fn text(space: &Workspace, name: &str) -> String {
    fs::read_to_string(space.path(name)).unwrap()
}

#[test]
fn a_bug_that_two_harnesses_reach_is_one_finding_until_both_are_fixed() {
    let space = project("");
    let run = fuzz(&space, "--runs 2000").exits(1).says("1 confirmed finding;").says("also reaches");
    assert_eq!(run.stdout.matches("heap-buffer-overflow").count(), 1, "{}", run.transcript());
    let findings = space.findings("out");
    assert_eq!((findings.len(), &findings[0]["programs"]), (1, &json!(["first", "second"])));
    assert_eq!(space.findings("out/second")[0]["id"], findings[0]["id"]);

    // However many turns they had, each was started once.
    let status = space.status("out");
    assert_eq!((&status["execs"], &status["findings"]), (&json!(2000), &json!(1)));
    for program in status["programs"].as_array().unwrap() {
        assert!(program["starts"] == 1 && program["execs"].as_u64() >= Some(300), "{program}");
    }

    space.asiago("report out --html page --sarif sarif --lcov lcov").exits(0);
    let sarif: Value = serde_json::from_str(&text(&space, "sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"].as_array().unwrap().len(), 1);
    let lcov = text(&space, "lcov");
    let library: Vec<_> = lcov.split("SF:").filter(|record| record.contains("library.c")).collect();
    assert!(library.len() == 1 && lcov.contains("first.c") && lcov.contains("second.c"), "{lcov}");
    assert!(library[0].contains(&format!("DA:{},0\n", line_of("project/library.c", "// UNUSED"))), "{lcov}");
    let page = text(&space, "page");
    let unreached = page.split_once("no harness reaches").unwrap().1.split_once("</ul>").unwrap().0;
    assert!(unreached.contains("in unused") && !unreached.contains("in leak"), "{unreached}");

    let replay = space.asiago("replay bin out --json").exits(1).json();
    assert_eq!(replay["findings"].as_array().unwrap().len(), 1);
    assert_eq!(replay["findings"][0]["programs"], json!(["first", "second"]));
    space.write("known", findings[0]["id"].as_str().unwrap());
    space.asiago("replay bin/first bin/second out --accept known").exits(0);
    fuzz(&space, "--runs 100 --fail-on leak").exits(0).says("1 of them tolerated");

    build(&space, "first", "-DFIXED");
    fuzz(&space, "--runs 100").exits(1);
    assert_eq!(space.findings("out")[0]["programs"], json!(["second"]));

    fs::remove_file(space.path("bin/second")).unwrap();
    fuzz(&space, "--runs 100").exits(2).says("second is no longer there, so its 1 open finding");
    space.asiago("replay bin out").exits(2).says("second is no longer there");

    build(&space, "second", "-DFIXED");
    fuzz(&space, "--runs 100").exits(0);
    assert_eq!(space.findings("out")[0]["state"], "fixed");
}

#[test]
fn a_program_that_cannot_start_fails_the_project_and_the_others_run() {
    let space = project("-DFIXED");
    let whole = fs::read(space.path("bin/first")).unwrap();
    space.write("bin/cut", &whole[..3000]);
    space.write("bin/cut.dict", "\"word\"\n");
    space.write("bin/second.options", "[libfuzzer]\ndict = missing.dict\n");
    fuzz(&space, "--runs 300").exits(2).says("error: cut: ").says("error: second: --dict: cannot read");
    let status = space.status("out");
    assert_eq!((&status["execs"], status["errors"].as_array().unwrap().len()), (&json!(300), 2));

    // Without its options the second leaks, and it joins the project late.
    ["cut", "second.options"].iter().for_each(|name| fs::remove_file(space.path("bin").join(name)).unwrap());
    fuzz(&space, "--runs 10000000 -j 3 --stop-on-finding").exits(1).says("stopped at a finding");
    assert_eq!(space.findings("out")[0]["programs"], json!(["second"]));
    assert_eq!(space.status("out")["errors"], json!([]));
}

#[test]
fn a_patch_runs_only_the_programs_that_it_may_alter() {
    let space = project("-DFIXED");
    let patch = |file: &str, line: u64, text: &str| {
        space.write("patch", format!("--- a/{file}\n+++ b/{file}\n@@ -{line},0 +{line} @@\n+{text}\n"));
    };
    patch("README", 1, "words");
    fuzz(&space, "--runs 100 --diff patch").exits(0).says("nothing to fuzz");
    space.asiago("report out --sarif sarif").exits(0);
    space.asiago("fuzz bin/first -o one --diff patch").exits(0).says("nothing to fuzz");
    space.asiago("report one --sarif sarif").exits(0);
    patch("project/library.c", 1, "// A comment");
    fuzz(&space, "--runs 100 --diff patch").exits(0).says("nothing to fuzz");

    patch("project/first.c", line_of("project/first.c", "// FIRST"), "shared(data, size);");
    fuzz(&space, "--runs 100 --diff patch").exits(0).says("second is left out");
    assert!(space.status("out/first")["execs"] == 100 && !space.path("out/second").exists());

    patch("project/limits.h", 1, "#define ROOM 4");
    fuzz(&space, "--runs 100 --diff patch").exits(0).says("all of it is searched");
    assert!(space.status("out/second")["execs"].as_u64() > Some(0));

    space.write("patch", "no diff\n");
    fuzz(&space, "--runs 100 --diff patch").exits(2).says("not a unified diff");
    fuzz(&space, "--runs 100 --target nowhere").exits(2).says("error: ");
}

#[test]
fn an_interrupt_ends_all_programs_in_good_order() {
    let space = project("-DFIXED");
    let mut child = space.command(ASIAGO).args(FUZZ.split(' ')).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let has_started = lines.any(|line| line.contains("  runs "));
    let second = fuzz(&space, "--runs 100");
    run(space.command("sh").args(["-c", &format!("kill -INT {}", child.id())])).exits(0);
    let rest = lines.collect::<Vec<_>>().join("\n");
    assert!(child.wait().unwrap().success() && has_started && rest.contains("stopped on request"), "{rest}");
    second.exits(2).says("in use by another");
    fuzz(&space, "--runs 100").exits(0).says("resuming after");
    assert_eq!(space.status("out/second")["starts"], 2);
}
