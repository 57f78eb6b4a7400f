//! What else goes into a link, and the flags that change it.

use asiago_program::Sanitizer;
use asiago_variant::{Checks, Fact, Variant};

use crate::OVERFLOW;
use crate::common::{Workspace, run};

#[test]
fn a_plain_partial_link_keeps_foreign_code_and_runs_each_constructor_once() {
    let space = Workspace::with(&["running"]);
    space.shell(
        "cp constructed.c theirs.c; $CC -DOURS -c constructed.c; gcc -c theirs.c
         ld -r constructed.o theirs.o -o both.o; $CC both.o -o direct
         ar rc libboth.a both.o; $CC libboth.a -o archived; rm *.o *.a",
    );
    for (program, name) in [("direct", "both.o"), ("archived", "libboth.a")] {
        assert_eq!(space.open(program).facts(), [Fact::ForeignObjects { names: vec![name.into()] }]);
        for executable in [space.path(program), space.derive(program, &[Variant::Fast]).remove(0)] {
            assert_eq!(run(&mut space.command(executable)).exits(0).stdout, "1010 11 22\n");
        }
    }
}

#[test]
fn a_foreign_library_calls_back_in_every_variant() {
    let space = Workspace::with(&["running"]);
    space.shell("gcc -shared -fPIC caller.c -o libcaller.so; $CC called.c -L. -lcaller -o program");
    let checked = |checks| Variant::Checked { address: true, undefined: true, checks };
    let variants = [
        Variant::Fast,
        Variant::Trace,
        Variant::Taint,
        checked(Checks::MinShadow),
        checked(Checks::Tree),
        Variant::Memory,
        Variant::Stock { address: true, leak: true, undefined: true },
        Variant::StockAlone(Sanitizer::Memory),
    ];
    for variant in space.derive("program", &variants) {
        assert_eq!(run(&mut space.command(variant)).exits(0).stdout, "42\n");
    }
}

#[test]
fn assembly_builds_under_werror_and_foreign_bitcode_links() {
    let space = Workspace::with(&["running"]);
    let assembly = crate::common::source("compiler/answer.S");
    space.shell(&format!(
        "$CC -E {assembly} -o answer.s; $CC -Werror -c answer.s; $CLANG -flto -c caller.c
         $CC -Werror -flto -fwhole-program-vtables -fuse-ld=lld -Danswer=unused called.c caller.o answer.o -o program"
    ));
    let variant = space.derive("program", &[Variant::Fast]).remove(0);
    assert_eq!(run(&mut space.command(variant)).exits(0).stdout, "42\n");
}

#[test]
fn cxx20_on_libcxx() {
    let space = Workspace::with(&["running"]);
    space.shell("$CXX -std=c++20 -stdlib=libc++ -O1 modern.cc -o program");
    assert_eq!(space.open("program").facts(), [Fact::UninstrumentedLibrary { name: "libc++".into() }]);
    assert_eq!(space.kinds("program", &["fine", "!"]), ["", "container-overflow"]);
}

#[test]
fn cxx20_modules() {
    let space = Workspace::with(&["running"]);
    space.shell(
        "$CXX -std=c++20 -c answer.cppm -fmodule-output=answer.pcm
         $CXX -std=c++20 -fmodule-file=answer=answer.pcm importer.cc answer.o -o program",
    );
    assert_eq!(space.open("program").facts(), [Fact::UninstrumentedLibrary { name: "libstdc++".into() }]);
    assert_eq!(space.kinds("program", &["fine", "!"]), ["", OVERFLOW]);
}

#[test]
fn scope_checks_can_be_switched_off() {
    let space = Workspace::with(&["running"]);
    for (flags, kind) in
        [("", "stack-use-after-scope"), ("-fsanitize=address -fno-sanitize-address-use-after-scope", "")]
    {
        space.shell(&format!("$CC {flags} scope.c -o program"));
        assert_eq!(space.kinds("program", &["any"]), [kind]);
    }
}

#[test]
fn configure_probes_get_clangs_answers() {
    let space = Workspace::new();
    for (function, exists) in [("strdup", true), ("no_such_function", false), ("__asan_init", false)] {
        space.write("probe.c", format!("char {function}(); int main(void) {{ return {function}(); }}"));
        for flags in ["", "-fsanitize=fuzzer-no-link"] {
            let answers = space.shell(&format!(
                "for cc in $CC $CLANG; do $cc -w {flags} probe.c && echo yes || echo no; done"
            ));
            assert_eq!(answers.stdout, if exists { "yes\nyes\n" } else { "no\nno\n" }, "{function} {flags}");
        }
    }
}
