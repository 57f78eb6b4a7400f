//! What lies beside a program under OSS-Fuzz's names: its seeds, its dictionary and its options.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use asiago_exec::set_variable;

use crate::running::RunArgs;

const SEEDS: [&str; 2] = ["_seed_corpus.zip", "_seed_corpus"];
const DICTIONARY: &str = ".dict";
const OPTIONS: &str = ".options";

/// They only tune libFuzzer or its output, so nothing is amiss if they have no effect.
const TUNING: [&str; 6] =
    ["close_fd_mask", "len_control", "use_value_profile", "report_slow_units", "verbosity", "entropic"];
/// No larger block can be allocated.
const UNLIMITED_MB: u64 = 1 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Companions {
    pub seeds: Vec<PathBuf>,
    pub dictionary: Option<PathBuf>,
    pub max_len: Option<u64>,
    timeout: Option<Duration>,
    memory_limit: Option<u64>,
    only_ascii: bool,
    /// `NAME=value`, by the variable that takes it.
    sanitizer_options: BTreeMap<String, Vec<String>>,
    pub notes: Vec<String>,
}

fn beside(program: &Path, ending: &str) -> PathBuf {
    let mut path = OsString::from(program);
    path.push(ending);
    path.into()
}

fn all(program: &Path) -> impl Iterator<Item = PathBuf> {
    SEEDS.into_iter().chain([DICTIONARY, OPTIONS]).map(|ending| beside(program, ending))
}

pub fn is_of(path: &Path, program: &Path) -> bool {
    all(program).any(|companion| companion == path)
}

pub fn has_any(program: &Path) -> bool {
    all(program).any(|companion| companion.exists())
}

impl Companions {
    pub fn read(program: &Path) -> Result<Self> {
        let existing = |ending| Some(beside(program, ending)).filter(|path| path.exists());
        let mut found = Self {
            seeds: SEEDS.into_iter().filter_map(existing).collect(),
            dictionary: existing(DICTIONARY),
            ..Self::default()
        };
        if let Some(path) = existing(OPTIONS) {
            ensure!(path.is_file(), "{} is not a file", path.display());
            let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            found.add_options(&String::from_utf8_lossy(&text), &path)?;
        }
        Ok(found)
    }

    fn add_options(&mut self, text: &str, path: &Path) -> Result<()> {
        let mut section = None;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
            let place = || format!("{}:{number}", path.display());
            if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                section = Some(name.trim().to_lowercase());
            } else if !line.is_empty() && !line.starts_with(['#', ';']) {
                let (Some(section), Some((key, value))) = (&section, line.split_once(['=', ':'])) else {
                    bail!("{}: expected NAME = VALUE, under a heading such as [libfuzzer]", place());
                };
                if !self.add_option(section, key.trim(), value.trim(), path).with_context(place)? {
                    self.notes.push(format!("{}: {} in [{section}] has no effect", place(), key.trim()));
                }
            }
        }
        Ok(())
    }

    /// Returns whether it is known.
    fn add_option(&mut self, section: &str, key: &str, value: &str, path: &Path) -> Result<bool> {
        let number =
            || value.parse::<u32>().map(u64::from).ok().with_context(|| format!("{key} takes a number"));
        let positive = || number().map(|number| Some(number).filter(|number| *number > 0));
        let mut for_sanitizer = |name: &str| {
            let variable = format!("{}_OPTIONS", name.to_uppercase());
            self.sanitizer_options.entry(variable).or_default().push(format!("{key}={value}"));
        };
        match (section, key) {
            ("asan" | "lsan" | "msan" | "tsan" | "ubsan", _) => for_sanitizer(section),
            ("libfuzzer", "detect_leaks") => for_sanitizer("asan"),
            ("libfuzzer", "dict") => self.dictionary = Some(path.with_file_name("").join(value)),
            ("libfuzzer", "max_len") => self.max_len = positive()?,
            ("libfuzzer", "timeout") => self.timeout = positive()?.map(Duration::from_secs),
            ("libfuzzer", "rss_limit_mb") => {
                self.memory_limit = Some(positive()?.unwrap_or(UNLIMITED_MB).min(UNLIMITED_MB) << 20);
            }
            ("libfuzzer", "only_ascii") => self.only_ascii = number()? != 0,
            ("libfuzzer", _) => return Ok(TUNING.contains(&key)),
            // For other fuzzers.
            ("afl" | "honggfuzz" | "centipede", _) => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The command line and the environment win. Call it while the process has one thread.
    pub fn apply(&self, run: &mut RunArgs) -> Result<()> {
        run.timeout = run.timeout.or(self.timeout);
        run.memory_limit = run.memory_limit.or(self.memory_limit);
        run.args.extend(self.only_ascii.then(|| "-only_ascii=1".into()));
        for (variable, options) in &self.sanitizer_options {
            let given = env::var(variable).ok().filter(|given| !given.is_empty());
            set_variable(variable, &options.iter().cloned().chain(given).collect::<Vec<_>>().join(":"))?;
        }
        Ok(())
    }
}
