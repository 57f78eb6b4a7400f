//! Shared libraries and plugins are checked, and behave as under the dynamic loader.

use std::os::unix::process::CommandExt;

use asiago_variant::{Checks, Variant};

use crate::common::{Workspace, line_of, run};
use crate::{ADDRESS, OVERFLOW};

const PLUGIN: &str = r#"echo '#define MAGIC "BUG!"' > magic.h; mkdir plugins
    $CC -O2 -fPIC -shared parse.c -o plugins/parse.so; $CC -O2 -fsanitize=fuzzer late.c -o program"#;

/// At the exit, nothing says when a plugin's destructors run, but they must.
fn comparable(output: &str) -> (&str, Vec<&str>) {
    let (before, after) = output.split_once("late executable\n").unwrap();
    let mut lines: Vec<_> = after.lines().collect();
    lines.sort_by_key(|line| ["one", "two", "foreign"].iter().position(|name| line.ends_with(name)));
    (before, lines)
}

#[test]
fn variants_print_what_the_program_prints() {
    let space = Workspace::with(&["modules"]);
    let expected = space.shell(
        r#"library() { $1 -fPIC -shared library.cc -DNAME=\"$2\" -DENTRY=$3 -o $4 -Wl,--undefined-version,--version-script=library.map $5; }
        library $CXX second second libsecond.so -Wl,-Bsymbolic-functions
        library $CXX first first libfirst.so "-L. -lsecond"
        library $CXX one plugin one.so
        library $CXX two plugin two.so
        library "$CLANG --driver-mode=g++" foreign plugin foreign.so
        $CC user.c -L. -lfirst -lsecond '-Wl,-rpath,$ORIGIN' -o program; ./program"#,
    );
    let functions = space.open("program").program(&[]).unwrap().functions;
    assert_eq!(functions.iter().filter(|function| function.name == "plugin").count(), 2);
    let checked = Variant::Checked { address: true, undefined: false, checks: Checks::MinShadow };
    let stock = Variant::Stock { address: true, leak: true, undefined: false };
    for variant in space.derive("program", &[Variant::Trace, checked, stock]) {
        let printed = run(space.command(&variant).arg0(space.path("program"))).exits(0);
        assert_eq!(comparable(&printed.stdout), comparable(&expected.stdout), "{variant:?}");
    }
}

#[test]
fn a_library_that_is_rebuilt_alone_costs_one_unit() {
    let space = Workspace::with(&["project"]);
    space.shell("make -f Makefile.plain; mkdir moved; cp tool moved");
    let before = space.open("tool");
    before.derive(&[Variant::Fast], &mut |_| {}).unwrap();
    space.shell("mkdir away; mv *.so away");
    assert_eq!(space.open("moved/tool").id(), before.id(), "it carries its libraries");

    space.shell("mv away/* .; sed -i s/BUG/NEW/ magic.h; $CC -O2 -fPIC -shared parse.c -o libparse.so");
    let mut steps = 0;
    space.open("tool").derive(&[Variant::Fast], &mut |progress| steps = progress.total).unwrap();
    assert_eq!(steps, 1 + 1);
    assert_eq!(space.kinds("tool", &["BUG!", "NEW!"]), ["", OVERFLOW]);
}

#[test]
fn an_executable_that_hides_all_its_symbols_loads_a_library() {
    let space = Workspace::with(&["project"]);
    space.shell(
        "make -f Makefile.plain libfront.so; echo '{ local: *; };' > hide.map
         $CC tool.c -L. -lfront '-Wl,-rpath,$ORIGIN,--version-script=hide.map' -o tool",
    );
    assert_eq!(space.kinds("tool", &["fine", "BUG!"]), ["", OVERFLOW]);
}

#[test]
fn a_campaign_takes_in_a_plugin_that_is_loaded_late() {
    let space = Workspace::with(&["project", "modules"]);
    space.shell(PLUGIN);
    let edges_without = space.open("program").program(&[]).unwrap().edges;
    let fuzz = format!("fuzz program --seed 1 --runs 200000 --stop-on-finding --without taint {ADDRESS}");
    space.asiago(&fuzz).exits(1).says("loads the plugin");
    let (findings, status) = (space.findings("asiago-out"), space.status("asiago-out"));
    assert_eq!((findings.len(), &findings[0]["kind"]), (1, &OVERFLOW.into()));
    assert_eq!(findings[0]["frames"][0]["function"], "parse");
    assert_eq!(findings[0]["frames"][0]["line"], line_of("builds/project/parse.c", "// BUG"));
    assert!(status["edges_covered"].as_u64().unwrap() > edges_without.into(), "{status}");
    assert_eq!(status["reset"], "snapshot");

    // Other commands do not depend on what that one saw.
    space.shell("mkdir a b; cp -r plugins a; cp -r plugins b; printf 'loadBUG!' > input");
    for (folder, command) in [("a", "replay"), ("b", "reproduce")] {
        let mut asiago = space.command(crate::common::ASIAGO);
        asiago.current_dir(space.path(folder)).args([
            command,
            "../program",
            "../input",
            "--sanitizers=address",
        ]);
        run(&mut asiago).exits(1).says("loads the plugin");
    }
}

#[test]
fn several_workers_take_in_a_plugin_without_dying_of_it() {
    let space = Workspace::with(&["project", "modules"]);
    space.shell(PLUGIN);
    let fuzz =
        format!("fuzz program -j 2 --seed 1 --runs 400000 --stop-on-finding --without taint {ADDRESS}");
    let run = space.asiago(&fuzz).exits(1).says("going on with checks and coverage in it");
    assert!(!run.stderr.contains("died"), "{}", run.transcript());
    assert_eq!(
        space.findings("asiago-out")[0]["frames"][0]["line"],
        line_of("builds/project/parse.c", "// BUG")
    );
}

#[test]
fn a_plugin_that_libltdl_loads_is_checked() {
    let space = Workspace::with(&["project", "modules"]);
    space.shell(&PLUGIN.replace("late.c", "libtool.c -lltdl"));
    assert_eq!(space.kinds("program", &["BUG!", "fine"]), [OVERFLOW, ""]);
}

#[test]
fn a_plugin_can_be_named() {
    let space = Workspace::with(&["project", "modules"]);
    space.shell(PLUGIN);
    let targets = "targets program --target parse";
    space.asiago(targets).exits(2);
    space.asiago_with(&[("ASIAGO_PLUGINS", "plugins")], targets).exits(0);
    space.asiago_with(&[("ASIAGO_PLUGINS", "late.c")], targets).exits(2).says("ASIAGO_PLUGINS names late.c");
}
