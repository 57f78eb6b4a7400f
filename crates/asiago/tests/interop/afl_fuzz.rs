//! The real `afl-fuzz`, which the benchmark's module fetches and builds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::common::{ASIAGO, Run, Workspace, run};
use crate::{contents, secret};

static AFL_FUZZ: LazyLock<PathBuf> = LazyLock::new(|| {
    let is_recent = |name: &&str| {
        Command::new(name).args(["-c", "import tomllib"]).status().is_ok_and(|end| end.success())
    };
    let python = ["python3", "python3.11"].into_iter().find(is_recent).expect("Python 3.11 is installed");
    let mut build = Command::new(python);
    build.args(["-B", "-m", "bench.aflpp"]).current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    build.env("ASIAGO_BENCH_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench"));
    run(&mut build).exits(0).stdout.trim().into()
});

/// None of the settings asks for a change to the machine.
fn afl_fuzz(space: &Workspace, line: &str) -> Run {
    let settings =
        "AFL_SKIP_CPUFREQ AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES AFL_NO_AFFINITY AFL_NO_UI AFL_IMPORT_FIRST";
    let mut command = space.command(&*AFL_FUZZ);
    command.envs(settings.split(' ').map(|name| (name, "1"))).env("AFL_DISABLE_TRIM", "1");
    run(command.args(["-s", "1", "-i", "seeds"]).args(line.split(' '))).exits(0)
}

fn statistic(space: &Workspace, instance: &str, name: &str) -> String {
    let text = fs::read_to_string(space.path(instance).join("fuzzer_stats")).unwrap();
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).unwrap().1.trim().into()
}

#[test]
fn afl_fuzz_runs_a_variant_and_sees_its_crashes_and_hangs() {
    let space = Workspace::new();
    space.build("interop/gates.c", "gates", "-O1");
    space.build("interop/gates.c", "harness", "-O1 -DHARNESS -fsanitize=fuzzer");
    space.asiago("bundle gates -o out --afl").exits(0);
    space.asiago("bundle harness -o out --afl").exits(0);
    space.write("seeds/near", secret("near") + "\x01");
    space.write("foreign/hang", secret("hang"));
    for (index, program) in ["out/gates @@", "out/gates", "out/harness"].into_iter().enumerate() {
        let foreign = if index == 0 { " -F foreign" } else { "" };
        let ran = afl_fuzz(&space, &format!("-o sync{index} -M main{foreign} -t 1000 -E 5000 -- {program}"));
        let instance = format!("sync{index}/main");
        assert_eq!(statistic(&space, &instance, "stability"), "100.00%");
        // Every input of the one bug has the same site, and no input meets the state of another.
        let mut crashes = contents(&space, &format!("{instance}/crashes"));
        crashes.retain(|file| !file.starts_with(b"Command line"));
        assert!(matches!(&crashes[..], [crash] if crash[8] % 20 >= 16), "{crashes:?} {}", ran.transcript());
        space.write("crash", &crashes[0]);
    }
    assert_eq!(contents(&space, "sync0/main/hangs"), [secret("hang").into_bytes()]);
    run(space.command("out/gates").arg("crash")).exits(1).says("heap-buffer-overflow");
}

#[test]
fn afl_fuzz_runs_a_loop_that_was_written_for_it() {
    let space = Workspace::new();
    space.build("interop/loop.c", "loop", "-O1");
    space.asiago("bundle loop -o out --afl").exits(0);
    space.write("seeds/near", "LOOPING\x01");
    afl_fuzz(&space, "-o sync -t 1000 -E 5000 -- out/loop");
    let mut crashes = contents(&space, "sync/default/crashes");
    crashes.retain(|file| !file.starts_with(b"Command line"));
    assert!(matches!(&crashes[..], [crash] if crash[7] % 20 >= 16), "{crashes:?}");
}

/// Ends the campaign even if the test fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = Command::new("sh").args(["-c", &format!("kill -TERM {}", self.0.id())]).status();
        let _ = self.0.wait();
    }
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(300), "it has not come about");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn a_campaign_and_afl_fuzz_give_each_other_what_only_one_has() {
    let space = Workspace::new();
    space.build("interop/gates.c", "gates", "-O1");
    space.asiago("bundle gates -o out --afl").exits(0);
    space.write("seeds/secret", secret("seed"));
    fs::create_dir(space.path("sync")).unwrap();
    LazyLock::force(&AFL_FUZZ);
    let has = |folder: &str, start: &str| {
        space.path(folder).is_dir()
            && contents(&space, folder).iter().any(|input| input.starts_with(start.as_bytes()))
    };

    let fuzz = "fuzz gates --sanitizers address,leak --without taint --seed 1 --afl-sync sync";
    let campaign =
        Running(space.command(ASIAGO).args(fuzz.split(' ')).stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| !space.list("sync").is_empty());
    let queue = format!("sync/{}/queue", space.list("sync")[0]);
    wait_until(|| has(&queue, "only by trac"));
    afl_fuzz(&space, "-o sync -M main -t 1000 -E 1000 -- out/gates");
    assert!(has("sync/main/queue", "only by trac"));
    wait_until(|| has("asiago-out/corpus", &secret("seed")));
    drop(campaign);

    // A resume goes on with the ids, and takes a crash of theirs for a finding.
    space.write("sync/main/crashes/id:000000,sig:06", secret("near") + "\x11");
    space.asiago(&format!("{fuzz} --runs 500")).exits(1);
    for (id, name) in space.list(&queue).iter().enumerate() {
        assert!(name.starts_with(&format!("id:{id:06},")), "{name}");
    }
    space.asiago("fuzz gates --afl-sync sync/main").exits(2).says("is the folder of one instance");
}
