//! Compiles a source a second time, to unoptimized bitcode that is ready for every sanitizer.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use asiago_program::Sanitizer;
use asiago_variant::section::{Level, Object, Packed, Record, Unit};
use memchr::memmem;

use super::arguments::{Flag, Invocation, Language, Source, is_among};
use super::symbols::Symbols;
use super::{included, sanitizers, staged};
use crate::passes::NO_SCOPE_CHECKS;
use crate::response;

/// Options that write other files, print, or belong to the user's own instrumentation.
const LEFT_OUT: &str = "-c --compile --precompile -emit-llvm -v -H -pg -p --coverage -coverage -include-pch -serialize-diagnostics --serialize-diagnostics
    -dependency-file -fxray-instrument -fcoverage-mapping -fcoverage-mcdc -ftest-coverage -fstack-usage -fwhole-program-vtables
    -fvirtual-function-elimination -ffat-lto-objects -fomit-frame-pointer -momit-leaf-frame-pointer -ftrapv -pedantic-errors";
const LEFT_OUT_PREFIXES: &str = "-M -Wp,-M -flto -fembed-bitcode -fprofile- -fcs-profile- -fsave-optimization-record
    -foptimization-record -ftime- -save-temps --save-temps -save-stats -finstrument-function -fdiagnostics-color
    -fmodule-output -fcolor-diagnostics -fsanitize -fno-sanitize- -Werror";

/// The driver refuses ASan and MSan together, but the compiler behind it marks functions for both.
const FOR_MEMORY: [&str; 4] = ["-Xclang", "-fsanitize=memory", "-Xclang", "-fsanitize-memory-use-after-dtor"];

const FOR_THREAD: [&str; 2] = ["-Xclang", "-fsanitize=thread"];

/// Without it, TSan sees races in libstdc++'s `shared_ptr`.
const LIBSTDCXX_FOR_THREAD: &str = "-D_GLIBCXX_TSAN=1";

const FOR_TYPE: [&str; 2] = ["-Xclang", "-fsanitize=type"];

/// UBSan's checks each ask a guard, which a variant answers, and go on after a report.
const FOR_ADDRESS_AND_UNDEFINED: [&str; 6] = [
    "-fsanitize=address,undefined",
    "-fsanitize-recover=undefined,vptr",
    "-fno-sanitize-merge",
    "-fsanitize-address-use-after-scope",
    "-mllvm",
    "-ubsan-guard-checks",
];

/// `-fdebug-info-for-profiling` gives inlined C++ functions their full names in a stack trace.
const FOR_REPORTS: [&str; 3] =
    ["-gline-tables-only", "-fdebug-info-for-profiling", "-fno-omit-frame-pointer"];

/// At `-O0` clang would forbid inlining for good. This gives the code of `-O0` without that.
const AS_UNOPTIMIZED: [&str; 4] = ["-O1", "-U__OPTIMIZE__", "-D__NO_INLINE__=1", "-fno-strict-aliasing"];

const TO_BITCODE: [&str; 4] = ["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"];

pub struct Capturer<'a> {
    pub clang: &'a Path,
    pub invocation: &'a Invocation,
    pub scratch: &'a Path,
    /// A copy of standard input, if that is a source.
    pub stdin: &'a Path,
}

