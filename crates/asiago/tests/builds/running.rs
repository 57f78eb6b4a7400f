//! Programs with habits that have broken other fuzzers.

use asiago_variant::Variant;

use crate::common::{Workspace, run};
use crate::{ADDRESS, column};

fn built(name: &str) -> Workspace {
    let space = Workspace::new();
    space.build(
        &format!("builds/running/{name}"),
        "program",
        if name == "pure.c" { "-fsanitize=fuzzer" } else { "" },
    );
    space
}

#[test]
fn a_child_that_is_executed_leaves_no_coverage() {
    let replay = built("awkward.c").replay("program --path-hashes --timeout 20s", &["x0", "x9", "s"]);
    let paths = column(&replay, "path_hash");
    assert_eq!(column(&replay, "kind"), ["", "", ""]);
    assert!(paths[0] == paths[1] && paths[0] != paths[2], "{paths:?}");
}

#[test]
fn early_threads_and_a_fork_among_threads_do_not_hang() {
    let space = built("awkward.c");
    assert_eq!(space.kinds("program --timeout 20s", &["f", "f", "s"]), ["", "", ""]);
    let replay = format!("replay program inputs --repeat 3 --timeout 20s {ADDRESS}");
    space.asiago_with(&[("EARLY_THREAD", "1")], &replay).exits(0);
}

#[test]
fn the_program_runs_under_its_own_name() {
    let space = built("awkward.c");
    space.shell("ln -s program second-name");
    assert_eq!(space.kinds("program", &["n"]), [""]);
    space.asiago(&format!("fuzz second-name -i inputs --runs 2 --without taint {ADDRESS}")).exits(1);
    let finding = space.findings("asiago-out").remove(0);
    assert_eq!((&finding["kind"], &finding["confirmed"]), (&"abort".into(), &true.into()));
    space.asiago("reproduce second-name inputs/0 --sanitizers address").exits(1);
}

#[test]
fn start_up_works_at_any_address_and_names_an_occupied_range() {
    let space = built("awkward.c");
    let variant = space.derive("program", &[Variant::Fast]).remove(0);
    for _ in 0..50 {
        run(&mut space.command(&variant)).exits(0);
    }
    let space = Workspace::with(&["running"]);
    space.shell("gcc -shared -fPIC occupy.c -o liboccupy.so; $CC called.c -L. -loccupy -o program");
    space
        .asiago(&format!("replay program called.c {ADDRESS}"))
        .exits(2)
        .says("cannot reserve the address range");
}

#[test]
fn standard_input_starts_afresh() {
    let space = built("streams.cc");
    for options in ["--reset snapshot", "--reset fork", "--reset snapshot -- stdio"] {
        assert_eq!(
            space.kinds(&format!("program {options}"), &["a??", "b??", "a??", "?"]),
            ["", "", "", "abort"]
        );
    }
}

#[test]
fn a_pure_harness_is_stable_and_is_fuzzed_without_a_tainted_comparison() {
    let space = built("pure.c");
    let paths = column(&space.replay("program --path-hashes", &["a"; 8]), "path_hash");
    assert!(paths.iter().all(|path| *path == paths[0]), "{paths:?}");
    space.asiago(&format!("fuzz program --seed 1 --runs 20000 {ADDRESS}")).exits(0);
    let status = space.status("asiago-out");
    assert_eq!((&status["execs"], &status["edges_covered"]), (&20000.into(), &status["edges_total"]));
}
