//! The files that runs load with `dlopen`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use asiago_abi::Header;

use crate::{Origin, Scratch};

/// A program may load as many files as it has inputs.
const MOST_KNOWN: usize = 4096;

#[derive(Default)]
pub struct Loads {
    known: HashSet<Vec<u8>>,
}

impl Loads {
    pub fn report(&mut self, header: &mut Header, origin: &Origin, scratch: &Scratch) -> Result<()> {
        let len = std::mem::take(&mut header.loaded_len) as usize;
        let Some(on_load) = origin.on_load.as_ref().filter(|_| len > 0) else { return Ok(()) };
        if self.known.len() > MOST_KNOWN {
            self.known.clear();
        }
        let (paths, mut result) = (header.loaded.get(..len).unwrap_or_default().to_vec(), Ok(()));
        for path in paths.split(|&byte| byte == 0).filter(|path| !path.is_empty()) {
            if !self.known.contains(path) {
                match on_load(&scratch.outside(OsStr::from_bytes(path).as_ref())) {
                    Ok(()) => drop(self.known.insert(path.into())),
                    error => result = error,
                }
            }
        }
        result
    }
}
