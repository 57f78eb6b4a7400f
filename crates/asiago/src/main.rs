//! The `asiago` command.

#![forbid(unsafe_code)]

mod bundle;
mod cli;
mod commands;
mod finding;
mod libfuzzer;
mod live;
mod screen;
mod steering;
mod terminal;
mod triaging;
mod units;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::commands::Exit;

fn main() -> ExitCode {
    if let Some(code) = bundle::run_if_bundled() {
        return code;
    }
    let result = match Cli::parse().command {
        Command::Fuzz(args) => commands::fuzz(*args),
        Command::Replay(args) => commands::replay(args),
        Command::Targets(args) => commands::targets(args),
        Command::Status(args) => commands::status(&args),
        Command::Findings(args) => commands::findings(&args),
        Command::Report(args) => commands::report(args),
        Command::Reproduce(args) => commands::reproduce(args),
        Command::Minimize(args) => commands::minimize(args),
        Command::Merge(args) => commands::merge(args),
        Command::Bundle(args) => bundle::write(args),
        Command::Completions { shell } => commands::completions(shell),
    };
    let exit = result.unwrap_or_else(|error| {
        terminal::error(&error);
        Exit::Failure
    });
    ExitCode::from(exit as u8)
}
