//! Harnesses for libFuzzer and AFL++, and bundles beside the real libFuzzer and under the real `afl-fuzz`.

mod afl_fuzz;
mod bundle;
#[path = "../common/mod.rs"]
mod common;
mod harnesses;

use common::Workspace;

/// The input that `is_secret` takes for this word.
fn secret(word: &str) -> String {
    word.repeat(2)
}

/// The contents of the files in a folder.
fn contents(space: &Workspace, folder: &str) -> Vec<Vec<u8>> {
    let read = |name: &String| std::fs::read(space.path(folder).join(name)).ok();
    space.list(folder).iter().filter_map(read).collect()
}
