//! Finds files, lines and functions of a program by the names that people and tools give them.

use std::collections::BTreeMap;

use crate::{BlockId, FileId, FunctionId, Location, Program};

pub struct Index<'a> {
    program: &'a Program,
    lines: BTreeMap<Location, Vec<BlockId>>,
    /// Of each function, as [`plain`] gives it.
    names: Vec<String>,
}

impl<'a> Index<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut lines: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, block) in (0..).map(BlockId).zip(&program.blocks) {
            block.lines.iter().for_each(|&line| lines.entry(line).or_default().push(id));
        }
        let names = program.functions.iter().map(|function| plain(&function.name)).collect();
        Self { program, lines, names }
    }

    /// The files of this name that agree with it in the most folders, and in how many parts of the path.
    pub fn files(&self, path: &str) -> (Vec<FileId>, usize) {
        let common = |file: &String| parts(file).zip(parts(path)).take_while(|(a, b)| a == b).count();
        let most = self.program.files.iter().map(common).max().unwrap_or(0);
        let ids = (0..).map(FileId).zip(&self.program.files);
        (ids.filter(|(_, file)| most > 0 && common(file) == most).map(|(id, _)| id).collect(), most)
    }

    pub fn blocks_at(&self, location: Location) -> &[BlockId] {
        self.lines.get(&location).map_or(&[], Vec::as_slice)
    }

    /// The last line with code before this one, and the first from it on.
    pub fn neighbours(&self, location: Location) -> [Option<Location>; 2] {
        [self.lines.range(..location).next_back(), self.lines.range(location..).next()]
            .map(|found| found.map(|(&near, _)| near).filter(|near| near.file == location.file))
    }

    /// `parse` also names `xml::parse(char*)`. With its parameters, a name picks one overload if it can.
    pub fn functions(&self, name: &str) -> Vec<FunctionId> {
        let wanted = plain(name);
        let ids = || (0..self.names.len() as u32).map(FunctionId);
        let is_within = |id: &FunctionId| {
            self.names[id.index()].strip_suffix(&wanted).is_some_and(|scope| scope.ends_with("::"))
        };
        let exact: Vec<_> = ids().filter(|id| self.program.functions[id.index()].name == name).collect();
        if !exact.is_empty() {
            return exact;
        }
        ids().filter(|id| self.names[id.index()] == wanted || is_within(id)).collect()
    }

    pub fn functions_like(&self, name: &str) -> Vec<FunctionId> {
        most_alike(&plain(name), self.names.iter().map(String::as_str)).map(FunctionId).collect()
    }

    pub fn files_like(&self, path: &str) -> Vec<FileId> {
        let base = |path| parts(path).next().unwrap_or("");
        most_alike(base(path), self.program.files.iter().map(|file| base(file))).map(FileId).collect()
    }
}

/// The parts of a path, last first, as far as they are names.
pub fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit(['/', '\\']).filter(|part| !["", "."].contains(part)).take_while(|&part| part != "..")
}

/// A function's qualified name without its return type, template arguments and parameters.
fn plain(name: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0_u32;
    for character in name.replace("(anonymous namespace)::", "").chars() {
        let is_operator = plain.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match character {
            '(' if depth == 0 => break,
            '<' | '>' | ' ' if depth == 0 && is_operator => plain.push(character),
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 && !plain.contains("operator") => plain.clear(),
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
    }
    plain
}

/// The indices of the three names that share the most pairs of letters with this one.
fn most_alike<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = u32> {
    let wanted = wanted.to_ascii_lowercase().into_bytes();
    let likeness = |name: &str| {
        let name = name.to_ascii_lowercase().into_bytes();
        let shared = wanted.windows(2).filter(|&pair| name.windows(2).any(|other| other == pair)).count();
        1000 * shared / (wanted.len() + name.len()).max(1)
    };
    let mut ranked: Vec<_> = (0..).zip(names.map(likeness)).collect();
    ranked.sort_by_key(|&(_, likeness)| std::cmp::Reverse(likeness));
    ranked.into_iter().take(3).map(|(index, _)| index)
}
