//! A folder knows how its program was run.

use super::*;

fn input_of_finding(space: &Workspace) -> String {
    format!("out/findings/{}/input", space.list("out/findings")[0])
}

#[test]
fn every_command_reuses_the_arguments_unless_told_otherwise() {
    let space = with_tool("O");
    run_seeds(&space, &[], "-- --check @@").exits(1);
    let input = input_of_finding(&space);
    space.asiago("replay tool out").exits(1).says("as stored in out: --timeout=20s -- --check @@");
    space.asiago(&format!("reproduce tool {input}")).exits(1).says("heap-buffer-overflow");
    space.asiago(&format!("minimize tool {input} -o small")).exits(0);
    space.asiago("fuzz tool -o out --runs 3").exits(1).says("-- --check @@");
    space.asiago(&format!("replay tool {input}")).exits(1);

    for otherwise in ["--", "--no-reuse", "-- --list @@"] {
        let run = space.asiago(&format!("reproduce tool {input} {otherwise}")).exits(0);
        assert!(!run.stderr.contains("--check"), "{}", run.transcript());
    }
}

#[test]
fn a_file_among_the_arguments_is_found_from_another_folder_or_missed_aloud() {
    let space = with_tool("O");
    space.write("tool.conf", "");
    run_seeds(&space, &[], "-- --check @@ tool.conf").exits(1);
    asiago_in(&space, "elsewhere", "replay ../tool ../out").exits(1);
    fs::remove_file(space.path("tool.conf")).unwrap();
    space.asiago("replay tool out").exits(2).says("name tool.conf, which is not there");
}

#[test]
fn settings_are_reused_one_by_one_and_a_wider_sandbox_is_always_named() {
    let space = with_tool("x");
    let settings = "--sanitizers address --memory-limit 1G --reset fork --allow-tcp -- --check @@";
    run_seeds(&space, &[], settings).exits(0);
    let replay = space.asiago("replay tool out --json --timeout 30s").exits(0);
    assert_eq!(replay.json()["reset"], "fork");
    replay.says("out: --sanitizers=address --memory-limit=1024M --reset=fork --allow-tcp --");

    // What a resume is told holds from then on.
    space.asiago("fuzz tool -o out --runs 1 --reset auto").exits(0).says("--allow-tcp");
    assert_eq!(space.status("out")["sanitizers"], serde_json::json!(["address"]));
    space.asiago("replay tool out/corpus").exits(0).says("--memory-limit=1024M --allow-tcp");
}

#[test]
fn options_and_suppression_files_travel_with_the_folder() {
    let space = with_tool("L");
    space.write("known.supp", "leak:leak\n");
    let options = [("LSAN_OPTIONS", "suppressions=known.supp:external_symbolizer_path=/bin/false")];
    run_seeds(&space, &options, "--fail-on all -- --check @@").exits(0);
    let replay = asiago_in(&space, "elsewhere", "replay ../tool ../out ../seeds --fail-on all")
        .exits(0)
        .says("known.supp");
    assert!(!replay.stderr.contains("/bin/false"), "{}", replay.transcript());

    space.write("known.supp", "# Nothing is known any more.\n");
    space.asiago("replay tool out seeds --fail-on all").exits(1);
    fs::remove_file(space.path("known.supp")).unwrap();
    space.asiago("replay tool out seeds --fail-on all").exits(0).says("its copy in out is used");
    space.asiago_with(&[("LSAN_OPTIONS", "")], "replay tool out seeds --fail-on all").exits(1);
}

#[test]
fn a_damaged_record_gives_way_to_the_findings() {
    let space = with_tool("O");
    run_seeds(&space, &[], "-- --check @@").exits(1);
    space.write("out/run.json", "{");
    space.asiago("replay tool out").exits(1).says("run.json").says("-- --check @@");
}
