//! The tracefile format of lcov, as `geninfo(1)` describes it.
//!
//! lcov 2 refuses a file in which functions or branches seem to contradict the lines, so those are left out.

use std::collections::{BTreeMap, HashSet};

use asiago_store::{Coverage, FileCoverage, LineCoverage, printable};

pub fn lcov(coverage: &Coverage) -> String {
    let mut lines = vec!["TN:".to_owned()];
    coverage.files.iter().filter(|file| !file.lines.is_empty()).for_each(|file| record(file, &mut lines));
    lines.join("\n") + "\n"
}

fn record(file: &FileCoverage, out: &mut Vec<String>) {
    out.push(format!("SF:{}", printable(&file.path)));
    let functions = functions(file);
    out.extend(functions.iter().map(|(line, name, _)| format!("FN:{line},{name}")));
    out.extend(functions.iter().map(|(_, name, inputs)| format!("FNDA:{inputs},{name}")));
    totals(out, "FN", functions.iter().map(|(.., inputs)| *inputs));

    // A line can run and none of its branches: they may be a lambda's, or come after a crash.
    let agrees =
        |line: &&LineCoverage| line.inputs == 0 || line.branches.iter().flatten().any(|&side| side > 0);
    let branching = file.lines.iter().filter(agrees);
    for line in branching.clone() {
        for (block, sides) in line.branches.iter().enumerate() {
            for (side, inputs) in sides.iter().enumerate() {
                let taken = if line.inputs == 0 { "-".into() } else { inputs.to_string() };
                out.push(format!("BRDA:{},{block},{side},{taken}", line.line));
            }
        }
    }
    totals(
        out,
        "BR",
        branching.flat_map(|line| line.branches.iter().flatten().map(|inputs| line.inputs.min(*inputs))),
    );

    out.extend(file.lines.iter().map(|line| format!("DA:{},{}", line.line, line.inputs)));
    totals(out, "L", file.lines.iter().map(|line| line.inputs));
    out.push("end_of_record".into());
}

/// The first line, a name of its own and the inputs of each.
///
/// lcov 2 takes those that start on one line for one function, which ends where the next starts. It must have
/// run if and only if one of those lines has. That fails for a lambda that was never called, inside a function
/// that was. The format has a field for the last line, but lcov 1 takes it for the name.
fn functions(file: &FileCoverage) -> Vec<(u32, String, u32)> {
    // A static function in a header has a copy in each unit. A comma would end its name.
    let mut starts = BTreeMap::<u32, BTreeMap<String, u32>>::new();
    for function in &file.functions {
        let name = printable(&function.name).replace(',', ";");
        let inputs = starts.entry(function.line).or_default().entry(name).or_default();
        *inputs = function.inputs.max(*inputs);
    }
    let mut end = file.lines.len();
    let mut listed = Vec::new();
    for (start, names) in starts.into_iter().rev() {
        let Ok(first) = file.lines[..end].binary_search_by_key(&start, |line| line.line) else { continue };
        let has_run = names.values().any(|&inputs| inputs > 0);
        if has_run == file.lines[first..end].iter().any(|line| line.inputs > 0) {
            listed.push((start, names));
            end = first;
        }
    }
    let (mut functions, mut taken) = (Vec::new(), HashSet::new());
    for (start, names) in listed.into_iter().rev() {
        for (name, inputs) in names {
            let name = if taken.insert(name.clone()) { name } else { format!("{name} (line {start})") };
            functions.push((start, name, inputs));
        }
    }
    functions
}

fn totals(out: &mut Vec<String>, prefix: &str, counts: impl Iterator<Item = u32> + Clone) {
    out.push(format!("{prefix}F:{}", counts.clone().count()));
    out.push(format!("{prefix}H:{}", counts.filter(|count| *count > 0).count()));
}
