//! Between the command line's settings and those that an output folder stores.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use asiago_campaign::{RunSettings, Wanted, sandbox_flags};
use asiago_exec::Sandbox;
use asiago_store::{Argument, Run, Sanitizer, SanitizerOption, shell_word};
use clap::{Parser, ValueEnum};

use crate::running::{DEFAULT_MEMORY_LIMIT, DEFAULT_SANITIZERS, DEFAULT_TIMEOUT, RunArgs, SandboxArgs};

/// The given settings, with stored ones in the gaps.
pub struct Merged {
    pub args: RunArgs,
    pub options: Vec<SanitizerOption>,
    /// What was filled in and is no default, as it would be typed.
    pub words: Vec<String>,
}

impl Merged {
    /// Takes the wider limits. False if the two differ in what the program does or what is checked.
    pub fn join(&mut self, other: &Self) -> bool {
        let (own, theirs) = (&mut self.args, &other.args);
        own.timeout = own.timeout.max(theirs.timeout);
        own.memory_limit = own.memory_limit.max(theirs.memory_limit);
        (&own.args, &own.sanitizers, &own.sandbox) == (&theirs.args, &theirs.sanitizers, &theirs.sandbox)
            && (&own.extension, own.inject, own.port) == (&theirs.extension, theirs.inject, theirs.port)
            && self.options == other.options
    }
}

/// Stored flags pass the same parser as typed ones.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Stored<T: clap::Args> {
    #[command(flatten)]
    args: T,
}

fn parse<T: clap::Args>(words: &[String]) -> Result<T> {
    Stored::try_parse_from(words).map(|stored| stored.args).map_err(|error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })
}

pub fn merge(given: &RunArgs, stored: &Run, root: &Path) -> Result<Merged> {
    fill(given.clone(), stored).with_context(|| {
        format!("cannot run the program as {} says it was run (--no-reuse does without)", root.display())
    })
}

fn fill(mut args: RunArgs, stored: &Run) -> Result<Merged> {
    // The tree cannot do without the address sanitizer, which the user may now have left out.
    let lacks_address = matches!(&args.sanitizers,
        Some(Wanted::Named(list)) if !list.contains(&Sanitizer::Address));
    let timeout = stored.timeout_ms.map(Duration::from_millis).filter(|&time| time != DEFAULT_TIMEOUT);
    let memory_limit = stored.memory_limit.filter(|&limit| limit != DEFAULT_MEMORY_LIMIT);
    let flags = [
        (
            "sanitizers",
            args.sanitizers.is_none(),
            stored.sanitizers.clone().filter(|it| it != DEFAULT_SANITIZERS),
        ),
        ("timeout", args.timeout.is_none(), timeout.map(|time| format!("{}s", time.as_secs_f64()))),
        ("memory-limit", args.memory_limit.is_none(), memory_limit.map(size)),
        (
            "metadata",
            args.metadata.is_none(),
            stored.metadata.clone().filter(|it| it != "tree" || !lacks_address),
        ),
        ("reset", args.reset.is_none(), stored.reset.clone()),
        ("inject", args.inject.is_none(), stored.injects.then(|| "malloc".into())),
        ("extension", args.extension.is_none(), stored.extension.clone()),
    ];
    let gaps = flags.into_iter().filter(|(_, is_gap, _)| *is_gap);
    let mut words: Vec<_> =
        gaps.filter_map(|(flag, _, value)| Some(format!("--{flag}={}", value?))).collect();
    let filled: RunArgs = parse(&words)?;
    args.sanitizers = args.sanitizers.or(filled.sanitizers);
    args.timeout = args.timeout.or(filled.timeout);
    args.memory_limit = args.memory_limit.or(filled.memory_limit);
    args.metadata = args.metadata.or(filled.metadata);
    args.reset = args.reset.or(filled.reset);
    args.inject = args.inject.or(filled.inject);
    args.extension = args.extension.or(filled.extension);

    // The port is stored among the sandbox's flags, and holds whichever of those are given.
    let confined: RunArgs = parse(&stored.sandbox)?;
    words.extend(confined.port.filter(|_| args.port.is_none()).map(|port| format!("--port={port}")));
    args.port = args.port.or(confined.port);
    if args.sandbox == SandboxArgs::default() {
        args.sandbox = confined.sandbox;
        let sandbox = &mut args.sandbox;
        sandbox.allow_write = sandbox.allow_write.iter().filter_map(|path| find(path, stored)).collect();
        sandbox.work_dir = sandbox.work_dir.take().map(|path| find(&path, stored).unwrap_or(path));
        words.extend(sandbox_flags(&Sandbox::from(sandbox.clone())));
    }
    if !args.has_args() && !stored.args.is_empty() {
        let is_elsewhere = args.sandbox.work_dir.is_some();
        let argument =
            |arg: &Argument| if is_elsewhere { Ok(arg.clone().into()) } else { relocated(arg, stored) };
        args.args = stored.args.iter().map(argument).collect::<Result<_>>()?;
        words.push("--".into());
        words.extend(args.args.iter().map(|arg| arg.to_string_lossy().into()));
    }
    let mut options = stored.options.clone();
    for option in options.iter_mut().filter(|option| option.contents.is_some()) {
        if let Some(path) =
            find(option.value.as_ref(), stored).and_then(|path| std::path::absolute(path).ok())
        {
            option.value = path.to_string_lossy().into();
        }
    }
    Ok(Merged { args, options, words: words.iter().map(|word| shell_word(word)).collect() })
}

