//! No bug is lost, invented or wrongly called fixed under default flags.

#[path = "../common/mod.rs"]
mod common;

mod cases;
mod fixes;
mod habits;
mod injection;
mod races;
mod state;
mod unset;
mod ways;

use common::{Workspace, line_of};
use serde_json::Value;

/// A time-out that no loaded machine reaches by accident.
const STEADY: &str = "--seed 1 --timeout 20s";

fn build(space: &Workspace, name: &str, flags: &str) {
    space.build(&format!("verdicts/{name}"), "program", &format!("-w -O1 -fsanitize=fuzzer {flags}"));
}

fn harness(name: &str, flags: &str, seeds: &[&[u8]]) -> Workspace {
    let space = Workspace::new();
    build(&space, name, flags);
    seeds.iter().enumerate().for_each(|(index, seed)| space.write(&format!("seeds/{index}"), seed));
    space
}

/// The one confirmed finding whose faulty line ends in `BUG marker`.
#[track_caller]
fn finding_at(space: &Workspace, out: &str, name: &str, marker: &str) -> Value {
    let (line, all) = (line_of(&format!("verdicts/{name}"), &format!("BUG {marker}")), space.findings(out));
    let is_it = |finding: &&Value| finding["frames"][0]["line"] == line && finding["confirmed"] == true;
    let found: Vec<_> = all.iter().filter(is_it).collect();
    assert_eq!(found.len(), 1, "{marker} in {all:#?}");
    found[0].clone()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
