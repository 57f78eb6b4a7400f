//! What a program, a disk or a user can do to a campaign.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::{self, ASIAGO, line_of};
use crate::{Background, STEADY, harness, kinds, number, processes, programs, wait_for};

const UNRULY: &str = "scale/unruly.c";
const NONE: [serde_json::Value; 0] = [];

/// Runs a campaign in which some inputs misbehave. It must get through its runs, and find the bug.
fn endure(mischief: &str, odds: &str, runs: u64, options: &str) -> Vec<serde_json::Value> {
    let space = harness(UNRULY);
    space.write("seeds/near", "RINX");
    space.write("seeds/unruly", "aa");
    let args = format!("fuzz program -i seeds -o out --runs {runs} --seed 1 --no-net {options}");
    let run = space.asiago_with(&[("MISCHIEF", mischief), ("ODDS", odds)], &args);
    let run = run.exits(1).says("at the limit on runs");
    assert!(!run.stderr.contains("died") && run.stderr.len() < 10_000, "{}", run.transcript());
    assert_eq!(space.status("out")["execs"], runs);
    assert!(space.list("out/corpus").len() < 100);
    let (behind, others): (Vec<_>, _) = space
        .findings("out")
        .into_iter()
        .partition(|finding| finding["frames"][0]["line"] == line_of(UNRULY, "BUG behind"));
    assert_eq!(behind.len(), 1, "{others:#?}");
    others
}

#[test]
fn a_flood_of_output_does_no_harm() {
    assert_eq!(endure("flood", "50", 2000, "--timeout 20s"), NONE);
}

#[test]
fn closed_descriptors_do_no_harm() {
    for reset in ["snapshot", "fork", "none"] {
        assert_eq!(endure("close", "100", 1500, &format!("--timeout 20s --reset {reset}")), NONE);
    }
}

#[test]
fn an_input_that_eats_memory_is_a_finding() {
    let others = endure("eat", "200", 2000, "--timeout 20s --memory-limit 16M -j 2");
    assert!(others.iter().any(|finding| finding["kind"] == "out-of-memory"), "{others:#?}");
}

#[test]
fn a_hang_that_blocks_our_signal_is_ended() {
    // At these odds, the seed "aa" is about the only input that hangs.
    let others = endure("hang", "47125", 1500, "--timeout 200ms --reset fork");
    assert!(others.iter().all(|finding| finding["kind"] == "timeout"), "{others:#?}");
}

#[test]
fn scribbles_on_the_shared_memory_confirm_nothing_and_stop_nothing() {
    for reset in ["snapshot", "fork"] {
        let others = endure("scribble", "40", 2000, &format!("--timeout 2s --reset {reset}"));
        assert!(others.iter().all(|finding| finding["confirmed"] == false), "{others:#?}");
    }
}

#[test]
fn files_that_runs_leave_do_not_pile_up() {
    // Every other run leaves 64 KiB, and the program aborts at 32 MiB.
    assert_eq!(endure("litter", "2", 2000, "--timeout 20s"), NONE);
}

#[test]
fn daemons_that_runs_start_neither_pile_up_nor_outlive_the_fuzzer() {
    let space = harness(UNRULY);
    let env = [("MISCHIEF", "fork"), ("ODDS", "4")];
    let mut campaign = Background::asiago(&space, "fuzz", &env, &format!("fuzz program -j 2 {STEADY}"));
    campaign.wait_to_say("fuzzing program");
    let (mut daemons, mut folders) = (Vec::new(), Vec::new());
    wait_for("daemons", || {
        daemons = programs(&space);
        daemons.len() > 30
    });
    wait_for("their end", || programs(&space).iter().filter(|pid| daemons.contains(pid)).count() < 15);
    wait_for("more", || {
        folders = programs(&space).iter().flat_map(|pid| fs::read_link(format!("/proc/{pid}/cwd"))).collect();
        folders.len() > 20
    });
    campaign.child.kill().unwrap();
    wait_for("the end of all", || processes(&space).is_empty());
    assert!(!folders.iter().any(|folder| folder.exists()), "{folders:?}");
}

#[test]
fn a_full_disk_stops_the_campaign_and_the_folder_resumes() {
    let space = harness("scale/rooms.c");
    for jobs in [1, 2] {
        let fuzz = format!("fuzz program -o out -j {jobs} {STEADY}");
        space.asiago(&format!("{fuzz} --runs 1000")).exits(0);
        let mut campaign = Background::asiago(&space, "full", &[("GENTLE", "1")], &fuzz);
        campaign.wait_to_say("fuzzing program");
        // Every write to this device fails for lack of room.
        symlink("/dev/full", space.path("full")).unwrap();
        fs::rename(space.path("full"), space.path("out/history.jsonl")).unwrap();
        assert_eq!(campaign.child.wait().unwrap().code(), Some(2));
        campaign.wait_to_say("the disk is full; out is intact");

        fs::remove_file(space.path("out/history.jsonl")).unwrap();
        let before = space.status("out");
        let run = space.asiago(&format!("{fuzz} --runs 1000")).exits(0).says("resuming");
        assert!(!run.stderr.contains("set aside"), "{}", run.transcript());
        assert!(number(&space.status("out")["edges_covered"]) >= number(&before["edges_covered"]));
    }
}

