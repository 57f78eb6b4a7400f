//! One project under each build system. Its bug lies in a shared library, and its build runs a tool that it makes.

use crate::OVERFLOW;
use crate::common::Workspace;

#[track_caller]
fn assert_checked(space: &Workspace, program: &str) {
    assert_eq!(space.open(program).facts(), [], "{program}");
    assert_eq!(space.kinds(program, &["fine", "BUG!"]), ["", OVERFLOW], "{program}");
}

#[test]
fn make_through_ccache() {
    let space = Workspace::with(&["project"]);
    let make = r#"make -f Makefile.plain CC="ccache $CC""#;
    let log = space.shell(&format!("{make}; rm *.o *.so tool; {make}; ccache --print-stats")).stdout;
    assert!(log.contains("direct_cache_hit\t") && !log.contains("direct_cache_hit\t0"), "{log}");
    assert_checked(&space, "tool");
}

#[test]
fn cmake_with_a_precompiled_header_and_the_build_tree_deleted() {
    let space = Workspace::with(&["project"]);
    space.shell(
        "CFLAGS=-fsanitize=fuzzer-no-link cmake -B build; make -C build; mv build/tool .; rm -r build",
    );
    assert_checked(&space, "tool");
}

#[test]
fn meson_with_lto_a_precompiled_header_and_a_thin_archive() {
    let space = Workspace::with(&["project"]);
    space.shell("meson setup build; ninja -C build; head -c 7 build/libfront.a | grep -q thin");
    assert_checked(&space, "build/tool");
}

#[test]
fn libtool_static_shared_and_installed() {
    let space = Workspace::with(&["project"]);
    let log = space
        .shell(r#"autoreconf -i; ./configure --prefix="$PWD/prefix"; make install all 2>&1; head -c 2 tool"#);
    assert!(log.stdout.contains("relinking") && log.stdout.ends_with("#!"), "{}", log.stdout);
    for program in ["tool", "tool-static", "prefix/bin/tool"] {
        assert_checked(&space, program);
    }
}
