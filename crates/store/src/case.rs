//! What replays a bug: one input, or a sequence that runs in one process.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::inputs::{entries, read_file};

pub(crate) const INPUT: &str = "input";
pub(crate) const ORIGINAL: &str = "original";
pub(crate) const REPORT: &str = "report.txt";
/// The folder, beside `INPUT`, of the inputs that run before it.
pub(crate) const EARLIER: &str = "earlier";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Case {
    /// What runs first, in the same process and with no reset. Empty for most bugs.
    pub earlier: Vec<Vec<u8>>,
    pub input: Vec<u8>,
}

impl Case {
    pub fn of(input: &[u8]) -> Self {
        Self { earlier: Vec::new(), input: input.to_vec() }
    }

    /// The same sequence with another last input.
    pub fn ending_in(&self, input: &[u8]) -> Self {
        Self { earlier: self.earlier.clone(), input: input.to_vec() }
    }

    /// In the order in which they run.
    pub fn inputs(&self) -> impl Iterator<Item = &[u8]> {
        self.earlier.iter().chain([&self.input]).map(Vec::as_slice)
    }

    /// Reads a file. The input of a stored finding brings its earlier inputs with it.
    pub fn read(path: &Path) -> Result<Self> {
        let read = |path: PathBuf| Ok(read_file(path)?.bytes);
        let earlier = Self::earlier_files(path)?.into_iter().map(read).collect::<Result<_>>()?;
        Ok(Self { earlier, input: read(path.into())? })
    }

    /// The files that run before this one.
    pub fn earlier_files(path: &Path) -> Result<Vec<PathBuf>> {
        let is_stored = [INPUT, ORIGINAL].iter().any(|name| path.ends_with(name))
            && path.with_file_name(REPORT).is_file();
        if is_stored { entries(&path.with_file_name(EARLIER)) } else { Ok(Vec::new()) }
    }
}
