//! Why a chosen target matches nothing, and what would.

use super::Chooser;
use crate::{FileId, Location};

impl Chooser<'_> {
    pub(super) fn show(&self, location: Location) -> String {
        format!("{}:{}", self.program.files[location.file.index()], location.line)
    }

    pub(super) fn show_files(&self, files: &[FileId]) -> String {
        files.iter().map(|file| self.program.files[file.index()].as_str()).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn no_file(&self, path: &str) -> String {
        if self.program.files.is_empty() {
            return format!("{path} matches nothing: the program has no line numbers; build it with -g");
        }
        format!(
            "no code of the program comes from {path}; was it compiled with asiago-cc and linked in? \
             The nearest names are {}",
            self.show_files(&self.index.files_like(path))
        )
    }

    pub(super) fn no_function(&self, name: &str) -> String {
        if !self.index.files(name).0.is_empty() {
            return format!("{name} is a file; add a line, as in {name}:12");
        }
        let show = |id: crate::FunctionId| {
            let function = &self.program.functions[id.index()];
            let place = self.first_line(id).map(|line| format!(" at {}", self.show(line)));
            format!("{}{}", function.name, place.unwrap_or_default())
        };
        format!(
            "the program has no function {name}; it may be a macro, unused, or not compiled with asiago-cc. \
             The nearest names are {}",
            self.index.functions_like(name).into_iter().map(show).collect::<Vec<_>>().join(", ")
        )
    }

    pub(super) fn no_code(&self, location: Location) -> String {
        let source = (self.read_source)(&self.program.files[location.file.index()]);
        let why = source.map_or("it may be a comment, a declaration, or dead code", |source| {
            why_no_code(&source, location.line)
        });
        let near: Vec<_> =
            self.index.neighbours(location).into_iter().flatten().map(|near| self.show(near)).collect();
        let nearest = if near.len() == 1 { "line with code is" } else { "lines with code are" };
        format!("{} has no code: {why}. The nearest {nearest} {}", self.show(location), near.join(" and "))
    }
}

fn why_no_code(source: &str, line: u32) -> &'static str {
    let mut lines = source.lines();
    let before: String = lines.by_ref().take(line.saturating_sub(1) as usize).collect();
    let Some(text) = lines.next().map(str::trim).filter(|_| line > 0) else {
        return "the file has no such line";
    };
    if text.is_empty() {
        "it is blank"
    } else if before.rfind("/*") > before.rfind("*/") || text.starts_with("//") || text.starts_with("/*") {
        "it is a comment"
    } else if text.starts_with('#') {
        "it is for the preprocessor, and a macro's code counts where it is used"
    } else {
        "it is a declaration, or dead code that the compiler left out \
         (behind #if or a constant condition, or in an unused function)"
    }
}
