//! The `asiago` command.

#![forbid(unsafe_code)]

mod cli;
mod commands;
mod screen;
mod terminal;
mod units;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::commands::Exit;

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Fuzz(args) => commands::fuzz(*args),
        Command::Replay(args) => commands::replay(args),
        Command::Targets(args) => commands::targets(args),
        Command::Status(args) => commands::status(&args),
        Command::Findings(args) => commands::findings(&args),
    };
    let exit = result.unwrap_or_else(|error| {
        terminal::error(&error);
        Exit::Failure
    });
    ExitCode::from(exit as u8)
}
