//! Adds a section to a finished ELF file.
//!
//! `objcopy` could, but it costs a process for each compile, and may rearrange what clang wrote.
//! Here everything is appended, and only the header's pointer to the section table changes.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use object::elf::{EM_X86_64, FileHeader64, SHF_EXCLUDE, SHN_LORESERVE, SHT_PROGBITS, SectionHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, U32, U64, pod};

/// Whether a linker copies the section into its output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linked {
    Yes,
    No,
}

/// The type (`ET_…`) of a regular file that is ELF for x86-64.
pub fn file_type(path: &Path) -> Option<u16> {
    let mut bytes = [0; size_of::<FileHeader64<LE>>()];
    path.is_file().then(|| File::open(path))?.ok()?.read_exact(&mut bytes).ok()?;
    let header = FileHeader64::<LE>::parse(&bytes[..]).ok()?;
    (header.e_machine(LE) == EM_X86_64).then(|| header.e_type(LE))
}

pub fn add_section(path: &Path, name: &str, contents: &[u8], linked: Linked) -> Result<()> {
    append(path, name, contents, linked)
        .with_context(|| format!("cannot add a section to {}", path.display()))
}

fn append(path: &Path, name: &str, contents: &[u8], linked: Linked) -> Result<()> {
    let bytes = fs::read(path)?;
    let mut header = *FileHeader64::<LE>::parse(&*bytes)?;
    let mut sections = header.section_headers(LE, &*bytes)?.to_vec();
    let names =
        sections.get_mut(header.shstrndx(LE, &*bytes)? as usize).context("it has no section names")?;
    let (start, size) = (names.sh_offset.get(LE) as usize, names.sh_size.get(LE) as usize);
    let end_of_file = bytes.len() as u64;

    let mut tail = bytes.get(start..).and_then(|rest| rest.get(..size)).context("it is cut short")?.to_vec();
    tail.extend(name.as_bytes());
    tail.push(0);
    names.sh_offset.set(LE, end_of_file);
    names.sh_size.set(LE, tail.len() as u64);
    sections.push(SectionHeader64 {
        sh_name: U32::new(LE, size as u32),
        sh_type: U32::new(LE, SHT_PROGBITS),
        sh_flags: U64::new(LE, if linked == Linked::Yes { 0 } else { SHF_EXCLUDE.into() }),
        sh_addr: U64::new(LE, 0),
        sh_offset: U64::new(LE, end_of_file + tail.len() as u64),
        sh_size: U64::new(LE, contents.len() as u64),
        sh_link: U32::new(LE, 0),
        sh_info: U32::new(LE, 0),
        sh_addralign: U64::new(LE, 1),
        sh_entsize: U64::new(LE, 0),
    });
    tail.extend(contents);
    tail.resize((bytes.len() + tail.len()).next_multiple_of(8) - bytes.len(), 0);

    header.e_shoff.set(LE, end_of_file + tail.len() as u64);
    // A count that does not fit the header goes into the first section's size.
    let count = sections.len() as u64;
    let fitting = u16::try_from(count).ok().filter(|&count| count < SHN_LORESERVE);
    header.e_shnum.set(LE, fitting.unwrap_or(0));
    sections[0].sh_size.set(LE, if fitting.is_some() { 0 } else { count });
    tail.extend(pod::bytes_of_slice(&sections));

    let file = File::options().write(true).open(path)?;
    file.write_all_at(&tail, end_of_file)?;
    Ok(file.write_all_at(pod::bytes_of(&header), 0)?)
}
