//! The inputs that a user names.

use std::path::PathBuf;

use anyhow::Result;
use asiago_exec::Batch;
use asiago_store::{Folder, Input};

use super::seeds;

const BATCH_INPUTS: usize = 4096;
const BATCH_BYTES: usize = 64 << 20;

/// What [`seeds::read`] takes, and output folders, which stand for their corpus and their findings' inputs.
pub(crate) fn collect(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        inputs.extend(if Folder::is_ours(path) { Folder::open(path)?.inputs()? } else { seeds::read(path)? });
    }
    Ok(inputs)
}

pub(crate) fn batches<'a>(inputs: impl IntoIterator<Item = &'a [u8]>) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    for input in inputs {
        match batches.last_mut() {
            Some(last) if last.len() < BATCH_INPUTS && last.size() + input.len() <= BATCH_BYTES => {
                last.push(input);
            }
            _ => batches.push(Batch::of(input)),
        }
    }
    batches
}
