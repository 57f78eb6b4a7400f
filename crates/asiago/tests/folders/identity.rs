//! A folder knows its program.

use super::*;

const FUZZ: &str = "-o out --runs 2 --timeout 20s";

/// `out` has the finding of `decoder`.
fn with_decoder() -> Workspace {
    let space = Workspace::new();
    space.write("library.c", text_of("folders/library.c"));
    space.write("seed", "D");
    build(&space, "decoder.c", "decoder", |text| text);
    space.asiago(&format!("fuzz decoder -i seed {FUZZ}")).exits(1);
    space
}

fn build(space: &Workspace, file: &str, output: &str, edit: impl FnOnce(String) -> String) {
    space.write(file, edit(text_of("folders/decoder.c")));
    compile(space, &format!("-fsanitize=fuzzer {file} library.c -o {output}"));
}

fn encoding(text: String) -> String {
    text.replace("  decode(", "  encode(")
}

#[test]
fn another_harness_of_the_library_is_refused_whatever_it_is_called() {
    let space = with_decoder();
    let stored = || ["run.json", "status.json"].map(|name| fs::read(space.path("out").join(name)).unwrap());
    let (before, findings) = (stored(), space.findings("out"));
    let input = findings[0]["input"].as_str().unwrap();
    for (file, output) in [("encoder.c", "encoder"), ("encoder.c", "decoder"), ("other/decoder.c", "decoder")]
    {
        build(&space, file, output, encoding);
        space
            .asiago(&format!("fuzz {output} {FUZZ}"))
            .exits(2)
            .says("is another program")
            .says("--same-program");
        space.asiago(&format!("replay {output} out")).exits(2).says("is another program");
        space.asiago(&format!("reproduce {output} {input}")).exits(2).says("is another program");
    }
    assert_eq!((stored(), space.findings("out")), (before, findings));

    space.asiago("fuzz encoder -i out -o new --runs 3 --timeout 20s").exits(0);
    space.asiago("replay encoder out/corpus --timeout 20s").exits(0);
    space.asiago(&format!("fuzz encoder {FUZZ} --same-program")).says("stopped at the limit");
    space.asiago("replay encoder out").says("inputs failed");
}

#[test]
fn a_small_harness_that_calls_nothing_is_told_from_another() {
    let space = Workspace::new();
    space.build("campaign/token.c", "program", "-fsanitize=fuzzer");
    space.asiago(&format!("fuzz program {FUZZ}")).exits(0);
    space.build("campaign/two_bugs.c", "program", "-fsanitize=fuzzer");
    space.asiago(&format!("fuzz program {FUZZ}")).exits(2).says("two_bugs.c, not in");
}

#[test]
fn harnesses_behind_one_driver_are_told_apart() {
    let space = with_decoder();
    let library = text_of("folders/library.c");
    let stubs = "char *open_codec(void) { return 0; }\nvoid close_codec(char *it) {}\nvoid decode(void) {}\n";
    space.write("stubs.c", stubs);
    compile(&space, "-fsanitize=fuzzer decoder.c stubs.c -o stubs");
    space.asiago("replay stubs out").exits(2).says("leads to other code, in stubs.c");
    space.write("renamed.c", library.replace("codec[4] = 1", "codec[4] = 2"));
    compile(&space, "-fsanitize=fuzzer decoder.c renamed.c -o renamed");
    space.asiago("replay renamed out").exits(1);
}

#[test]
fn the_same_harness_is_known_when_patched_renamed_or_without_its_source() {
    let space = with_decoder();
    build(&space, "moved/fuzz_decode.c", "renamed", |text| text.replace("size > 4096", "size > 512"));
    space.asiago("replay renamed out").exits(1);
    fs::remove_file(space.path("moved/fuzz_decode.c")).unwrap();
    space.asiago("replay renamed out").exits(1);
    build(&space, "decoder.c", "decoder", |text| {
        text.replace("  close_", "  encode(codec, data, size);\n  close_")
    });
    space.asiago(&format!("fuzz decoder {FUZZ}")).exits(1);
}
