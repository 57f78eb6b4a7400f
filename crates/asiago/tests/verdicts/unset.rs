//! `--sanitizers memory` beside a C++ library that is not instrumented.

use std::collections::BTreeSet;
use std::fs;

use super::common::source;
use super::*;

const PROGRAM: &str = "unset.cc";
const KIND: &str = "use-of-uninitialized-value";

fn check(flags: &str) {
    let space = Workspace::new();
    space.build(&format!("verdicts/{PROGRAM}"), "program", &format!("-w -O1 {flags} {}", cases::FEW_CHECKS));
    let [unset, fine] = ["unset_", "fine_"].map(|prefix| cases::write(&space, PROGRAM, prefix, "seeds"));
    assert!(unset.len() >= 20 && fine.len() >= 20);
    // Of the lone bytes, some match each pattern. Only triage can tell that they were written.
    let replay =
        space.asiago("replay program seeds --sanitizers memory --timeout 20s --json").exits(1).json();
    assert_eq!(cases::failing(&replay, KIND), BTreeSet::from_iter(unset));
}

#[test]
fn uninitialized_values_are_found_beside_libstdcxx_and_correct_code_gives_none() {
    check("-fsanitize=fuzzer");
}

#[test]
fn the_same_holds_beside_libcxx() {
    // libFuzzer may have been built for libstdc++.
    check(&format!("-stdlib=libc++ {}", source("verdicts/from_stdin.cc")));
}

#[test]
fn a_campaign_reports_the_real_use_and_not_the_bytes_that_look_like_the_pattern() {
    let space = harness("header.cc", &format!("-O0 {}", cases::FEW_CHECKS), &[b"\x9d", b"\xb6", b"Hlong"]);
    space.asiago(&format!("fuzz program -i seeds -o out --sanitizers memory --runs 2000 {STEADY}")).exits(1);
    let finding = finding_at(&space, "out", "header.cc", "length");
    assert_eq!((text(&finding["kind"]), text(&finding["confirmed_by"])), (KIND, "stock-memory"));
    assert_eq!(space.findings("out").len(), 1);
    let report = fs::read_to_string(text(&finding["report"])).unwrap();
    assert!(report.contains("Uninitialized value was created"), "{report}");
}
