//! Turns addresses into source lines without LLVM, for a bundle on a machine that has none.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::Context;
use gimli::{Dwarf, EndianArcSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::symbolize::Symbol;

struct Module {
    /// `None` without debug information that we can read.
    lines: Option<Context<EndianArcSlice<LittleEndian>>>,
    /// Start, size and name.
    functions: Vec<(u64, u64, String)>,
}

#[derive(Default)]
pub(crate) struct Modules(HashMap<PathBuf, Option<Module>>);

impl Modules {
    /// Innermost first.
    pub fn symbols(&mut self, module: &Path, offset: u64) -> Vec<Symbol> {
        let module = self.0.entry(module.to_owned()).or_insert_with(|| Module::read(module));
        module.as_ref().map(|module| module.symbols(offset)).unwrap_or_default()
    }
}

impl Module {
    fn read(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let dwarf = Dwarf::load(|id| {
            let data = file.section_by_name(id.name()).and_then(|section| section.data().ok());
            Ok::<_, ()>(EndianArcSlice::new(Arc::from(data.unwrap_or_default()), LittleEndian))
        });
        let functions = (file.symbols().chain(file.dynamic_symbols()))
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
            .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?.to_owned())));
        Some(Self { lines: Context::from_dwarf(dwarf.ok()?).ok(), functions: functions.collect() })
    }

    fn symbols(&self, offset: u64) -> Vec<Symbol> {
        let demangle = |name: &str| addr2line::demangle_auto(name.into(), None).into_owned();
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
        let outermost = self.functions.iter().rfind(|(start, size, _)| offset.wrapping_sub(*start) < *size);
        if let Some((_, _, name)) = outermost {
            symbols.resize(symbols.len().max(1), Symbol::default());
            symbols.last_mut().expect("there is one now").function_name = demangle(name);
        }
        symbols
    }
}
