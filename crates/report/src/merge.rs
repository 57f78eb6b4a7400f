//! The coverage of several programs as one, by source line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use asiago_store::{Blocker, CloseCheck, Coverage, FileCoverage, FunctionCoverage, LineCoverage, Unreached};

const LISTED: usize = 50;

/// One program's coverage.
pub struct Measured {
    pub coverage: Coverage,
    /// Where programs were built from different versions of a file, only the greatest of these counts.
    pub recency: u64,
}

/// Without `.` and `..`, by which harnesses in different folders reach one file.
pub fn plain_path(path: &str) -> String {
    let mut plain = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain.to_string_lossy().into()
}

pub fn merge(parts: &[Measured]) -> Coverage {
    let mut latest = HashMap::new();
    let mut versions = BTreeMap::<_, Vec<(u64, &FileCoverage)>>::new();
    for Measured { coverage, recency } in parts {
        for file in coverage.files.iter().filter(|file| !file.lines.is_empty()) {
            let latest = latest.entry(plain_path(&file.path)).or_insert(*recency);
            *latest = (*latest).max(*recency);
            versions.entry(key(file)).or_default().push((*recency, file));
        }
    }
    versions.retain(|(path, _), copies| copies.iter().any(|(recency, _)| *recency == latest[path]));
    let files: Vec<_> = versions
        .iter()
        .map(|((path, source), copies)| {
            let mut file = FileCoverage { path: path.clone(), source: source.clone(), ..Default::default() };
            copies.iter().for_each(|(_, copy)| add_file(&mut file, copy));
            file
        })
        .collect();

    let numbers: HashMap<_, _> = versions.keys().zip(0..).collect();
    let (mut blockers, mut closest) = (Vec::new(), Vec::new());
    for Measured { coverage, .. } in parts {
        let renumber = |file: usize| numbers.get(&key(coverage.files.get(file)?)).copied();
        blockers.extend(coverage.blockers.iter().filter_map(|blocker| remaining(blocker, &files, &renumber)));
        let moved = |check: &CloseCheck| Some(CloseCheck { file: renumber(check.file)?, ..check.clone() });
        closest.extend(coverage.closest.iter().filter_map(moved));
    }
    closest.sort_by_key(|check| check.margin);
    let mut lines = HashSet::new();
    closest.retain(|check| lines.insert((check.file, check.line)));
    closest.truncate(LISTED);
    blockers.sort_by_key(|blocker| Reverse(blocker.checks));
    let mut places = HashSet::new();
    blockers.retain(|blocker| places.insert((blocker.file, blocker.line)));
    let blockers_total = blockers.len();
    blockers.truncate(LISTED);

    let all = || parts.iter().map(|part| &part.coverage);
    Coverage {
        elapsed_s: all().map(|one| one.elapsed_s).sum(),
        inputs: all().map(|one| one.inputs).sum(),
        unmeasured: all().map(|one| one.unmeasured).sum(),
        uncalled: never_run(&files),
        files,
        blockers,
        blockers_total,
        closest,
    }
}

/// How many lines have run, and how many have code.
pub fn lines_run(coverage: &Coverage) -> (usize, usize) {
    let lines = || coverage.files.iter().flat_map(|file| &file.lines);
    (lines().filter(|line| line.inputs > 0).count(), lines().count())
}

fn key(file: &FileCoverage) -> (String, Option<String>) {
    (plain_path(&file.path), file.source.clone())
}

fn add_file(sum: &mut FileCoverage, file: &FileCoverage) {
    let mut lines: BTreeMap<_, _> = sum.lines.drain(..).map(|line| (line.line, line)).collect();
    for line in &file.lines {
        lines.entry(line.line).and_modify(|sum| add_line(sum, line)).or_insert_with(|| line.clone());
    }
    sum.lines = lines.into_values().collect();

    // A static function in a header has a copy in each unit, and one input may run several.
    let mut functions = BTreeMap::<_, u32>::new();
    for function in &file.functions {
        let inputs = functions.entry((function.line, function.name.clone())).or_default();
        *inputs = function.inputs.max(*inputs);
    }
    for function in sum.functions.drain(..) {
        let inputs = functions.entry((function.line, function.name)).or_default();
        *inputs = inputs.saturating_add(function.inputs);
    }
    sum.functions =
        functions.into_iter().map(|((line, name), inputs)| FunctionCoverage { name, line, inputs }).collect();
}

