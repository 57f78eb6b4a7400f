//! Sanitizer options and suppression files are checked at the start.

use super::*;

#[test]
fn a_bad_option_or_file_is_refused_by_name_and_leaves_nothing_behind() {
    let space = with_tool("O");
    space.write("typo.supp", "# Known.\nleek:parse\n");
    space.write("bad.options", "detect_leaks=1\nredzone\n");
    space.write("loop.options", "include=loop.options");
    for (variable, value, message) in [
        ("UBSAN_OPTIONS", "suppressions=missing.supp", "UBSAN_OPTIONS: cannot read missing.supp"),
        ("LSAN_OPTIONS", "suppressions=typo.supp", "typo.supp: line 2"),
        ("ASAN_OPTIONS", "suppressions=typo.supp", "the kinds are interceptor_name"),
        ("UBSAN_OPTIONS", "suppressions=typo.supp", "typo.supp: line 2"),
        ("ASAN_OPTIONS", "suppressions=seeds", "cannot read seeds"),
        ("ASAN_OPTIONS", "redzone=32:detect_leaks=maybe:color=never", "ASAN_OPTIONS: detect_leaks=maybe: "),
        ("ASAN_OPTIONS", "redzone=3", "ASAN_OPTIONS: redzone=3: "),
        ("LSAN_OPTIONS", "report_objects", "\"report_objects\" is not of the form NAME=VALUE"),
        ("ASAN_OPTIONS", "include=missing.options", "cannot read missing.options"),
        ("ASAN_OPTIONS", "include=bad.options", "include=bad.options: \"redzone\""),
        ("ASAN_OPTIONS", "include=loop.options", "includes itself"),
    ] {
        run_seeds(&space, &[(variable, value)], "-- --check @@").exits(2).says(message);
        assert!(!space.path("out").exists(), "{value}");
    }
    let bad = [("LSAN_OPTIONS", "suppressions=typo.supp")];
    for command in [
        "replay tool seeds",
        "reproduce tool seeds/O",
        "minimize tool seeds/O -o small",
        "merge tool seeds -o merged",
        "targets tool -i seeds",
    ] {
        space.asiago_with(&bad, command).exits(2).says("typo.supp: line 2");
    }
    space.asiago("bundle tool -o bundle -- --check @@").exits(0);
    run(space.command(space.path("bundle/tool")).envs(bad).arg("-runs=1")).exits(1).says("typo.supp: line 2");
}

#[test]
fn only_the_sanitizers_in_use_have_their_options_checked() {
    let space = with_tool("x");
    space.write("typo.supp", "leek:parse\n");
    for (sanitizer, variable, value, message) in [
        ("memory", "MSAN_OPTIONS", "poison_in_dtor=perhaps", "MSAN_OPTIONS: poison_in_dtor=perhaps"),
        ("type", "TYSAN_OPTIONS", "suppressions=typo.supp", "typo.supp: line 1"),
    ] {
        let replay = |more: &str| {
            space.asiago_with(&[(variable, value)], &format!("replay tool seeds --timeout 20s {more}"))
        };
        replay(&format!("--sanitizers {sanitizer}")).exits(2).says(message);
        replay("").exits(0);
    }
    let misspelt = [("ASAN_OPTIONS", "detect_leak=0")];
    space
        .asiago_with(&misspelt, "replay tool seeds --timeout 20s")
        .exits(0)
        .says("has no option detect_leak");
}

#[test]
fn a_suppression_file_works_however_it_was_saved() {
    let space = with_tool("A");
    let clean = "signed-integer-overflow:add\n# The end.\n";
    let utf16 = "\u{feff}signed-integer-overflow:add\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    space.write("my files/all.options", "\u{feff}suppressions='my files/known.supp'\r\n");
    let options = [("UBSAN_OPTIONS", "include='my files/all.options'")];
    let reproduce = |env| space.asiago_with(env, "reproduce tool seeds/A -- --check @@");
    for saved in [
        clean.into(),
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        "signed-integer-overflow:add".into(),
        utf16,
    ] {
        space.write("my files/known.supp", saved);
        reproduce(&options).exits(0).says("reported nothing");
    }
    run_seeds(&space, &options, "-- --check @@").exits(0);
    reproduce(&[]).exits(1);
}

#[test]
fn the_programs_own_options_are_checked_and_their_files_found() {
    let space = with_tool("L");
    space.build("folders/tool.c", "tool", &source("folders/built_in.c"));
    let fuzz = || run_seeds(&space, &[], "--fail-on all -- --check @@");
    fuzz().exits(2).says("__lsan_default_options of tool: cannot read own.supp");
    space.write("own.supp", "leak:leak\n");
    space.write("own.options", "redzone=wide");
    fuzz().exits(2).says("the options built into tool").says("'wide'");
    space.write("own.options", "redzone=32");
    fuzz().exits(0);
    space.write("own.supp", "");
    fuzz().exits(1);
}
