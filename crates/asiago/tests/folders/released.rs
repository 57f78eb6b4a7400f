//! `tests/folders/version-0.1.0` was written by that version, for `tool.c` with `-- --check @@`.

use std::process::Command;

use serde_json::{Value, json};

use super::*;

const KINDS: [&str; 3] = ["heap-buffer-overflow", "memory-leak", "signed-integer-overflow"];

fn with_old_folder() -> Workspace {
    let space = Workspace::new();
    run(Command::new("cp").arg("-r").arg(source("folders/version-0.1.0")).arg(space.path("out"))).exits(0);
    space
}

/// Every field of `old` is in `new`, with the same value.
#[track_caller]
fn assert_nothing_lost(old: &str, new: &Value, but: &[&str]) {
    let old: Value = serde_json::from_str(&text_of(&format!("folders/version-0.1.0/{old}"))).unwrap();
    for (name, value) in old.as_object().unwrap().iter().filter(|(name, _)| !but.contains(&name.as_str())) {
        assert_eq!(&new[name], value, "{name}");
    }
}

#[test]
fn it_is_read_whole() {
    let space = with_old_folder();
    assert_nothing_lost("status.json", &space.status("out"), &[]);
    let findings = space.findings("out");
    assert_eq!(findings.len(), KINDS.len());
    space.asiago("report out --html page --sarif sarif --lcov lcov").exits(0);
    let read = |name| fs::read_to_string(space.path(name)).unwrap();
    for finding in &findings {
        let (id, kind) = (finding["id"].as_str().unwrap(), finding["kind"].as_str().unwrap());
        assert_nothing_lost(
            &format!("findings/{id}/finding.json"),
            finding,
            &["input", "report", "original"],
        );
        assert!(space.asiago(&format!("findings out {id}")).exits(0).stdout.contains("-- --check @@"));
        assert!(KINDS.contains(&kind) && read("page").contains(id) && read("sarif").contains(id), "{kind}");
    }
    assert!(read("page").contains("block[") && read("lcov").contains("SF:tool.c\n"));
}

#[test]
fn it_is_replayed_and_resumed_as_it_was_run() {
    let space = with_old_folder();
    let (status, corpus, ids) = (space.status("out"), space.list("out/corpus"), space.list("out/findings"));
    space.build("campaign/reader.c", "other", "");
    space.asiago("fuzz other -o out --runs 1").exits(2).says("is another program");

    space.write("tool.c", text_of("folders/tool.c"));
    compile(&space, "tool.c -o renamed");
    let replay = space.asiago("replay renamed out --json --fail-on all").exits(1).json();
    let open = replay["findings"].as_array().unwrap().iter().filter(|finding| finding["fails"] == true);
    assert_eq!(open.count(), KINDS.len(), "{replay}");

    space.asiago("fuzz renamed -o out --runs 3").exits(1);
    assert_eq!(space.list("out/findings"), ids);
    assert!(space.findings("out").iter().all(|found| found["state"] == "open" && found["confirmed"] == true));
    assert!(corpus.iter().all(|name| space.list("out/corpus").contains(name)));
    let resumed = space.status("out");
    assert_eq!(
        (&resumed["starts"], &resumed["execs"]),
        (&json!(2), &json!(status["execs"].as_u64().unwrap() + 3))
    );
    assert!(!space.path("out/damaged").exists());
}
