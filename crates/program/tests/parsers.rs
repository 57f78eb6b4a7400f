//! The parsers of chosen targets, on clean text and on what logs and terminals make of it.

use asiago_program::{Change, Frame, Place};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const LIST: &str = "src/a.c:12\nb.cc:7:3\nns::parse(char const*, int)\nmain\n";

const PATCH: &str = "\
Subject: a fix
diff --git a/src/a.c b/src/a.c
--- a/src/a.c
+++ b/src/a.c\t2020-01-01
@@ -10,5 +10,5 @@ int f(void)
 kept
-old
+new
+++ counter;

-gone
 kept
@@ -30 +29,0 @@
-gone
--- a/old.c
+++ /dev/null
@@ -1 +0,0 @@
-all
";

const ASAN: &str = "\
#2\tINITED cov: 3 ft: 3 corp: 1/1b
==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x1 at pc 0x2
    #0 0x4d14e6 in __asan_memcpy (/out/f+0x4d14e6) (BuildId: 19)
    #1 0x51617c in ns::get(char const*, int) const /src/a.cc:12:3
    #2 0x7f565b  (/lib/libc.so.6+0x27249)
0x1 is located 0 bytes inside of 8-byte region [0x1,0x9)
freed by thread T0 here:
    #0 0x51613c in drop /src/b.c:5
Thread T1 made here:
    #0 0x51613c in spawn /src/b.c:9
SUMMARY: AddressSanitizer: heap-use-after-free /src/a.cc:12:3
";

const GDB: &str = "\
Program received signal SIGSEGV, Segmentation fault.
#0  get (text=0x1 \"a #3 b (\", n=2) at src/a.c:12
#1  0x0000555555555171 in parse (first=1,
    second=2,
    third=3) at src/b.c:40
#2  0x0000555555555199 in run (data=0x0)
    at src/b.c:50
#3  0x00007ffff7df524a in ?? () from /lib/libc.so.6
";

const UBSAN: &str = "a.c:3:9: runtime error: signed integer overflow\nb.c:4:1: runtime error: shift\n";

fn frame(function: &str, file: &str, line: u32) -> Frame {
    Frame {
        function: (!function.is_empty()).then(|| function.into()),
        place: (line > 0).then(|| (file.into(), line)),
    }
}

#[test]
fn a_list() {
    let line = |file: &str, line| Place::Line { file: file.into(), line };
    let function = |name: &str| Place::Function(name.into());
    assert_eq!(
        Place::parse_list(format!("# a comment\n{LIST}").as_bytes()),
        [line("src/a.c", 12), line("b.cc", 7), function("ns::parse(char const*, int)"), function("main")]
    );
}

#[test]
fn a_patch() {
    let change = Change {
        file: "b/src/a.c".into(),
        added: vec![11, 12],
        after_removal: vec![14, 30],
        has_source: true,
    };
    assert_eq!(Change::parse_patch(PATCH.as_bytes()), [change]);
}

#[test]
fn only_what_is_surely_a_comment_is_no_source() {
    let has_source = |lines: &[&str]| {
        let count = |other: char| lines.iter().filter(|line| !line.starts_with(other)).count();
        let patch = format!("+++ b/a.h\n@@ -1,{} +1,{} @@\n{}\n", count('+'), count('-'), lines.join("\n"));
        Change::parse_patch(patch.as_bytes())[0].has_source
    };
    for code in [
        &["+*p = 0;"][..],
        &["+ * p = 0;"],
        &[" #define AREA (WIDTH \\", "-  * 4)", "+  * 8)"],
        &[" /* A comment */", "+ * 2", " /* and another */"],
        &["+/* on */ x = 1;"],
        &["+/*", " x = 1;"],
        &["-/*", " x = 1;", "-*/"],
        &[" #define TWO one(); \\", "+", "   two();"],
        &["+// joins the next line \\", " x = 1;"],
        &["-s = \"/* a */\";", "+s = \"/* b */\";"],
        &[" s = R\"(", "+// text", " )\";"],
        &["+ * 2", " ; // */"],
    ] {
        assert!(has_source(code), "{code:?}");
    }
    for comment in [
        &["+// words", "+"][..],
        &[" /*", "+ * words", "  * more"],
        &["+ * it's new", "  */", " int x;"],
        &["-int x; /* old */", "+  int x; // new"],
    ] {
        assert!(!has_source(comment), "{comment:?}");
    }
}

