//! From a finding to a fix: ids, minimizing, fixing, reports, the screen and the tutorial.

#[path = "../common/mod.rs"]
mod common;

mod findings;
mod fixing;
mod formats;
mod reports;
mod screen;
mod shrinking;
mod tutorial;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use common::{ASIAGO, CC, Run, Workspace, line_of, run, source};
use serde_json::Value;

const RECORDS: &str = "aftercare/records.c";

/// A workspace with the program `records`, built from a copy of its source, and these seeds.
fn with_seeds(seeds: &[&[u8]]) -> Workspace {
    let space = Workspace::new();
    rebuild(&space, "records.c", |text| text);
    seeds.iter().enumerate().for_each(|(index, seed)| space.write(&format!("seeds/{index}"), seed));
    space
}

/// The debug information names the file relative to the workspace, so equal builds share their variants.
fn rebuild(space: &Workspace, name: &str, edit: impl FnOnce(String) -> String) {
    space.write(name, edit(fs::read_to_string(source(RECORDS)).unwrap()));
    let flags = ["-fsanitize=fuzzer", "-fdebug-compilation-dir=.", "-o", "records", name];
    run(space.command(CC).args(flags)).exits(0);
}

/// Runs the seeds and the empty input, and nothing else.
fn run_seeds(space: &Workspace, options: &str) -> Run {
    let runs = space.list("seeds").len() + 1;
    space.asiago(&format!("fuzz records -i seeds -o out --runs {runs} --timeout 20s {options}"))
}

/// The one finding whose faulty line ends in `BUG marker` in the unedited source.
#[track_caller]
fn finding_at(space: &Workspace, marker: &str) -> Value {
    let (line, all) = (line_of(RECORDS, &format!("BUG {marker}")), space.findings("out"));
    let found: Vec<_> = all.iter().filter(|finding| finding["frames"][0]["line"] == line).collect();
    assert_eq!(found.len(), 1, "{marker} in {all:#?}");
    found[0].clone()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// bash, with our executables on its path.
fn shell(space: &Workspace, script: &str) -> Command {
    let folders = env::var_os("PATH").unwrap_or_default();
    let ours = Path::new(ASIAGO).parent().unwrap().to_owned();
    let mut command = space.command("bash");
    command.env("PATH", env::join_paths([ours].into_iter().chain(env::split_paths(&folders))).unwrap());
    command.args(["-ec", script]);
    command
}
