//! The program sees the process that it would see by itself, and what it does there hides no bug.

use serde_json::Value;

use crate::common::{Workspace, line_of, run, source};
use crate::{column, write_inputs};

const CLEAN: &str = "";
const OWN_AND_STOCK: [&str; 3] =
    ["--reset snapshot", "--reset fork --metadata min-shadow", "--metadata stock"];

type Environment<'a> = &'a [(&'a str, &'a str)];

/// Asserts the kind that `replay` gives for each input.
#[track_caller]
fn replays(space: &Workspace, env: Environment, command: &str, cases: &[(&str, &str)]) -> Value {
    _ = std::fs::remove_dir_all(space.path("inputs"));
    write_inputs(space, "inputs", cases.iter().map(|case| case.0));
    let ended = space.asiago_with(env, &format!("replay {command} inputs --json --timeout 30s"));
    let kinds = column(&ended.json(), "kind");
    let got = cases.iter().zip(&kinds).map(|(case, kind)| (case.0, kind.as_str().unwrap_or(CLEAN)));
    assert_eq!(got.collect::<Vec<_>>(), cases, "{command}");
    ended.json()
}

fn build_plain(space: &Workspace, name: &str) {
    let mut clang = space.command(if name.ends_with(".cc") { "clang++-22" } else { "clang-22" });
    run(clang.arg(source(name)).args(["-O1", "-fsanitize=fuzzer,address", "-o", "environment-plain"]))
        .exits(0);
}

/// Asserts that libFuzzer fails on the same inputs, and names the same kinds.
#[track_caller]
fn plain_agrees(space: &Workspace, env: Environment, cases: &[(&str, &str)]) {
    for &(input, kind) in cases {
        space.write("input", input);
        let mut plain = space.command(space.path("environment-plain"));
        let ended = run(plain.arg("input").envs(env.iter().copied()).env("UBSAN_OPTIONS", "symbolize=0"));
        ended.exits(libfuzzer_code(kind)).says(match kind {
            "memory-leak" => "leaked",
            kind => kind,
        });
    }
}

fn libfuzzer_code(kind: &str) -> i32 {
    match kind {
        CLEAN => 0,
        "out-of-memory" => 71,
        "overwrites-const-input" | "memory-leak" => 77,
        _ => 1,
    }
}

/// The one finding of a campaign that only runs this seed. The stock sanitizer must have confirmed it.
#[track_caller]
fn confirmed(space: &Workspace, env: Environment, program: &str, seed: &str) -> Value {
    let out = format!("out-{}", seed.bytes().next().unwrap());
    space.write(&format!("{out}-seeds/seed"), seed);
    let command =
        format!("fuzz {program} -o {out} -i {out}-seeds --seed 1 --runs 20 --timeout 30s --stop-on-finding");
    space.asiago_with(env, &command).exits(1);
    let [finding] = <[Value; 1]>::try_from(space.findings(&out)).unwrap();
    assert_eq!(finding["confirmed_by"], "stock", "{finding}");
    finding
}

#[test]
fn the_stack_the_process_and_the_executable_are_those_of_set_up() {
    let space = Workspace::new();
    space.build("reset/environment.c", "environment", "-O1 -fsanitize=fuzzer");
    build_plain(&space, "reset/environment.c");
    let cases = [(".", CLEAN), ("#", "heap-buffer-overflow"), ("..", CLEAN), ("child", CLEAN)];
    plain_agrees(&space, &[], &cases);
    let in_place = replays(&space, &[], "environment --sanitizers address", &cases[..3]);
    assert_eq!(in_place["reset"], "snapshot", "{}", in_place["reset_why"]);
    for flags in ["--reset fork --metadata min-shadow", "--reset none", "--metadata stock"] {
        replays(&space, &[], &format!("environment --sanitizers address {flags}"), &cases);
    }
    assert_eq!(confirmed(&space, &[], "environment", "#")["kind"], "heap-buffer-overflow");
}

#[test]
fn a_handler_hides_a_fault_only_by_recovering() {
    let space = Workspace::new();
    space.build("reset/handlers.c", "handlers", "-O1 -w");
    let ends = ["_", "e", "l", "a", "r", "d"].map(|input| (input, "SEGV"));
    let others = [("J", CLEAN), ("s", "stack-overflow"), ("M", CLEAN), ("f", "FPE"), ("K", CLEAN)];
    for flags in OWN_AND_STOCK {
        replays(
            &space,
            &[],
            &format!("handlers --sanitizers address {flags}"),
            &[&ends[..], &others].concat(),
        );
    }
    for input in ["_", "l", "a", "r"] {
        let finding = confirmed(&space, &[], "handlers --sanitizers address", input);
        assert_eq!(finding["kind"], "SEGV");
        assert_eq!(finding["frames"][0]["line"], line_of("reset/handlers.c", "the fault"));
    }
}