fn add_line(sum: &mut LineCoverage, line: &LineCoverage) {
    sum.inputs = sum.inputs.saturating_add(line.inputs);
    // Which of a line's checks were reached is not stored, so this is the least that it can be.
    sum.targets_reached = sum.targets_reached.max(line.targets_reached);
    sum.targets = sum.targets.max(line.targets);
    for (index, sides) in line.branches.iter().enumerate() {
        match sum.branches.get_mut(index) {
            Some(known) if known.len() == sides.len() => {
                known.iter_mut().zip(sides).for_each(|(sum, side)| *sum = sum.saturating_add(*side));
            }
            _ => sum.branches.push(sides.clone()),
        }
    }
}

/// What is left of one program's blocker, given where the others got to.
fn remaining(
    blocker: &Blocker,
    files: &[FileCoverage],
    renumber: &dyn Fn(usize) -> Option<usize>,
) -> Option<Blocker> {
    let line_at = |file: usize, number: u32| {
        let lines = &files[file].lines;
        Some(&lines[lines.binary_search_by_key(&number, |line| line.line).ok()?])
    };
    let mut blocker = Blocker { file: renumber(blocker.file)?, ..blocker.clone() };
    line_at(blocker.file, blocker.line)?.branches.iter().flatten().find(|inputs| **inputs == 0)?;
    for place in std::mem::take(&mut blocker.behind) {
        let is_left =
            |file: &usize| line_at(*file, place.line).is_some_and(|line| line.targets_reached < line.targets);
        match renumber(place.file).filter(is_left) {
            Some(file) => blocker.behind.push(Unreached { file, ..place }),
            None => blocker.checks = blocker.checks.saturating_sub(place.checks),
        }
    }
    (!blocker.behind.is_empty()).then_some(blocker)
}

/// The functions that no program has run, with the checks from their first line to the next function's.
fn never_run(files: &[FileCoverage]) -> Vec<Unreached> {
    let mut unreached = Vec::new();
    for (number, file) in files.iter().enumerate() {
        // The instances of a template start on one line.
        let starts: Vec<_> = file.functions.chunk_by(|a, b| a.line == b.line).collect();
        for (index, instances) in starts.iter().enumerate() {
            if instances.iter().all(|function| function.inputs == 0) {
                let (first, end) =
                    (&instances[0], starts.get(index + 1).map_or(u32::MAX, |next| next[0].line));
                let own = file.lines[file.lines.partition_point(|line| line.line < first.line)..]
                    .iter()
                    .take_while(|line| line.line < end && line.inputs == 0);
                unreached.push(Unreached {
                    function: first.name.clone(),
                    file: number,
                    line: first.line,
                    checks: own.map(|line| line.targets as usize).sum(),
                    sanitizers: Vec::new(),
                });
            }
        }
    }
    unreached.sort_by_key(|function| Reverse(function.checks));
    unreached
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(path: &str, source: &str, recency: u64, inputs: [u32; 2]) -> Measured {
        let lines =
            (1..).zip(inputs).map(|(line, inputs)| LineCoverage { line, inputs, ..Default::default() });
        let file = FileCoverage {
            path: path.into(),
            source: Some(source.into()),
            lines: lines.collect(),
            functions: Vec::new(),
        };
        Measured { coverage: Coverage { files: vec![file], ..Default::default() }, recency }
    }

    #[test]
    fn one_file_adds_up_under_any_of_its_paths() {
        let parts = [part("/p/a.c", "1", 1, [3, 0]), part("/p/fuzz/../a.c", "1", 2, [0, 1])];
        assert_eq!(lines_run(&merge(&parts)), (2, 2));
    }

    #[test]
    fn the_lines_of_an_older_version_do_not_count() {
        let parts = [part("/p/a.c", "old", 1, [3, 3]), part("/p/a.c", "new", 2, [0, 1])];
        assert_eq!(lines_run(&merge(&parts)), (1, 2));
    }
}
