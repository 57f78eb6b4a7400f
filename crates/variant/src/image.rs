//! Reads one linked file: its capture, and what it tells the dynamic loader.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use object::elf::{DF_1_PIE, DT_FLAGS_1, DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, ET_DYN};
use object::read::elf::{Dyn, ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, ReadCache, StringTable};

use crate::section::{self, CODE_SECTION, Capture, Dynamic, LINK_SECTION, Library, Record};

pub(crate) type Elf<'a> = ElfFile64<'a, LE, &'a ReadCache<File>>;

pub(crate) fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf) -> Result<T>) -> Result<T> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = ReadCache::new(File::open(path).with_context(unreadable)?);
    read(&Elf::parse(&file).with_context(unreadable)?).with_context(unreadable)
}

/// Whether this is a shared library that `asiago-cc` linked.
pub fn is_captured_library(path: &Path) -> bool {
    let is_ours = |elf: &Elf| Ok(elf.section_by_name(LINK_SECTION).is_some() && dynamic_of(elf)?.is_library);
    path.is_file() && with_elf(path, is_ours).unwrap_or(false)
}

pub(crate) fn dynamic(path: &Path) -> Result<Dynamic> {
    with_elf(path, dynamic_of)
}

/// Reads a file that [`is_captured_library`], which its users know by `name`.
pub(crate) fn library(path: &Path, name: &str) -> Result<Library> {
    with_elf(path, |elf| {
        let records = |name: &str| -> Result<Vec<Record>> {
            elf.section_by_name(name).map_or(Ok(Vec::new()), |found| section::read(found.data()?))
        };
        let capture = Capture::assemble(records(CODE_SECTION)?, records(LINK_SECTION)?)?;
        Ok(Library { name: name.into(), path: path.canonicalize()?, dynamic: dynamic_of(elf)?, capture })
    })
}

/// The string constants that look like the name of a shared library.
pub(crate) fn library_names(path: &Path) -> Result<Vec<String>> {
    with_elf(path, |elf| {
        let constants = elf.section_by_name(".rodata").map_or(Ok(&[][..]), |found| found.data())?;
        // Other data may stand right before a string.
        let strings = constants.split(|&byte| !(b' '..=b'~').contains(&byte));
        let strings = strings.filter_map(|string| str::from_utf8(string).ok());
        Ok(strings.filter(|text| text.ends_with(".so") || text.contains(".so.")).map(str::to_owned).collect())
    })
}

fn dynamic_of(elf: &Elf) -> Result<Dynamic> {
    let is_library = elf.elf_header().e_type(LE) == ET_DYN && elf.section_by_name(".interp").is_none();
    let mut dynamic = Dynamic { is_library, ..Dynamic::default() };
    let sections = elf.elf_section_table();
    let Some((entries, strings)) = sections.dynamic(LE, elf.data())? else { return Ok(dynamic) };
    let strings = StringTable::new(
        sections.section(strings)?.data(LE, elf.data())?,
        0,
        sections.section(strings)?.sh_size(LE),
    );
    for entry in entries {
        let text = || {
            let bytes = entry.val32(LE).and_then(|offset| strings.get(offset).ok());
            bytes
                .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
                .context("its dynamic section is damaged")
        };
        match entry.tag32(LE) {
            Some(DT_NEEDED) => dynamic.needs.push(text()?),
            Some(DT_SONAME) => dynamic.soname = Some(text()?),
            Some(DT_RPATH | DT_RUNPATH) => dynamic.run_paths.extend(text()?.split(':').map(str::to_owned)),
            Some(DT_FLAGS_1) => dynamic.is_library &= entry.d_val(LE) & u64::from(DF_1_PIE) == 0,
            _ => {}
        }
    }
    let exports = elf.dynamic_symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    dynamic.exports = exports.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect();
    dynamic.exports.sort();
    dynamic.exports.dedup();
    Ok(dynamic)
}
