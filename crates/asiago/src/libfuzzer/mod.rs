//! A bundle's executable as a libFuzzer program: its flags, its log lines, its artifacts and its exit codes.

mod corpus;
mod failure;
mod flags;
mod fuzz;
mod progress;
mod replay;
mod shrink;

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use asiago_campaign::{Event, RunSettings, Wanted, count_tokens};
use asiago_store::Sanitizer;
use asiago_variant::{Captured, Entry};

use self::flags::{Flags, HONOURED};
use crate::terminal::tell;

/// The memory limit where there is to be none. No larger block can be allocated.
const UNLIMITED_MB: u64 = 1 << 20;

/// One call of the executable.
struct Call<'a> {
    program: &'a Captured,
    run: RunSettings,
    flags: Flags,
}

/// `run` has the bundle's own settings. Returns the exit code.
pub fn run(program: &Captured, mut run: RunSettings, words: Vec<OsString>) -> Result<u8> {
    let flags = Flags::parse(words);
    flags.warnings.iter().for_each(|warning| tell(warning));
    if flags.is_on("help") {
        help(program.name());
        return Ok(0);
    }
    if let Some(dictionary) = flags.text("dict")
        && let tokens @ 1.. = count_tokens(dictionary.as_ref())?
        && flags.is_on("verbosity")
    {
        tell(&format!("Dictionary: {tokens} entries"));
    }
    let first_is_file = flags.inputs.first().is_some_and(|path| path.is_file());
    let is_replay = first_is_file && flags.inputs.iter().all(|path| path.is_file());
    if program.entry() == Entry::Harness {
        // Given files run as they are.
        let is_kept = |word: &&OsString| !is_replay || !word.as_encoded_bytes().starts_with(b"-only_ascii=");
        run.args.extend(flags.for_harness.iter().filter(is_kept).cloned());
    }
    run.timeout = flags
        .positive("timeout")
        .map_or(run.timeout, |seconds| run.timeout.min(Duration::from_secs(seconds)));
    run.memory_limit = flags.positive("rss_limit_mb").unwrap_or(UNLIMITED_MB).min(UNLIMITED_MB) << 20;
    // With the address sanitizer, the variants are the same without the leak sanitizer.
    if let Wanted::Named(sanitizers) = &mut run.sanitizers
        && !flags.is_on("detect_leaks")
        && sanitizers.first() == Some(&Sanitizer::Address)
    {
        sanitizers.retain(|&sanitizer| sanitizer != Sanitizer::Leak);
    }

    let call = Call { program, run, flags };
    let artifact = failure::artifact_path(&call.flags, "crash", b"");
    call.require_folder(artifact.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref()))?;
    if call.flags.is_on("minimize_crash") {
        shrink::minimize(&call)
    } else if call.flags.is_on("cleanse_crash") {
        shrink::cleanse(&call)
    } else if call.flags.is_on("merge") || call.flags.is_on("set_cover_merge") {
        shrink::merge(&call)
    } else if is_replay {
        replay::run(&call)
    } else {
        fuzz::run(&call)
    }
}

impl Call<'_> {
    fn require_folder(&self, folder: &Path) -> Result<()> {
        if self.flags.is_on("create_missing_dirs") {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        ensure!(folder.is_dir(), "The required directory \"{}\" does not exist", folder.display());
        Ok(())
    }
}

pub fn tell_notes(event: Event) {
    if let Event::Note(text) = event {
        format!("INFO: {text}").lines().for_each(tell);
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn help(name: &str) {
    tell(&format!("{name} is fuzzed by asiago, which takes libFuzzer's flags."));
    tell(&format!(
        "Usage: {name} [-flag=value ...] [folder ...]   fuzzes; the first folder gets the new inputs"
    ));
    tell(&format!("       {name} [-flag=value ...] file ...       runs the files"));
    tell("Flags, with their defaults:");
    for (flag, default, meaning) in HONOURED {
        tell(&format!(" {flag:22} {default:>4}  {meaning}"));
    }
}
