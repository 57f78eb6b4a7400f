//! Understands as much of a clang command line as the capture needs.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use asiago_variant::section::Level;

/// Options whose value may be the next argument.
const TAKE_A_VALUE: &str = "
    -A -B -D -F -I -L -MF -MJ -MQ -MT -T -U -Xanalyzer -Xassembler -Xclang -Xlinker -Xpreprocessor
    -arch -cxx-isystem -dependency-file -dumpdir -e -fdebug-compilation-dir -fmodule-implementation-of
    -idirafter -iframework -imacros -imultilib -include -include-pch -iprefix -iquote -isysroot -isystem
    -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -mllvm -mthread-model -o
    -resource-dir -rpath -serialize-diagnostics -stdlib++-isystem -target -u -working-directory -x -z
    --config --define-macro --for-linker --imacros --include --include-directory --language
    --library-directory --output --param --rtlib --serialize-diagnostics --std --stdlib --sysroot --undefine-macro";

/// Options after which clang makes neither an object nor a program.
const MAKE_NO_CODE: &str = "
    -### -E -M -MM -S -dumpmachine -dumpversion -emit-ast -fsyntax-only -help
    --analyze --assemble --dependencies --help --preprocess --user-dependencies --version";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Compile,
    Link,
    /// To bitcode or a precompiled module, of which a later step makes an object.
    Stage,
    /// There is nothing to capture.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C or C++.
    C,
    Assembly,
    PrecompiledModule,
}

#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    pub language: Language,
    /// The value of the `-x` that applies.
    pub forced: Option<String>,
}

#[derive(Debug)]
pub struct Flag {
    pub word: OsString,
    /// If it was the next argument.
    pub value: Option<OsString>,
}

#[derive(Debug)]
pub enum Argument {
    Flag(Flag),
    Source(Source),
    /// An object, a library or a linker script.
    LinkerInput(PathBuf),
}

#[derive(Debug)]
pub struct Invocation {
    pub mode: Mode,
    /// In order, without `-o` and `-x`.
    pub arguments: Vec<Argument>,
    output: Option<PathBuf>,
}

impl Source {
    pub fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}

impl Flag {
    pub fn text(&self) -> Cow<'_, str> {
        self.word.to_string_lossy()
    }

    /// The value, whether it is joined to `name` or follows it.
    pub fn value_of(&self, name: &str) -> Option<&OsStr> {
        let rest = self.word.as_bytes().strip_prefix(name.as_bytes())?;
        match &self.value {
            Some(value) => rest.is_empty().then_some(value),
            None if name.starts_with("--") => rest.strip_prefix(b"=").map(OsStr::from_bytes),
            None => Some(OsStr::from_bytes(rest)),
        }
    }

    pub fn words(&self) -> impl Iterator<Item = OsString> + use<> {
        [self.word.clone()].into_iter().chain(self.value.clone())
    }
}

/// Whether a word is in a list of them, separated by white space.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

impl Invocation {
    pub fn parse(args: Vec<OsString>) -> Self {
        let mut invocation = Self { mode: Mode::Link, arguments: Vec::new(), output: None };
        let (mut args, mut forced, mut only_files) = (args.into_iter(), None, false);
        while let Some(word) = args.next() {
            if word == "--" && !only_files {
                only_files = true;
            } else if only_files || word == "-" || !word.as_bytes().starts_with(b"-") {
                invocation.arguments.extend(classify(word.into(), &forced));
            } else {
                let value = is_among(&word.to_string_lossy(), TAKE_A_VALUE).then(|| args.next()).flatten();
                let flag = Flag { word, value };
                if let Some(output) = flag.value_of("-o").or(flag.value_of("--output")) {
                    invocation.output = Some(output.into());
                } else if let Some(language) = flag.value_of("-x").or(flag.value_of("--language")) {
                    forced = (language != "none").then(|| language.to_string_lossy().into_owned());
                } else {
                    invocation.arguments.push(Argument::Flag(flag));
                }
            }
        }
        invocation.mode = invocation.find_mode();
        invocation
    }

    fn find_mode(&self) -> Mode {
        let makes_no_code = |flag: &Flag| {
            let text = flag.text();
            is_among(&text, MAKE_NO_CODE)
                || ["-print-", "--print-", "-cc1"].iter().any(|start| text.starts_with(start))
        };
        let links_something = self.arguments.iter().any(|argument| match argument {
            Argument::Flag(flag) => {
                ["-l", "-Wl,", "-Xlinker"].iter().any(|name| flag.value_of(name).is_some())
            }
            Argument::Source(_) | Argument::LinkerInput(_) => true,
        });
        // A question to the linker makes no output, and must not touch an old one.
        let asks_the_linker =
            self.has("-Wl,--version") || self.has("-Wl,--help") || self.has("-Wl,-v") && self.inputs() == 0;
        if self.flags().any(makes_no_code) {
            Mode::Other
        } else if self.has("--precompile") || self.has("-emit-llvm") {
            let makes_a_file = self.has("--precompile") || self.has("-c");
            if makes_a_file && self.sources().next().is_some() { Mode::Stage } else { Mode::Other }
        } else if self.has("-c") || self.has("--compile") {
            if self.sources().next().is_some() { Mode::Compile } else { Mode::Other }
        } else if links_something && !asks_the_linker {
            Mode::Link
        } else {
            Mode::Other
        }
    }

