//! Lets one executable carry another's code, where tools that inspect a file will look.
//!
//! The loader reads only program headers, and `objdump` and `nm` only section headers. OSS-Fuzz disassembles a
//! fuzz target to see which sanitizer it has, and for a bundle the true answer lies in its stock variant.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_NULL, SHT_STRTAB, SectionHeader64};
use object::pod::{bytes_of, from_bytes, from_bytes_mut, slice_from_bytes_mut};

const PAGE: u64 = 4096;

/// Appends `guest` to `host`, and makes its sections the file's. The file still runs as `host`.
///
/// A variant defines the functions of the sanitizers that it lacks, as stubs. `stubs` has the prefixes of their
/// names, which are changed so that nobody takes them for the real ones.
pub(crate) fn graft(host: &File, mut guest: Vec<u8>, stubs: &[&[u8; 7]]) -> io::Result<()> {
    let damaged = |()| io::Error::other("a variant is not a whole ELF file");
    let start = host.metadata()?.len().next_multiple_of(PAGE);
    let theirs = *from_bytes::<FileHeader64<LE>>(&guest).map_err(damaged)?.0;
    let table = guest.get_mut(theirs.e_shoff.get(LE) as usize..).unwrap_or_default();
    let (sections, _) =
        slice_from_bytes_mut::<SectionHeader64<LE>>(table, theirs.e_shnum.get(LE).into()).map_err(damaged)?;
    let mut names = Vec::new();
    for section in sections.iter_mut().filter(|section| section.sh_type.get(LE) != SHT_NULL) {
        let offset = section.sh_offset.get(LE);
        if section.sh_type.get(LE) == SHT_STRTAB {
            names.push(offset as usize..(offset + section.sh_size.get(LE)) as usize);
        }
        section.sh_offset.set(LE, start + offset);
    }
    for range in names {
        for name in guest.get_mut(range).unwrap_or_default().split_mut(|&byte| byte == 0) {
            if stubs.iter().any(|prefix| name.starts_with(*prefix)) {
                name[..7].copy_from_slice(b"__stub_");
            }
        }
    }
    host.write_all_at(&guest, start)?;

    let mut bytes = [0; size_of::<FileHeader64<LE>>()];
    host.read_exact_at(&mut bytes, 0)?;
    let (ours, _) = from_bytes_mut::<FileHeader64<LE>>(&mut bytes).map_err(damaged)?;
    ours.e_shoff.set(LE, start + theirs.e_shoff.get(LE));
    (ours.e_shnum, ours.e_shstrndx) = (theirs.e_shnum, theirs.e_shstrndx);
    host.write_all_at(bytes_of(ours), 0)
}
