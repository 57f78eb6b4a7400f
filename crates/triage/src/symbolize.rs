//! Turns addresses into source lines. It needs no LLVM, which the machine of a bundle may lack.
//!
//! A stock report took 136 ms when the sanitizer started a symbolizer of its own, and 11 ms without.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use addr2line::Context;
use asiago_variant::tools;
use gimli::{Dwarf, EndianArcSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

/// libc's separate debug information, where it is installed, is slow to load and of no use to us.
pub(crate) const QUICK_OPTIONS: [&str; 2] = ["--debug-file-directory=/dev/null", "--no-debuginfod"];

/// `llvm-symbolizer`, with which the sanitizers match suppressions and write a report that is asked for by hand.
pub(crate) fn locate() -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let on_path = |name: String| env::split_paths(&folders).map(move |folder| folder.join(&name));
    let chosen = env::var_os("ASAN_SYMBOLIZER_PATH").map(PathBuf::from);
    // To the sanitizers, an empty path means none.
    if chosen.as_ref().is_some_and(|path| path.as_os_str().is_empty()) {
        return None;
    }
    (chosen.into_iter())
        .chain(tools::symbolizer().ok())
        .chain(tools::LLVM_VERSIONS.iter().flat_map(|version| on_path(format!("llvm-symbolizer-{version}"))))
        .chain(on_path("llvm-symbolizer".into()))
        .find(|path| path.is_file())
}

/// One call at an address; inlining puts several there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub function_name: String,
    pub file_name: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Default)]
pub(crate) struct Symbolizer(HashMap<PathBuf, Option<Module>>);

impl Symbolizer {
    /// Innermost first, and never empty: an unknown address has one symbol without a name.
    pub fn symbols(&mut self, path: &Path, offset: u64) -> Vec<Symbol> {
        let module = self.0.entry(path.to_owned()).or_insert_with(|| Module::read(path));
        module.as_ref().map_or_else(|| vec![Symbol::default()], |module| module.symbols(offset))
    }
}

struct Module {
    /// `None` without debug information that we can read.
    lines: Option<Context<EndianArcSlice<LittleEndian>>>,
    /// Start, size and name, in the order of the first two.
    functions: Vec<(u64, u64, String)>,
}

impl Module {
    fn read(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let separate = separate_debug_file(&file, path).unwrap_or_default();
        let separate = object::File::parse(&*separate).ok();
        let debug = separate.as_ref().unwrap_or(&file);
        let dwarf = Dwarf::load(|id| {
            let data = debug.section_by_name(id.name()).and_then(|section| section.uncompressed_data().ok());
            Ok::<_, ()>(EndianArcSlice::new(Arc::from(data.unwrap_or_default()), LittleEndian))
        });
        let mut functions: Vec<_> = (file.dynamic_symbols().chain(debug.symbols()))
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
            .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?.to_owned())))
            .collect();
        functions.sort_by_key(|&(start, size, _)| (start, size));
        Some(Self { lines: Context::from_dwarf(dwarf.ok()?).ok(), functions })
    }

    fn symbols(&self, offset: u64) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        let mut frames =
            self.lines.as_ref().and_then(|lines| lines.find_frames(offset).skip_all_loads().ok());
        while let Some(Ok(Some(frame))) = frames.as_mut().map(|frames| frames.next()) {
            let name = frame.function.and_then(|function| Some(demangle(&function.raw_name().ok()?)));
            let place = frame.location;
            symbols.push(Symbol {
                function_name: name.unwrap_or_default(),
                file_name: place.as_ref().and_then(|place| place.file).unwrap_or_default().into(),
                line: place.as_ref().and_then(|place| place.line).unwrap_or(0),
                column: place.as_ref().and_then(|place| place.column).unwrap_or(0),
            });
        }
        // Line tables need not name a function that has nothing inlined in it.
        let mut outermost = symbols.pop().unwrap_or_default();
        let before = &self.functions[..self.functions.partition_point(|&(start, ..)| start <= offset)];
        if let Some((_, _, name)) =
            before.last().filter(|&&(start, size, _)| size == 0 || offset - start < size)
        {
            outermost.function_name = demangle(name);
        }
        symbols.push(outermost);
        symbols
    }
}

/// What `objcopy --add-gnu-debuglink` named, if it lies beside the module and is of the same build.
fn separate_debug_file(file: &object::File, path: &Path) -> Option<Vec<u8>> {
    let (name, checksum) = file.gnu_debuglink().ok()??;
    let places =
        ["", ".debug"].map(|folder| path.with_file_name("").join(folder).join(OsStr::from_bytes(name)));
    places.iter().flat_map(fs::read).find(|bytes| crc32fast::hash(bytes) == checksum)
}

fn demangle(name: &str) -> String {
    let rust = addr2line::demangle_auto(name.into(), None);
    if rust != name || !name.starts_with("_Z") {
        return rust.into_owned();
    }
    let cxx = |name: &str| cpp_demangle::Symbol::new(name).ok()?.demangle().ok();
    let (mangled, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    // The demangler does not know every kind of template argument. The name before them is what identifies a bug.
    let mut starts = mangled.rmatch_indices('I').map(|(end, _)| &mangled[..end]);
    match cxx(mangled).or_else(|| starts.find_map(|start| cxx(start).or_else(|| cxx(&format!("{start}E"))))) {
        Some(plain) if suffix.is_empty() => plain,
        Some(plain) => format!("{plain} ({suffix})"),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests;
