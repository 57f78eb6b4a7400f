//! Edits the symbols and sections of an object file. The changed tables are appended to it.

use std::borrow::Cow;

use anyhow::{Context, Result};
use object::elf::*;
use object::read::elf::{FileHeader, SectionHeader as _};
use object::{LittleEndian as LE, U32, pod};

pub type Section = SectionHeader64<LE>;
pub type Symbol = Sym64<LE>;

pub struct Relocatable {
    bytes: Vec<u8>,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    /// For each symbol, its section if that does not fit the symbol.
    large_indices: Vec<U32<LE>>,
    /// Those of symbols, and after them those of sections.
    names: Vec<u8>,
    /// Of the symbol table, its strings, and the sections' strings.
    tables: [usize; 3],
}

impl Relocatable {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let header = FileHeader64::<LE>::parse(&*bytes)?;
        let mut sections = header.section_headers(LE, &*bytes)?.to_vec();
        let of_type = |kind| sections.iter().position(|section| section.sh_type(LE) == kind);
        let data =
            |index: usize| anyhow::Ok(sections.get(index).context("it is damaged")?.data(LE, &*bytes)?);
        let table = of_type(SHT_SYMTAB).context("it has no symbols")?;
        let tables = [table, sections[table].sh_link(LE) as usize, header.shstrndx(LE, &*bytes)? as usize];
        let symbols = array(data(table)?);
        let large_indices = of_type(SHT_SYMTAB_SHNDX).map(data).transpose()?.map_or(Vec::new(), array);
        let mut names = data(tables[1])?.to_vec();
        if tables[1] != tables[2] {
            let start = names.len() as u32;
            names.extend(data(tables[2])?);
            sections.iter_mut().for_each(|section| section.sh_name.set(LE, section.sh_name(LE) + start));
        }
        Ok(Self { bytes, sections, symbols, large_indices, names, tables })
    }

    fn name(&self, offset: U32<LE>) -> Cow<'_, str> {
        let rest = self.names.get(offset.get(LE) as usize..).unwrap_or_default();
        String::from_utf8_lossy(&rest[..memchr::memchr(0, rest).unwrap_or(0)])
    }

    fn add_name(&mut self, name: &str) -> U32<LE> {
        let offset = U32::new(LE, self.names.len() as u32);
        self.names.extend(name.bytes().chain([0]));
        offset
    }

    pub fn symbol_name(&self, symbol: usize) -> String {
        self.name(self.symbols[symbol].st_name).into_owned()
    }

    pub fn section_name(&self, section: usize) -> String {
        self.name(self.sections[section].sh_name).into_owned()
    }

    pub fn rename_symbol(&mut self, symbol: usize, name: &str) {
        self.symbols[symbol].st_name = self.add_name(name);
    }

    pub fn rename_section(&mut self, section: usize, name: &str) {
        self.sections[section].sh_name = self.add_name(name);
    }

    /// The indices of the symbols that are not local.
    pub fn globals(&self) -> Vec<usize> {
        (1..self.symbols.len()).filter(|&index| self.symbols[index].st_bind() != STB_LOCAL).collect()
    }

    pub fn is_defined(&self, symbol: usize) -> bool {
        self.symbols[symbol].st_shndx.get(LE) != SHN_UNDEF
    }

    /// Whether another definition of it would be an error.
    pub fn is_strong(&self, symbol: usize) -> bool {
        let entry = &self.symbols[symbol];
        self.is_defined(symbol) && entry.st_bind() == STB_GLOBAL && entry.st_shndx.get(LE) != SHN_COMMON
    }

    pub fn section_of(&self, symbol: usize) -> u32 {
        match self.symbols[symbol].st_shndx.get(LE) {
            SHN_XINDEX => self.large_indices.get(symbol).map_or(0, |index| index.get(LE)),
            index => index.into(),
        }
    }

    pub fn bind(&mut self, symbol: usize, binding: u8) {
        let entry = &mut self.symbols[symbol];
        entry.set_st_info(binding, entry.st_type());
    }

    /// What referred to the definition then refers to another object's.
    pub fn undefine(&mut self, symbol: usize) {
        let entry = &mut self.symbols[symbol];
        let kind = if entry.st_type() == STT_TLS { STT_TLS } else { STT_NOTYPE };
        *entry = Symbol { st_name: entry.st_name, ..Symbol::default() };
        entry.set_st_info(STB_GLOBAL, kind);
    }

    /// A second name for a global symbol. Returns its index.
    pub fn add_alias(&mut self, symbol: usize, name: &str) -> usize {
        let alias = Symbol { st_name: self.add_name(name), ..self.symbols[symbol] };
        self.large_indices.extend(self.large_indices.get(symbol).copied());
        self.symbols.push(alias);
        self.symbols.len() - 1
    }

    /// A symbol that nobody need define. Returns its index.
    pub fn add_reference(&mut self, name: &str) -> usize {
        let reference = self.add_alias(0, name);
        self.bind(reference, STB_WEAK);
        reference
    }

    pub fn data(&self, section: usize) -> Result<&[u8]> {
        Ok(self.sections[section].data(LE, &*self.bytes)?)
    }

    pub fn relocations(&self, section: usize) -> Result<Vec<Rela64<LE>>> {
        self.data(section).map(array)
    }

    pub fn set_data(&mut self, section: usize, data: &[u8]) {
        let start = self.append(data);
        self.sections[section].sh_offset.set(LE, start);
        self.sections[section].sh_size.set(LE, data.len() as u64);
    }

    fn append(&mut self, data: &[u8]) -> u64 {
        let start = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(start, 0);
        self.bytes.extend(data);
        start as u64
    }

    /// Leaves out the contents of a section, which would otherwise stay in the file.
    pub fn blank(&mut self, section: usize) {
        if let Some((start, len)) = self.sections[section].file_range(LE) {
            self.bytes.iter_mut().skip(start as usize).take(len as usize).for_each(|byte| *byte = 0);
        }
        self.set_data(section, &[]);
    }

    pub fn finish(mut self) -> Vec<u8> {
        let [table, strings, section_strings] = self.tables;
        let (symbols, names) = (std::mem::take(&mut self.symbols), std::mem::take(&mut self.names));
        self.set_data(table, pod::bytes_of_slice(&symbols));
        self.set_data(strings, &names);
        let Section { sh_offset, sh_size, .. } = self.sections[strings];
        self.sections[section_strings] = Section { sh_offset, sh_size, ..self.sections[section_strings] };
        if let Some(index) = self.sections.iter().position(|section| section.sh_type(LE) == SHT_SYMTAB_SHNDX)
        {
            let indices = std::mem::take(&mut self.large_indices);
            self.set_data(index, pod::bytes_of_slice(&indices));
        }
        let sections = std::mem::take(&mut self.sections);
        let start = self.append(pod::bytes_of_slice(&sections));
        let (header, _) = pod::from_bytes_mut::<FileHeader64<LE>>(&mut self.bytes).expect("it was parsed");
        header.e_shoff.set(LE, start);
        self.bytes
    }
}

fn array<T: pod::Pod>(bytes: &[u8]) -> Vec<T> {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(Vec::new(), |(items, _)| items.to_vec())
}