#[test]
fn a_live_thread_neither_makes_nor_hides_a_leak() {
    let space = Workspace::new();
    space.build("reset/threads.c", "threads", "-O1 -fsanitize=fuzzer");
    build_plain(&space, "reset/threads.c");
    let cases = [("s", CLEAN), ("t", CLEAN), ("r", CLEAN), ("L", "memory-leak"), ("T", "memory-leak")];
    plain_agrees(&space, &[], &cases);
    let command = "threads --sanitizers address,leak --metadata min-shadow";
    assert_eq!(replays(&space, &[], command, &cases)["reset"], "none");
    assert_eq!(replays(&space, &[("START_LATE", "1")], command, &cases)["reset"], "fork");
    assert_eq!(confirmed(&space, &[], "threads --sanitizers address,leak", "L")["kind"], "memory-leak");
}

fn contracts() -> Workspace {
    let space = Workspace::new();
    space.build("reset/contracts.cc", "contracts", "-O1 -fsanitize=fuzzer");
    build_plain(&space, "reset/contracts.cc");
    space
}

#[test]
fn a_write_to_the_input_and_a_wrong_alignment_are_bugs() {
    let (space, long) = (contracts(), "w".repeat(1001));
    let (written, mismatch) = ("overwrites-const-input", "new-delete-type-mismatch");
    let cases = [("w", written), ("u", CLEAN), (&long, written), ("a", mismatch), ("A", CLEAN)];
    plain_agrees(&space, &[], &cases);
    for flags in OWN_AND_STOCK {
        replays(&space, &[], &format!("contracts --sanitizers address {flags}"), &cases);
    }
    let finding = confirmed(&space, &[], "contracts --sanitizers address", "w");
    assert_eq!(finding["kind"], written);
    assert_eq!(finding["frames"][0]["function"], "LLVMFuzzerTestOneInput");
}

#[test]
fn the_limits_on_allocations_are_those_of_clang_and_libfuzzer() {
    let (space, limit) = (contracts(), "out-of-memory");
    let may_fail = "allocator_may_return_null=1";
    for (options, cases) in [
        ("max_allocation_size_mb=32", &[("s", CLEAN), ("b", "allocation-size-too-big")][..]),
        (may_fail, &[("b", CLEAN), ("m", limit), ("h", CLEAN)]),
        ("allocator_may_return_null=1:max_allocation_size_mb=32", &[("b", CLEAN), ("m", CLEAN)]),
    ] {
        let env = [("ASAN_OPTIONS", options)];
        plain_agrees(&space, &env, cases);
        for flags in ["", "--metadata stock"] {
            replays(&space, &env, &format!("contracts --sanitizers address {flags}"), cases);
        }
    }
    let finding = confirmed(&space, &[("ASAN_OPTIONS", may_fail)], "contracts --sanitizers address", "m");
    assert_eq!(finding["kind"], limit);
}

#[test]
fn the_snapshot_leaves_the_kernels_bytes_alone() {
    let space = Workspace::new();
    space.build("reset/kernel.c", "kernel", "-O1 -fsanitize=fuzzer");
    // The program registers an area of its own if libc has not.
    for tunables in ["glibc.pthread.rseq=1", "glibc.pthread.rseq=0"] {
        let cases = [(".", CLEAN), ("..", CLEAN), ("...", CLEAN), ("!", "ILL")];
        replays(
            &space,
            &[("GLIBC_TUNABLES", tunables)],
            "kernel --sanitizers address --reset snapshot",
            &cases,
        );
    }
}

#[test]
fn a_server_that_starts_with_a_fork_still_takes_its_snapshot() {
    let space = Workspace::new();
    space.build("reset/restart.c", "restart", "-O1 -fsanitize=fuzzer");
    let once = space.path("once");
    let command = "restart --sanitizers address --repeat 3 --allow-write .";
    let cases = ["a", "b", "c", "d"].map(|input| (input, CLEAN));
    let replay = replays(&space, &[("ONCE", once.to_str().unwrap())], command, &cases);
    assert!(once.exists(), "no input ran under fork");
    assert_eq!(replay["reset"], "snapshot", "{}", replay["reset_why"]);
}
