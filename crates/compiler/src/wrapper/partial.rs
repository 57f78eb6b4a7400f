//! Takes the foreign code out of an object in which `ld -r` has joined it with captured code.
//!
//! The object is carried whole, but no longer defines or constructs what the capture has.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use asiago_variant::section::{self, CODE_SECTION, Record};
use object::elf::{SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_RELA, STB_LOCAL, STB_WEAK, STT_FILE, STT_FUNC};
use object::{LittleEndian as LE, pod};

use crate::derive::NOTHING;
use crate::llvm::{Linkage, Module};
use crate::relocatable::Relocatable;

/// What the frames of an object account for.
#[derive(Default)]
struct Captured {
    strong: HashSet<String>,
    weak: HashSet<String>,
    /// Names of source files, without their folders.
    files: HashSet<String>,
}

/// None if the object has no other code.
pub fn without_captured(code: Vec<u8>) -> Result<Option<Vec<u8>>> {
    let Ok(mut object) = Relocatable::parse(code.clone()) else { return Ok(Some(code)) };
    let named = |object: &Relocatable, name| -> Vec<_> {
        (0..object.sections.len()).filter(|&index| object.section_name(index) == name).collect()
    };
    let (mut captured, frames) = (Captured::default(), named(&object, CODE_SECTION));
    if frames.is_empty() {
        return Ok(Some(code));
    }
    for index in frames {
        section::read(object.data(index)?)?.iter().try_for_each(|record| captured.add(record))?;
        object.blank(index);
    }
    // The user's own `-fsanitize=address` would have a variant register the unused copies of variables.
    for index in named(&object, "asan_globals") {
        object.rename_section(index, "asiago_unused");
    }

    let mut has_foreign = silence_constructors(&mut object, &captured)?;
    for symbol in object.globals().into_iter().filter(|&symbol| object.is_defined(symbol)).collect::<Vec<_>>()
    {
        let name = object.symbol_name(symbol);
        if captured.strong.contains(&name) {
            object.undefine(symbol);
        } else if name.starts_with("__odr_asan") {
            object.bind(symbol, STB_WEAK);
        } else {
            let is_compilers = name.starts_with("DW.ref.") || name.starts_with("__");
            has_foreign |= object.is_strong(symbol) || !(captured.weak.contains(&name) || is_compilers);
        }
    }
    Ok(has_foreign.then(|| object.finish()))
}

impl Captured {
    fn add(&mut self, record: &Record) -> Result<()> {
        match record {
            Record::Unit(unit) => {
                self.files.insert(base_name(&unit.about.source));
                let module = Module::parse_symbols(&unit.unpack()?)?;
                let globals =
                    module.functions().into_iter().chain(module.aliases()).chain(module.variables());
                for global in globals.filter(|global| !global.is_declaration()) {
                    let name = global.name().trim_start_matches('\u{1}').to_owned();
                    match global.linkage() {
                        Linkage::Strong => self.strong.insert(name),
                        Linkage::Local => false,
                        _ => self.weak.insert(name),
                    };
                }
                let assembly = module.assembly();
                let labels = assembly.split(['\n', ';']).filter_map(|line| line.split_once(':'));
                self.strong.extend(labels.map(|(label, _)| label.trim().to_owned()));
            }
            Record::Object(carried) => {
                self.files.insert(base_name(&carried.about.name));
                let Ok(object) = Relocatable::parse(carried.unpack()?) else { return Ok(()) };
                for symbol in object.globals().into_iter().filter(|&symbol| object.is_defined(symbol)) {
                    let names = if object.is_strong(symbol) { &mut self.strong } else { &mut self.weak };
                    names.insert(object.symbol_name(symbol));
                }
            }
            Record::Link(_) | Record::Library(_) => {}
        }
        Ok(())
    }
}

/// Has the captured sources' constructors and destructors do nothing. Returns whether there are others.
fn silence_constructors(object: &mut Relocatable, captured: &Captured) -> Result<bool> {
    let place = |object: &Relocatable, symbol: usize, offset: i64| {
        (object.section_of(symbol), object.symbols[symbol].st_value.get(LE).wrapping_add_signed(offset))
    };
    // Local symbols follow the symbol that names their file.
    let (mut functions, mut is_in_captured_file) = (HashSet::new(), false);
    for (index, symbol) in object.symbols.iter().enumerate() {
        let name = || object.symbol_name(index);
        let is_captured = match (symbol.st_type(), symbol.st_bind()) {
            (STT_FILE, _) => {
                is_in_captured_file = captured.files.contains(&base_name(&name()));
                false
            }
            (STT_FUNC, STB_LOCAL) => is_in_captured_file,
            (STT_FUNC, _) => captured.strong.contains(&name()),
            _ => false,
        };
        functions.extend(is_captured.then(|| place(object, index, 0)));
    }

    let (nothing, mut has_others) = (object.add_reference(NOTHING), false);
    for index in 0..object.sections.len() {
        let target = object.sections.get(object.sections[index].sh_info.get(LE) as usize);
        if object.sections[index].sh_type.get(LE) != SHT_RELA
            || !target.is_some_and(|target| matches!(target.sh_type.get(LE), SHT_INIT_ARRAY | SHT_FINI_ARRAY))
        {
            continue;
        }
        let mut entries = object.relocations(index)?;
        for entry in &mut entries {
            let symbol = entry.r_sym(LE, false) as usize;
            if symbol < nothing && functions.contains(&place(object, symbol, entry.r_addend.get(LE))) {
                entry.set_r_info(LE, false, nothing as u32, entry.r_type(LE, false));
                entry.r_addend.set(LE, 0);
            } else {
                has_others = true;
            }
        }
        object.set_data(index, pod::bytes_of_slice(&entries));
    }
    Ok(has_others)
}

fn base_name(path: &str) -> String {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}
