//! Tells the program's own frames from those of runtimes and system libraries.

use std::path::{Component, Path, PathBuf};

use asiago_program::is_system_source;
use asiago_store::Frame;

use crate::symbolize::Symbol;

const RUNTIME_PREFIXES: &[&str] = &[
    "asiago_runtime::",
    "<asiago_runtime::",
    "core::",
    "__asiago",
    "__asan",
    "__lsan",
    "__msan",
    "__tsan",
    "__ubsan",
    "__sanitizer",
    "__interceptor_",
    "___interceptor_",
    "__wrap_main",
    "__clang_call_terminate",
    "__libc_",
];

/// The frames that have a source line in the program. Runtimes, interceptors and libc have none, which
/// sets them apart even where a name such as `strcpy` or `main` does not.
pub(crate) fn of_program(symbols: &[Symbol]) -> Vec<Frame> {
    let frame = |symbol: &Symbol| Frame {
        function: symbol.function_name.clone(),
        file: tidy(&symbol.file_name),
        line: symbol.line,
    };
    symbols.iter().map(frame).filter(|frame| has_source(frame) && !is_runtime(&frame.function)).collect()
}

fn is_runtime(function: &str) -> bool {
    RUNTIME_PREFIXES.iter().any(|prefix| function.starts_with(prefix))
}

fn has_source(frame: &Frame) -> bool {
    let file = frame.file.as_str();
    let has_line_table = frame.line != 0 || file.contains('/');
    has_line_table && !file.ends_with(".rs") && !is_system_source(file)
}

/// Removes `.` and `..`, which include paths leave in file names.
fn tidy(file: &str) -> String {
    let mut path = PathBuf::new();
    for part in Path::new(file).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => drop(path.pop()),
            part => path.push(part),
        }
    }
    path.to_string_lossy().into_owned()
}

pub(crate) fn base_name(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}

/// A function's name without scope, template arguments and parameters. That is all that line tables
/// keep of an inlined function, so only this much is the same in every build.
pub(crate) fn bare_name(function: &str) -> String {
    if function.contains("::operator") || function.starts_with("operator") {
        return "operator".into();
    }
    let mut depth = 0_usize;
    let mut outside = String::new();
    for letter in function.chars() {
        match letter {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            letter if depth == 0 => outside.push(letter),
            _ => {}
        }
    }
    let is_name = |word: &&str| !["", "const", "volatile", "&", "&&"].contains(word);
    let name = outside.rsplit([' ', ':']).find(is_name).unwrap_or_default();
    // The optimizer's copies are called `name.specialized.1` and the like.
    name.split('.').next().unwrap_or(name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_names_agree_with_and_without_inlining() {
        for (full, bare) in [
            ("parse", "parse"),
            ("parse.specialized.2", "parse"),
            ("Sass::Parser::parse(char const*) const", "parse"),
            ("(anonymous namespace)::parse(std::vector<int, std::allocator<int>>&)", "parse"),
            ("char const* Sass::Parser::lex<&Sass::exactly<(char)47>(char const*)>()", "lex"),
            ("lex<&Sass::exactly>", "lex"),
            ("name[abi:cxx11]()", "name"),
            ("Vec::operator<(Vec const&)", "operator"),
            ("operator<", "operator"),
        ] {
            assert_eq!(bare_name(full), bare, "{full}");
        }
    }

    #[test]
    fn only_the_programs_frames_are_kept() {
        let symbols = [
            ("strcpy", "", 0),
            ("printf_common(void*)", "asan_interceptors.cpp.o", 0),
            ("asiago_runtime::heap::free", "/src/heap.rs", 9),
            ("memcpy", "/usr/include/x86_64-linux-gnu/bits/string_fortified.h", 29),
            ("operator[]", "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/array", 5),
            ("atoi", "/usr/include/stdlib.h", 364),
            ("load", "/usr/include/stb/stb_image.h", 7),
            ("merged", "/src/lib/../a.c", 0),
            ("main", "", 0),
        ]
        .map(|(function, file, line)| Symbol {
            function_name: function.into(),
            file_name: file.into(),
            line,
            column: 0,
        });
        let kept: Vec<_> = of_program(&symbols).iter().map(Frame::to_string).collect();
        assert_eq!(kept, ["load at /usr/include/stb/stb_image.h:7", "merged at /src/a.c"]);
    }
}
