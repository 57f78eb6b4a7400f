//! Each mistake is named, with what to do about it.

use std::fs;

use asiago_variant::Captured;

use crate::{Project, text};

#[test]
fn a_file_that_cannot_be_fuzzed() {
    let project = Project::new();
    project.shell(
        "$CC -c ask.c answer.c; $CC ask.o answer.o -o good; $CC -shared -fPIC answer.c -o library.so
         $CLANG ask.c answer.c -o plain; $CLANG ask.o answer.o -o half
         $CLANG -c ask.c answer.c; $CC ask.o answer.o -o other-half; $CC -c answer.c
         strip -R .asiago -R .asiago.link good -o stripped; head -c 3000 good > cut; : > empty",
    );
    let mut bytes = fs::read(project.path("good")).unwrap();
    let frame = bytes.windows(6).position(|window| window == b"ASIAGO").unwrap();
    bytes[frame + 100] ^= 1;
    fs::write(project.path("damaged"), &bytes).unwrap();
    bytes[frame + 6] = 99;
    fs::write(project.path("newer"), &bytes).unwrap();

    for (file, advice) in [
        ("missing", "No such file"),
        (".", "is not a file"),
        ("ask.c", "is not an ELF executable"),
        ("empty", "is not an ELF executable"),
        ("cut", "is not an ELF executable"),
        ("answer.o", "is an object file"),
        ("library.so", "is a shared library"),
        ("plain", "was not built with asiago-cc; build it with CC=asiago-cc"),
        ("half", "not linked with it"),
        ("other-half", "none of its code was compiled with it"),
        ("stripped", "do not strip it"),
        ("damaged", "rebuild it from clean: a frame does not match its checksum"),
        ("newer", "it is in format 99"),
    ] {
        let error = format!("{:#}", Captured::open(&project.path(file)).unwrap_err());
        assert!(error.contains(advice) && error.contains(file), "{file}: {error}");
    }
}

#[test]
fn a_bad_set_up() {
    let project = Project::new();
    project.shell(
        "$CC ask.c answer.c -o program
         mkdir -p old/lib/clang/14 no-lld/lib/clang/22 no-lld/bin; ln -s $CLANG no-lld/bin",
    );
    for (command, advice) in [
        ("ASIAGO_LLVM=old $CC -c answer.c", "sudo apt install clang-22"),
        ("ASIAGO_LLVM=old $ASIAGO targets program", "sudo apt install clang-22"),
        ("ASIAGO_LLVM=no-lld $ASIAGO replay program ask.c", "sudo apt install lld-22"),
        ("ASIAGO_CC=missing $ASIAGO targets program", "ASIAGO_CC is missing"),
        ("ASIAGO_CACHE=ask.c $ASIAGO targets program", "set ASIAGO_CACHE to another folder"),
        ("ASIAGO_CACHE_LIMIT=lots $ASIAGO targets program", "a size such as 500M"),
    ] {
        let output = project.try_shell(command);
        assert!(
            !output.status.success() && text(&output.stderr).contains(advice),
            "{command}: {}",
            text(&output.stderr)
        );
    }
}

#[test]
fn what_is_cached_needs_no_llvm() {
    let project = Project::new();
    let cold = project.shell("$CC ask.c answer.c -o program; $ASIAGO targets program --json");
    assert_eq!(project.shell("ASIAGO_LLVM=missing $ASIAGO targets program --json"), cold);
}
