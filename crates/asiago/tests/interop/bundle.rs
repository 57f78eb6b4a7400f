//! A bundle and the real libFuzzer, built by one script and given the same command lines.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::common::{CC, Run, Workspace, line_of, run, source};
use crate::{contents, secret};

const PEER: &str = "peer/out/verdicts";
const BUNDLE: &str = "moved/verdicts";

/// The bundle is moved, and all that it was made from is gone.
static BUILT: LazyLock<Workspace> = LazyLock::new(|| {
    let space = Workspace::new();
    let our_cxx = format!("{CC} --driver-mode=g++");
    for (side, cc, cxx) in [("peer", "clang-22", "clang++-22"), ("ours", CC, &our_cxx)] {
        let flags = "-O1 -gline-tables-only -fsanitize=address -fsanitize=fuzzer-no-link \
                     -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION";
        let mut script = space.command("sh");
        script.arg(source("interop/build.sh")).env("SRC", source("interop"));
        script.envs([("CC", cc), ("CXX", cxx), ("CFLAGS", flags), ("CXXFLAGS", flags)]);
        for (variable, folder) in [("WORK", "work"), ("OUT", "out")] {
            fs::create_dir_all(space.path(side).join(folder)).unwrap();
            script.env(variable, space.path(side).join(folder));
        }
        run(script.env("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer")).exits(0);
    }
    space.asiago("bundle ours/out/verdicts -o ours/out --sanitizers address,leak").exits(0);
    fs::rename(space.path("ours/out"), space.path("moved")).unwrap();
    fs::remove_dir_all(space.path("ours")).unwrap();
    space
});

/// As on a machine without LLVM, asiago or a cache.
fn command(space: &Workspace, program: &str, line: &str) -> Command {
    let mut command = space.command(BUILT.path(program));
    let absent = ["PATH", "ASIAGO_LLVM", "ASIAGO_CC", "ASIAGO_CACHE"];
    command.envs(absent.map(|variable| (variable, "/dev/null/absent"))).env("ASAN_SYMBOLIZER_PATH", "");
    let (options, args): (Vec<_>, Vec<_>) =
        line.split_whitespace().partition(|word| word.starts_with("ASAN_OPTIONS="));
    command.envs(options.iter().filter_map(|option| option.split_once('='))).args(args);
    command
}

/// Runs the line where `corpus/input` holds the input.
fn try_line(program: &str, input: &str, line: &str) -> (Workspace, Run) {
    let space = Workspace::new();
    space.write("corpus/input", input);
    ["art", "empty"].iter().for_each(|folder| fs::create_dir(space.path(folder)).unwrap());
    let ran = run(&mut command(&space, program, line));
    (space, ran)
}

/// Both sides exit with `code`, print each of `says`, and leave the same artifacts. Returns the bundle's side.
#[track_caller]
fn assert_alike(input: &str, line: &str, code: i32, says: &[&str]) -> (Workspace, Run) {
    let [peer, ours] = [PEER, BUNDLE].map(|program| {
        let (space, ran) = try_line(program, input, line);
        (space, says.iter().fold(ran.exits(code), |ran, text| ran.says(text)))
    });
    for folder in [".", "art"] {
        assert_eq!(ours.0.list(folder), peer.0.list(folder), "{}", ours.1.transcript());
    }
    // libFuzzer runs an input once more when it suspects a leak.
    assert_eq!(ours.1.stdout.lines().next(), peer.1.stdout.lines().next(), "{line}");
    ours
}

#[test]
fn each_failure_has_libfuzzers_code_words_and_artifact() {
    for (word, flags, code, artifact, says) in [
        ("overflow", "", 1, "crash-", "ERROR: AddressSanitizer: heap-buffer-overflow"),
        ("overflow", "ASAN_OPTIONS=exitcode=77", 77, "crash-", "SUMMARY: AddressSanitizer"),
        ("null", "", 1, "crash-", "ERROR: AddressSanitizer: SEGV"),
        ("abort", "", 77, "crash-", "ERROR: libFuzzer: deadly signal"),
        ("abort", "ASAN_OPTIONS=handle_abort=2", 1, "crash-", "ERROR: AddressSanitizer: ABRT"),
        ("exit", "-error_exitcode=9", 9, "crash-", "ERROR: libFuzzer: fuzz target exited"),
        ("leak", "", 77, "leak-", "ERROR: LeakSanitizer: detected memory leaks"),
        ("huge", "", 71, "oom-", "ERROR: libFuzzer: out-of-memory"),
        ("large", "-malloc_limit_mb=32", 71, "oom-", "ERROR: libFuzzer: out-of-memory"),
        ("hang", "-timeout=1", 70, "timeout-", "ERROR: libFuzzer: timeout after"),
    ] {
        let written = format!("Test unit written to art/{artifact}");
        let line = format!("corpus -runs=0 -artifact_prefix=art/ {flags}");
        let (space, _) = assert_alike(&secret(word), &line, code, &[says, &written]);
        assert_eq!(contents(&space, "art"), [secret(word).into_bytes()]);
        if word != "hang" {
            assert_alike(
                &secret(word),
                &format!("corpus/input {flags}"),
                code,
                &[says, "Running: corpus/input"],
            );
        }
    }
}

#[test]
fn a_report_has_source_lines_without_llvm() {
    let (_, ran) = assert_alike(&secret("overflow"), "corpus -runs=0", 1, &["written to ./crash-"]);
    let file = "interop/verdicts.c";
    ran.says(&format!(" in overflow {}:{}:", source(file), line_of(file, "// overflow")));
}

