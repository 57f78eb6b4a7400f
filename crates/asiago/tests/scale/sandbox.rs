//! The scratch folder and Landlock. The program aborts if what its input asks for has worked.

use std::fs;
use std::net::TcpListener;

use crate::common::Workspace;
use crate::{STEADY, harness, kinds};

const UNRULY: &str = "scale/unruly.c";

/// Whether the program can do it, under our runtime and under the stock sanitizer alike.
fn can(space: &Workspace, order: &str, flags: &str) -> bool {
    space.write("order", order);
    let env = [("ASIAGO_FLEET_PASSWORD", "secret")];
    let codes = ["replay program order --timeout 20s", "reproduce program order"]
        .map(|command| space.asiago_with(&env, &format!("{command} {flags}")).code);
    assert!(codes == [Some(0); 2] || codes == [Some(1); 2], "{order} with {flags:?}: {codes:?}");
    codes[0] == Some(1)
}

/// Where the kernel cannot deny something, asiago must say so.
fn lacks(space: &Workspace, words: &str) -> bool {
    space.write("order", "environment UNSET");
    space.asiago("replay program order --timeout 20s").exits(0).stderr.contains(words)
}

#[test]
fn a_program_writes_in_its_scratch_folder_and_nowhere_else() {
    let space = harness(UNRULY);
    for order in ["write here", "temporary", "write /dev/null"] {
        assert!(can(&space, order, ""), "{order}");
    }
    assert!(!space.path("here").exists());
    assert!(!can(&space, "environment ASIAGO_FLEET_PASSWORD", "--no-sandbox"));
    assert!(can(&space, "write here", "--no-sandbox") && space.path("here").exists());
    if lacks(&space, "Landlock is not available") {
        return;
    }
    space.write("precious/file", "kept");
    let file = space.path("precious/file").display().to_string();
    for order in [format!("write {file}"), format!("write {file}.new"), format!("remove {file}")] {
        assert!(!can(&space, &order, ""), "{order}");
    }
    assert!(!can(&space, "write file", "--work-dir precious"));
    assert_eq!((space.list("precious").len(), fs::read(&file).unwrap()), (1, b"kept".to_vec()));

    assert!(can(&space, &format!("write {file}"), "--allow-write precious/file"));
    assert!(!can(&space, &format!("write {file}.new"), "--allow-write precious/file"));
    assert!(can(&space, "write new", "--work-dir precious --allow-write precious"));
    assert_eq!(space.list("precious"), ["file", "new"]);
    space.asiago("replay program order --allow-write missing").exits(2).says("missing does not exist");
}

#[test]
fn tcp_is_denied_unless_it_is_allowed() {
    let (space, listener) = (harness(UNRULY), TcpListener::bind("127.0.0.1:0").unwrap());
    let order = format!("connect {}", listener.local_addr().unwrap().port());
    assert!(can(&space, &order, "--allow-tcp"));
    assert_eq!(can(&space, &order, ""), lacks(&space, "Landlock"));
}

#[test]
fn confirming_has_the_same_sandbox_and_a_finding_names_its_flags() {
    let space = harness(UNRULY);
    fs::create_dir(space.path("open")).unwrap();
    space.write("seeds/a", format!("write {}", space.path("open/file").display()));
    let fuzz = format!("fuzz program -i seeds --runs 2 {STEADY}");
    // Minimizing cuts the path short, which only Landlock makes harmless.
    if lacks(&space, "Landlock is not available") {
        return;
    }
    space.asiago(&format!("{fuzz} -o denied")).exits(0);
    assert!(space.list("open").is_empty());
    space.asiago(&format!("{fuzz} -o allowed --allow-write open")).exits(1);
    let finding = &space.findings("allowed")[0];
    assert_eq!(finding["confirmed_by"], "stock");
    assert!(finding["reproduce"].as_str().unwrap().contains("--allow-write="), "{finding}");
}

#[test]
fn relative_paths_in_arguments_lead_where_they_did() {
    let space = Workspace::new();
    space.build(UNRULY, "program", "-O1 -DMAIN");
    for file in ["plain", "deep/er/file", "joined", "beside"] {
        space.write(file, "");
    }
    space.write("seeds/a", "temporary");
    let name = space.path("").file_name().unwrap().to_str().unwrap().to_owned();
    let args = format!("-- plain --config=./deep/er/file -Ijoined ../{name}/beside");
    space.asiago(&format!("fuzz program -i seeds -o out --runs 2 {STEADY} {args}")).exits(1);
    assert_eq!(kinds(&space, "out"), ["abort"]);
    assert_eq!(space.findings("out")[0]["confirmed_by"], "stock");
    space.asiago(&format!("replay program seeds --timeout 20s {args}")).exits(1);
    space.asiago(&format!("replay program seeds --timeout 20s {args} missing")).exits(0);
    assert!(space.path("deep/er/file").exists());
}

#[test]
fn relative_paths_in_constants_work_and_change_nothing_outside() {
    let space = harness("scale/own_files.c");
    for file in ["tables/0.txt", "tables/1.txt", "spool.tmp"] {
        space.write(file, "mine");
    }
    space.asiago(&format!("fuzz program -o out --runs 200 {STEADY}")).exits(0);
    assert_eq!(std::fs::read(space.path("spool.tmp")).unwrap(), b"mine");
}
