//! Reads the text files that users bring: dictionaries, target lists, patches and traces.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use asiago_engine::Dictionary;
use asiago_store::{decode_text, list_inputs};

use crate::event::{Event, Events};

const LARGEST_TEXT: u64 = 16 << 20;
/// Beyond this many, a file's warnings are only counted.
const SHOWN_WARNINGS: usize = 20;

/// A file of at most `limit` bytes, or None for a larger one. It may be a pipe, or a device without end.
pub(crate) fn read_up_to(path: &Path, limit: u64) -> std::io::Result<Option<Vec<u8>>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > limit {
        return Ok(None);
    }
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

pub(crate) fn read_text(path: &Path) -> Result<Vec<u8>> {
    let name = path.display();
    let bytes = read_up_to(path, LARGEST_TEXT).with_context(|| format!("cannot read {name}"))?;
    let bytes = bytes.with_context(|| format!("{name} is over the limit of {} MiB", LARGEST_TEXT >> 20))?;
    Ok(decode_text(&bytes))
}

/// Each is a file, or a folder with one token a file.
pub(crate) fn read_dictionaries(paths: &[PathBuf], events: &mut Events) -> Result<Vec<Vec<u8>>> {
    let mut tokens = Vec::new();
    for path in paths {
        let name = path.display();
        if path.is_dir() {
            let files = list_inputs(path)?;
            let size: u64 = files.iter().map(|(_, size)| size).sum();
            ensure!(size <= LARGEST_TEXT, "--dict: {name} is over the limit of {} MiB", LARGEST_TEXT >> 20);
            for (file, _) in files {
                tokens.push(std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?);
            }
            continue;
        }
        let dictionary = Dictionary::parse(&read_text(path).context("--dict")?);
        for warning in dictionary.warnings.iter().take(SHOWN_WARNINGS) {
            events(Event::Note(&format!("{name}: {warning}")));
        }
        if let Some(more @ 1..) = dictionary.warnings.len().checked_sub(SHOWN_WARNINGS) {
            events(Event::Note(&format!("{name}: {more} more lines are skipped")));
        }
        tokens.extend(dictionary.tokens);
    }
    Ok(tokens)
}
