//! Runs the tutorial's commands as they stand.

use std::fs;

use super::*;

#[test]
fn the_tutorial_works() {
    let tutorial = fs::read_to_string(source("../docs/tutorial.md")).unwrap();
    let blocks = |language: &str| -> Vec<String> {
        let start = format!("```{language}\n");
        tutorial.split(&start).skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
    };
    let line = |line: &str| match line.strip_suffix("# exits with 1") {
        Some(command) => format!("code=0; {command} || code=$?; [ $code = 1 ]\n"),
        None => format!("{line}\n"),
    };
    let script: String = blocks("sh").concat().lines().map(line).collect();
    let session = run(&mut shell(&Workspace::new(), &script)).exits(0);

    // In the output that the tutorial shows, `…` stands for what varies.
    let output = session.transcript();
    for part in blocks("text").concat().split(['\n', '…']).map(str::trim) {
        assert!(session.stdout.contains(part) || session.stderr.contains(part), "{part:?} in {output}");
    }
}
