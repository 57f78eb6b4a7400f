use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use asiago_store::{Bug, Case, Finding, Folder, Status, Store, Witness, read_inputs, sha1};
use tempfile::tempdir;

fn save(store: &Store, confirmed_by: Option<Witness>, input: &[u8]) -> Finding {
    let bug = Bug {
        id: "abc123".into(),
        sanitizer: asiago_store::Sanitizer::Address,
        kind: "SEGV".into(),
        confirmed_by,
        ..Bug::default()
    };
    let mut finding = Finding { bug, ..Finding::default() };
    store.save_finding(&mut finding, &Case::of(input), "a report").unwrap();
    finding
}

fn refusal(root: &Path) -> String {
    format!("{:#}", Store::open(root).err().expect("the folder is refused"))
}

#[test]
fn format_1_opens() {
    let folder = Folder::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1")).unwrap();
    let status = folder.status().unwrap();
    assert_eq!((status.execs, status.corpus, status.findings_confirmed), (5000, 2, 1));
    let (findings, damaged) = folder.findings().unwrap();
    assert_eq!(damaged, []);
    assert_eq!(findings[0].bug.frames[0].to_string(), "parse at /src/parser.c:12");
    let inputs: Vec<_> = folder.inputs().unwrap().into_iter().map(|input| input.bytes).collect();
    assert_eq!(inputs, [&b"two"[..], b"one", b"boom"]);
}

#[test]
fn folders_that_we_must_not_write_to_are_refused() {
    let root = tempdir().unwrap();
    let store = Store::open(root.path()).unwrap();
    assert!(refusal(root.path()).contains("in use"));
    assert_eq!(Folder::open(root.path()).unwrap().status().unwrap(), Status::default());
    drop(store);

    fs::write(root.path().join("asiago.json"), r#"{"format": 2}"#).unwrap();
    assert!(refusal(root.path()).contains("use a newer asiago"));

    let foreign = tempdir().unwrap();
    fs::write(foreign.path().join("notes"), "mine").unwrap();
    assert!(refusal(foreign.path()).contains("not an output folder"));
    assert!(refusal(&foreign.path().join("notes")).contains("not a folder"));
    assert_eq!(fs::read_dir(foreign.path()).unwrap().count(), 1);
}

#[test]
fn a_folder_resumes_after_a_move_and_a_finding_is_upgraded() {
    let root = tempdir().unwrap();
    let (old, new) = (root.path().join("a/old"), root.path().join("new"));
    let store = Store::open(&old).unwrap();
    assert!(store.add_input(b"").unwrap());
    assert!(!store.add_input(b"").unwrap());
    assert!(store.add_input(b"long").unwrap() && store.remove_input(b"long").unwrap());
    save(&store, None, b"flaky");
    save(&store, Some(Witness::Stock), b"sure");
    store.save_status(&Status { execs: 7, ..Status::default() }).unwrap();
    drop(store);
    fs::rename(&old, &new).unwrap();

    let mut store = Store::open(&new).unwrap();
    assert_eq!(store.load_corpus().unwrap(), [b""]);
    assert_eq!(store.load_status().unwrap().execs, 7);
    let findings = store.load_findings().unwrap();
    assert_eq!((findings.len(), findings[0].confirmed), (1, true));
    assert_eq!(fs::read(&findings[0].input).unwrap(), b"sure");
    store.remove_finding("abc123").unwrap();
    assert_eq!(store.load_findings().unwrap(), []);
    assert!(store.remove_finding("..").is_err());
}

#[test]
fn damage_is_set_aside_and_a_dropped_in_file_is_adopted() {
    let root = tempdir().unwrap();
    let mut store = Store::open(root.path()).unwrap();
    let finding = save(&store, None, b"kept");
    fs::write(finding.input.with_file_name("finding.json"), "{").unwrap();
    fs::write(root.path().join("status.json"), "\0").unwrap();
    fs::write(root.path().join("corpus").join(sha1(b"whole")), "who").unwrap();
    fs::write(root.path().join("corpus/mine.txt"), "mine").unwrap();

    assert_eq!(store.load_status().unwrap(), Status::default());
    assert_eq!(store.load_findings().unwrap(), []);
    assert_eq!(store.load_corpus().unwrap(), [b"mine"]);
    assert_eq!(store.take_damage().len(), 3);
    assert_eq!(fs::read(root.path().join("damaged/abc123/input")).unwrap(), b"kept");
    assert_eq!(
        read_inputs(&root.path().join("corpus")).unwrap()[0].path.file_name().unwrap(),
        &*sha1(b"mine")
    );
}

#[test]
fn seeds_come_from_nested_folders_in_order() {
    let root = tempdir().unwrap();
    for (name, content) in [("b", "2"), ("a/deep/x", "1"), (".git/config", "no"), ("c/y", "3")] {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    symlink(root.path(), root.path().join("c/loop")).unwrap();
    symlink("gone", root.path().join("dangling")).unwrap();
    let seeds: Vec<_> = read_inputs(root.path()).unwrap().into_iter().map(|input| input.bytes).collect();
    assert_eq!(seeds, [b"1", b"2", b"3"]);
    assert!(read_inputs(&root.path().join("missing")).is_err());
}
