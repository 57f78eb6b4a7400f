//! The capture goes through whatever a build does between compiling and running.

use asiago_variant::{Fact, Variant};

use crate::{Project, STOCK_ADDRESS, run, run_clean, text};

/// Builds `a.out`, removes all else that was built, and runs a variant.
fn facts_after(build: &str) -> Vec<Fact> {
    let project = Project::new();
    project
        .shell(&format!("{build}; test $(./a.out) = 42; mkdir moved; mv a.out moved; rm -f *.o *.a *.c *.S"));
    assert_eq!(run_clean(&project.derive("moved/a.out", Variant::Fast), ""), "42\n", "{build}");
    project.open("moved/a.out").facts()
}

#[test]
fn captured_code_comes_through_archives_and_partial_links() {
    for build in [
        "$CC -c answer.c own_malloc.c harness.c; ar rcs libanswer.a answer.o harness.o; $CC ask.c -L. -lanswer",
        "$CC -c answer.c; ar rcsT thin.a answer.o; $CC ask.c thin.a thin.a",
        "$CC -c ask.c answer.c; ld -r ask.o answer.o -o both.o; $CC both.o -fuse-ld=gold -Wl,--gc-sections",
        "$CC -c ask.c; $CC -r answer.c ask.o -o both.o; $CC both.o -static; strip a.out",
    ] {
        assert_eq!(facts_after(build), [], "{build}");
    }
}

#[test]
fn foreign_code_is_carried_in_the_program() {
    for (build, name) in [
        ("$CC -c answer.S; ar rcs libanswer.a answer.o; $CC ask.c libanswer.a", "answer.S"),
        ("$CC ask.c answer.S", "answer.S"),
        (
            "$CLANG -fsanitize=fuzzer-no-link -c answer.c; $CC -fsanitize=fuzzer-no-link ask.c answer.o",
            "answer.o",
        ),
        (
            "$CLANG -c answer.c ask.c; ar rcs libmixed.a answer.o ask.o; $CC ask.c -Wl,-L,.,-Bstatic,-lmixed,-Bdynamic",
            "libmixed.a",
        ),
    ] {
        assert_eq!(facts_after(build), [Fact::ForeignObjects { names: vec![name.into()] }], "{build}");
    }
}

#[test]
fn a_shared_library_of_another_linker_is_loaded_as_it_is() {
    let project = Project::new();
    project.shell(
        "mkdir lib; $CC -fPIC -c answer.c; ld -shared answer.o -o lib/libanswer.so
         $CC ask.c -Llib -lanswer '-Wl,-rpath,$ORIGIN/lib' -o program",
    );
    assert_eq!(project.open("program").facts(), [Fact::SharedLibrary { name: "libanswer.so".into() }]);
    for variant in [Variant::Fast, STOCK_ADDRESS] {
        assert_eq!(run_clean(&project.derive("program", variant), ""), "42\n");
    }
}

#[test]
fn a_call_that_the_optimizer_removed_needs_no_definition() {
    let project = Project::new();
    project.shell("$CC -O2 dead_call.c -o program");
    assert_eq!(run_clean(&project.derive("program", Variant::Trace), ""), "42\n");
}

#[test]
fn a_call_that_only_the_capture_makes_is_explained() {
    let project = Project::new();
    project.shell("$CC -O2 '-DCONFIGURED=__has_feature(address_sanitizer)' dead_call.c -o program");
    let errors = text(&run(&project.derive("program", Variant::Fast), "").stderr);
    assert!(errors.contains("link it with -Wl,-u,left_out\n"), "{errors}");
}

#[test]
fn a_definition_that_was_lost_is_an_error_and_not_a_crash() {
    let project = Project::new();
    project.shell(
        "$CLANG answer.c -nostdlib -static -Wl,-e,answer,--unresolved-symbols=ignore-all -o elsewhere
         $CC ask.c -no-pie -Wl,--just-symbols=elsewhere -fuse-ld=lld -o program",
    );
    let error = project.open("program").derive(&[Variant::Fast], &mut |_| {}).unwrap_err();
    assert!(format!("{error:#}").contains("undefined symbol: answer"), "{error:#}");
}

#[test]
fn a_libtool_script_stands_for_its_program() {
    let project = Project::new();
    project.shell(
        "mkdir .libs; $CC ask.c answer.c -o .libs/ask
         printf '#! /bin/sh\\n\\n# ask - temporary wrapper script for .libs/ask\\n' > ask",
    );
    assert_eq!(project.open("ask").id(), project.open(".libs/ask").id());
}