    fn inputs(&self) -> usize {
        self.arguments.len() - self.flags().count()
    }

    pub fn flags(&self) -> impl DoubleEndedIterator<Item = &Flag> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Argument::Flag(flag) = argument { Some(flag) } else { None })
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Argument::Source(source) = argument { Some(source) } else { None })
    }

    pub fn sources_before_objects(&self) -> usize {
        let leading =
            self.arguments.iter().take_while(|argument| !matches!(argument, Argument::LinkerInput(_)));
        leading.filter(|argument| matches!(argument, Argument::Source(_))).count()
    }

    pub fn has(&self, word: &str) -> bool {
        self.flags().any(|flag| flag.word == word)
    }

    pub fn uses_lto(&self) -> bool {
        self.sources().next().is_some()
            && self.flags().any(|flag| flag.word == "-flto" || flag.text().starts_with("-flto="))
    }

    /// What undoes the options that clang accepts only with LTO.
    pub fn without_lto(&self) -> impl Iterator<Item = &'static str> {
        let checks_calls =
            self.flags().any(|flag| flag.text().starts_with("-fsanitize=") && flag.text().contains("cfi"));
        [
            (self.has("-fwhole-program-vtables"), "-fno-whole-program-vtables"),
            (self.has("-fvirtual-function-elimination"), "-fno-virtual-function-elimination"),
            (checks_calls, "-fno-sanitize=cfi"),
        ]
        .into_iter()
        .filter_map(|(is_given, undo)| is_given.then_some(undo))
    }

    pub fn level(&self) -> Level {
        let level = |flag: &Flag| {
            let text = flag.text().replace("--optimize=", "-O").replace("--optimize", "-O");
            match text.strip_prefix("-O")? {
                "0" => Some(Level::O0),
                "" | "1" | "g" => Some(Level::O1),
                "s" => Some(Level::Os),
                "z" => Some(Level::Oz),
                "fast" => Some(Level::O2),
                number => number.parse::<u32>().ok().map(|_| Level::O2),
            }
        };
        self.flags().rev().find_map(level).unwrap_or_default()
    }

    pub fn linked_output(&self) -> PathBuf {
        self.output.clone().unwrap_or_else(|| "a.out".into())
    }

    /// The file that the source's code ends up in.
    pub fn output_of(&self, source: &Source) -> PathBuf {
        let named =
            |extension| Path::new(source.path.file_name().unwrap_or_default()).with_extension(extension);
        match (self.mode, &self.output) {
            (Mode::Compile, None) => named("o"),
            (Mode::Stage, None) => named(if self.has("--precompile") { "pcm" } else { "bc" }),
            _ => self.linked_output(),
        }
    }
}

/// None for a header, which is only precompiled.
fn classify(path: PathBuf, forced: &Option<String>) -> Option<Argument> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let language = match forced.as_deref() {
        Some(language) if language.ends_with("-header") => return None,
        Some("assembler" | "assembler-with-cpp") => Language::Assembly,
        Some("pcm") => Language::PrecompiledModule,
        Some(_) => Language::C,
        None if extension == "pcm" => Language::PrecompiledModule,
        None if is_among(&extension, "h hh hpp hxx H") => return None,
        None if is_among(&extension, "s S asm") => Language::Assembly,
        None if is_among(&extension, "c i ii cc cp cpp cxx c++ C CC CPP CXX C++ cppm") => Language::C,
        None => return Some(Argument::LinkerInput(path)),
    };
    Some(Argument::Source(Source { path, language, forced: forced.clone() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(line.split_whitespace().map(OsString::from).collect())
    }

    #[test]
    fn modes() {
        for (line, mode) in [
            ("-c a.c", Mode::Compile),
            ("-MD -MF a.d -c a.c", Mode::Compile),
            ("-x assembler -c -", Mode::Compile),
            ("a.c b.o -lm", Mode::Link),
            ("-Xlinker -E a.o", Mode::Link),
            ("-E a.c", Mode::Other),
            ("-c -emit-llvm a.c", Mode::Stage),
            ("--precompile a.cppm", Mode::Stage),
            ("-S -emit-llvm a.c", Mode::Other),
            ("-x c++-header -c a.hpp", Mode::Other),
            ("-print-prog-name=ld", Mode::Other),
            ("-Wl,--version", Mode::Other),
            ("-v", Mode::Other),
        ] {
            assert_eq!(parse(line).mode, mode, "{line}");
        }
    }

    #[test]
    fn values_are_not_inputs() {
        let invocation = parse("-include first.c -MT t.c -c dir/a.b.c -O2 -O0");
        let outputs: Vec<_> = invocation.sources().map(|source| invocation.output_of(source)).collect();
        assert_eq!(outputs, [Path::new("a.b.o")]);
        assert_eq!(invocation.level(), Level::O0);
    }

    #[test]
    fn the_last_level_counts() {
        for (line, level) in [
            ("", Level::O0),
            ("-O2 -O", Level::O1),
            ("-Og", Level::O1),
            ("--optimize=s", Level::Os),
            ("-O1 -O3", Level::O2),
            ("-Oz -ObjC", Level::Oz),
        ] {
            assert_eq!(parse(line).level(), level, "{line}");
        }
    }
}
