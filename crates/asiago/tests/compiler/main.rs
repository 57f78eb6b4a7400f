//! Builds real C and C++ with `asiago-cc`, and runs what is derived from it.

mod cache;
mod errors;
mod linking;
mod proofs;
mod variants;
mod wrapper;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use asiago_variant::cache::Cache;
use asiago_variant::{Captured, Variant};
use tempfile::TempDir;

const CC: &str = env!("CARGO_BIN_EXE_asiago-cc");
const STOCK_ADDRESS: Variant = Variant::Stock { address: true, leak: true, undefined: false };

/// A build folder that starts as a copy of `tests/compiler`, with a cache of its own.
struct Project {
    folder: TempDir,
    cache: TempDir,
}

impl Project {
    fn new() -> Self {
        let project = Self { folder: TempDir::new().unwrap(), cache: TempDir::new().unwrap() };
        for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/compiler")).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), project.folder.path().join(file.file_name())).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a shell command in the folder, with `$CC`, `$CXX`, `$CLANG` and `$ASIAGO` set.
    fn try_shell(&self, line: &str) -> Output {
        Command::new("sh")
            .args(["-ec", line])
            .current_dir(self.folder.path())
            .env("CC", CC)
            .env("CXX", Path::new(CC).with_file_name("asiago-c++"))
            .env("CLANG", asiago_variant::tools::clang().unwrap())
            .env("ASIAGO", env!("CARGO_BIN_EXE_asiago"))
            .env("ASIAGO_CACHE", self.cache.path())
            .output()
            .unwrap()
    }

    /// Its standard output. It must succeed.
    fn shell(&self, line: &str) -> String {
        let output = self.try_shell(line);
        assert!(output.status.success(), "{line}\n{}", text(&output.stderr));
        text(&output.stdout)
    }

    fn open(&self, program: &str) -> Captured {
        Captured::open(&self.path(program))
            .unwrap()
            .with_cache(Cache::at(self.cache.path(), u64::MAX).unwrap())
    }

    fn derive(&self, program: &str, variant: Variant) -> PathBuf {
        self.open(program).derive(&[variant], &mut |_| {}).unwrap().remove(0)
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn run(executable: &Path, argument: &str) -> Output {
    Command::new(executable).arg(argument).output().unwrap()
}

/// Its standard output. It must succeed and report nothing.
fn run_clean(executable: &Path, argument: &str) -> String {
    let output = run(executable, argument);
    assert!(output.status.success() && output.stderr.is_empty(), "{executable:?}: {}", text(&output.stderr));
    text(&output.stdout)
}
