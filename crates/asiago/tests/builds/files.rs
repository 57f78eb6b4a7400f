//! Seeds, dictionaries, lists, patches and traces in the forms that people bring them in.

use crate::common::Workspace;
use crate::{ADDRESS, column};

fn harness() -> Workspace {
    let space = Workspace::new();
    space.build("builds/running/pure.c", "program", "-fsanitize=fuzzer");
    space
}

fn names(space: &Workspace, path: &str) -> Vec<String> {
    column(&space.asiago(&format!("replay program {path} --json {ADDRESS}")).exits(0).json(), "input")
}

#[test]
fn seeds_in_nested_folders_and_in_a_zip() {
    let space = harness();
    for name in ["a", "deep/er/b", ".git/c", "__MACOSX/._a"] {
        space.write(&format!("seeds/{name}"), name.repeat(20));
    }
    space.shell("cd seeds; : > empty; zip -qr ../all.zip .; rm -r __MACOSX; zip -qP word ../locked.zip a; head -c 99 ../all.zip > ../cut.zip");
    assert_eq!(names(&space, "seeds"), ["seeds/a", "seeds/deep/er/b", "seeds/empty"]);
    assert_eq!(names(&space, "all.zip"), ["all.zip/a", "all.zip/deep/er/b", "all.zip/empty"]);
    space.asiago(&format!("merge program all.zip -o merged {ADDRESS}")).exits(0);
    space.asiago("fuzz program -i cut.zip").exits(2).says("cannot unpack cut.zip");
    space.asiago("fuzz program -i locked.zip").exits(2).says("locked.zip/a is damaged or encrypted");
    space.shell("mkdir archives; mv cut.zip archives");
    assert_eq!(names(&space, "archives"), ["archives/cut.zip"]);
}

#[test]
fn an_afl_output_folder_gives_its_inputs_only() {
    let space = harness();
    let inputs =
        ["afl/main/crashes/id:000000,sig:06", "afl/main/queue/id:000000", "afl/other/queue/id:000000"];
    let rest = [
        "main/fuzzer_stats",
        "main/fuzz_bitmap",
        "main/crashes/README.txt",
        "main/queue/.state/x",
        "other/plot_data",
    ];
    inputs
        .map(String::from)
        .into_iter()
        .chain(rest.map(|name| format!("afl/{name}")))
        .for_each(|name| space.write(&name, "a"));
    assert_eq!(names(&space, "afl"), inputs);
    assert_eq!(names(&space, "afl/main"), inputs[..2]);
}

#[test]
fn what_is_too_large_is_refused_unread() {
    let space = harness();
    space.shell("mkdir many; truncate -s 1T huge; cd many; truncate -s 1G 1 2 3 4 5");
    for (flags, message) in [
        ("-i huge", "huge is over the limit of 1 GiB"),
        ("-i many", "many are over the limit of 4 GiB"),
        ("--dict huge", "huge is over the limit of 16 MiB"),
        ("--dict many", "many is over the limit of 16 MiB"),
        ("--dict /dev/zero", "over the limit of 16 MiB"),
        ("--diff huge", "--diff: huge is over the limit of 16 MiB"),
        ("--stack huge", "--stack: huge is over"),
        ("--targets-file huge", "--targets-file: huge is over"),
    ] {
        space.asiago(&format!("fuzz program {ADDRESS} {flags}")).exits(2).says(message);
    }
    assert!(!space.path("asiago-out").exists());
}

#[test]
fn text_from_windows_and_from_terminals_means_the_same() {
    let space = harness();
    let forms = |text: &str| -> [Vec<u8>; 5] {
        let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        let logged: String = text.lines().map(|line| format!("12:00:01 \x1b[1;32m{line}\x1b[0m\n")).collect();
        [
            text.into(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into(),
            logged.into(),
            text.replace('\n', "\r").into(),
        ]
    };
    for (flag, text) in [
        ("--targets-file", "pure.c:7\n"),
        ("--diff", "--- a/pure.c\n+++ b/pure.c\n@@ -6,1 +6,2 @@\n first\n+second\n"),
        ("--stack", "    #0 0x51617c in second /src/pure.c:7:33\n"),
    ] {
        for form in forms(text) {
            space.write("file", &form);
            let list = space
                .asiago(&format!("targets program --sanitizers address --json {flag} file"))
                .exits(0)
                .json();
            assert_eq!(list["targets"][0]["function"], "second", "{flag} {form:?}");
        }
    }
    for form in forms("name=\"token\"\nbad\n") {
        space.write("file", &form);
        let run = space
            .asiago(&format!("fuzz program {ADDRESS} --runs 1 --dict file"))
            .exits(0)
            .says("line 2 is skipped");
        assert!(!run.stderr.contains("line 1"), "{}", run.transcript());
    }
}