impl Capturer<'_> {
    pub fn unit(&self, source: &Source) -> Result<Packed<Unit>> {
        match source.language {
            Language::C => {}
            Language::Assembly => bail!("it is assembly"),
            Language::PrecompiledModule => return staged::unit_of(&source.path),
        }
        ensure!(source.is_stdin() || source.path.is_file(), "it is not a regular file");
        let (bitcode, dependencies) = (self.scratch.join("unit.bc"), self.scratch.join("unit.d"));
        let flags = self.capture_flags();
        let mut to_bitcode = words(&TO_BITCODE);
        if !sanitizers::is_off(self.invocation, "memory") {
            // Before the user's flags would do as well: the driver passes `-Xclang` on last.
            to_bitcode.extend(words(&FOR_MEMORY));
        }
        // TySan would describe the types of a unit that must not be optimized by them.
        if !sanitizers::is_off(self.invocation, "type") && !self.may_alias_freely() {
            to_bitcode.extend(words(&FOR_TYPE));
        }
        if !sanitizers::is_off(self.invocation, "thread") {
            to_bitcode.extend(words(&FOR_THREAD));
        }

        let listing = [words(&["-MD", "-MF"]), vec![dependencies.clone().into()]].concat();
        // A precompiled header fits only the flags that it was made with, but the preprocessor can read its source.
        let precompiled: Vec<_> = self
            .invocation
            .flags()
            .filter(|flag| flag.word == "-include-pch")
            .flat_map(Flag::words)
            .collect();
        let direct =
            precompiled.is_empty() && self.run(&[&flags, &to_bitcode, &listing], source, &bitcode).is_ok();
        let mut files = read_dependencies(&dependencies);
        files.extend(source.is_stdin().then(|| self.stdin.to_owned()));
        let tested: Vec<_> = files.iter().flat_map(|file| tested_sanitizers(file)).collect();
        let tests_memory_sanitizer = tested.contains(&Sanitizer::Memory);
        // What a program does for TSan can change the layout of its types, so only its own flags ask for that.
        let asks_for_thread = sanitizers::asked_for(self.invocation).iter().any(|name| name == "thread");
        // Code that sees two sanitizers at once may refuse to compile, or call both runtimes. So let
        // the preprocessor see ASan alone. That is not the rule since it blurs columns in reports.
        if !direct || tests_memory_sanitizer || (tested.contains(&Sanitizer::Thread) && !asks_for_thread) {
            let extension = if self.is_cxx(source) { "ii" } else { "i" };
            let text = Source {
                path: self.scratch.join("unit").with_extension(extension),
                language: Language::C,
                forced: None,
            };
            let preprocess = |more: &[&str]| {
                self.run(&[&flags, &precompiled, &words(more), &words(&["-E"])], source, &text.path)
            };
            if !asks_for_thread || preprocess(&FOR_THREAD).is_err() {
                preprocess(&[LIBSTDCXX_FOR_THREAD])?;
            }
            self.run(&[&without_includes(&flags), &to_bitcode], &text, &bitcode)?;
        }

        included::embed(&bitcode)?;
        let bitcode = fs::read(bitcode)?;
        let symbols = Symbols::of_bitcode(&bitcode)?;
        let unit = Unit {
            source: source.path.to_string_lossy().into_owned(),
            level: self.invocation.level(),
            role: symbols.role(),
            defines_malloc: symbols.defined.iter().any(|name| name == "malloc"),
            uses_cxx_library: symbols.undefined.iter().any(|name| is_from_cxx_library(name)),
            tests_memory_sanitizer,
            missing_sanitizers: sanitizers::missing(self.invocation),
            sanitizers: sanitizers::asked_for(self.invocation),
            dropped_checks: Vec::new(),
        };
        Ok(Packed::new(unit, &bitcode))
    }

    /// For a source without bitcode: its machine code, from the object `made` if there is one.
    pub fn object(
        &self,
        source: &Source,
        made: Option<&Path>,
        capture_error: Option<String>,
    ) -> Result<Record> {
        let own = self.scratch.join("unit.o");
        if made.is_none() {
            let flags: Vec<_> = self.kept_flags().into_iter().flat_map(Flag::words).collect();
            self.run(&[&flags, &words(&["-c"])], source, &own)
                .with_context(|| format!("cannot compile {} by itself", source.path.display()))?;
        }
        let (name, code) = (source.path.to_string_lossy().into_owned(), fs::read(made.unwrap_or(&own))?);
        let about = Object { name, lazy: false, role: Symbols::of_object(&code)?.role(), capture_error };
        Ok(Record::Object(Packed::new(about, &code)))
    }

    fn kept_flags(&self) -> Vec<&Flag> {
        let mut kept = Vec::new();
        let mut flags = self.invocation.flags();
        while let Some(flag) = flags.next() {
            let text = flag.text();
            let is_ignore_list = text.contains("ignorelist") || text.contains("blacklist");
            let is_debug = text.starts_with("-g") && !text.starts_with("-gcc-");
            let is_left_out = is_among(&text, LEFT_OUT)
                || LEFT_OUT_PREFIXES.split_whitespace().any(|start| text.starts_with(start));
            if flag.value_of("-Xclang").is_some_and(|value| value == "-include-pch") {
                // A precompiled header fits only the flags that it was made with.
                flags.next();
            } else if is_ignore_list || !(is_debug || is_left_out) {
                kept.push(flag);
            }
        }
        kept
    }

    fn capture_flags(&self) -> Vec<OsString> {
        // Ours come first, so that the user's `-fno-sanitize=` overrides them.
        let mut flags = words(&FOR_ADDRESS_AND_UNDEFINED);
        for flag in self.kept_flags() {
            match flag.value.as_ref().filter(|_| flag.word == "-include") {
                // The driver would swap in a precompiled header that it found beside this one.
                Some(header) => {
                    flags.extend(["-Xclang".into(), "-include".into(), "-Xclang".into(), header.clone()])
                }
                None if flag.text().starts_with("-fno-sanitize=") => {}
                None => flags.extend(flag.words()),
            }
        }
        flags.extend(sanitizers::flags(self.invocation).into_iter().map(OsString::from));
        flags.extend(words(&FOR_REPORTS));
        let about_scopes = |flag: &&Flag| flag.text().ends_with("sanitize-address-use-after-scope");
        if self.invocation.flags().rfind(about_scopes).is_some_and(|flag| flag.text().starts_with("-fno-")) {
            flags.extend(words(&["-Xclang", "-default-function-attr", "-Xclang", NO_SCOPE_CHECKS]));
        }
        if self.invocation.level() == Level::O0 {
            flags.extend(words(&AS_UNOPTIMIZED));
        }
        flags
    }

    fn may_alias_freely(&self) -> bool {
        let mut about_aliasing =
            self.invocation.flags().map(Flag::text).filter(|text| text.ends_with("strict-aliasing"));
        about_aliasing.rfind(|text| text.starts_with("-f")).is_some_and(|text| text.starts_with("-fno-"))
    }

    fn is_cxx(&self, source: &Source) -> bool {
        let is_cxx_driver =
            self.clang.to_string_lossy().contains("clang++") || self.invocation.has("--driver-mode=g++");
        match &source.forced {
            Some(language) => language.contains("c++"),
            None => {
                is_cxx_driver
                    || !source.path.extension().is_some_and(|extension| extension == "c" || extension == "i")
            }
        }
    }

    /// An error is clang's first.
    fn run(&self, flags: &[&[OsString]], source: &Source, output: &Path) -> Result<()> {
        let mut args = flags.concat();
        args.extend(words(&["-w", "-Qunused-arguments", "-fno-color-diagnostics", "-o"]));
        args.push(output.into());
        args.extend(source.forced.iter().map(|language| format!("-x{language}").into()));
        args.extend(["--".into(), source.path.clone().into()]);
        // The user's arguments may have come in a file because they fit no command line.
        let file = self.scratch.join("arguments");
        fs::write(&file, response::join(&args))?;
        let mut argument = OsString::from("@");
        argument.push(file);
        let stdin = if source.is_stdin() { File::open(self.stdin)?.into() } else { Stdio::null() };
        let result = Command::new(self.clang).arg(argument).stdin(stdin).output()?;
        if !result.status.success() {
            let errors = String::from_utf8_lossy(&result.stderr);
            bail!("{}", errors.lines().find(|line| line.contains("error")).unwrap_or("clang failed"));
        }
        Ok(())
    }
}

