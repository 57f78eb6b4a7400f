//! What an output folder remembers, the sanitizer options, and verdicts beside plain clang's.

#[path = "../common/mod.rs"]
mod common;

mod differential;
mod identity;
mod options;
mod project;
mod released;
mod reuse;

use std::fs;

use common::{ASIAGO, CC, Run, Workspace, run, source};

/// A workspace with `tool`, and a seed for each of these letters.
fn with_tool(letters: &str) -> Workspace {
    let space = Workspace::new();
    space.build("folders/tool.c", "tool", "");
    letters.chars().for_each(|letter| space.write(&format!("seeds/{letter}"), letter.to_string()));
    space
}

/// Runs the seeds and the empty input, and nothing else.
fn run_seeds(space: &Workspace, env: &[(&str, &str)], more: &str) -> Run {
    let runs = space.list("seeds").len() + 1;
    space.asiago_with(env, &format!("fuzz tool -i seeds -o out --runs {runs} --timeout 20s {more}"))
}

fn asiago_in(space: &Workspace, folder: &str, args: &str) -> Run {
    fs::create_dir_all(space.path(folder)).unwrap();
    run(space.command(ASIAGO).current_dir(space.path(folder)).args(args.split_whitespace()))
}

/// Compiles files of the workspace.
fn compile(space: &Workspace, args: &str) {
    run(space.command(CC).arg("-fdebug-compilation-dir=.").args(args.split_whitespace())).exits(0);
}

fn text_of(name: &str) -> String {
    fs::read_to_string(source(name)).unwrap()
}
