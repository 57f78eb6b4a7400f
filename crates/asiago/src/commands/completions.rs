//! `asiago completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::{Shell, generate};

use super::Exit;
use crate::cli::Cli;
use crate::terminal::write_out;

pub fn completions(shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    generate(shell, &mut Cli::command(), "asiago", &mut script);
    write_out(String::from_utf8_lossy(&script).trim_end()).map(|()| Exit::Success)
}
