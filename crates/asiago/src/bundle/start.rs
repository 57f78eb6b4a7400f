//! What a bundle's executable does in place of `asiago`'s commands.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use asiago_campaign::{RunSettings, SanitizerOptions, Wanted, run_alone, serve_afl};
use asiago_exec::{Keeper, Metadata, afl};
use asiago_store::Sanitizer;
use asiago_variant::Bundle;

use super::manifest::Manifest;
use crate::libfuzzer;
use crate::running::DEFAULT_MEMORY_LIMIT;
use crate::terminal::tell;

/// The time-out, where there is to be none of ours.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// `None` if this executable is plain `asiago`.
pub fn run_if_bundled() -> Option<ExitCode> {
    let code = run(Manifest::own()?).unwrap_or_else(|error| {
        format!("ERROR: {error:#}").lines().for_each(tell);
        1
    });
    Some(code.into())
}

fn run(manifest: Manifest) -> Result<u8> {
    let own = env::current_exe().context("cannot find the bundle's folder")?;
    let bundle = Bundle { folder: own.parent().unwrap_or(&own).into(), name: manifest.name };
    find_libraries(&own, &bundle.libraries())?;
    let program = bundle.open()?;
    let mut run = RunSettings {
        args: manifest.args.into_iter().map(Into::into).collect(),
        sanitizers: Wanted::Named(
            manifest.sanitizers.iter().filter_map(|name| Sanitizer::parse(name)).collect(),
        ),
        // It is the only metadata that the bundle has a variant for.
        metadata: Some(Metadata::MinShadow),
        reset: None,
        injects: false,
        timeout: FOREVER,
        memory_limit: DEFAULT_MEMORY_LIMIT,
        sandbox: super::no_sandbox(),
    };
    let _options = SanitizerOptions::install(&program, &run, &[], &mut libfuzzer::tell_notes)?;
    let words: Vec<_> = env::args_os().skip(1).collect();
    if afl::is_waiting() {
        run.args = words;
        serve_afl(&program, &run).map(|()| 0)
    } else if manifest.only_for_afl {
        run.args = words;
        Err(run_alone(&program, &run)?.exec()).context("cannot run the program")
    } else {
        let _keeper = Keeper::start()?;
        libfuzzer::run(&program, run, words)
    }
}

/// Starts this executable again if that is what it takes for every variant to inherit the folder.
fn find_libraries(own: &Path, folder: &Path) -> Result<()> {
    let others: Vec<_> = env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect();
    if !folder.is_dir() || others.iter().any(|other| other == folder) {
        return Ok(());
    }
    let path = env::join_paths([folder.to_owned()].into_iter().chain(others))
        .context("the path of a bundle with shared libraries cannot hold a colon")?;
    Err(Command::new(own).args(env::args_os().skip(1)).env("LD_LIBRARY_PATH", path).exec())
        .with_context(|| format!("cannot run {}", own.display()))
}
