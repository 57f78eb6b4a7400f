//! The files that a program may open of its own accord, going by its string constants.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};

use crate::image::{Elf, with_elf};

const LONGEST_PATH: usize = 256;

#[derive(Debug, Default)]
pub struct NamedPaths {
    /// It calls `tmpfile` or has a string that starts with `/tmp/`, and so may ignore `TMPDIR`.
    pub has_tmp: bool,
    /// The strings that lead, from the current folder, into something that exists.
    pub relative: Vec<PathBuf>,
}

impl NamedPaths {
    pub(crate) fn read(executable: &Path) -> Self {
        with_elf(executable, |elf| Ok(Self::of(elf))).unwrap_or_default()
    }

    fn of(elf: &Elf) -> Self {
        let strings = |name| {
            let data = elf.section_by_name(name).and_then(|section| section.data().ok());
            data.unwrap_or_default().split(|&byte| byte == 0)
        };
        let paths = || strings(".rodata").filter(|text| may_be_path(text));
        let has_tmp = strings(".dynstr").any(|name| name == b"tmpfile" || name == b"tmpfile64")
            || paths().any(|text| text.starts_with(b"/tmp/"));
        let mut relative: Vec<_> = paths().filter_map(first_name).collect();
        relative.sort();
        relative.dedup();
        relative.retain(|path| path.exists());
        Self { has_tmp, relative }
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
