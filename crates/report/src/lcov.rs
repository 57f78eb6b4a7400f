//! The tracefile format of lcov, as `geninfo(1)` describes it.

use std::collections::BTreeMap;

use asiago_store::{Coverage, FileCoverage, printable};

pub fn lcov(coverage: &Coverage) -> String {
    let mut lines = vec!["TN:".to_owned()];
    coverage.files.iter().filter(|file| !file.lines.is_empty()).for_each(|file| record(file, &mut lines));
    lines.join("\n") + "\n"
}

fn record(file: &FileCoverage, out: &mut Vec<String>) {
    out.push(format!("SF:{}", printable(&file.path)));
    // A static function in a header has a copy in each unit. A comma would end its name.
    let mut functions = BTreeMap::new();
    for function in &file.functions {
        let (_, inputs) =
            functions.entry(printable(&function.name).replace(',', ";")).or_insert((function.line, 0));
        *inputs = function.inputs.max(*inputs);
    }
    out.extend(functions.iter().map(|(name, (line, _))| format!("FN:{line},{name}")));
    out.extend(functions.iter().map(|(name, (_, inputs))| format!("FNDA:{inputs},{name}")));
    totals(out, "FN", functions.values().map(|(_, inputs)| *inputs));

    for line in &file.lines {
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
        file.lines
            .iter()
            .flat_map(|line| line.branches.iter().flatten().map(|inputs| line.inputs.min(*inputs))),
    );

    out.extend(file.lines.iter().map(|line| format!("DA:{},{}", line.line, line.inputs)));
    totals(out, "L", file.lines.iter().map(|line| line.inputs));
    out.push("end_of_record".into());
}

fn totals(out: &mut Vec<String>, prefix: &str, counts: impl Iterator<Item = u32> + Clone) {
    out.push(format!("{prefix}F:{}", counts.clone().count()));
    out.push(format!("{prefix}H:{}", counts.filter(|count| *count > 0).count()));
}
