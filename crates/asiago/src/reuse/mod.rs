//! Runs a program as an output folder says it was run, once it has proved to be that folder's program.

mod settings;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use asiago_campaign::{Event, Events, RunSettings, SanitizerOptions, Wanted, identify, usual_extension};
use asiago_exec::names_input_file;
use asiago_store::{Folder, Identity, Place, Run, Witness, shell_word};
use asiago_variant::Captured;

use crate::running::RunArgs;
use crate::terminal::quoted;

/// What a command does with the output folders among its paths.
#[derive(Clone, Copy)]
pub enum Purpose {
    Resume,
    /// It tells whether their bugs are still there.
    Judge,
    /// The same under one stock sanitizer.
    Reproduce,
    /// It only takes their inputs, which are as good for another program.
    Inputs,
}

/// How the program is to be run. It must outlive the runs.
pub struct Prepared {
    pub run: RunSettings,
    args: RunArgs,
    options: SanitizerOptions,
    /// Whether the output folder that it follows has any.
    has_findings: bool,
}

/// Adds to `given` what the output folders at or around `paths` remember, and checks the sanitizer options.
pub fn prepare(
    program: &Captured,
    given: RunArgs,
    paths: &[PathBuf],
    purpose: Purpose,
    events: &mut Events,
) -> Result<Prepared> {
    let mut chosen: Option<(PathBuf, settings::Merged)> = None;
    for (root, place) in folders(paths, purpose) {
        let stored = recall(&root, &place, purpose, events)?;
        let merged = match given.reuse.no_reuse {
            true => None,
            false => Some(settings::merge(&given, &stored, &root)),
        };
        let is_optional = matches!(purpose, Purpose::Inputs) || matches!(place, Place::Corpus);
        if !given.reuse.same_program
            && let Some(why) = difference(program, &stored.program, events)?
        {
            if is_optional {
                continue;
            }
            bail!(refusal(program, &root, &stored.program, &why, purpose));
        }
        let Some(merged) = merged.transpose()? else { continue };
        match &mut chosen {
            None => chosen = Some((root, merged)),
            Some((first, chosen)) => ensure!(
                chosen.join(&merged) || is_optional,
                "the inputs from {} and from {} were not run in the same way; give them one at a time, \
                 or add --no-reuse",
                first.display(),
                root.display()
            ),
        }
    }

    let Some((root, merged)) = chosen else {
        let run = given.clone().into();
        let options = SanitizerOptions::install(program, &run, &[], events)?;
        let mut prepared = Prepared { options, run, args: given, has_findings: false };
        if !matches!(purpose, Purpose::Resume) {
            prepared.take_extension(paths, events)?;
        }
        return Ok(prepared);
    };
    let advice = "--no-reuse does without";
    if !merged.words.is_empty() {
        events(Event::Note(&format!(
            "as stored in {}: {} ({advice})",
            root.display(),
            merged.words.join(" ")
        )));
    }
    let run = merged.args.clone().into();
    let options = SanitizerOptions::install(program, &run, &merged.options, events)?;
    if !options.reused.is_empty() {
        let words: Vec<_> =
            SanitizerOptions::assignments(&options.reused).iter().map(|it| shell_word(it)).collect();
        events(Event::Note(&format!("as stored in {}: {} ({advice})", root.display(), words.join(" "))));
    }
    for gone in options.reused.iter().filter(|it| it.contents.is_some() && !Path::new(&it.value).is_file()) {
        events(Event::Note(&format!(
            "{} is not there, so its copy in {} is used",
            gone.value,
            root.display()
        )));
    }
    let has_findings = Folder::open(&root).and_then(|it| it.findings()).is_ok_and(|it| !it.0.is_empty());
    Ok(Prepared { run, args: merged.args, options, has_findings })
}

