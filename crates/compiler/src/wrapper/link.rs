//! Records what a link used beyond captured code, so that the variants can be linked after the build
//! tree is gone.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use asiago_variant::Digest;
use asiago_variant::section::{
    CODE_SECTION, LINK_SECTION, Link, LinkInput, Object, Packed, Record, symbol_hash,
};
use object::read::archive::ArchiveFile;
use object::{Object as _, ObjectKind, ObjectSection, ObjectSymbol, ReadCache, ReadRef};

use super::arguments::{Argument, Invocation, is_among};
use super::symbols::{Symbols, is_bitcode};
use super::{Driver, absolute, partial, script, staged};
use crate::response;

/// Options of the linker that change what the program means. The others are about its form, which is
/// ours to choose in a variant.
const KEPT: &str = "--allow-multiple-definition --allow-shlib-undefined --as-needed --no-as-needed -E
    --export-dynamic -export-dynamic --disable-new-dtags --enable-new-dtags -Bsymbolic -Bsymbolic-functions";
const KEPT_WITH_VALUE: &str = "wrap defsym u undefined unresolved-symbols export-dynamic-symbol";
const KEPT_KEYWORDS: &str = "muldefs execstack";
/// The other options of the linker whose value may be the next word.
const WITH_VALUE: &str =
    "L l z R T e h m o y Map dynamic-linker dynamic-list entry exclude-libs library library-path
    plugin retain-symbols-file rpath rpath-link script soname version-script";

/// Options of clang that say which libraries it links.
const DRIVER_FLAGS: &str = "-stdlib= --stdlib= --sysroot --gcc-toolchain= --gcc-install-dir= -rtlib= --rtlib=
    -unwindlib= --unwindlib= -fopenmp -nostdlib++";

/// The libraries that clang adds to a link for those options, or for C++.
const DRIVER_LIBRARIES: &str = "omp gomp iomp5 c++ c++abi stdc++ unwind";

/// Fuzzing engines and sanitizer runtimes. A variant has its own.
const REPLACED: &str = "libclang_rt. libFuzzer libFuzzingEngine libAFLDriver";

/// The link's record, and those of its objects that have no capture.
pub fn record(invocation: &Invocation, driver: Driver, output: &Path) -> Result<(Link, Vec<Record>)> {
    let words = linker_words(invocation);
    let mut recorder = Recorder { is_static: invocation.has("-static"), ..Recorder::default() };
    recorder.link.cxx = driver == Driver::Cxx || invocation.has("--driver-mode=g++");
    for flag in invocation
        .flags()
        .filter(|flag| DRIVER_FLAGS.split_whitespace().any(|start| flag.text().starts_with(start)))
    {
        recorder.link.libcxx |= flag.text().ends_with("=libc++");
        recorder.link.driver_flags.extend(flag.words().map(|word| word.to_string_lossy().into_owned()));
    }
    let options = parse(&words);
    let folders = options
        .iter()
        .filter(|(name, _)| name == "L" || name == "library-path")
        .map(|(_, folder)| absolute(folder));
    recorder.folders = folders.chain(env::var_os("LIBRARY_PATH").iter().flat_map(env::split_paths)).collect();
    for (name, value) in &options {
        recorder.option(name, value)?;
    }
    recorder.locate_driver_libraries();
    recorder.link.symbols =
        global_symbols(output).with_context(|| format!("cannot read {}", output.display()))?;
    Ok((recorder.link, recorder.objects))
}

/// What clang passes to the linker on the user's behalf, in order.
fn linker_words(invocation: &Invocation) -> Vec<OsString> {
    let mut words = Vec::new();
    for argument in &invocation.arguments {
        match argument {
            Argument::Source(_) => {}
            Argument::LinkerInput(path) => words.push(absolute(path).into()),
            Argument::Flag(flag) => {
                let text = flag.text();
                if let Some(list) = text.strip_prefix("-Wl,") {
                    words.extend(list.split(',').map(OsString::from));
                } else if let Some(word) = flag.value_of("-Xlinker") {
                    words.push(word.into());
                } else if text == "-rdynamic" {
                    words.push("-E".into());
                } else if is_among(&text, "-u -z -rpath")
                    || ["-l", "-L", "-T"].iter().any(|start| text.starts_with(start))
                {
                    words.extend(flag.words());
                }
            }
        }
    }
    response::expand(words)
}

/// Each option's name without dashes and its value, or else the word as it is. A file has no name.
fn parse(words: &[OsString]) -> Vec<(String, OsString)> {
    let takes_value = |name: &str| is_among(name, WITH_VALUE) || is_among(name, KEPT_WITH_VALUE);
    let (mut options, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let name = text.trim_start_matches('-');
        options.push(match name.split_once('=') {
            _ if !text.starts_with('-') => (String::new(), word.clone()),
            Some((name, value)) if takes_value(name) => (name.into(), value.into()),
            _ if takes_value(name) => (name.into(), words.next().cloned().unwrap_or_default()),
            _ if ["-l", "-L", "-z", "-R", "-T"].iter().any(|start| text.starts_with(start)) => {
                (name[..1].into(), name[1..].into())
            }
            _ => (text.to_string(), OsString::new()),
        });
    }
    options
}