fn words(list: &[&str]) -> Vec<OsString> {
    list.iter().map(OsString::from).collect()
}

/// Preprocessed text has its forced includes in it already.
fn without_includes(flags: &[OsString]) -> Vec<OsString> {
    let (mut kept, mut rest) = (Vec::new(), flags);
    while let Some(first) = rest.first() {
        if first == "-Xclang" && rest.get(1).is_some_and(|second| second == "-include") {
            rest = rest.get(4..).unwrap_or_default();
        } else {
            kept.push(first.clone());
            rest = &rest[1..];
        }
    }
    kept
}

/// The words of a makefile rule. The target is among them, and names no file.
fn read_dependencies(rule: &Path) -> Vec<PathBuf> {
    let (mut files, mut name) = (Vec::new(), Vec::new());
    let mut bytes = fs::read(rule).unwrap_or_default().into_iter().chain(*b"\n");
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' | b'$' => name.extend(bytes.next().filter(|&escaped| escaped != b'\n')),
            b' ' | b'\n' => files.push(OsString::from_vec(std::mem::take(&mut name)).into()),
            _ => name.push(byte),
        }
    }
    files
}

/// Those of MSan and TSan of which the file asks whether they are on.
fn tested_sanitizers(file: &Path) -> Vec<Sanitizer> {
    // The sanitizers' own headers test them only to offer macros.
    let is_clangs = file.parent().and_then(Path::file_name) == Some(OsStr::new("sanitizer"));
    let text = if is_clangs { Vec::new() } else { fs::read(file).unwrap_or_default() };
    let is_tested = |sanitizer: &Sanitizer| {
        [format!("{sanitizer}_sanitizer"), format!("__SANITIZE_{}__", sanitizer.name().to_uppercase())]
            .iter()
            .any(|word| memmem::find(&text, word.as_bytes()).is_some())
    };
    // What the C++ library does for TSan suits every variant.
    let is_cxx_library = file.iter().any(|part| part == "c++");
    [Sanitizer::Memory]
        .into_iter()
        .chain((!is_cxx_library).then_some(Sanitizer::Thread))
        .filter(is_tested)
        .collect()
}

fn is_from_cxx_library(symbol: &str) -> bool {
    let prefixes =
        "_ZSt _ZNS _ZNKS _Znw _Zna _Zdl _Zda _ZTVN10__cxxabi _ZTVS _ZTVNS _ZTIS _ZTINS __gxx_ __cxa_
        __dynamic_cast __ubsan_vptr_";
    let is_from_libc = symbol == "__cxa_atexit" || symbol == "__cxa_finalize";
    !is_from_libc && prefixes.split_whitespace().any(|prefix| symbol.starts_with(prefix))
}
