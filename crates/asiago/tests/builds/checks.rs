//! A build is checked for all that plain clang checks it for, and for nothing that is no bug.

use asiago_variant::{Entry, Fact};

use crate::common::{Workspace, run};
use crate::{ADDRESS, OVERFLOW, column};

const FUNCTION: &str = "function-type-mismatch";
const CLASS: &str = "dynamic-type-mismatch";
const TWICE: &str = "odr-violation";

impl Workspace {
    /// The kind of the first bug that the libFuzzer program `plain` reports, or "".
    fn plain_kind(&self, input: &str) -> String {
        self.write("input", input);
        let mut plain = self.command(self.path("plain"));
        plain.env("ASAN_OPTIONS", "symbolize=0").env("UBSAN_OPTIONS", "report_error_type=1");
        let report = run(plain.arg("input")).stderr;
        let summary = report.lines().find_map(|line| line.strip_prefix("SUMMARY: "));
        summary.and_then(|line| line.split(' ').nth(1)).unwrap_or_default().trim_end_matches(':').into()
    }

    /// Holds `program` to these kinds, on our runtime and on clang's.
    #[track_caller]
    fn has_kinds(&self, sanitizers: &str, expected: &[(&str, &str)]) {
        let _ = std::fs::remove_dir_all(self.path("inputs"));
        for (index, (input, _)) in expected.iter().enumerate() {
            self.write(&format!("inputs/{index:02}"), input);
        }
        for metadata in ["min-shadow", "stock"] {
            let args =
                format!("replay program inputs --json --sanitizers {sanitizers} --metadata {metadata}");
            let kinds = column(&self.asiago(&args).json(), "kind");
            assert_eq!(kinds, expected.iter().map(|(_, kind)| *kind).collect::<Vec<_>>(), "{metadata}");
        }
    }

    /// The sorted kinds that a short campaign from these seeds finds. All must be confirmed.
    #[track_caller]
    fn confirmed_kinds(&self, seeds: &[&str], options: &str) -> Vec<String> {
        seeds.iter().for_each(|seed| self.write(&format!("seeds/{seed}"), seed));
        self.asiago(&format!("fuzz program -i seeds --seed 1 {options}")).exits(1);
        let findings = self.findings("asiago-out");
        assert!(findings.iter().all(|finding| finding["confirmed"] == true), "{findings:#?}");
        let mut kinds: Vec<_> = findings.iter().map(|it| it["kind"].as_str().unwrap().to_owned()).collect();
        kinds.sort();
        kinds
    }
}

#[test]
fn a_call_through_a_pointer_of_the_wrong_type() {
    let space = Workspace::with(&["checks"]);
    space.shell(
        "$CLANG -c foreign_callback.c; $CC -O1 -fsanitize=fuzzer calls.c foreign_callback.o -o program
         $CLANG -O1 -fsanitize=fuzzer,undefined calls.c foreign_callback.o -o plain",
    );
    let cases = [("i", ""), ("l", ""), ("f", ""), ("D", FUNCTION), ("g", "")];
    // Plain clang crashes on the last, since it reads before the generated code.
    cases[..4].iter().for_each(|(input, kind)| assert_eq!(space.plain_kind(input), *kind, "{input}"));
    space.has_kinds("address,undefined", &cases);
    assert_eq!(space.confirmed_kinds(&["i", "D", "g"], "--runs 500 --metadata min-shadow"), [FUNCTION]);
}

#[test]
fn an_object_of_the_wrong_class() {
    let space = Workspace::with(&["checks"]);
    space.shell(
        "$CXX -O1 -fno-rtti -c no_rtti.cc; $CXX -O1 -fsanitize=fuzzer classes.cc no_rtti.o -o program
         $CLANG --driver-mode=g++ -fsanitize=fuzzer,undefined,vptr classes.cc no_rtti.cc -o plain",
    );
    let mut cases = ["s", "m", "v", "l", "n"].map(|input| (input, "")).to_vec();
    cases.extend([("S", CLASS), ("O", CLASS), ("J", CLASS), ("F", FUNCTION)]);
    cases.iter().for_each(|(input, kind)| assert_eq!(space.plain_kind(input), *kind, "{input}"));
    cases.push(("U", "heap-use-after-free"));
    space.has_kinds("address,undefined", &cases);
    let kinds = space.confirmed_kinds(&["n", "O", "U"], "--runs 3 --metadata min-shadow --without taint");
    assert_eq!(kinds, [CLASS, "heap-use-after-free"]);
}

