//! Prepares the objects of shared libraries for being linked into the executable.
//!
//! That way a variant is one file whose code is all at fixed addresses, and a library's units are as fast,
//! and share their cached objects, as if it were static.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use asiago_variant::section::{Capture, LinkInput, Module};
use object::elf::*;
use object::{LittleEndian as LE, Object, ObjectSection};

use super::binding::{self, Binding, Definition, MARK};
use super::module_table::{self, LAST_RESERVED_PRIORITY, Sections, array_section, variable_sections};
use crate::relocatable::Relocatable;

/// Replaces the paths with those of edited objects in `folder`, and returns more arguments for the link.
pub fn fold(
    capture: &Capture,
    units: &mut [PathBuf],
    foreign: &mut [PathBuf],
    folder: &Path,
) -> Result<Vec<OsString>> {
    let modules = &capture.modules[..];
    if modules.is_empty() {
        return Ok(Vec::new());
    }
    // A foreign object may be bitcode, which is linked as it is.
    let read = |path: &Path| anyhow::Ok(Relocatable::parse(fs::read(path)?).ok());
    // A linker script finds a section by its name.
    let is_in_script = |name: &str| {
        capture
            .link
            .inputs
            .iter()
            .any(|input| matches!(input, LinkInput::Script(text) if text.contains(name)))
    };
    let mut binding = Binding { modules, definitions: vec![HashMap::new(); modules.len()] };
    let mut sections: Vec<_> = modules.iter().map(|_| Sections::default()).collect();
    for (index, module) in modules.iter().enumerate() {
        for path in units[module.units.clone()].iter().chain(&foreign[module.objects.clone()]) {
            if let Some(object) = read(path)? {
                add_definitions(&object, &mut binding.definitions[index]);
                let names = (0..object.sections.len()).map(|section| object.section_name(section));
                sections[index]
                    .named
                    .extend(names.filter(|name| index > 0 && is_users_own(name) && !is_in_script(name)));
            }
        }
    }
    for (index, module) in modules.iter().enumerate() {
        let paths = units[module.units.clone()].iter_mut().chain(&mut foreign[module.objects.clone()]);
        for (number, path) in paths.enumerate() {
            let Some(mut object) = read(path)? else { continue };
            separate_sections(&mut object, index, module.is_plugin, &mut sections[index]);
            bind_symbols(&mut object, index, &binding, &sections[index]);
            *path = folder.join(format!("module-{index}-{number}.o"));
            fs::write(&path, object.finish()).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    let (table, list) = (folder.join("modules.s"), folder.join("exports"));
    fs::write(&table, module_table::assembly(&binding, &sections)?)?;
    fs::write(&list, module_table::dynamic_list(&binding))?;
    Ok(vec![table.into(), "-Xlinker".into(), "--dynamic-list".into(), "-Xlinker".into(), list.into()])
}

/// `name@@VERSION` is what `name` means.
fn unversioned(name: &str) -> &str {
    name.split_once("@@").map_or(name, |(name, _)| name)
}

fn add_definitions(object: &Relocatable, definitions: &mut HashMap<String, Definition>) {
    for index in object.globals().into_iter().filter(|&index| object.is_defined(index)) {
        let symbol = &object.symbols[index];
        let definition = definitions.entry(unversioned(&object.symbol_name(index)).into()).or_default();
        definition.is_function = matches!(symbol.st_type(), STT_FUNC | STT_GNU_IFUNC);
        definition.is_thread_local = symbol.st_type() == STT_TLS;
        definition.is_bound |= symbol.st_visibility() != STV_DEFAULT;
    }
}

fn is_users_own(section: &str) -> bool {
    !section.is_empty()
        && section.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !["asan_", "asiago_", "__sancov", "__llvm"].iter().any(|prefix| section.starts_with(prefix))
}

fn own_section(name: &str, module: usize) -> String {
    format!("{name}_asiago_{module}")
}

fn separate_sections(object: &mut Relocatable, module: usize, is_plugin: bool, sections: &mut Sections) {
    for index in 0..object.sections.len() {
        let (name, section) = (object.section_name(index), object.sections[index]);
        let (kind, flags) = (section.sh_type.get(LE), section.sh_flags.get(LE));
        sections.has_thread_locals |= flags & u64::from(SHF_TLS) != 0;
        let is_variables =
            (name.starts_with(".data") && !name.starts_with(".data.rel.ro")) || name.starts_with(".bss");
        if (kind == SHT_INIT_ARRAY && module > 0) || kind == SHT_FINI_ARRAY {
            let priority = name.rsplit('.').next().and_then(|number| number.parse().ok()).unwrap_or(1 << 16);
            let (word, priorities) = match kind {
                SHT_INIT_ARRAY => ("init", &mut sections.constructors),
                _ => ("fini", &mut sections.destructors),
            };
            if priority > LAST_RESERVED_PRIORITY {
                priorities.insert(priority);
                object.rename_section(index, &array_section(word, module, priority));
                object.sections[index].sh_type.set(LE, SHT_PROGBITS);
            }
        } else if kind == SHT_GROUP && module > 0 {
            // The linker keeps one group of a name, and each module needs its own.
            let signature = section.sh_info.get(LE) as usize;
            let name = match object.symbols.get(signature).map(|symbol| symbol.st_type()) {
                Some(STT_SECTION) => object.section_name(object.section_of(signature) as usize),
                Some(_) => object.symbol_name(signature),
                None => continue,
            };
            let own = object.add_reference(&format!("__asiago_group.{module}.{}", name.replace('@', ".")));
            object.sections[index].sh_info.set(LE, own as u32);
        } else if is_plugin && is_variables {
            let is_zero = usize::from(kind == SHT_NOBITS);
            sections.variables[is_zero] += section.sh_size.get(LE) + section.sh_addralign.get(LE);
            object.rename_section(index, &variable_sections(module)[is_zero]);
        } else if sections.named.contains(&name) {
            object.rename_section(index, &own_section(&name, module));
        }
    }
}

fn bind_symbols(object: &mut Relocatable, module: usize, binding: &Binding, sections: &Sections) {
    let wraps = |name: &str| binding.modules[module].wraps.iter().any(|wrapped| wrapped == name);
    for index in object.globals() {
        let old = object.symbol_name(index);
        let name = unversioned(&old);
        let bounded = name.strip_prefix("__start_").or(name.strip_prefix("__stop_"));
        let new = if object.is_defined(index) {
            if module > 0 && (name != old || binding::is_shared(name)) {
                object.bind(index, STB_WEAK);
            }
            if binding.owner(module, name) != Some(module) && !binding::is_shared(name) {
                // Only `dlsym` can still reach it. An inline function may stay, as the linker takes the first.
                object.add_alias(index, &binding.definition_name(module, name));
                if object.is_strong(index) {
                    object.undefine(index);
                }
            }
            binding.reference_name(module, name)
        } else if bounded.is_some_and(|section| sections.named.contains(section)) {
            own_section(name, module)
        } else if wraps(name) {
            binding.reference_name(module, &format!("__wrap_{name}"))
        } else {
            binding.reference_name(
                module,
                name.strip_prefix("__real_").filter(|real| wraps(real)).unwrap_or(name),
            )
        };
        if new != old {
            object.rename_symbol(index, &new);
        }
    }
}

/// Takes the suffixes off the symbols of a linked variant, lest they show in reports.
pub fn restore_names(modules: &[Module], executable: &Path) -> Result<()> {
    if modules.len() < 2 {
        return Ok(());
    }
    let mut bytes = fs::read(executable)?;
    let names = object::File::parse(&*bytes)?.section_by_name(".strtab").and_then(|names| names.file_range());
    let (start, len) = names.context("the variant has no symbols")?;
    let names = &mut bytes[start as usize..][..len as usize];
    for at in memchr::memmem::find_iter(names, MARK).collect::<Vec<_>>() {
        names[at] = 0;
    }
    Ok(fs::write(executable, bytes)?)
}