/// Where a path of the campaign leads now, after a change of the current folder or a move of the project.
fn find(path: &Path, stored: &Run) -> Option<PathBuf> {
    let then = Path::new(&stored.directory);
    let moved =
        path.strip_prefix(then).ok().filter(|_| then.is_absolute()).map(|rest| Path::new(".").join(rest));
    [path.to_owned(), then.join(path)].into_iter().chain(moved).find(|path| path.exists())
}

/// A program that misses a file that it had may end before it reads its input, and so seem to be fixed.
fn relocated(argument: &Argument, stored: &Run) -> Result<OsString> {
    let Argument::Text(text) = argument else { return Ok(argument.clone().into()) };
    let Some(file) = paths_in(text).find(|path| stored.files.iter().any(|file| file == path)) else {
        return Ok(text.into());
    };
    let now = find(file.as_ref(), stored).with_context(|| {
        format!("its arguments name {file}, which is not there; give the arguments again after --")
    })?;
    let mut argument = OsString::from(&text[..text.len() - file.len()]);
    argument.push(now);
    Ok(argument)
}

/// All of an argument, or the value of an option.
fn paths_in(argument: &str) -> impl Iterator<Item = &str> {
    [argument].into_iter().chain(argument.split_once('=').map(|(_, value)| value))
}

pub fn record(args: &RunArgs, run: &RunSettings) -> Run {
    // A bare word that is also a folder's name is more likely a subcommand.
    let is_file = |path: &&str| Path::new(path).is_file() || (path.contains('/') && Path::new(path).exists());
    let paths = run.args.iter().filter_map(|arg| arg.to_str()).flat_map(paths_in);
    Run {
        args: run.args.iter().cloned().map(Into::into).collect(),
        files: paths.filter(is_file).map(Into::into).collect(),
        sanitizers: args.sanitizers.as_ref().map(|wanted| match wanted {
            Wanted::Default => DEFAULT_SANITIZERS.into(),
            Wanted::All => "all".into(),
            Wanted::Named(list) if list.is_empty() => "none".into(),
            Wanted::Named(list) => list.iter().map(|one| one.name()).collect::<Vec<_>>().join(","),
        }),
        metadata: args.metadata.and_then(name_unless_auto),
        reset: args.reset.and_then(name_unless_auto),
        injects: run.injects,
        timeout_ms: args.timeout.map(|time| time.as_millis() as u64),
        memory_limit: args.memory_limit,
        extension: run.sandbox.input_extension.clone(),
        sandbox: sandbox_flags(&run.sandbox),
        ..Run::default()
    }
}

fn name_unless_auto(value: impl ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().to_owned()).filter(|name| name != "auto")
}

fn size(bytes: u64) -> String {
    if bytes.is_multiple_of(1 << 20) { format!("{}M", bytes >> 20) } else { bytes.to_string() }
}
