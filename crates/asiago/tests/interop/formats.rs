//! Reports, held to the rules of GitHub's code scanning and of lcov 2.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{CC, Workspace, line_of, run, source};
use crate::secret;

const LAMBDAS: &str = "interop/lambdas.cc";

/// Built from a folder beside the sources, so their paths have `..` in them.
static FUZZED: LazyLock<Workspace> = LazyLock::new(|| {
    let space = Workspace::new();
    for name in ["lambdas.cc", "secret.h"] {
        space.write(&format!("src/{name}"), fs::read(source(&format!("interop/{name}"))).unwrap());
    }
    fs::create_dir(space.path("build")).unwrap();
    let flags = ["--driver-mode=g++", "-fsanitize=fuzzer", "../src/lambdas.cc", "-o", "lambdas"];
    run(space.command(CC).current_dir(space.path("build")).args(flags)).exits(0);
    ["free", "shift", "abort", "fine"]
        .iter()
        .for_each(|word| space.write(&format!("seeds/{word}"), secret(word)));
    space.write("accepted", "invalid-shift-exponent");
    space.asiago("fuzz build/lambdas -i seeds -o out --runs 5 --timeout 20s --accept accepted").exits(1);
    space
});

/// Every property that GitHub's page on SARIF support calls required. Returns the results.
pub fn assert_fit_for_github(text: &str) -> Vec<Value> {
    fn filled(value: &Value) -> &str {
        value.as_str().filter(|text| !text.is_empty()).unwrap_or_else(|| panic!("{value} is no text"))
    }
    let check_location = |location: &Value| {
        let place = &location["physicalLocation"];
        filled(&place["artifactLocation"]["uri"]);
        for field in ["startLine", "startColumn", "endLine", "endColumn"] {
            assert!(place["region"][field].as_u64() >= Some(1), "{field} in {location}");
        }
    };
    let list = |value: &Value| value.as_array().unwrap_or_else(|| panic!("{value} is no list")).clone();
    let log: Value = serde_json::from_str(text).unwrap();
    filled(&log["$schema"]);
    assert_eq!(log["version"], "2.1.0");
    let driver = &log["runs"][0]["tool"]["driver"];
    filled(&driver["name"]);
    let (rules, results) = (list(&driver["rules"]), list(&log["runs"][0]["results"]));
    for rule in &rules {
        filled(&rule["help"]["text"]);
        assert!(
            ["shortDescription", "fullDescription"].iter().all(|it| filled(&rule[it]["text"]).len() <= 1024)
        );
    }
    for result in &results {
        assert_eq!(rules.iter().filter(|rule| rule["id"] == filled(&result["ruleId"])).count(), 1);
        filled(&result["message"]["text"]);
        filled(&result["partialFingerprints"]["primaryLocationLineHash"]);
        check_location(&result["locations"][0]);
        list(&result["relatedLocations"]).iter().for_each(check_location);
        for flow in list(&result["codeFlows"]) {
            list(&flow["threadFlows"][0]["locations"])
                .iter()
                .for_each(|step| check_location(&step["location"]));
        }
    }
    results
}

fn place(location: &Value) -> (&str, u64) {
    let place = &location["physicalLocation"];
    (place["artifactLocation"]["uri"].as_str().unwrap(), place["region"]["startLine"].as_u64().unwrap())
}

fn results(out: &str) -> Vec<Value> {
    FUZZED.asiago(&format!("report {out} --sarif {out}.sarif")).exits(0);
    assert_fit_for_github(&fs::read_to_string(FUZZED.path(&format!("{out}.sarif"))).unwrap())
}