#[derive(Default)]
struct Recorder {
    link: Link,
    objects: Vec<Record>,
    folders: Vec<PathBuf>,
    /// Whether `-l` passes over shared libraries.
    is_static: bool,
    is_whole_archive: bool,
    carried: HashSet<Digest>,
}

impl Recorder {
    fn option(&mut self, name: &str, value: &OsStr) -> Result<()> {
        let text = value.to_string_lossy();
        match name {
            "" => self.file(&absolute(value))?,
            "l" | "library" => self.library(&text)?,
            "rpath" | "R" => {
                for folder in text.split(':').filter(|folder| !folder.is_empty()) {
                    self.run_path(&if folder.starts_with('$') { folder.into() } else { absolute(folder) });
                }
            }
            "version-script" => {
                self.link.hides_unnamed |= fs::read(value).is_ok_and(|script| hides_unnamed(&script));
            }
            "T" | "script" => self.script(value.as_ref())?,
            "-Bstatic" | "-static" | "-dn" => self.is_static = true,
            "-Bdynamic" | "-dy" => self.is_static = false,
            "--whole-archive" | "-whole-archive" => self.is_whole_archive = true,
            "--no-whole-archive" | "-no-whole-archive" => self.is_whole_archive = false,
            "z" if is_among(&text, KEPT_KEYWORDS) => self.flag(format!("-z{text}")),
            "u" => self.flag(format!("--undefined={text}")),
            _ if is_among(name, KEPT_WITH_VALUE) => self.flag(format!("--{name}={text}")),
            _ if is_among(name, KEPT) => self.flag(name.into()),
            _ => {}
        }
        Ok(())
    }

    fn flag(&mut self, flag: String) {
        self.link.inputs.push(LinkInput::Flag(flag));
    }

    fn run_path(&mut self, folder: &Path) {
        let input = LinkInput::RunPath(folder.to_string_lossy().into_owned());
        if !self.link.inputs.contains(&input) {
            self.link.inputs.push(input);
        }
    }

    fn script(&mut self, name: &Path) -> Result<()> {
        let mut places =
            [name.to_owned()].into_iter().chain(self.folders.iter().map(|folder| folder.join(name)));
        // What names no file is an address, as in `-Ttext=0x1000`.
        let Some(path) = places.find(|path| path.is_file()) else { return Ok(()) };
        let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let script = script::parse(&String::from_utf8_lossy(&text));
        // A leading `=` stands for the root.
        self.folders.extend(script.folders.iter().map(|folder| absolute(folder.trim_start_matches('='))));
        for input in &script.inputs {
            let near =
                [path.with_file_name("").join(input), input.into()].into_iter().find(|file| file.is_file());
            match (input.strip_prefix("-l"), near) {
                (Some(name), _) => self.library(name)?,
                (None, Some(file)) => self.file(&absolute(file))?,
                (None, None) => self.library(&format!(":{input}"))?,
            }
        }
        if !script.rest.trim().is_empty() {
            self.link.inputs.push(LinkInput::Script(script.rest));
        }
        Ok(())
    }

    /// The driver names these libraries in a variant's link too, and must find the user's there.
    fn locate_driver_libraries(&mut self) {
        let files = DRIVER_LIBRARIES
            .split_whitespace()
            .flat_map(|name| ["so", "a"].map(|end| format!("lib{name}.{end}")));
        for folder in self.folders.clone().into_iter().filter(|folder| !is_in_system(folder)) {
            if files.clone().any(|file| folder.join(file).is_file()) {
                self.flag(format!("-L{}", folder.display()));
                self.run_path(&folder);
            }
        }
    }

