//! Reads and checks `ASAN_OPTIONS` and its kin before anything runs. A sanitizer that ends at a bad
//! option would otherwise look like a program without bugs.

mod probe;
mod syntax;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use asiago_exec::set_variable;
use asiago_program::Sanitizer;
use asiago_store::SanitizerOption;
use asiago_variant::Captured;
use tempfile::TempDir;

use self::syntax::{check_suppressions, pair, pairs, read_text};
use super::{Launcher, RunSettings};
use crate::event::{Event, Events};

const SUPPRESSIONS: &str = "suppressions";
/// Nothing reads it. A relative path that the environment names also works in the scratch folder.
const INCLUDED_FILES: &str = "ASIAGO_INCLUDED_FILES";
const DEEPEST_INCLUDE: usize = 16;

/// The options that every run now inherits. It must outlive those runs.
pub struct SanitizerOptions {
    /// With included files spelled out, and suppression files by absolute path and contents.
    pub in_use: Vec<SanitizerOption>,
    /// Those of them that the environment did not give.
    pub reused: Vec<SanitizerOption>,
    /// Of suppression files that the sanitizers cannot read where or as they are.
    _copies: Option<TempDir>,
}

impl SanitizerOptions {
    /// Puts the user's options in the environment, after those of `stored` that they do not replace.
    /// Call it while the process has one thread.
    pub fn install(
        program: &Captured,
        run: &RunSettings,
        stored: &[SanitizerOption],
        events: &mut Events,
    ) -> Result<Self> {
        let launcher = Launcher::without_running(program, run, &mut |_| {})?;
        let variables: Vec<_> =
            Sanitizer::all().filter(|&one| is_read(one, &launcher)).map(|one| one.row().variable).collect();
        let mut reader = Reader { launcher: &launcher, included: Vec::new() };
        let (mut given, mut reused) = (Vec::new(), Vec::new());
        for &variable in &variables {
            let text = env::var_os(variable).unwrap_or_default();
            given.extend(reader.read(variable, &text.to_string_lossy()).context(variable)?);
        }
        for option in stored.iter().filter(|option| variables.contains(&option.variable.as_str())) {
            let is_cleared = env::var_os(&option.variable).is_some_and(|text| text.is_empty());
            if !is_cleared && is_reusable(option) && !given.iter().any(|other| replaces(other, option)) {
                reused.push(refreshed(option)?);
            }
        }
        let in_use = [&reused[..], &given].concat();

        // The program's own suppression files are named again, by paths that hold in any folder.
        let hooks = if variables.is_empty() { Vec::new() } else { probe::built_in(&launcher, events)? };
        let mut options = Vec::new();
        reader.included.clear();
        for (hook, text) in &hooks {
            let source = || format!("{hook} of {}", program.name());
            if let Some(variable) = variables.iter().find(|variable| probe::hook_of(variable) == *hook) {
                let mut own = reader.parse(variable, text, 0).with_context(source)?;
                own.retain(|own| {
                    own.name == SUPPRESSIONS && !in_use.iter().any(|other| replaces(other, own))
                });
                options
                    .extend(own.pop().map(|own| reader.with_contents(own)).transpose().with_context(source)?);
            } else if hook == "__lsan_default_suppressions" && variables.contains(&"LSAN_OPTIONS") {
                check_suppressions(text, &["leak"]).with_context(source)?;
            }
        }
        set_variable(INCLUDED_FILES, &reader.included.join(":"))?;
        options.extend(in_use.iter().cloned());

        let (mut copies, mut installed) = (None, options.clone());
        for option in &mut installed {
            check_kinds(option).with_context(|| describe(option))?;
            make_readable(option, &mut copies)?;
        }
        for variable in &variables {
            set_variable(variable, &value_of(variable, &installed))?;
        }
        if !installed.is_empty() || !hooks.is_empty() {
            let has_own = !hooks.is_empty();
            ask_stock(&launcher, &options, &installed, has_own, events)?;
        }
        Ok(Self { in_use, reused, _copies: copies })
    }

