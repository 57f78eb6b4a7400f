//! Runs `asiago` and `asiago-cc` as a user would, each test in a folder of its own.

// Every test file compiles this module anew, and uses a part of it.
#![allow(dead_code)]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const ASIAGO: &str = env!("CARGO_BIN_EXE_asiago");
pub const CC: &str = env!("CARGO_BIN_EXE_asiago-cc");

/// A path under the repository's `tests/`, such as `campaign/bugs.cc`.
pub fn source(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(name);
    let path = path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    path.to_str().expect("the checkout's path is UTF-8").into()
}

/// The number of the line of a test program that ends in `marker`.
pub fn line_of(name: &str, marker: &str) -> u64 {
    let text = fs::read_to_string(source(name)).unwrap();
    let index = text.lines().position(|line| line.ends_with(marker));
    index.unwrap_or_else(|| panic!("{name} has no line that ends in {marker}")) as u64 + 1
}

/// A working folder that is removed with the value.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes the folders on the way.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The sorted names in a folder.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs here, with the tests' shared cache and without the developer's sanitizer options.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).stdin(Stdio::null());
        command.env("ASIAGO_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        for variable in ["ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"] {
            command.env_remove(variable);
        }
        command
    }

    /// Compiles and links a program of `tests/` to `output`, as C++ if its name says so.
    pub fn build(&self, name: &str, output: &str, flags: &str) {
        let mut command = self.command(CC);
        command.args(name.ends_with(".cc").then_some("--driver-mode=g++"));
        // Without the working folder in its debug information, a program is derived once for all tests.
        command.arg("-fdebug-compilation-dir=.");
        run(command.arg(source(name)).args(flags.split_whitespace()).args(["-o", output])).exits(0);
    }

    /// The arguments are split at spaces.
    pub fn asiago(&self, args: &str) -> Run {
        self.asiago_with(&[], args)
    }

    pub fn asiago_with(&self, env: &[(&str, &str)], args: &str) -> Run {
        run(self.command(ASIAGO).envs(env.iter().copied()).args(args.split_whitespace()))
    }

    pub fn status(&self, out: &str) -> Value {
        self.asiago(&format!("status {out} --json")).exits(0).json()
    }

    pub fn findings(&self, out: &str) -> Vec<Value> {
        serde_json::from_value(self.asiago(&format!("findings {out} --json")).exits(0).json()).unwrap()
    }
}

/// A command that has ended.
pub struct Run {
    command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    Run {
        command: format!("{command:?}"),
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.transcript());
        self
    }

    /// Asserts that standard error holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} from {}", self.transcript());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {}", self.transcript()))
    }

    pub fn transcript(&self) -> String {
        format!("{}\n--- stdout\n{}--- stderr\n{}", self.command, self.stdout, self.stderr)
    }
}
