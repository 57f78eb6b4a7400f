//! What is done and said when the disk takes no more.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::{env, fs};

use anyhow::Error;
use asiago_store::{ID_DIGITS, sha1};

pub(crate) fn is_full(error: &Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

pub(crate) fn explain(error: Error, out: &Path) -> Error {
    if !is_full(&error) {
        return error;
    }
    let out = out.display();
    error.context(format!("the disk is full; {out} is intact, so make room and resume with the same command"))
}

/// Puts the input of a finding that could not be stored in the temporary folder, or else in memory.
pub(crate) fn rescue(error: Error, input: &[u8]) -> Error {
    let name = format!("asiago-finding-{}-{}", std::process::id(), &sha1(input)[..ID_DIGITS]);
    let write = |path: &Path| io::Write::write_all(&mut fs::File::create_new(path)?, input);
    match [env::temp_dir().join(&name), Path::new("/dev/shm").join(&name)]
        .iter()
        .find(|path| write(path).is_ok())
    {
        Some(path) => {
            error.context(format!("a finding is not stored; resume with --seeds {}", path.display()))
        }
        None => error.context("a finding is not stored"),
    }
}
