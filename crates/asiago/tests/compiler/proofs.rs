//! Which checks are proved safe, and which must not be.

use serde_json::Value;

use super::*;

/// The output of `asiago targets --json`.
fn listing(project: &Project, build: &str) -> Value {
    let output = project.try_shell(&format!("{build}; $ASIAGO targets program --json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// `open`, or the proofs of the sanitizer's checks on a line of `proofs.c`.
fn verdicts<'a>(listing: &'a Value, line: usize, sanitizer: &str) -> Vec<&'a str> {
    let is_there = |row: &&Value| {
        row["line"] == line
            && row["sanitizer"] == sanitizer
            && row["file"].as_str().unwrap().ends_with("proofs.c")
    };
    if listing["targets"].as_array().unwrap().iter().any(|row| is_there(&row)) {
        return vec!["open"];
    }
    listing["safe"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_there)
        .map(|row| row["proof"].as_str().unwrap())
        .collect()
}

#[test]
fn checks_are_proved_safe_only_where_they_are() {
    let project = Project::new();
    let source = fs::read_to_string(project.path("proofs.c")).unwrap();
    fs::write(project.path("elsewhere.c"), "int elsewhere[2];").unwrap();
    let plain = listing(&project, "$CC -O1 -w proofs.c elsewhere.c -o program");
    let marks = (1..).zip(source.lines()).filter_map(|(line, text)| Some((line, text.split_once(" // ")?.1)));
    let marks: Vec<_> =
        marks.flat_map(|(line, marks)| marks.split(", ").map(move |mark| (line, mark))).collect();
    let wrong = marks.iter().filter_map(|&(line, mark)| {
        let (sanitizer, expected) = mark.split_once(' ').unwrap();
        let verdicts = verdicts(&plain, line, sanitizer);
        (!verdicts.contains(&expected)).then(|| format!("line {line}: {verdicts:?}, not {mark}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
    assert!(marks.len() > 35);

    let line = |code: &str| source.lines().position(|line| line.contains(code)).unwrap() + 1;
    let (own, exported) = (line("narrow[n & 15]"), line("exported[size"));
    let poisoned =
        listing(&project, "$CC -O1 -w -DPOISON -fsanitize=address proofs.c elsewhere.c -o program");
    assert_eq!(verdicts(&poisoned, own, "address"), ["open"]);
    fs::write(
        project.path("user.c"),
        "void keep(void *); int elsewhere[2], exported[2]; int main(void) { keep(0); }",
    )
    .unwrap();
    let build = "$CC -O1 -w -DLIBRARY -shared -fPIC proofs.c -o libproofs.so; $CC user.c -L. -lproofs -Wl,-rpath,$PWD -o program";
    let interposed = listing(&project, build);
    assert_eq!([own, exported].map(|line| verdicts(&interposed, line, "address")), [["mask"], ["open"]]);
}
