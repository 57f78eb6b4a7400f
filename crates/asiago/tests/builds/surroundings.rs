//! What the machine and the shell bring along: folders, limits and variables.

use crate::common::{ASIAGO, Workspace};
use crate::{ADDRESS, OVERFLOW};

fn harness() -> Workspace {
    let space = Workspace::with(&["unusual"]);
    space.write("answer.c", "#include <answer.h>\nint answer(void) { return ANSWER; }\n");
    space.write("my headers/answer.h", "");
    space.write("seeds/long", "longer");
    space.shell("$CC -O1 -fsanitize=fuzzer harness.c interface.c -o program");
    space
}

#[test]
fn a_folder_whose_name_is_not_utf8() {
    let space = harness();
    let listed = space.shell(&format!(
        r#"mkdir "$(printf 'caf\351')"; cd caf*; export ASIAGO_CACHE=$PWD/cache
           echo 'int answer(void) {{ return 42; }}' | $CC -fPIC -shared -xc - -o libanswer.so
           $CC -fsanitize=fuzzer ../harness.c ./libanswer.so -o program
           {ASIAGO} fuzz program -i ../seeds -o out --runs 10 {ADDRESS} >&2 || test $? = 1
           {ASIAGO} findings out --json"#
    ));
    let finding = &listed.json()[0];
    assert!(finding["kind"] == OVERFLOW && finding["confirmed"] == true, "{finding}");
    assert!(
        finding["reproduce"].as_str().unwrap().starts_with("asiago reproduce ./program out/"),
        "{finding}"
    );
}

#[test]
fn a_soft_limit_on_descriptors_is_raised_and_a_hard_one_named() {
    let space = harness();
    let replay = format!("{ASIAGO} replay program seeds {ADDRESS} >&2");
    space.shell(&format!("ulimit -Sn 256; {replay} || test $? = 1")).says(OVERFLOW);
    space.shell(&format!("ulimit -n 256; {replay} || test $? = 2")).says("ulimit -n");
}

#[test]
fn a_talkative_sanitizer_still_confirms() {
    let space = harness();
    let fuzz = format!("fuzz program -i seeds -o out --runs 10 {ADDRESS}");
    space.asiago_with(&[("ASAN_OPTIONS", "verbosity=1")], &fuzz).exits(1);
    assert_eq!(space.findings("out")[0]["confirmed_by"], "stock");
}

#[test]
fn sources_are_built_with_the_flags_of_the_environment() {
    let space = harness();
    space.write(
        "twice.cc",
        "extern \"C\" int half();\nextern \"C\" int answer() { return TIMES * half(); }\n",
    );
    space.shell("echo 'int half(void) { return 21; }' | $CC -c -xc - -o half.o; ar rc libhalf.a half.o");
    let reproduce = |env: &[(&str, &str)], file| {
        space.asiago_with(env, &format!("reproduce harness.c {file} seeds/long --sanitizers address"))
    };
    reproduce(&[("CFLAGS", "-I 'my headers' -DANSWER=42")], "answer.c").exits(1).says(OVERFLOW);
    reproduce(&[("CFLAGS", "-I 'my headers' -DANSWER=0")], "answer.c").exits(0);
    reproduce(&[("CFLAGS", "-I 'my")], "answer.c").exits(2).says("CFLAGS ends within a quote");
    let env = [("CFLAGS", "-std=c11"), ("CXXFLAGS", "-DTIMES=2"), ("LDFLAGS", "-L. -lhalf")];
    reproduce(&env, "twice.cc").exits(1).says(OVERFLOW);
}
