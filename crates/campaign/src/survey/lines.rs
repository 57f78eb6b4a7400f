//! From blocks to source lines.

use std::collections::BTreeMap;

use asiago_program::{Location, Program, is_system_source};
use asiago_store::{FileCoverage, FunctionCoverage, LineCoverage};

use super::Visits;

pub(super) fn base_name(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}

/// One for each of the model's files. The system's have no lines.
pub(super) fn files(model: &Program, blocks: &[Visits], sources: &[Option<String>]) -> Vec<FileCoverage> {
    let mut lines = BTreeMap::<Location, LineCoverage>::new();
    for (block, visits) in model.blocks.iter().zip(blocks) {
        for place in &block.lines {
            let line = lines.entry(*place).or_default();
            line.inputs = line.inputs.max(visits.inputs);
        }
        if let Some(place) = block.location.filter(|_| block.is_conditional()) {
            let mut sides = block.successors.clone();
            sides.dedup();
            let sides = sides.iter().map(|side| blocks[side.index()].inputs).collect();
            lines.entry(place).or_default().branches.push(sides);
        }
    }
    for target in &model.targets {
        if let Some(line) = target.location.and_then(|place| lines.get_mut(&place)) {
            line.targets += 1;
            line.targets_reached += u32::from(blocks[target.block.index()].inputs > 0);
        }
    }

    let file = |(path, source): (&String, &Option<String>)| FileCoverage {
        path: path.trim_start_matches("./").into(),
        source: source.clone(),
        ..FileCoverage::default()
    };
    let mut files: Vec<_> = model.files.iter().zip(sources).map(file).collect();
    let is_own: Vec<_> = model.files.iter().map(|path| !is_system_source(path)).collect();
    for (place, line) in lines.into_iter().filter(|(place, _)| place.line != 0 && is_own[place.file.index()])
    {
        files[place.file.index()].lines.push(LineCoverage { line: place.line, ..line });
    }
    for function in &model.functions {
        let (entry, inputs) = (&model.blocks[function.entry.index()], blocks[function.entry.index()].inputs);
        let in_own_file =
            |place: &&Location| place.line != 0 && entry.location.is_some_and(|last| last.file == place.file);
        if let Some(first) =
            entry.lines.iter().filter(in_own_file).min().filter(|first| is_own[first.file.index()])
        {
            files[first.file.index()].functions.push(FunctionCoverage {
                name: function.name.clone(),
                line: first.line,
                inputs,
            });
        }
    }
    files
}
