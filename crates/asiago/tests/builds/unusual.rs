//! Builds that use the rarer features of the compiler and the linker.

use std::collections::BTreeSet;
use std::fs;

use asiago_program::Sanitizer;
use asiago_variant::{Checks, Variant, tools};

use crate::OVERFLOW;
use crate::common::{Workspace, run};

/// Links the harness with these arguments, and holds the program to its one bug.
#[track_caller]
fn is_checked(space: &Workspace, arguments: &str) {
    space.shell(&format!("$CC -O1 -fsanitize=fuzzer harness.c {arguments} -o program"));
    assert_eq!(space.kinds("program", &["fine", "longer"]), ["", OVERFLOW], "{arguments}");
}

fn runs_in_every_variant(space: &Workspace) {
    let variants = [
        Variant::Trace,
        Variant::Taint,
        Variant::Checked { address: true, undefined: true, checks: Checks::Tree },
        Variant::Memory,
        Variant::Stock { address: false, leak: false, undefined: true },
        Variant::StockAlone(Sanitizer::Memory),
        Variant::StockAlone(Sanitizer::Type),
    ];
    space.write("input", "fine");
    for variant in space.derive("program", &variants) {
        run(space.command(variant).arg("input")).exits(0);
    }
}

#[test]
fn resolvers_run_once_the_checks_work() {
    let space = Workspace::with(&["unusual"]);
    is_checked(&space, "resolved.c");
    runs_in_every_variant(&space);
}

#[test]
fn a_linker_script_defines_symbols() {
    let space = Workspace::with(&["unusual"]);
    is_checked(&space, "registry.c -T registry.ld");
    space.shell("$CC -fPIC -shared registry.c -Wl,--script=registry.ld -o libregistry.so");
    is_checked(&space, "./libregistry.so");
    space.shell(
        r"ld -pie --verbose | sed -n '/^=====/,/^=====/{/^=====/!p}' |
          sed '/^ *\.rodata1 /i .parts : { parts_begin = .; KEEP(*(parts)) parts_end = .; }' > whole.ld",
    );
    is_checked(&space, "registry.c -Wl,-Twhole.ld");
}

#[test]
fn a_linker_script_names_files() {
    let space = Workspace::with(&["unusual"]);
    space.write("answer.c", "int answer(void) { return 42; }");
    space.write("foreign.ld", "INPUT(foreign.o)");
    space.write("libboth.so", "/* As glibc's are. */ GROUP(libown.a AS_NEEDED(-lm))");
    space.shell("$CLANG -c answer.c -o foreign.o; $CC -c answer.c; ar rc libown.a answer.o");
    is_checked(&space, "-T foreign.ld -fuse-ld=lld");
    is_checked(&space, "-L. -lboth");
}

#[test]
fn a_symbol_is_asked_for_by_version() {
    let space = Workspace::with(&["unusual"]);
    space.shell("$CC -DLIBRARY -fPIC -shared versions.c -Wl,--version-script=versions.map -o libparts.so");
    is_checked(&space, "versions.c ./libparts.so");
}

#[test]
fn the_driver_adds_a_library_from_the_users_folder() {
    let space = Workspace::with(&["unusual"]);
    space.shell("mkdir lib; echo 'int answer(void) { return 42; }' | $CLANG -shared -xc - -o lib/libomp.so");
    is_checked(&space, "-fopenmp=libomp -Llib");
}

#[test]
fn bitcode_keeps_its_capture() {
    let space = Workspace::with(&["unusual"]);
    space.shell("$CC -O1 -c -emit-llvm harness.c; $CLANG -c -emit-llvm interface.c; $CC -c harness.bc");
    for harness in ["harness.bc", "harness.o"] {
        space.shell(&format!("$CC -fsanitize=fuzzer {harness} interface.bc -o program"));
        assert!(!space.open("program").program(&[]).unwrap().functions.is_empty());
        assert_eq!(space.kinds("program", &["fine", "longer"]), ["", OVERFLOW], "{harness}");
    }
}

#[test]
fn a_module_is_compiled_in_two_steps() {
    let space = Workspace::with(&["running"]);
    space.shell(
        "$CXX -std=c++20 --precompile answer.cppm; $CXX -std=c++20 -c answer.pcm
         $CXX -std=c++20 -fmodule-file=answer=answer.pcm importer.cc answer.o -o program
         $CLANG -std=c++20 -O1 --precompile answer.cppm
         $CXX -std=c++20 -O1 -fmodule-file=answer=answer.pcm importer.cc answer.pcm -o stale",
    );
    assert_eq!(space.kinds("program", &["fine", "!"]), ["", OVERFLOW]);
    assert!(space.open("stale").facts().iter().any(|fact| fact.to_string().contains("precompile it with")));
}

#[test]
fn every_function_of_the_sanitizer_headers_links() {
    let space = Workspace::with(&["unusual"]);
    is_checked(&space, "interface.c");

    let folder = tools::llvm().unwrap().resources().join("include/sanitizer");
    let headers = "allocator_interface asan_interface common_interface_defs coverage_interface lsan_interface msan_interface";
    let text: String = headers
        .split(' ')
        .map(|name| fs::read_to_string(folder.join(format!("{name}.h"))).unwrap())
        .collect();
    let declared = text.split("SANITIZER_CDECL").filter_map(|rest| Some(rest.split_once('(')?.0.trim()));
    // The program defines these, if anyone does.
    let is_hook = |name: &str| {
        ["_default_", "_on_error", "_is_turned_off"].iter().any(|it| name.contains(it))
            || name.ends_with("_hook")
    };
    let names: BTreeSet<_> =
        declared.filter(|name| name.starts_with("__") && !name.contains(' ') && !is_hook(name)).collect();
    assert!(names.len() > 100, "{names:?}");
    let uses: String =
        names.iter().map(|name| format!("void {name}(void); void *use{name} = {name};\n")).collect();
    space.write("uses.c", format!("#if __has_feature(address_sanitizer)\n{uses}#endif\n"));
    is_checked(&space, "interface.c uses.c");
    runs_in_every_variant(&space);
}

#[test]
fn gigabytes_of_data_keep_clear_of_the_shadow() {
    let space = Workspace::with(&["unusual"]);
    is_checked(&space, "huge.c -mcmodel=large");
    is_checked(&space, "huge.c -mcmodel=medium");
    runs_in_every_variant(&space);
    space.asiago("replay program input --sanitizers address,leak --timeout 60s").exits(0);
}

#[test]
fn a_file_that_assembly_includes_is_captured() {
    let space = Workspace::with(&["unusual"]);
    space.shell("printf 'a*b' > blob; $CC -c included.c; rm blob");
    is_checked(&space, "included.o");
}
