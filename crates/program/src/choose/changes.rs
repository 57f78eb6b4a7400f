//! From a patch to blocks, and whether a change that has none can alter the program all the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::generator::may_generate_sources;
use super::{Change, Chooser, MOST_EXPLAINED, Role, Waypoint, comments, index};
use crate::{FileId, Location};

/// How far from a removal the code that it affects is looked for.
const REMOVAL_REACH: u32 = 3;

const UNITS: [&str; 5] = ["c", "cc", "cpp", "cxx", "c++"];
const HEADERS: [&str; 8] = ["h", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tcc"];
/// Any other file may be a table, a grammar or a part of the build.
const DOCUMENTS: [&str; 16] = [
    "md", "markdown", "rst", "adoc", "txt", "texi", "tex", "pod", "dox", "man", "html", "pdf", "png", "jpg",
    "gif", "svg",
];
/// How the names of documents without such an ending start.
const DOCUMENT_NAMES: [&str; 12] = [
    "readme",
    "license",
    "licence",
    "copying",
    "notice",
    "news",
    "changelog",
    "changes",
    "authors",
    "thanks",
    "todo",
    ".git",
];

impl Chooser<'_> {
    /// The program must be built from the sources after the patch.
    pub fn add_patch(&mut self, changes: &[Change]) -> Result<(), String> {
        let mut misses = Vec::new();
        for change in changes {
            let files = self.files_of(change);
            let mut found = false;
            for &file in &files {
                let at = |&line: &u32| Location { file, line };
                let near = |removal: Location| {
                    let is_close = |near: &Location| near.line.abs_diff(removal.line) <= REMOVAL_REACH;
                    self.index.neighbours(removal).into_iter().flatten().rfind(is_close)
                };
                let removals: Vec<_> = change.after_removal.iter().map(at).filter_map(near).collect();
                for location in change.added.iter().map(at).chain(removals) {
                    found |= self.add_line(location);
                }
            }
            found |= change.has_source && self.add_data(change, &files);
            self.aim.is_partial |= !found && self.may_be_altered_by(change);
            let first = change.added.iter().chain(&change.after_removal).next();
            match (files.first(), first) {
                _ if found => {}
                (Some(&file), Some(&line)) => misses.push(self.no_code(Location { file, line })),
                _ => misses.push(format!("no code of the program comes from {}", change.file)),
            }
        }
        let (missed, misses) = (misses.len(), misses[..misses.len().min(MOST_EXPLAINED)].join("\n  "));
        match missed {
            _ if changes.is_empty() => {
                Err("it is not a unified diff; make one with git diff or diff -u".into())
            }
            _ if missed == changes.len() => Err(format!(
                "it changes no line with code; is the program built from the patched sources?\n  {misses}"
            )),
            0 => Ok(()),
            _ => {
                self.notes.push(format!(
                    "{missed} of the patch's {} files are left out:\n  {misses}",
                    changes.len()
                ));
                Ok(())
            }
        }
    }

    /// Aims at the lines that use the globals whose definitions change, and returns whether there are any.
    fn add_data(&mut self, change: &Change, files: &[FileId]) -> bool {
        let program = self.program;
        let sources = self.sources_of(change);
        let path = files.first().map(|file| &program.files[file.index()]);
        let path = path.or(sources.first().map(|&source| &program.sources[source]));
        let text = path.and_then(|path| (self.read_source)(path)).unwrap_or_default();
        let (lines, _) = comments::strip(text.lines(), false);
        let has_code =
            |&line: &u32| files.iter().any(|&file| !self.index.blocks_at(Location { file, line }).is_empty());
        let changed = change.added.iter().chain(&change.after_removal).filter(|line| !has_code(line));
        let changed: BTreeSet<_> = changed.map(|&line| (line as usize).saturating_sub(1)).collect();
        let has_macro = changed.iter().filter_map(|&line| lines.get(line)).any(|line| is_directive(line));
        self.aim.is_partial |= has_macro;

        let names = defined_names(&lines, &changed);
        // In a file of nothing but data, a macro or a type can only shape that data.
        let takes_all = files.is_empty() && (has_macro || names.is_empty());
        let mut waiting: Vec<_> = (0..program.globals.len()).collect();
        waiting.retain(|&index| {
            let global = &program.globals[index];
            let is_here = global.sources.iter().any(|source| sources.contains(source));
            let is_named = global.name.rsplit([':', '.']).next().is_some_and(|name| names.contains(name));
            (is_here && takes_all) || (is_named && (is_here || sources.is_empty()))
        });
        let (mut seen, mut users) = (BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
        while let Some(index) = waiting.pop() {
            if seen.insert(index) {
                waiting.extend(&program.globals[index].holders);
                for &(location, block) in &program.globals[index].users {
                    users.entry(location).or_default().insert(block);
                }
            }
        }
        let found = !users.is_empty();
        for (location, blocks) in users {
            self.push(Waypoint {
                role: Role::Line,
                blocks: Vec::from_iter(blocks),
                location: Some(location),
            });
        }
        found
    }

    /// Whether a change may alter the program without being on a line with code. In doubt it may.
    pub fn may_be_altered_by(&self, change: &Change) -> bool {
        let name = index::parts(&change.file).next().unwrap_or_default();
        let lower = name.to_ascii_lowercase();
        let ending = lower.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_document = (DOCUMENTS.contains(&ending) && lower != "cmakelists.txt")
            || (DOCUMENT_NAMES.iter().any(|start| lower.starts_with(start))
                && (ending.is_empty() || lower.starts_with('.')));
        if UNITS.contains(&ending) {
            // A file that has gone, or has moved, may have been one of its own.
            let has_lines = !change.added.is_empty() || !change.after_removal.is_empty();
            let is_own =
                !has_lines || !self.files_of(change).is_empty() || !self.sources_of(change).is_empty();
            change.has_source
                && (is_own
                    || self.program.has_foreign_code
                    || self.includes(name) != Some(false)
                    || self.texts_of(change).any(|text| may_generate_sources(&text)))
        } else if is_document {
            self.includes(name) == Some(true)
        } else {
            change.has_source || !HEADERS.contains(&ending)
        }
    }

    /// The files that a patch may mean, in the working folder and in those above the program's sources.
    fn texts_of(&self, change: &Change) -> impl Iterator<Item = String> {
        let above = self.program.sources.iter().flat_map(|source| Path::new(source).ancestors().skip(1));
        let folders: BTreeSet<_> = above.chain([Path::new("")]).collect();
        let names = [Some(change.file.as_str()), change.file.split_once('/').map(|(_, rest)| rest)];
        let paths = folders
            .into_iter()
            .flat_map(move |folder| names.into_iter().flatten().map(|name| folder.join(name)));
        paths.filter_map(|path| (self.read_source)(&path.to_string_lossy()))
    }

    /// Whether a source of the program includes a file of this name; `None` if one is not at hand to tell.
    fn includes(&self, name: &str) -> Option<bool> {
        let (names, is_complete) = self.included.get_or_init(|| {
            let own = self.program.sources.iter().chain(&self.program.files);
            let own: BTreeSet<_> = own.filter(|path| !crate::is_system_source(path)).cloned().collect();
            let (mut names, mut is_complete, mut waiting) =
                (BTreeSet::new(), true, Vec::from_iter(own.clone()));
            while let Some(path) = waiting.pop() {
                let text = (self.read_source)(&path);
                is_complete &= text.is_some() || !own.contains(&path);
                let text = text.unwrap_or_default();
                let lines = text.lines().filter(|line| is_directive(line) || line.contains(".incbin"));
                for line in lines {
                    // A macro may hold the name too.
                    for word in line.split(['"', '<', '>', '\\']).skip(1) {
                        let is_new =
                            index::parts(word).next().is_some_and(|name| names.insert(name.to_owned()));
                        if is_new && line.contains("include") {
                            waiting
                                .push(Path::new(&path).with_file_name(word).to_string_lossy().into_owned());
                        }
                    }
                }
            }
            (names, is_complete)
        });
        if names.contains(name) { Some(true) } else { is_complete.then_some(false) }
    }

    fn files_of(&self, change: &Change) -> Vec<FileId> {
        let (mut files, _) = self.index.files(&change.file);
        files.retain(|file| fits(&change.file, &self.program.files[file.index()]));
        files
    }

    /// Indices into the program's sources.
    fn sources_of(&self, change: &Change) -> Vec<usize> {
        let sources = &self.program.sources;
        (0..sources.len()).filter(|&index| fits(&change.file, &sources[index])).collect()
    }
}

/// Only the first folder is the patch's own, as in `b/`. So `b/tests/util.c` is not `src/util.c`.
fn fits(patched: &str, file: &str) -> bool {
    let common = index::parts(patched).zip(index::parts(file)).take_while(|(a, b)| a == b).count();
    let length = |path: &str| index::parts(path).count();
    common >= length(patched).saturating_sub(1).min(length(file)).max(1)
}

fn is_directive(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// The words before the initializer in each statement that holds one of these lines, counted from 0.
fn defined_names<'a>(lines: &'a [String], changed: &BTreeSet<usize>) -> BTreeSet<&'a str> {
    let (mut names, mut words, mut is_in_value) = (BTreeSet::new(), Vec::new(), false);
    for (number, line) in lines.iter().enumerate().filter(|(_, line)| !is_directive(line)) {
        for piece in line.split_inclusive(['=', ';', '{', '}']).filter(|piece| !piece.trim().is_empty()) {
            if !is_in_value {
                words.extend(
                    piece.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()),
                );
            }
            if changed.contains(&number) {
                names.extend(&words);
            }
            is_in_value = (is_in_value || piece.ends_with('='))
                && !(piece.ends_with(';') && line.trim_end().ends_with(';'));
            if !is_in_value && piece.ends_with([';', '{', '}']) {
                words.clear();
            }
        }
    }
    names
}
