//! The harness interfaces of libFuzzer and AFL++ under `asiago fuzz`.

use std::fs::File;

use serde_json::Value;

use crate::common::{CC, Workspace, line_of, run, source};
use crate::secret;

/// The campaign's one finding is of this kind, at the line with this marker.
#[track_caller]
fn assert_only_finding(space: &Workspace, kind: &str, file: &str, marker: &str) {
    let findings = space.findings("asiago-out");
    assert_eq!(findings.len(), 1, "{findings:#?}");
    let finding = &findings[0];
    assert_eq!((&finding["kind"], &finding["confirmed"]), (&kind.into(), &true.into()), "{finding:#}");
    assert_eq!(finding["frames"][0]["line"], line_of(file, marker));
    assert_eq!(space.status("asiago-out")["reset"], "snapshot");
}

#[test]
fn custom_mutators_make_every_input_and_keep_their_state() {
    let space = Workspace::new();
    space.build("interop/sealed.c", "sealed", "-O1 -fsanitize=fuzzer");
    let fuzz = "fuzz sealed --sanitizers address --without taint --seed 1 --runs 300000 --stop-on-finding";
    space.asiago(fuzz).exits(1);
    assert_only_finding(&space, "SEGV", "interop/sealed.c", "// opened");

    space
        .asiago_with(&[("BROKEN_MUTATOR", "1")], &format!("{fuzz} -o broken"))
        .exits(2)
        .says("custom mutator fails on every input (abort)");
}

#[test]
fn a_main_can_hand_a_callback_to_the_driver() {
    let space = Workspace::new();
    let driver = source("interop/driver.cc");
    let fuzz = format!(
        "fuzz {driver} --sanitizers address,leak --without taint --seed 1 --runs 20000 --no-net --reset snapshot"
    );
    space.asiago_with(&[("ONLY_ONCE", "1")], &fuzz).exits(1);
    assert_only_finding(&space, "heap-buffer-overflow", "interop/driver.cc", "// overflow");
}

#[test]
fn a_loop_for_afl_runs_by_itself_and_is_fuzzed_in_place() {
    let space = Workspace::new();
    let strict = "-Wall -Wextra -pedantic -Werror";
    space.build("interop/loop.c", "loop", &format!("-O1 {strict}"));
    let as_cxx = ["-fsyntax-only", "-xc++", &source("interop/loop.c")].map(String::from);
    run(space.command(CC).args(strict.split(' ')).args(as_cxx)).exits(0);
    space.write("input", "12345");
    let alone =
        run(space.command("./loop").env("SHOW_SIZE", "1").stdin(File::open(space.path("input")).unwrap()));
    assert_eq!(alone.exits(0).stdout, "5 bytes\n");

    let fuzz = "fuzz loop --sanitizers address,leak --seed 1 --runs 20000";
    space.asiago(fuzz).exits(1);
    assert_only_finding(&space, "heap-buffer-overflow", "interop/loop.c", "// overflow");
    space.asiago(&format!("{fuzz} -o other -- --version")).exits(2).says("did not get as far as __AFL_LOOP");
    space.asiago(&format!("{fuzz} -o other -- @@")).exits(2).says("drop the @@");
    for mode in ["--reset snapshot", "--reset fork", "--metadata tree", "--metadata stock"] {
        assert_verdicts(&space, &format!("loop inputs {mode}"));
    }
}

#[test]
fn a_start_can_be_deferred_without_a_loop() {
    let space = Workspace::new();
    space.build("interop/loop.c", "deferred", "-O1 -DFROM_FILE");
    assert_eq!(assert_verdicts(&space, "deferred inputs -- @@")["reset"], "snapshot");
}

/// Each way to end a run is followed by a clean input, which aborts if anything is left of the last.
fn assert_verdicts(space: &Workspace, replay: &str) -> Value {
    let cases = [
        ("LOOPING\x11".into(), Some("heap-buffer-overflow")),
        (secret("deep"), Some("SEGV")),
        (secret("leak"), Some("memory-leak")),
        (secret("exit"), None),
    ];
    let mut expected = Vec::new();
    for (index, (input, kind)) in cases.into_iter().enumerate() {
        space.write(&format!("inputs/{index}a"), input);
        space.write(&format!("inputs/{index}b"), "clean");
        expected.extend([kind, None]);
    }
    let replayed = space.asiago(&format!("replay --json --sanitizers address,leak {replay}")).exits(1).json();
    let kinds: Vec<_> =
        replayed["results"].as_array().unwrap().iter().map(|result| result["kind"].as_str()).collect();
    assert_eq!(kinds, expected, "{replay}");
    replayed
}
