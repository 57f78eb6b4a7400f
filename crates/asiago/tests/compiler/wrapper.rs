//! `asiago-cc` is clang to whoever calls it.

use std::fs;

use asiago_variant::{Entry, Fact, Variant};

use crate::{Project, run_clean, text};

#[test]
fn says_just_what_clang_says() {
    let project = Project::new();
    for arguments in [
        "--version",
        "-print-prog-name=ld",
        "-E answer.c",
        "-M ask.c",
        "-S answer.c -o -",
        "-Wall -c dead_bugs.c -o /dev/null",
        "-Werror -c answer.S",
        "-c missing.c",
        "-fno-such-option -c answer.c",
        "-fsanitize=fuzzer-no-link answer.c -Wl,--no-undefined -shared -o /dev/null -Wl,--noinhibit-exec,--no-warnings",
    ] {
        let [ours, clangs] = ["$CC", "$CLANG"].map(|cc| project.try_shell(&format!("{cc} {arguments}")));
        assert_eq!((ours.status, text(&ours.stdout)), (clangs.status, text(&clangs.stdout)), "{arguments}");
        assert_eq!(text(&ours.stderr), text(&clangs.stderr), "{arguments}");
    }
}

#[test]
fn a_link_without_an_entry_point_fails() {
    let project = Project::new();
    for flags in ["", "-fsanitize=fuzzer-no-link", "-fsanitize=fuzzer"] {
        assert!(!project.try_shell(&format!("$CC {flags} answer.c -o program")).status.success(), "{flags}");
        assert!(!project.path("program").exists());
    }
}

#[test]
fn dependency_files_are_clangs() {
    let project = Project::new();
    let rule =
        |cc| project.shell(&format!("{cc} -MMD -MP -MT 'a b' -MF deps -c answer.c; cat deps; rm deps"));
    assert_eq!(rule("$CC"), rule("$CLANG"));
}

#[test]
fn a_harness_is_a_libfuzzer_program_too() {
    let project = Project::new();
    project.shell("$CC -fsanitize=fuzzer,address harness.c -o program; printf abc > input");
    assert!(text(&project.try_shell("./program -runs=3").stderr).contains("Done 3 runs"));
    assert_eq!(project.open("program").entry(), Entry::Harness);
    assert_eq!(
        run_clean(&project.derive("program", Variant::Fast), project.path("input").to_str().unwrap()),
        "3 bytes\n"
    );
}

#[test]
fn sources_are_captured_however_they_are_named() {
    for build in [
        "$CC -xc -c - -o answer.o < answer.c; $CC ask.c answer.o",
        "cp answer.c answer.txt; $CC -x c answer.txt -x none ask.c",
        "$CC -c ask.c answer.c; $CC ask.o answer.o",
        "$CC -flto -O2 -c ask.c answer.c; $CC -flto ask.o answer.o",
        "$CC -x c-header answer.c -o answer.c.pch; $CC -include answer.c ask.c",
        "$CC @outer; $CC @link",
    ] {
        let project = Project::new();
        fs::write(project.path("outer"), "-c '-DANSWER=40 + 2'\n@inner").unwrap();
        fs::write(project.path("inner"), "answer.c -o \"the answer.o\"").unwrap();
        fs::write(project.path("link"), "ask.c the\\ answer.o").unwrap();
        project.shell(build);
        let captured = project.open("a.out");
        assert_eq!((captured.entry(), captured.facts()), (Entry::Main, vec![]), "{build}");
        let mut names: Vec<_> =
            captured.program(&[]).unwrap().functions.into_iter().map(|function| function.name).collect();
        names.sort();
        assert_eq!(names, ["answer", "main"], "{build}");
    }
}

#[test]
fn a_source_that_refuses_sanitizers_is_linked_as_it_is_and_named() {
    let project = Project::new();
    project.shell("$CC ask.c refuses_sanitizers.c -o program");
    assert_eq!(run_clean(&project.derive("program", Variant::Fast), ""), "42\n");
    let facts = project.open("program").facts();
    assert!(
        matches!(&facts[..], [Fact::NotCaptured { reason, .. }] if reason.contains("not with ASan")),
        "{facts:?}"
    );
}

#[test]
fn an_own_malloc_is_noticed() {
    let project = Project::new();
    project.shell("$CC ask.c answer.c own_malloc.c -o program");
    assert_eq!(project.open("program").facts(), [Fact::OwnAllocator { source: "own_malloc.c".into() }]);
}
