//! The files that a program may open of its own accord, going by its string constants.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};

use crate::image::{Elf, with_elf};

const LONGEST_PATH: usize = 256;

#[derive(Debug, Default)]
pub struct NamedPaths {
    /// The strings that lead, from the current folder, into something that exists.
    pub relative: Vec<PathBuf>,
}

impl NamedPaths {
    pub(crate) fn read(executable: &Path) -> Self {
        with_elf(executable, |elf| Ok(Self::of(elf))).unwrap_or_default()
    }

    fn of(elf: &Elf) -> Self {
        let data = elf.section_by_name(".rodata").and_then(|section| section.data().ok());
        let strings = data.unwrap_or_default().split(|&byte| byte == 0);
        let mut relative: Vec<_> = strings.filter(|text| may_be_path(text)).filter_map(first_name).collect();
        relative.sort();
        relative.dedup();
        relative.retain(|path| path.exists());
        Self { relative }
    }
}

/// Assertions hold the paths of sources, which the program does not open.
fn may_be_path(text: &[u8]) -> bool {
    (2..=LONGEST_PATH).contains(&text.len())
        && text.iter().all(u8::is_ascii_graphic)
        && ![".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"].iter().any(|end| text.ends_with(end.as_bytes()))
}

/// A relative path up to its first name, since the rest may be a format such as `%s.so`.
fn first_name(text: &[u8]) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(text));
    path.ancestors()
        .filter(|start| start.is_relative() && start.file_name().is_some())
        .last()
        .map(Path::to_owned)
}