    /// As a shell would set them.
    pub fn assignments(options: &[SanitizerOption]) -> Vec<String> {
        let used = Sanitizer::all()
            .map(|one| one.row().variable)
            .filter(|name| options.iter().any(|option| option.variable == *name));
        used.map(|variable| format!("{variable}={}", value_of(variable, options))).collect()
    }
}

/// Whether a sanitizer in use reads the variable of `owner`. ASan contains LSan, and it and MSan contain UBSan.
fn is_read(owner: Sanitizer, launcher: &Launcher) -> bool {
    let readers: &[_] = match owner {
        Sanitizer::Leak => &[owner, Sanitizer::Address],
        Sanitizer::Undefined => &[owner, Sanitizer::Address, Sanitizer::Memory],
        _ => &[owner],
    };
    readers.iter().any(|&sanitizer| launcher.sanitizers.has(sanitizer))
}

/// An output folder may come from anywhere, so it names no program to start and no file to write or read.
fn is_reusable(option: &SanitizerOption) -> bool {
    let is_word =
        |text: &str| text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    let names_path = ["_path", "_dir"].iter().any(|end| option.name.ends_with(end));
    match option.name.as_str() {
        SUPPRESSIONS => option.contents.is_some() || option.value.is_empty(),
        name => is_word(name) && is_word(&option.value) && !names_path && !name.starts_with("include"),
    }
}

/// Each sanitizer has a suppression file of its own. Other options hold for all that know them.
fn replaces(new: &SanitizerOption, old: &SanitizerOption) -> bool {
    new.name == old.name && (new.name != SUPPRESSIONS || new.variable == old.variable)
}

/// A suppression file that is still there counts as it is now.
fn refreshed(option: &SanitizerOption) -> Result<SanitizerOption> {
    let path = Path::new(&option.value);
    let now = (option.contents.is_some() && path.is_file()).then(|| read_text(path)).transpose()?;
    Ok(SanitizerOption { contents: now.or(option.contents.clone()), ..option.clone() })
}

/// LSan reads its file only at the first leak, and asiago reads TySan's, so no start shows their faults.
fn check_kinds(option: &SanitizerOption) -> Result<()> {
    match (option.variable.as_str(), &option.contents) {
        ("LSAN_OPTIONS", Some(text)) => check_suppressions(text, &["leak"]),
        ("TYSAN_OPTIONS", Some(text)) => check_suppressions(text, &["type-aliasing-violation", "type"]),
        _ => Ok(()),
    }
}

fn make_readable(option: &mut SanitizerOption, copies: &mut Option<TempDir>) -> Result<()> {
    let Some(text) = &option.contents else { return Ok(()) };
    let is_plain = Path::new(&option.value).is_file() && !option.value.contains(['\'', '"']);
    if is_plain && fs::read(&option.value).is_ok_and(|bytes| bytes == text.as_bytes()) {
        return Ok(());
    }
    let folder = match copies {
        Some(folder) => folder,
        None => copies
            .insert(TempDir::with_prefix("asiago-").context("cannot make a temporary folder; set TMPDIR")?),
    };
    let copy = std::path::absolute(folder.path().join(&option.variable))?;
    fs::write(&copy, text).with_context(|| format!("cannot write {}", copy.display()))?;
    option.value = copy.to_string_lossy().into();
    Ok(())
}

