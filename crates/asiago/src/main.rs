//! The `asiago` command.

#![forbid(unsafe_code)]

mod bundle;
mod cli;
mod commands;
mod finding;
mod libfuzzer;
mod live;
mod project;
mod reuse;
mod running;
mod scaling;
mod screen;
mod steering;
mod terminal;
mod triaging;
mod units;

use std::process::ExitCode;

use anyhow::Result;
use asiago_exec::Keeper;
use clap::Parser;

use crate::cli::{Cli, Command};
use crate::terminal::Exit;

fn main() -> ExitCode {
    if let Some(code) = bundle::run_if_bundled() {
        return code;
    }
    asiago_variant::tools::link_cxx_compiler();
    let exit = run(Cli::parse().command).unwrap_or_else(|error| {
        terminal::error(&error);
        Exit::Failure
    });
    ExitCode::from(exit as u8)
}

fn run(command: Command) -> Result<Exit> {
    let starts_processes = match &command {
        Command::Status(_) | Command::Findings(_) | Command::Report(_) | Command::Completions { .. } => false,
        // It becomes gdb.
        Command::Reproduce(args) => !args.gdb,
        _ => true,
    };
    let _keeper = starts_processes.then(Keeper::start).transpose()?;
    match command {
        Command::Fuzz(args) => commands::fuzz(*args),
        Command::Replay(args) => commands::replay(args),
        Command::Targets(args) => commands::targets(args),
        Command::Status(args) => match args.fleet.read()? {
            Some(fleet) => commands::fleet_status(&fleet, args.folder.json),
            None => commands::status(&args.folder),
        },
        Command::Findings(args) => commands::findings(&args),
        Command::Report(args) => commands::report(args),
        Command::Reproduce(args) => commands::reproduce(args),
        Command::Minimize(args) => commands::minimize(args),
        Command::Merge(args) => commands::merge(args),
        Command::Bundle(args) => bundle::write(args),
        Command::Completions { shell } => commands::completions(shell),
    }
}
