//! Projects as they are: their build systems, their libraries, their habits and their files.

mod checks;
#[path = "../common/mod.rs"]
mod common;
mod files;
mod inputs;
mod libraries;
mod running;
mod surroundings;
mod systems;
mod tools;
mod unusual;

use std::path::{Path, PathBuf};

use asiago_variant::cache::Cache;
use asiago_variant::{Captured, Variant};
use common::{CC, Run, Workspace, run, source};
use serde_json::Value;

const OVERFLOW: &str = "heap-buffer-overflow";
/// The fewest variants that can show a memory bug.
const ADDRESS: &str = "--sanitizers address --metadata min-shadow";

impl Workspace {
    /// Starts as a copy of these folders of `tests/builds`.
    fn with(folders: &[&str]) -> Self {
        let space = Self::new();
        for folder in folders {
            run(space.command("cp").args(["-r", &format!("{}/.", source(&format!("builds/{folder}"))), "."]))
                .exits(0);
        }
        space
    }

    /// Runs a script that must succeed, with `$CC`, `$CXX` and `$CLANG` set.
    #[track_caller]
    fn shell(&self, script: &str) -> Run {
        let mut command = self.command("sh");
        command.env("CC", CC).env("CXX", Path::new(CC).with_file_name("asiago-c++"));
        command.env("CLANG", asiago_variant::tools::clang().unwrap()).env_remove("MAKEFLAGS");
        run(command.env("CCACHE_DIR", self.path("ccache")).args(["-ec", script])).exits(0)
    }

    fn open(&self, program: &str) -> Captured {
        let cache = Cache::at(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), u64::MAX).unwrap();
        Captured::open(&self.path(program)).unwrap().with_cache(cache)
    }

    fn derive(&self, program: &str, variants: &[Variant]) -> Vec<PathBuf> {
        self.open(program).derive(variants, &mut |_| {}).unwrap()
    }

    /// `args` are the program and any options.
    #[track_caller]
    fn replay(&self, args: &str, inputs: &[&str]) -> Value {
        let _ = std::fs::remove_dir_all(self.path("inputs"));
        inputs.iter().enumerate().for_each(|(index, input)| self.write(&format!("inputs/{index}"), input));
        let (program, options) = args.split_once(' ').unwrap_or((args, ""));
        self.asiago(&format!("replay {program} inputs --json {ADDRESS} {options}")).json()
    }

    /// Each input's kind of bug, or "".
    #[track_caller]
    fn kinds(&self, args: &str, inputs: &[&str]) -> Vec<String> {
        column(&self.replay(args, inputs), "kind")
    }
}

fn column(replay: &Value, field: &str) -> Vec<String> {
    let results = replay["results"].as_array().unwrap();
    results.iter().map(|result| result[field].as_str().unwrap_or_default().into()).collect()
}
