//! What is derived again, and what is kept.

use std::{fs, thread};

use asiago_variant::{Captured, Checks, Variant};

use crate::{Project, STOCK_ADDRESS, run_clean};

/// How many units were compiled and variants linked.
fn steps(captured: &Captured, variants: &[Variant]) -> usize {
    let mut reports = Vec::new();
    captured.derive(variants, &mut |progress| reports.push(progress)).unwrap();
    assert!(reports.last().is_none_or(|last| last.done == last.total));
    reports.last().map_or(0, |last| last.total)
}

#[test]
fn only_what_changed_is_derived_again() {
    let project = Project::new();
    let min_shadow = Variant::Checked { address: true, undefined: false, checks: Checks::MinShadow };
    project.shell("$CC -c ask.c answer.c harness.c; $CC ask.o answer.o harness.o -o program");
    let before = project.open("program");
    assert_eq!(steps(&before, &[min_shadow]), 3 + 1);
    assert_eq!(steps(&before, &[min_shadow]), 0);
    assert_eq!(steps(&before, &[STOCK_ADDRESS]), 1, "it has the same objects");

    project.shell("$CC -c -DANSWER=43 answer.c; $CC ask.o answer.o harness.o -o program");
    let after = project.open("program");
    assert_ne!(after.id(), before.id());
    assert_eq!(steps(&after, &[min_shadow]), 1 + 1);
    assert_eq!(run_clean(&project.derive("program", min_shadow), ""), "43\n");
    // What was opened before the rebuild is still the old program.
    assert_eq!(run_clean(&before.derive(&[Variant::Fast], &mut |_| {}).unwrap()[0], ""), "42\n");
}

#[test]
fn serial_and_parallel_work_give_the_same_ids() {
    let project = Project::new();
    let files = "flow.o print_counters.o harness.o answer.o";
    let serial = project.shell(&format!(
        "$CC -c flow.c print_counters.c harness.c answer.c; $CC {files} -o serial
         core=$(taskset -cp $$ | sed 's/.*[^0-9]//')
         ASIAGO_CACHE=serial-cache taskset -c $core $ASIAGO targets serial --json"
    ));
    let parallel = project.shell(&format!(
        "rm {files}; for file in answer harness print_counters flow; do $CC -c $file.c & done; wait
         $CC {files} -o parallel; $ASIAGO targets parallel --json"
    ));
    assert_eq!(serial, parallel);
    assert_eq!(project.open("serial").id(), project.open("parallel").id());
    let only_description = |cache: &std::path::Path| {
        let mut entries = fs::read_dir(cache.join("entries")).unwrap().map(|entry| entry.unwrap());
        fs::read(
            entries.find(|entry| entry.file_name().to_string_lossy().starts_with("program-")).unwrap().path(),
        )
        .unwrap()
    };
    assert_eq!(only_description(&project.path("serial-cache")), only_description(project.cache.path()));
}

#[test]
fn racing_callers_derive_once() {
    let project = Project::new();
    project.shell("$CC ask.c answer.c -o program");
    let total: usize = thread::scope(|scope| {
        let callers = [(); 4].map(|()| scope.spawn(|| steps(&project.open("program"), &[Variant::Fast])));
        callers.map(|caller| caller.join().unwrap()).iter().sum()
    });
    assert_eq!(total, 2 + 1);
}

#[test]
fn the_limit_spares_only_what_is_in_use() {
    let project = Project::new();
    project
        .shell("$CC ask.c answer.c -o program; $CC flow.c print_counters.c -o first; $CC checks.c -o second");
    let in_use = project.derive("program", Variant::Fast);
    project.shell("export ASIAGO_CACHE_LIMIT=1; $ASIAGO targets first --json; $ASIAGO targets second --json");
    // This process's variant, and the description that the last command held.
    assert_eq!(fs::read_dir(project.cache.path().join("entries")).unwrap().count(), 2);
    assert_eq!(run_clean(&in_use, ""), "42\n");
}

#[test]
fn a_job_that_was_killed_leaves_nothing_in_the_cache() {
    let project = Project::new();
    // A copy of LLVM's folder whose clang kills the job that asks it for a unit with taint.
    project.shell(
        r#"$CC -O2 -fsanitize=fuzzer harness.c -o program
        real=$(dirname $(dirname $(realpath $CLANG))); mkdir -p llvm/bin; ln -s $real/lib llvm; ln -s $real/bin/* llvm/bin
        rm llvm/bin/clang; cp killer.sh llvm/bin/clang; chmod +x llvm/bin/clang
        export REAL=$real/bin/clang KILLED=$PWD/killed
        ASIAGO_LLVM=$PWD/llvm $ASIAGO bundle program -o bundled --sanitizers address || true
        test -e killed"#,
    );
    assert_eq!(steps(&project.open("program"), &[Variant::Taint]), 1 + 1);
}
