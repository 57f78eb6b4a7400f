//! Programs whose input names one of many cases, each of which is declared as `CASE(name)`.

use std::collections::BTreeSet;
use std::fs;

use super::common::source;
use super::*;

/// Such a program is large, and far quicker to build without the checks that its test does not use.
pub const FEW_CHECKS: &str = "-fno-sanitize=address,undefined,type";

/// The names that start so, each written as a file into `folder`.
pub fn write(space: &Workspace, program: &str, prefix: &str, folder: &str) -> Vec<String> {
    let text = fs::read_to_string(source(&format!("verdicts/{program}"))).unwrap();
    let names = text.lines().filter_map(|line| Some(line.strip_prefix("CASE(")?.split_once(')')?.0));
    let names: Vec<String> = names.filter(|name| name.starts_with(prefix)).map(String::from).collect();
    names.iter().for_each(|name| space.write(&format!("{folder}/{name}"), name));
    names
}

/// The inputs in which a replay has seen this kind. It must have seen no other.
pub fn failing(replay: &Value, kind: &str) -> BTreeSet<String> {
    let failed = replay["results"].as_array().unwrap().iter().filter(|result| !result["kind"].is_null());
    let name = |result: &Value| {
        assert_eq!(result["kind"], kind, "{result}");
        text(&result["input"]).rsplit('/').next().unwrap().into()
    };
    failed.map(name).collect()
}
