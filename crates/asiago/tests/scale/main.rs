//! Many workers, many machines, faults and the sandbox; and our own parsers under mutation.

#[path = "../common/mod.rs"]
mod common;
mod faults;
mod fleet;
mod kills;
mod network;
mod parsers;
mod sandbox;
mod workers;

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use common::{ASIAGO, Workspace};
use serde_json::Value;

/// A time-out that no loaded machine reaches by accident.
const STEADY: &str = "--seed 1 --timeout 20s";

fn harness(name: &str) -> Workspace {
    let space = Workspace::new();
    space.build(name, "program", "-fsanitize=fuzzer -O1");
    space
}

/// The sorted kinds of a folder's confirmed findings.
fn kinds(space: &Workspace, out: &str) -> Vec<String> {
    let confirmed = space.findings(out).into_iter().filter(|finding| finding["confirmed"] == true);
    let mut kinds: Vec<String> = confirmed.map(|finding| finding["kind"].as_str().unwrap().into()).collect();
    kinds.sort();
    kinds
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// A count from the environment, for running a test at length.
fn count_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a number"))
}

#[track_caller]
fn wait_for(what: &str, mut is_so: impl FnMut() -> bool) {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(2));
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// A process that ends with the test, whatever becomes of that.
struct Background {
    child: Child,
    log: std::path::PathBuf,
}

impl Background {
    fn start(space: &Workspace, name: &str, command: &mut Command) -> Self {
        let log = space.path(&format!("{name}.log"));
        let file = File::create(&log).unwrap();
        command.env("STARTED_IN", space.path("")).stdout(file.try_clone().unwrap()).stderr(file);
        Self { child: command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")), log }
    }

    fn asiago(space: &Workspace, name: &str, env: &[(&str, &str)], args: &str) -> Self {
        Self::start(
            space,
            name,
            space.command(ASIAGO).envs(env.iter().copied()).args(args.split_whitespace()),
        )
    }

    fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    fn wait_to_say(&mut self, text: &str) {
        wait_for(text, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let output = self.output();
            assert!(output.contains(text) || !has_ended, "it ended without saying {text:?}:\n{output}");
            output.contains(text)
        });
    }

    /// Returns the exit code.
    fn stop(&mut self) -> Option<i32> {
        signal("TERM", &[self.child.id()]);
        self.child.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.output());
        }
    }
}

fn signal(name: &str, pids: &[u32]) {
    let pids: Vec<_> = pids.iter().map(u32::to_string).collect();
    common::run(Command::new("sh").args(["-c", &format!("kill -s {name} {}", pids.join(" "))]));
}

/// The live processes that descend from a `Background` of this workspace, and those themselves.
fn processes(space: &Workspace) -> Vec<u32> {
    let mark = format!("STARTED_IN={}", space.path("").display());
    let pids =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let is_ours = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes())
    };
    pids.filter(is_ours).collect()
}

/// Those of `processes` that run a variant of the program.
fn programs(space: &Workspace) -> Vec<u32> {
    let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache").canonicalize().unwrap();
    let is_variant =
        |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.starts_with(&cache));
    processes(space).into_iter().filter(is_variant).collect()
}
