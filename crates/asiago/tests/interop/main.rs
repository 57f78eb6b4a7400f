//! Harnesses for libFuzzer and AFL++, and bundles beside the real libFuzzer and under the real `afl-fuzz`.
//! Also what OSS-Fuzz, GitHub and lcov ask of our files.

mod action;
mod afl_fuzz;
mod bundle;
#[path = "../common/mod.rs"]
mod common;
mod formats;
mod harnesses;
mod oss_fuzz;

use std::env;
use std::ffi::OsString;
use std::path::Path;

use common::{ASIAGO, CC, Workspace, run};

/// A `PATH` that starts with the executables under test.
fn path_with_asiago() -> OsString {
    // Its first run makes the link `asiago-c++`.
    run(Workspace::new().command(CC).arg("--version")).exits(0);
    let (ours, others) = (Path::new(ASIAGO).parent().unwrap(), env::var_os("PATH").unwrap_or_default());
    env::join_paths([ours.to_owned()].into_iter().chain(env::split_paths(&others))).unwrap()
}

/// The input that `is_secret` takes for this word.
fn secret(word: &str) -> String {
    word.repeat(2)
}

/// The contents of the files in a folder.
fn contents(space: &Workspace, folder: &str) -> Vec<Vec<u8>> {
    let read = |name: &String| std::fs::read(space.path(folder).join(name)).ok();
    space.list(folder).iter().filter_map(read).collect()
}