#[test]
fn no_damaged_file_is_fatal() {
    let space = harness("scale/rooms.c");
    space.write("seeds/a", "gouda");
    let fuzz = format!("fuzz program -i seeds -o out -j 2 --runs 500 {STEADY}");
    space.asiago(&fuzz).exits(1);
    let finding = format!("findings/{}/finding.json", space.list("out/findings")[0]);
    let input = format!("corpus/{}", space.list("out/corpus")[0]);
    for file in ["asiago.json", "status.json", "coverage.json", "history.jsonl", &finding, &input] {
        space.write(&format!("out/{file}"), "{\"form");
    }
    space.asiago(&fuzz).exits(1).says("set aside as out/damaged/asiago.json");
    assert_eq!(space.list("out/damaged").len(), 4);
    assert_eq!(kinds(&space, "out"), ["heap-buffer-overflow"]);
    space.asiago("report out").exits(0);
}

#[test]
fn crashes_dump_no_core_whatever_the_limit() {
    let space = harness("scale/rooms.c");
    fs::create_dir(space.path("work")).unwrap();
    // With a limit of 0 the kernel writes no file, and a handler in `core_pattern` is told to keep none.
    let script = format!(
        "ulimit -c $(ulimit -H -c); exec \"$0\" fuzz program --work-dir work --allow-write work {STEADY}"
    );
    let mut campaign = Background::start(
        &space,
        "fuzz",
        space.command("sh").args(["-c", &script, ASIAGO]).env("SHALLOW", "1"),
    );
    campaign.wait_to_say("confirmed by");
    let limits: Vec<_> =
        programs(&space).iter().flat_map(|pid| fs::read_to_string(format!("/proc/{pid}/limits"))).collect();
    let core = |limits: &String| {
        limits.lines().find_map(|line| line.strip_prefix("Max core file size")).map(String::from)
    };
    let zeros = limits.iter().filter_map(core).filter(|line| line.trim_start().starts_with("0 ")).count();
    assert!(zeros >= 2, "{limits:?}");
    assert_eq!(campaign.stop(), Some(1));
    assert!(!space.list("work").iter().any(|name| name.starts_with("core")));
}

#[test]
fn a_rebuild_and_a_bad_dictionary_line_are_handled_with_several_workers() {
    let space = harness("campaign/parser.c");
    space.write("seeds/deep", "((((");
    space.write("words", "\"(\"\nunquoted\n");
    let fuzz = format!("fuzz program -o out -j 2 --runs 2 {STEADY}");
    space.asiago(&format!("{fuzz} -i seeds --dict words")).exits(0).says("words: line 2 is skipped");
    space.build("campaign/parser.c", "program", "-fsanitize=fuzzer -O1 -DBROKEN");
    space.asiago(&fuzz).exits(1);
    assert_eq!(space.findings("out")[0]["frames"][0]["line"], line_of("campaign/parser.c", "BUG nesting"));
}

#[test]
fn seeds_of_any_size_go_through_workers_merge_minimize_and_reproduce() {
    let space = harness("scale/rooms.c");
    space.write("seeds/0", "");
    for size in [(1 << 20) + 1, 16 << 20] {
        space.write(&format!("seeds/{size}"), vec![size as u8; size]);
        space.write(&format!("bad/{size}"), [&b"gouda"[..], &vec![0; size - 5]].concat());
        space.asiago(&format!("minimize program bad/{size} -o small --timeout 20s")).exits(0);
        assert_eq!(fs::read(space.path("small")).unwrap(), b"gouda");
        space.asiago(&format!("reproduce program bad/{size}")).exits(1);
    }
    space.asiago("reproduce program seeds/0").exits(0);
    space.asiago("minimize program seeds/0 -o none").exits(2);
    space.asiago(&format!("fuzz program -i seeds -o out -j 2 --runs 6 {STEADY}")).exits(0);
    space.asiago("report out").exits(0);
    assert_eq!(
        space.asiago("merge program seeds -o merged --timeout 20s --json").exits(0).json()["added"],
        3
    );
}

#[test]
fn an_input_both_slow_and_large_does_not_hang_a_merge() {
    let space = harness(UNRULY);
    space.write("seeds/slow", [&b"hang "[..], &vec![0; 16 << 20]].concat());
    space.write("seeds/clean", "environment UNSET");
    let mut command = space.command(ASIAGO);
    let merged = common::run(command.args("merge program seeds -o merged --timeout 300ms --json".split(' ')));
    let merged = merged.exits(0).json();
    assert_eq!((&merged["added"], &merged["left_out"][0]["kind"]), (&1.into(), &"timeout".into()));
}
