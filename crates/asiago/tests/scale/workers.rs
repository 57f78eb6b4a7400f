//! `-j`.

use std::collections::BTreeSet;
use std::fs;

use crate::common::{self, ASIAGO, Workspace};
use crate::{Background, STEADY, harness, kinds, number, programs, signal, wait_for};

const ROOMS: &str = "scale/rooms.c";

#[test]
fn workers_share_their_corpus_and_report_each_bug_once() {
    let space = harness(ROOMS);
    space.write("seeds/a", "gouda");
    let fuzz = |out: &str, jobs: u32| {
        let args = format!("fuzz program -i seeds -o {out} -j {jobs} --runs 60000 {STEADY}");
        let run = space.asiago_with(&[("SHALLOW", "1")], &args).exits(1);
        assert_eq!(kinds(&space, out), ["abort", "heap-buffer-overflow"]);
        assert_eq!(run.stdout.matches("finding ").count(), 2, "{}", run.transcript());
        space.status(out)
    };
    let (one, four) = (fuzz("one", 1), fuzz("four", 4));
    assert_eq!((number(&four["execs"]), number(&four["workers"])), (60_000, 4));
    // Each worker keeps the empty input. What else they have loaded, another has found.
    assert_eq!(four["stages"][0]["name"], "load");
    assert!(number(&four["stages"][0]["finds"]) > 4 && number(&four["shared_runs"]) > 6, "{four}");
    assert_eq!(four["edges_covered"], one["edges_covered"]);
    assert_eq!(four["indirect_edges"], 3);
    let replay = space
        .asiago_with(&[("SHALLOW", "1")], "replay program four/corpus --timeout 20s --json")
        .exits(0)
        .json();
    assert_eq!(replay["edges_covered"], four["edges_covered"]);
}

#[test]
fn each_import_from_afl_is_trimmed_whichever_worker_gets_it() {
    let space = Workspace::new();
    space.build("scale/doors.c", "program", "-fsanitize=fuzzer -O1");
    for door in 0..8 {
        // No search finds these, and what follows the first five bytes does not matter.
        space.write(
            &format!("sync/other/queue/id:00000{door}"),
            format!("{door}{}{}", "open", "-".repeat(900)),
        );
    }
    space
        .asiago(&format!("fuzz program -o out -j 4 --afl-sync sync --runs 200000 --without taint {STEADY}"))
        .exits(0);
    let read = |name: &String| fs::read(space.path("out/corpus").join(name)).unwrap();
    let opening: Vec<_> =
        space.list("out/corpus").iter().map(read).filter(|input| input.get(1..5) == Some(b"open")).collect();
    assert!(opening.len() >= 8 && opening.iter().all(|input| input.len() < 100), "{opening:?}");
}

#[test]
fn every_stop_condition_works_with_several_workers() {
    let space = harness(ROOMS);
    let fuzz = format!("fuzz program -o out -j 3 {STEADY}");
    for (runs, in_all) in [(0, 0), (1, 1), (1001, 1002)] {
        space.asiago(&format!("{fuzz} --runs {runs}")).exits(0).says("at the limit on runs");
        assert_eq!(space.status("out")["execs"], in_all);
    }
    space.asiago(&format!("{fuzz} --time 100ms")).exits(0).says("at the time limit");
    for name in ["INT", "TERM"] {
        let mut campaign = Background::asiago(&space, name, &[("GENTLE", "1")], &fuzz);
        campaign.wait_to_say("3 workers");
        signal(name, &[campaign.child.id()]);
        assert_eq!(campaign.child.wait().unwrap().code(), Some(0));
        campaign.wait_to_say("stopped on request");
    }
    space
        .asiago_with(&[("SHALLOW", "1")], &format!("{fuzz} --stop-on-finding"))
        .exits(1)
        .says("at a finding");
    assert_eq!(kinds(&space, "out"), ["abort"]);
}

#[test]
fn auto_fills_the_allowed_cores_and_binds_each_worker_to_one() {
    let space = harness(ROOMS);
    let cores_of = |process: &str| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?.trim().to_owned())
    };
    let allowed = cores_of("self").unwrap();
    let mut cores: Vec<_> = allowed.split([',', '-']).take(2).collect();
    // A cgroup's quota may allow fewer.
    cores.truncate(std::thread::available_parallelism().unwrap().get());

    let mut command = space.command("taskset");
    common::run(command.args(["-c", cores[0], ASIAGO, "fuzz", "program", "-j", "auto", "--runs", "1"]))
        .exits(0);
    assert_eq!(space.status("asiago-out")["workers"], 1);

    let mut command = space.command("taskset");
    command.args(["-c", &cores.join(","), ASIAGO, "fuzz", "program", "-j", "auto"]).env("GENTLE", "1");
    let mut campaign = Background::start(&space, "auto", &mut command);
    campaign.wait_to_say("fuzzing program");
    assert_eq!(space.status("asiago-out")["workers"], cores.len());
    let bound: BTreeSet<_> = programs(&space).iter().filter_map(|pid| cores_of(&pid.to_string())).collect();
    assert!(cores.iter().all(|core| bound.contains(*core)), "{bound:?}");
}

#[test]
fn a_worker_that_dies_is_restarted() {
    let space = harness(ROOMS);
    let obstacle = space.path("obstacle");
    let env = [("GENTLE", "1"), ("OBSTACLE", obstacle.to_str().unwrap())];
    for jobs in [1, 2] {
        let out = format!("out{jobs}");
        let mut campaign =
            Background::asiago(&space, &out, &env, &format!("fuzz program -o {out} -j {jobs} {STEADY}"));
        campaign.wait_to_say("fuzzing program");
        let execs = || number(&space.status(&out)["execs"]);
        wait_for("runs", || execs() > 0);
        if jobs > 1 {
            // Now the program cannot start again, which is the death of its worker.
            space.write("obstacle", "");
        }
        signal("KILL", &programs(&space));
        if jobs > 1 {
            campaign.wait_to_say("worker 1 died, and is restarted");
            campaign.wait_to_say("worker 2 died, and is restarted");
            fs::remove_file(&obstacle).unwrap();
        }
        for _ in 0..2 {
            let before = execs();
            wait_for("more runs", || execs() > before);
        }
        assert_eq!(campaign.stop(), Some(0));
    }
}