#[test]
fn a_build_shows_what_its_own_level_shows() {
    let space = Workspace::with(&["checks"]);
    let mut counts = Vec::new();
    for level in ["-O0", "-O1", "-Os", "-Oz", "-O2"] {
        space.shell(&format!(
            "$CC {level} -fsanitize=fuzzer levels.c -o program; $CLANG {level} -fsanitize=fuzzer,address levels.c -o plain"
        ));
        let kinds = ["s", "o", "l"].map(|input| (input, space.plain_kind(input)));
        let mut cases: Vec<_> = kinds.iter().map(|(input, kind)| (*input, kind.as_str())).collect();
        cases.retain(|(_, kind)| !kind.is_empty());
        counts.push(cases.len());
        cases.push(("fine", ""));
        space.has_kinds("address", &cases);
    }
    assert!(counts[1] == 3 && counts[4] < 3, "the levels must differ: {counts:?}");
}

#[test]
fn a_variable_that_two_modules_define() {
    let space = Workspace::with(&["checks"]);
    let build = |library: &str, program: &str| {
        space.shell(&format!(
            "build() {{
               $1 -fPIC -shared twice_library.c {library} -o lib$2.so
               $1 -fsanitize=fuzzer twice.c {program} -o $2
             }}
             build $CC program; build \"$CLANG -fsanitize=address\" plain"
        ));
    };
    let linked = "-Wl,--no-as-needed ./lib$2.so";
    build("-DLENGTH=2", linked);
    assert_eq!(space.plain_kind("fine"), TWICE);
    space.has_kinds("address", &[("fine", TWICE)]);
    let kinds = space.confirmed_kinds(&["fine"], &format!("--runs 5000 --without taint {ADDRESS}"));
    assert_eq!(kinds, [OVERFLOW, TWICE], "the search goes on behind it");
    let replay = format!("replay program inputs {ADDRESS}");
    space.asiago_with(&[("ASAN_OPTIONS", "detect_odr_violation=1")], &replay).exits(0);

    space.write("hide.map", "{ global: setting*; local: *; };");
    for own_copy in ["-Wl,-Bsymbolic", "-Wl,--version-script=hide.map"] {
        build(&format!("-DLENGTH=2 {own_copy}"), linked);
        assert_eq!(space.plain_kind("fine"), "", "{own_copy}");
        assert_eq!(space.kinds("program", &["fine"]), [""], "{own_copy}");
    }

    build("-DLENGTH=3", r#"-rdynamic -DPLUGIN=\"$PWD/lib$2.so\""#);
    assert_eq!([space.plain_kind("fine"), space.plain_kind("P")], ["", TWICE]);
    space.has_kinds("address", &[("fine", ""), ("P", TWICE)]);
}

#[test]
fn another_compiler_built_the_code_that_takes_the_input() {
    let space = Workspace::with(&["checks"]);
    space.shell(
        "$CC -c copy.c; foreign() { $CLANG -fPIC foreign_entry.c $1 -c -o $2.o; ar rc lib$2.a $2.o; }
         foreign '' harness; foreign -DTOOL tool; foreign -DDRIVER driver; $CLANG -shared harness.o -o libshared.so",
    );
    let engine = "$($CLANG -print-file-name=libclang_rt.fuzzer_no_main-x86_64.a) -lstdc++ -lm";
    for (inputs, entry) in [
        ("-fsanitize=fuzzer harness.o", Entry::Harness),
        ("-fsanitize=fuzzer -s libharness.a", Entry::Harness),
        ("-fsanitize=fuzzer libtool.a libharness.a", Entry::Harness),
        ("-fsanitize=fuzzer ./libshared.so", Entry::Harness),
        (&format!("driver.o {engine}"), Entry::Harness),
        ("tool.o", Entry::Main),
        ("libharness.a libtool.a", Entry::Main),
    ] {
        space.shell(&format!("$CC copy.o {inputs} -o program"));
        assert_eq!(space.open("program").entry(), entry, "{inputs}");
        assert_eq!(space.kinds("program", &["fine", "longer"]), ["", OVERFLOW], "{inputs}");
    }
}

#[test]
fn a_sanitizer_that_is_not_run_is_named() {
    let space = Workspace::with(&["checks"]);
    let note = "does not run the checks of -fsanitize=local-bounds";
    space.shell("$CC -fsanitize=local-bounds -c copy.c foreign_entry.c").says(note);
    space.shell("$CC -fsanitize=fuzzer,local-bounds copy.o foreign_entry.o -o program").says(note);
    assert_eq!(
        space.open("program").facts(),
        [Fact::MissingSanitizers { names: vec!["local-bounds".into()] }]
    );
    space.asiago(&format!("fuzz program --seed 1 --runs 1 --without taint {ADDRESS}")).says(note);
    assert_eq!(space.shell("$CC -fsanitize=address,undefined,integer -c copy.c").stderr, "");
}