#[test]
fn sarif_says_it_in_what_github_reads() {
    let results = results("out");
    let kinds: Vec<_> = results.iter().map(|result| &result["ruleId"]).collect();
    assert_eq!(kinds, ["heap-use-after-free", "abort"], "the accepted one would raise an alert");
    assert_eq!(FUZZED.findings("out").len(), 3);

    let at = |marker| ("src/lambdas.cc", line_of(LAMBDAS, marker));
    let first = &results[0];
    assert_eq!(place(&first["locations"][0]), at("// used"));
    assert_eq!(
        [0, 1].map(|index| place(&first["relatedLocations"][index])),
        [at("// allocated"), at("// freed")]
    );
    assert!(first["message"]["text"].as_str().unwrap().ends_with("[Allocated here](1). [Freed here](2)."));
    let steps = first["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    assert_eq!(place(&steps.last().unwrap()["location"]), at("// used"));
    assert_ne!(first["partialFingerprints"], results[1]["partialFingerprints"]);
}

#[test]
fn a_finding_without_a_source_line_still_has_a_location() {
    run(FUZZED.command("cp").args(["-r", "out", "bare"])).exits(0);
    let no_file = json!([{"function": "helper", "file": "", "line": 0}]);
    for (index, id) in FUZZED.list("bare/findings").iter().enumerate() {
        let file = format!("bare/findings/{id}/finding.json");
        let mut finding: Value = serde_json::from_slice(&fs::read(FUZZED.path(&file)).unwrap()).unwrap();
        finding["frames"] = if index == 0 { no_file.clone() } else { json!([]) };
        (finding["allocated"], finding["freed"], finding["accepted"]) = (json!([]), json!([]), json!(false));
        FUZZED.write(&file, finding.to_string());
    }
    let assert_all_at = |expected| {
        let results = results("bare");
        assert_eq!(
            results.iter().map(|result| place(&result["locations"][0])).collect::<Vec<_>>(),
            [expected; 3]
        );
    };
    assert_all_at(("src/lambdas.cc", line_of(LAMBDAS, "// entry")));
    fs::remove_file(FUZZED.path("bare/coverage.json")).unwrap();
    assert_all_at(("lambdas", 1));
}

/// What lcov 2 calls inconsistent in one record, without its leniency for functions that are named as lambdas.
fn inconsistencies(record: &str) -> Vec<String> {
    let fields =
        |tag: &'static str| record.lines().filter_map(move |line| line.strip_prefix(tag)?.split_once(','));
    let number = |text: &str| text.parse::<u32>().unwrap();
    let lines: BTreeMap<_, _> =
        fields("DA:").map(|(line, count)| (number(line), number(count) > 0)).collect();
    let counts: BTreeMap<_, _> = fields("FNDA:").map(|(count, name)| (name, number(count))).collect();
    assert_eq!(counts.len(), fields("FN:").count(), "a name is used twice in {record}");
    let (mut functions, mut branches) = (BTreeMap::<u32, bool>::new(), BTreeMap::<u32, bool>::new());
    for (line, name) in fields("FN:") {
        *functions.entry(number(line)).or_default() |= counts[name] > 0;
    }
    for (line, rest) in fields("BRDA:") {
        *branches.entry(number(line)).or_default() |= !rest.ends_with(",-") && !rest.ends_with(",0");
    }
    let mut found = Vec::new();
    for (&start, &has_run) in &functions {
        let end = functions.range(start + 1..).next().map_or(u32::MAX, |(next, _)| *next);
        if !lines.contains_key(&start) || lines.range(start..end).any(|(_, has_run)| *has_run) != has_run {
            found.push(format!("the function at {start}"));
        }
    }
    let contradicted = branches.iter().filter(|(line, taken)| lines.get(line) != Some(taken));
    found.extend(contradicted.map(|(line, _)| format!("the branches at {line}")));
    found
}

#[test]
fn lcov_is_consistent_around_lambdas_and_crashes() {
    assert_eq!(inconsistencies("FN:2,f\nFNDA:0,f\nBRDA:3,0,0,0\nDA:2,0\nDA:3,1").len(), 2);
    FUZZED.asiago("report out --lcov coverage.info").exits(0);
    let trace = fs::read_to_string(FUZZED.path("coverage.info")).unwrap();
    for record in trace.split("end_of_record") {
        assert_eq!(inconsistencies(record), [""; 0], "{record}");
    }
    let line = |marker| line_of(LAMBDAS, marker);
    let (never, unused, called) = (line("// never"), line("// unused"), line("// called"));
    for part in [format!("\nDA:{never},0\n"), format!("\nFN:{unused},"), format!("\nFN:{called},")] {
        assert!(trace.contains(&part), "{part} in {trace}");
    }
    let genhtml = ["--branch-coverage", "-o", "../pages", "../coverage.info"];
    run(FUZZED.command("genhtml").current_dir(FUZZED.path("build")).args(genhtml)).exits(0);
}
