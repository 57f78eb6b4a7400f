//! What a user should know about the way their program was built.

use std::collections::BTreeSet;
use std::fmt;

use crate::section::{Capture, LinkInput};

/// Its `Display` is a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// A source file defines `malloc`.
    OwnAllocator { source: String },
    /// A source file or one of its headers asks whether MSan is on, and was told no.
    TestsMemorySanitizer { source: String },
    /// A library other than libc has no checks and no coverage. MSan cannot be trusted with it.
    UninstrumentedLibrary { name: String },
    /// A shared library was compiled with `asiago-cc` but not linked with it, and is loaded as it is.
    SharedLibrary { name: String },
    /// Objects made from assembly or by another compiler are linked as they are.
    ForeignObjects { names: Vec<String> },
    /// A source file that clang compiles did not compile with the sanitizers on.
    NotCaptured { source: String, reason: String },
    /// The build's flags ask for sanitizers that no variant has.
    MissingSanitizers { names: Vec<String> },
}

/// The parts of glibc and of the compiler's support code, which the sanitizer runtimes know.
const LIBC: [&str; 11] =
    ["c", "m", "dl", "rt", "pthread", "util", "resolv", "gcc", "gcc_s", "gcc_eh", "atomic"];

impl Fact {
    /// Whether it only says that the program uses the C++ library.
    pub fn is_cxx_library(&self) -> bool {
        let is_cxx = |name: &str| ["libstdc++", "libc++", "libc++abi"].contains(&name);
        matches!(self, Self::UninstrumentedLibrary { name } if name.split('.').next().is_some_and(is_cxx))
    }
}

impl Capture {
    /// Whether MSan needs uninitialized memory filled with a pattern, to tell what the C++ library writes.
    pub fn needs_fill(&self) -> bool {
        self.units.iter().any(|unit| unit.about.uses_cxx_library)
    }
}

pub(crate) fn facts(capture: &Capture) -> Vec<Fact> {
    let mut facts = Vec::new();
    let units = || capture.units.iter().map(|unit| &unit.about);
    if let Some(unit) = units().find(|unit| unit.defines_malloc) {
        facts.push(Fact::OwnAllocator { source: unit.source.clone() });
    }
    if let Some(unit) = units().find(|unit| unit.tests_memory_sanitizer) {
        facts.push(Fact::TestsMemorySanitizer { source: unit.source.clone() });
    }
    let missing: BTreeSet<_> = units().flat_map(|unit| &unit.missing_sanitizers).cloned().collect();
    if !missing.is_empty() {
        facts.push(Fact::MissingSanitizers { names: missing.into_iter().collect() });
    }
    let cxx_library = units().any(|unit| unit.uses_cxx_library).then(|| {
        let name = if capture.link.libcxx { "libc++" } else { "libstdc++" };
        Fact::UninstrumentedLibrary { name: name.into() }
    });
    let libraries = capture.link.inputs.iter().filter_map(|input| match input {
        LinkInput::Named(name) if LIBC.contains(&name.as_str()) || name == "stdc++" || name == "c++" => None,
        LinkInput::Named(name) => Some(Fact::UninstrumentedLibrary {
            name: name.strip_prefix(':').map_or_else(|| format!("lib{name}"), str::to_owned),
        }),
        LinkInput::File { path, captured } => {
            let name = path.file_name()?.to_string_lossy().into_owned();
            let stem = name.strip_prefix("lib").and_then(|rest| rest.split('.').next());
            match captured {
                true => Some(Fact::SharedLibrary { name }),
                false if stem.is_some_and(|stem| LIBC.contains(&stem)) => None,
                false => Some(Fact::UninstrumentedLibrary { name }),
            }
        }
        LinkInput::Flag(_) | LinkInput::RunPath(_) | LinkInput::Script(_) => None,
    });
    for fact in cxx_library.into_iter().chain(libraries) {
        if !facts.contains(&fact) {
            facts.push(fact);
        }
    }
    let mut names = Vec::new();
    for object in capture.objects.iter().map(|object| &object.about) {
        match &object.capture_error {
            Some(reason) => {
                facts.push(Fact::NotCaptured { source: object.name.clone(), reason: reason.clone() })
            }
            None if names.contains(&object.name) => {}
            None => names.push(object.name.clone()),
        }
    }
    if !names.is_empty() {
        facts.push(Fact::ForeignObjects { names });
    }
    facts
}

impl fmt::Display for Fact {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OwnAllocator { source } => write!(
                out,
                "{source} defines its own malloc, so heap overflows, use after free and leaks go unseen; \
                 build with the system allocator to find them"
            ),
            Self::TestsMemorySanitizer { source } => write!(
                out,
                "{source} tests __has_feature(memory_sanitizer), which is false in asiago's build, \
                 so the memory sanitizer may report falsely there"
            ),
            Self::UninstrumentedLibrary { name } => {
                write!(out, "{name} is not instrumented: its code has no checks and no coverage")
            }
            Self::SharedLibrary { name } => write!(
                out,
                "{name} was compiled with asiago-cc but not linked with it, so its code has no checks and \
                 no coverage; link it with asiago-cc too"
            ),
            Self::ForeignObjects { names } => {
                let shown = &names[..names.len().min(3)];
                write!(out, "no checks and no coverage in {}", shown.join(", "))?;
                if names.len() > shown.len() {
                    write!(out, " and {} more", names.len() - shown.len())?;
                }
                write!(
                    out,
                    ": made from assembly (as after -S), by another compiler, or by a tool that dropped the capture"
                )
            }
            Self::MissingSanitizers { names } => write!(
                out,
                "asiago does not run the checks of -fsanitize={}, so it misses the bugs that only those show; \
                 to find them, run the corpus through a plain clang build with that flag",
                names.join(",")
            ),
            Self::NotCaptured { source, reason } => write!(
                out,
                "{source} has no checks and no coverage, since it does not compile with the sanitizers on: {reason}"
            ),
        }
    }
}