/// `options` are `installed` as the user knows them.
fn ask_stock(
    launcher: &Launcher,
    options: &[SanitizerOption],
    installed: &[SanitizerOption],
    has_own: bool,
    events: &mut Events,
) -> Result<()> {
    let program = launcher.program;
    let executables =
        match program.derive(&launcher.stock_variants(), &mut |progress| events(Event::Deriving(progress))) {
            // One for `afl-fuzz` has no stock variant.
            Err(_) if program.is_bundled() => return Ok(()),
            executables => executables?,
        };
    let mut unknown = Vec::new();
    for executable in executables {
        match probe::judge(launcher, &executable, installed)? {
            Ok(names) => unknown.extend(names),
            Err(refusal) => match refusal.option.map(|index| &options[index]) {
                Some(option) => {
                    return Err(refusal.explain(option.contents.as_deref()).context(describe(option)));
                }
                None if has_own => {
                    return Err(refusal
                        .explain(None)
                        .context(format!("the options built into {}", program.name())));
                }
                // The options are not why, and whatever needs this variant will tell what is.
                None => {}
            },
        }
    }
    let is_ours =
        |option: &SanitizerOption| option.variable == "TYSAN_OPTIONS" && option.name == SUPPRESSIONS;
    // The sanitizers do not say which variable held the name, so one that is in two cannot be blamed.
    let is_once = |name: &String| options.iter().filter(|option| option.name == *name).count() == 1;
    for option in
        options.iter().filter(|one| unknown.contains(&one.name) && is_once(&one.name) && !is_ours(one))
    {
        events(Event::Note(&format!("{} has no option {}, so it is ignored", option.variable, option.name)));
    }
    Ok(())
}

fn describe(option: &SanitizerOption) -> String {
    format!("{}: {}", option.variable, pair(&option.name, &option.value))
}

fn value_of(variable: &str, options: &[SanitizerOption]) -> String {
    let own = options.iter().filter(|option| option.variable == variable);
    own.map(|option| pair(&option.name, &option.value)).collect::<Vec<_>>().join(":")
}

/// Follows options into the files that they name.
struct Reader<'a> {
    launcher: &'a Launcher<'a>,
    /// As the options spell them.
    included: Vec<String>,
}

impl Reader<'_> {
    /// Only the last suppression file counts, so only that one must exist.
    fn read(&mut self, variable: &str, text: &str) -> Result<Vec<SanitizerOption>> {
        let mut options = self.parse(variable, text, 0)?;
        let last = options.iter().rfind(|option| option.name == SUPPRESSIONS).cloned();
        options.retain(|option| option.name != SUPPRESSIONS);
        options.extend(last.map(|option| self.with_contents(option)).transpose()?);
        Ok(options)
    }

    fn parse(&mut self, variable: &str, text: &str, depth: usize) -> Result<Vec<SanitizerOption>> {
        let mut options = Vec::new();
        for (name, value) in pairs(text)? {
            if !["include", "include_if_exists"].contains(&name) {
                let (variable, name, value) = (variable.into(), name.into(), value.into());
                options.push(SanitizerOption { variable, name, value, contents: None });
                continue;
            }
            let path = self.locate(&self.substitute(value));
            if name == "include" || path.exists() {
                ensure!(depth < DEEPEST_INCLUDE, "{value} includes itself");
                self.included.push(value.into());
                let inner = self.parse(variable, &read_text(&path)?, depth + 1);
                options.extend(if depth == 0 { inner.with_context(|| pair(name, value))? } else { inner? });
            }
        }
        Ok(options)
    }

    fn with_contents(&self, mut option: SanitizerOption) -> Result<SanitizerOption> {
        // MSan has no such option.
        if !option.value.is_empty() && option.variable != "MSAN_OPTIONS" {
            let path = self.locate(&option.value);
            option.contents = Some(read_text(&path)?);
            option.value = std::path::absolute(path)?.to_string_lossy().into();
        }
        Ok(option)
    }

    /// A relative path starts where the program runs, or here, or beside the program.
    fn locate(&self, path: &str) -> PathBuf {
        let work = self.launcher.sandbox.work_dir.as_deref();
        let starts = work.into_iter().chain([Path::new("")]).chain(self.launcher.program.path().parent());
        starts.map(|start| start.join(path)).find(|path| path.exists()).unwrap_or(path.into())
    }

    /// The sanitizers would put in a variant's name and folder.
    fn substitute(&self, path: &str) -> String {
        let program = self.launcher.program;
        let folder = program.path().parent().unwrap_or(Path::new("")).to_string_lossy();
        path.replace("%b", program.name()).replace("%d", &folder)
    }
}
