//! Starts a variant and ends it before any of the program runs, to learn about its options.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};
use asiago_abi::DEFAULTS_VARIABLE;
use asiago_exec::{Metadata, Scratch, tether};
use asiago_program::Sanitizer;
use asiago_store::SanitizerOption;

use super::syntax::check_suppressions;
use super::value_of;
use crate::event::{Event, Events};
use crate::setup::Launcher;

/// The name and the text of each hook, such as `__asan_default_options`, that the program defines.
pub(super) fn built_in(launcher: &Launcher, events: &mut Events) -> Result<Vec<(String, String)>> {
    let hooks = Sanitizer::all().map(|one| hook_of(one.row().variable));
    if !hooks.chain(["__lsan_default_suppressions".into()]).any(|hook| launcher.program.has_symbol(&hook)) {
        return Ok(Vec::new());
    }
    // A stock runtime would end at a bad option before it got to tell.
    let variant = launcher.sanitizers.main(Metadata::MinShadow);
    let executables =
        launcher.program.derive(&[variant], &mut |progress| events(Event::Deriving(progress)))?;
    let output = start(launcher, &executables[0], &[])?;
    let text = String::from_utf8_lossy(&output.stdout);
    let parts: Vec<_> = text.split('\0').collect();
    let hooks = parts.as_chunks().0.iter().filter(|[_, text]| !text.is_empty());
    Ok(hooks.map(|&[name, text]| (name.into(), text.into())).collect())
}

pub(super) fn hook_of(variable: &str) -> String {
    format!("__{}_default_options", variable.trim_end_matches("_OPTIONS").to_lowercase())
}

/// Why a stock runtime did not start.
pub(super) struct Refusal {
    /// The index of the option at which it first fails; `None` if it fails with none.
    pub option: Option<usize>,
    message: String,
}

impl Refusal {
    /// In the sanitizer's words, or better ones if it is about a line of `suppressions`.
    pub fn explain(&self, suppressions: Option<&str>) -> anyhow::Error {
        let kinds: Vec<_> = self.message.lines().filter_map(|line| line.strip_prefix("- ")).collect();
        let bad_line =
            suppressions.filter(|_| !kinds.is_empty()).map(|text| check_suppressions(text, &kinds));
        bad_line.and_then(Result::err).unwrap_or_else(|| {
            let first = self.message.lines().next().unwrap_or("it does not start");
            anyhow::anyhow!("the sanitizer refuses it: {}", first.trim_start_matches("ERROR: "))
        })
    }
}

/// Has a stock variant judge the options. If it accepts them, the result is the names that it ignores.
pub(super) fn judge(
    launcher: &Launcher,
    executable: &Path,
    options: &[SanitizerOption],
) -> Result<Result<Vec<String>, Refusal>> {
    let whole = start(launcher, executable, options)?;
    if whole.status.success() {
        let text = String::from_utf8_lossy(&whole.stderr);
        let lists = text.split("unrecognized flag(s):\n").skip(1);
        let names = lists.flat_map(|list| list.lines().map_while(|line| line.strip_prefix("    ")));
        return Ok(Ok(names.map(Into::into).collect()));
    }
    // From the end, since an option may make up for what the program's own lack.
    let (mut count, mut failed) = (options.len(), whole);
    while count > 0 {
        let shorter = start(launcher, executable, &options[..count - 1])?;
        if shorter.status.success() {
            break;
        }
        (count, failed) = (count - 1, shorter);
    }
    let text = String::from_utf8_lossy(&failed.stderr);
    let is_complaint = |line: &&str| ["ERROR", "failed", "Failed"].iter().any(|word| line.contains(word));
    let lines = text.lines().skip_while(|line| line.starts_with("==") || !is_complaint(line));
    Ok(Err(Refusal { option: count.checked_sub(1), message: lines.collect::<Vec<_>>().join("\n") }))
}

fn start(launcher: &Launcher, executable: &Path, options: &[SanitizerOption]) -> Result<Output> {
    let scratch = Scratch::new(&launcher.sandbox, &[])?;
    let mut command = Command::new(std::path::absolute(executable)?);
    scratch.confine(&mut command)?;
    for variable in Sanitizer::all().map(|one| one.row().variable) {
        // Only a verbose sanitizer names the options that it does not know.
        let own = "verbosity=1:log_path=stderr:help=0:symbolize=0:sleep_before_dying=0";
        let own =
            if variable == "ASAN_OPTIONS" { own } else { own.trim_end_matches(":sleep_before_dying=0") };
        command.env(variable, format!("{}:{own}", value_of(variable, options)));
    }
    command.env(&*DEFAULTS_VARIABLE.to_string_lossy(), "1").stdin(Stdio::null());
    tether(&mut command).output().with_context(|| format!("cannot run {}", executable.display()))
}