impl Prepared {
    /// Names the input file as these inputs are named, unless that is settled. Under another name, the
    /// program might not read the inputs of the stored findings, which would then seem fixed.
    pub fn take_extension(&mut self, inputs: &[PathBuf], events: &mut Events) -> Result<()> {
        if self.args.extension.is_none() && !self.has_findings && names_input_file(&self.run.args) {
            self.run.sandbox.input_extension = usual_extension(inputs, events)?;
        }
        Ok(())
    }

    /// For the output folder of a campaign that runs so.
    pub fn record(&self, program: &Captured, guides: Option<&Wanted>) -> Result<Run> {
        Ok(Run {
            program: identify(program, guides.unwrap_or(&self.run.sanitizers), None, &mut |_| {})?,
            directory: env::current_dir().unwrap_or_default().to_string_lossy().into(),
            options: self.options.in_use.clone(),
            ..settings::record(&self.args, &self.run)
        })
    }
}

/// Each output folder once, and each of its findings that is named by itself.
fn folders(paths: &[PathBuf], purpose: Purpose) -> Vec<(PathBuf, Place)> {
    if let Purpose::Resume = purpose {
        // A campaign repairs a damaged marker, and refuses a newer one.
        return paths
            .iter()
            .filter(|path| Folder::is_ours(path))
            .map(|path| (path.clone(), Place::Whole))
            .collect();
    }
    let here = env::current_dir().unwrap_or_default();
    let mut folders: Vec<(PathBuf, Place)> = Vec::new();
    for path in paths.iter().filter_map(|path| fs::canonicalize(path).ok()) {
        let Some((root, place)) = Folder::around(&path) else { continue };
        let root = root.strip_prefix(&here).ok().filter(|near| *near != Path::new("")).unwrap_or(root);
        if !folders.iter().any(|(known, part)| known == root && *part == place) {
            folders.push((root.into(), place));
        }
    }
    folders.sort_by_key(|(_, place)| *place == Place::Corpus);
    folders
}

fn recall(root: &Path, place: &Place, purpose: Purpose, events: &mut Events) -> Result<Run> {
    let folder = match purpose {
        Purpose::Resume => Folder::open_to_resume(root)?,
        _ => Folder::open(root)?,
    };
    let stored = folder.run().unwrap_or_else(|error| {
        events(Event::Note(&format!("{error:#}; going by what the findings say instead")));
        None
    });
    let mut run = stored.map_or_else(|| folder.infer_run(), Ok)?;
    if let Place::Finding(finding) = place {
        finding.invocation.iter().for_each(|invocation| run.follow(invocation.clone()));
        if let (Purpose::Reproduce, Some(Witness::StockAlone(sanitizer))) =
            (purpose, finding.bug.confirmed_by)
        {
            run.sanitizers = Some(sanitizer.name().into());
        }
    }
    if let Purpose::Reproduce = purpose {
        (run.metadata, run.reset, run.timeout_ms) = (None, None, None);
        run.sanitizers.take_if(|list| list == "none");
    }
    Ok(run)
}

fn difference(program: &Captured, stored: &Identity, events: &mut Events) -> Result<Option<String>> {
    if stored.build == program.id().to_string() || *stored == Identity::default() {
        return Ok(None);
    }
    let identity = identify(program, &Wanted::Named(Vec::new()), Some(stored), events);
    Ok(stored.difference(&identity.context("cannot compare the program with the output folder's")?))
}

fn refusal(program: &Captured, root: &Path, stored: &Identity, why: &str, purpose: Purpose) -> String {
    let instead = match purpose {
        Purpose::Resume => {
            format!("Choose a new folder with --out; --seeds {} starts it from these inputs", quoted(root))
        }
        _ => format!("To run only the corpus, name {}", quoted(&root.join("corpus"))),
    };
    format!(
        "{} belongs to {}, and {} is another program: {why}.\n{instead}. If it is the same program, add --same-program.",
        root.display(),
        stored.name,
        program.name(),
    )
}