#[test]
fn runs_that_end_well_and_bad_command_lines() {
    let loaded =
        ["INFO: Seed: 1337", "INFO: Loaded 1 modules   (", "inline 8-bit counters)", "\tINITED cov: "];
    assert_alike(
        "",
        "-seed=1337 -runs=4",
        0,
        &[&loaded[..], &["#4\tDONE   cov: ", "Done 4 runs in "]].concat(),
    );
    let stats =
        ["stat::number_of_executed_units: 50\n", "stat::new_units_added: ", "unrecognized flag '-what=1'"];
    assert_alike("a", "corpus -runs=50 -seed=1 -print_final_stats=1 -use_value_profile=1 -what=1", 0, &stats);
    assert_alike(&secret("hello"), "corpus/input -runs=3", 0, &["Executed corpus/input in "]);
    assert_alike(
        &secret("leak"),
        "corpus -runs=0 -detect_leaks=0 ASAN_OPTIONS=detect_leaks=0",
        0,
        &["Done 2 runs"],
    );
    assert_alike(&secret("abort"), "corpus -runs=0 -exact_artifact_path=art/it", 77, &["written to art/it"]);
    assert_alike(&secret("abort"), "corpus -runs=9 -seed=1 -max_len=5", 0, &["Done 9 runs"]);
    assert_alike(&secret("abort"), "-seed_inputs=corpus/input -runs=0", 77, &["written to ./crash-"]);
    assert_alike("a", "corpus -runs=3000 -seed=1 --want-ascii -only_ascii=1", 0, &["Done 3000 runs"]);
    assert_alike("\u{e9}", "corpus -runs=0 --want-ascii", 77, &["deadly signal"]);
    assert_alike("", "absent", 1, &["ERROR: The required directory \"absent\" does not exist"]);
    assert_alike("", "-artifact_prefix=absent/ -runs=1", 1, &["ERROR: The required directory \"absent"]);
    assert_alike("", "-dict=absent -runs=1", 1, &[]);
    assert_alike("", "-help=1", 0, &["max_total_time"]);
}

#[test]
fn the_first_folder_gets_new_inputs_by_their_hash() {
    let dictionary = BUILT.path("moved/verdicts.dict");
    let line = format!("empty corpus -runs=5000 -seed=1 -dict={}", dictionary.display());
    let (space, _) = assert_alike("a", &line, 0, &["\tNEW    cov: "]);
    let inputs = contents(&space, "empty");
    assert_eq!(inputs.iter().map(|input| asiago_store::sha1(input)).collect::<Vec<_>>(), space.list("empty"));
    assert!(inputs.iter().any(|input| input[0] > b'm'));
    assert!(inputs.iter().all(|input| input[0] != b'R'), "the harness returns -1 for those");
    assert_eq!(space.list("corpus"), ["input"]);
}

#[test]
fn merging_minimizing_and_cleansing() {
    let [peer, ours] = [PEER, BUNDLE].map(|program| {
        let space = Workspace::new();
        for (name, input) in
            [("first/a", "a"), ("more/b", "b"), ("more/z", "z"), ("more/bad", &secret("abort"))]
        {
            space.write(name, input);
        }
        run(&mut command(&space, program, "-merge=1 first more"))
            .exits(0)
            .says("MERGE-OUTER: 1 new files with ");
        (space.list("."), space.list("first"))
    });
    assert_eq!(ours, peer);

    let padded = secret("abort") + "xyz";
    let line = "corpus/input -minimize_crash=1 -runs=2000 -seed=1 -exact_artifact_path=art/small";
    let (space, _) = assert_alike(&padded, line, 0, &["CRASH_MIN: failed to minimize beyond"]);
    assert_eq!(contents(&space, "art"), [secret("abort").into_bytes()]);
    assert_alike("fine", line, 1, &["ERROR: "]);
    let line = "corpus/input -cleanse_crash=1 -exact_artifact_path=art/blank";
    let (space, _) = try_line(BUNDLE, &padded, line);
    assert_eq!(contents(&space, "art"), [(secret("abort") + "   ").into_bytes()]);
}

#[test]
fn fork_mode_goes_on_after_what_it_is_told_to_ignore() {
    let space = Workspace::new();
    ["huge", "abort", "overflow"]
        .iter()
        .for_each(|word| space.write(&format!("corpus/{word}"), secret(word)));
    let line = "corpus -fork=2 -runs=100 -seed=1";
    run(&mut command(&space, BUNDLE, line)).exits(77).says("INFO: exiting: 77");
    run(&mut command(&space, BUNDLE, &format!("{line} -ignore_crashes=1")))
        .exits(0)
        .says("oom/timeout/crash: 1/0/2");
    assert_eq!(space.list(".").len(), 4);
}

#[test]
fn an_interrupt_ends_with_72() {
    for program in [PEER, BUNDLE] {
        let space = Workspace::new();
        let mut child =
            command(&space, program, "-max_total_time=60").stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.contains("INITED")));
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())])).exits(0);
        assert!(lines.any(|line| line.contains("libFuzzer: run interrupted; exiting")));
        assert_eq!(child.wait().unwrap().code(), Some(72), "{program}");
    }
}

#[test]
fn a_damaged_or_repeated_bundle_is_explained() {
    let space = Workspace::new();
    let bundle = BUILT.path(BUNDLE);
    space.asiago(&format!("bundle {} -o again", bundle.display())).exits(2).says("is a bundle already");
    run(space.command("cp").arg(&bundle).arg("lonely")).exits(0);
    run(&mut space.command("./lonely")).exits(1).says("is missing; copy the bundle's whole folder");
}
