//! libFuzzer's corpus folders: all are read, and the first gets what the campaign finds.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use asiago_exec::to_ascii;
use asiago_store::{Folder, read_inputs, sha1};

use super::{Call, read};
use crate::terminal::tell;

const LEAST_GUESSED_LEN: usize = 4096;
const MOST_GUESSED_LEN: usize = 1 << 20;

pub struct Corpus {
    pub seeds: Vec<PathBuf>,
    pub max_len: usize,
    /// The SHA-1 of each seed as it runs, the empty input included.
    known: HashSet<String>,
    first: Option<PathBuf>,
    pub only_ascii: bool,
    /// The campaign's inputs, each with its length and the file that we wrote for it.
    entries: HashMap<String, (usize, Option<PathBuf>)>,
    pub added: usize,
}

impl Corpus {
    pub fn read(call: &Call) -> Result<Self> {
        let flags = &call.flags;
        let (mut seeds, mut inputs) = (flags.inputs.clone(), Vec::new());
        for folder in &seeds {
            call.require_folder(folder)?;
            let found = read_inputs(folder)?;
            tell(&format!("INFO: {:8} files found in {}", found.len(), folder.display()));
            inputs.extend(found.into_iter().map(|input| input.bytes));
        }
        let mut list = flags.text("seed_inputs").unwrap_or_default().to_string_lossy().into_owned();
        if let Some(file) = list.strip_prefix('@') {
            list = String::from_utf8_lossy(&read(file.as_ref())?).trim().into();
        }
        for file in list.split(',').filter(|file| !file.is_empty()) {
            inputs.push(read(file.as_ref())?);
            seeds.push(file.into());
        }

        let lens = || inputs.iter().map(Vec::len);
        let longest = lens().max().unwrap_or(0);
        let max_len = flags.positive("max_len").map(|len| len as usize).unwrap_or_else(|| {
            let len = longest.clamp(LEAST_GUESSED_LEN, MOST_GUESSED_LEN);
            tell(&format!(
                "INFO: -max_len is not provided; libFuzzer will not generate inputs larger than {len} bytes"
            ));
            len
        });
        match lens().min() {
            None => {
                seeds.clear();
                tell("INFO: A corpus is not provided, starting from an empty corpus");
            }
            Some(shortest) => tell(&format!(
                "INFO: seed corpus: files: {} min: {shortest}b max: {longest}b total: {}b rss: {}Mb",
                inputs.len(),
                lens().sum::<usize>(),
                peak_rss_mb()
            )),
        }
        let known =
            inputs.iter().map(|input| sha1(&input[..input.len().min(max_len)])).chain([sha1(b"")]).collect();
        let (first, only_ascii) = (flags.inputs.first().cloned(), flags.is_on("only_ascii"));
        Ok(Self { seeds, max_len, known, first, only_ascii, entries: HashMap::new(), added: 0 })
    }

    /// How many runs it takes to try every seed.
    pub fn first_runs(&self) -> u64 {
        self.known.len() as u64
    }

    /// How many inputs the campaign keeps, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        (self.entries.len(), self.entries.values().map(|(len, _)| len).sum())
    }

    /// What the harness got for an input of the campaign's.
    pub fn as_run(&self, input: Vec<u8>) -> Vec<u8> {
        if self.only_ascii { input.into_iter().map(to_ascii).collect() } else { input }
    }

    /// Catches up with the campaign's output folder. Returns the lengths of the new inputs.
    pub fn follow(&mut self, out: &Path) -> Result<Vec<usize>> {
        let folder = Folder::open(out)?;
        let names = folder.corpus_names()?;
        let mut lens = Vec::new();
        for name in &names {
            if self.entries.contains_key(name) {
                continue;
            }
            let Some(input) = folder.corpus_input(name).map(|input| self.as_run(input)) else { continue };
            let is_new = !self.known.contains(name);
            let path = self
                .first
                .as_ref()
                .map(|first| first.join(sha1(&input)))
                .filter(|path| is_new && !path.exists());
            if let Some(path) = &path {
                fs::write(path, &input).with_context(|| format!("cannot write {}", path.display()))?;
            }
            lens.extend(is_new.then_some(input.len()));
            self.entries.insert(name.clone(), (input.len(), path));
        }
        // A shorter input has taken the place of each. Only files that this run wrote are removed.
        let names: HashSet<_> = names.iter().collect();
        for (_, (_, path)) in self.entries.extract_if(|name, _| !names.contains(name)) {
            path.map(fs::remove_file);
        }
        self.added += lens.len();
        Ok(lens)
    }
}

/// Of this process, which holds the corpus.
pub fn peak_rss_mb() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    kilobytes.unwrap_or(0_u64) >> 10
}