#[test]
fn reports() {
    let get = frame("ns::get(char const*, int) const", "/src/a.cc", 12);
    assert_eq!(
        Frame::parse_report(ASAN.as_bytes()),
        [vec![frame("__asan_memcpy", "", 0), get, frame("", "", 0)], vec![frame("drop", "/src/b.c", 5)]]
    );
    let (get, parse) = (frame("get", "src/a.c", 12), frame("parse", "src/b.c", 40));
    assert_eq!(
        Frame::parse_report(GDB.as_bytes()),
        [[get, parse, frame("run", "src/b.c", 50), frame("", "", 0)]]
    );
    assert_eq!(Frame::parse_report(UBSAN.as_bytes()), [[frame("", "a.c", 3)]]);
}

#[derive(Clone, Debug)]
struct Noise {
    has_mark: bool,
    has_returns: bool,
    prefix: usize,
    /// For each line, a time stamp, where its colour starts, and whether a blank line follows.
    lines: Vec<(u32, usize, bool)>,
}

impl Noise {
    /// A blank line is a line of context in a patch, and a list's comments start with `#`.
    fn apply(&self, text: &str) -> Vec<u8> {
        let mut noisy = String::from(if self.has_mark { "\u{feff}" } else { "" });
        let end = if self.has_returns { "\r\n" } else { "\n" };
        for (line, &(time, colour, is_spaced)) in text.lines().zip(&self.lines) {
            let prefix = match self.prefix {
                0 => String::new(),
                1 => "> ".into(),
                2 => format!("2024-05-01T10:00:{time}Z "),
                3 if text != LIST => format!("#12 {time}.5 "),
                _ => format!("[job {time}] fuzz: "),
            };
            let (plain, coloured) = line.split_at(colour.min(line.len()));
            noisy += &format!("{prefix}{plain}\x1b[1;31m{coloured}\x1b[0m{end}");
            noisy += if is_spaced && text != PATCH { end } else { "" };
        }
        noisy.into_bytes()
    }
}

fn noise() -> impl Strategy<Value = Noise> {
    (any::<bool>(), any::<bool>(), 0..5_usize, vec((0..2000_u32, 0..40_usize, any::<bool>()), 20))
        .prop_map(|(has_mark, has_returns, prefix, lines)| Noise { has_mark, has_returns, prefix, lines })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn noise_changes_nothing(noise in noise()) {
        prop_assert_eq!(Place::parse_list(&noise.apply(LIST)), Place::parse_list(LIST.as_bytes()));
        prop_assert_eq!(Change::parse_patch(&noise.apply(PATCH)), Change::parse_patch(PATCH.as_bytes()));
        for report in [ASAN, GDB, UBSAN] {
            prop_assert_eq!(Frame::parse_report(&noise.apply(report)), Frame::parse_report(report.as_bytes()));
        }
    }

    #[test]
    fn damage_invents_no_lines(which in 0..4_usize, edits in vec((any::<usize>(), any::<u8>()), 0..20)) {
        let mut text = [LIST, PATCH, ASAN, GDB][which].as_bytes().to_vec();
        for (at, byte) in edits {
            let len = text.len();
            text[at % len] = byte;
        }
        let lines = text.split(|&byte| byte == b'\n').count();
        prop_assert!(Place::parse_list(&text).len() <= lines);
        prop_assert!(Change::parse_patch(&text).iter().map(|change| change.added.len()).sum::<usize>() <= lines);
        prop_assert!(Frame::parse_report(&text).concat().len() <= lines);
    }
}