    fn library(&mut self, name: &str) -> Result<()> {
        let names = match name.strip_prefix(':') {
            Some(exact) => vec![exact.to_owned()],
            None if self.is_static => vec![format!("lib{name}.a")],
            None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        };
        // A library installed with `make install` may well have been built with asiago-cc.
        let folders = self.folders.iter().map(PathBuf::as_path).chain([Path::new("/usr/local/lib")]);
        let found =
            folders.flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|path| path.is_file());
        match found {
            Some(path) if !is_in_system(&path) => self.file(&path)?,
            Some(path) if !self.is_static => self.link.inputs.push(LinkInput::File { path, captured: false }),
            _ => self.link.inputs.push(LinkInput::Named(name.into())),
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // The link succeeded, so a word that is no file was the value of an option unknown to us.
        if !path.is_file() || REPLACED.split_whitespace().any(|start| name.starts_with(start)) {
            return Ok(());
        }
        let unreadable = || format!("cannot read {}", path.display());
        let data = ReadCache::new(fs::File::open(path).with_context(unreadable)?);
        let reference = |captured| LinkInput::File { path: path.into(), captured };
        if let Ok(archive) = ArchiveFile::parse(&data) {
            match (is_in_system(path), self.is_whole_archive) {
                (false, _) => self.archive(&archive, &data, path).with_context(unreadable)?,
                (true, false) => self.link.inputs.push(reference(false)),
                (true, true) => {
                    let flag = |flag: &str| LinkInput::Flag(flag.into());
                    self.link.inputs.extend([
                        flag("--whole-archive"),
                        reference(false),
                        flag("--no-whole-archive"),
                    ]);
                }
            }
            return Ok(());
        }
        match object::File::parse(&data) {
            Ok(file) if file.kind() == ObjectKind::Dynamic => {
                let captured =
                    [CODE_SECTION, LINK_SECTION].iter().any(|name| file.section_by_name(name).is_some());
                self.link.inputs.push(reference(captured));
                if let Some(folder) = path.parent().filter(|_| !is_in_system(path)) {
                    self.run_path(folder);
                }
            }
            Ok(_) if is_as_compiled(&data) => {}
            Ok(_) => self.carry(&name, false, fs::read(path).with_context(unreadable)?)?,
            Err(_) if (&data).read_bytes_at(0, 4).is_ok_and(is_bitcode) => {
                self.carry(&name, false, fs::read(path).with_context(unreadable)?)?;
            }
            // The linker takes any other text for a script.
            Err(_)
                if !is_in_system(path) && fs::read_to_string(path).is_ok_and(|text| !text.contains('\0')) =>
            {
                self.script(path)?
            }
            Err(_) => self.link.inputs.push(reference(false)),
        }
        Ok(())
    }

    /// The captured members that the program needs are in it already. Of the others we cannot tell
    /// which it needs, so all are carried, and a variant's link chooses again.
    fn archive<'a, R: ReadRef<'a>>(
        &mut self,
        archive: &ArchiveFile<'a, R>,
        data: &'a ReadCache<fs::File>,
        path: &Path,
    ) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        for member in archive.members() {
            let member = member?;
            let (start, size) = member.file_range();
            let code = if member.is_thin() {
                fs::read(path.parent().unwrap_or(path).join(&*String::from_utf8_lossy(member.name())))?
            } else if is_as_compiled(data.range(start, size)) {
                continue;
            } else {
                member.data(data)?.to_vec()
            };
            if (code.starts_with(b"\x7fELF") || is_bitcode(&code)) && !is_as_compiled(&*code) {
                self.carry(&name, !self.is_whole_archive, code)?;
            }
        }
        Ok(())
    }

    fn carry(&mut self, name: &str, lazy: bool, code: Vec<u8>) -> Result<()> {
        if is_bitcode(&code) && staged::has_capture(&code)? {
            return Ok(());
        }
        let rest =
            partial::without_captured(code).with_context(|| format!("cannot read the code in {name}"))?;
        let Some(code) = &rest else { return Ok(()) };
        // An archive is often named twice, for the sake of a cycle.
        if self.carried.insert(Digest::of_bytes(code)) || !lazy {
            let role =
                Symbols::of_object(code).with_context(|| format!("cannot read the code in {name}"))?.role();
            let about = Object { name: name.into(), lazy, role, capture_error: None };
            self.objects.push(Record::Object(Packed::new(about, code)));
        }
        Ok(())
    }
}

/// Whether an object is as `asiago-cc` left it, with a capture of all its code. Other tools put the
/// symbol table last.
fn is_as_compiled<'a>(data: impl ReadRef<'a>) -> bool {
    object::File::parse(data)
        .is_ok_and(|file| file.sections().last().is_some_and(|last| last.name() == Ok(CODE_SECTION)))
}

/// Whether a version script has a lone `*` among its local symbols.
fn hides_unnamed(script: &[u8]) -> bool {
    let script: String = String::from_utf8_lossy(script).split_whitespace().collect();
    let mut lists = script.split("local:").skip(1).filter_map(|rest| rest.split("global:").next());
    lists.any(|list| list.split([';', '}']).any(|pattern| pattern == "*" || pattern.ends_with("*/*")))
}

/// Whether the system's packages installed it, so that it will still be there.
fn is_in_system(path: &Path) -> bool {
    ["/usr/lib", "/usr/lib64", "/lib", "/lib64"].iter().any(|folder| path.starts_with(folder))
}

fn global_symbols(executable: &Path) -> Result<Vec<u32>> {
    let data = ReadCache::new(fs::File::open(executable)?);
    let file = object::File::parse(&data)?;
    let symbols = file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.is_global());
    let mut hashes: Vec<_> = symbols.filter_map(|symbol| symbol.name_bytes().ok()).map(symbol_hash).collect();
    hashes.sort_unstable();
    hashes.dedup();
    Ok(hashes)
}
