//! `asiago reproduce`.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use anyhow::{Context, Result};
use asiago_campaign::{Event, open_program, with_plugins};

use super::Exit;
use crate::reuse::{Purpose, prepare};
use crate::screen::Screen;
use crate::terminal::tell;
use crate::triaging::ReproduceArgs;

const LONGEST_LINE: u64 = 1 << 16;

pub fn reproduce(mut args: ReproduceArgs) -> Result<Exit> {
    let input = args.files.pop().context("name a program and an input")?;
    let ((mut command, scratch), _prepared) = {
        let mut screen = Screen::default();
        let mut events = |event: Event| screen.show(event);
        let program = open_program(&args.files, &mut events)?;
        let inputs = std::slice::from_ref(&input);
        let prepared = prepare(&program, args.run(), inputs, Purpose::Reproduce, &mut events)?;
        let command = with_plugins(&program, &mut events, |program, events| {
            asiago_campaign::reproduce(program, &prepared.run, inputs, args.gdb, events)
        })?;
        (command, prepared)
    };
    if args.gdb {
        return Err(command.exec()).context("cannot start gdb; install it");
    }
    // A report quotes the input and the program's names, so it too must pass through `tell`.
    let (output, writer) = std::io::pipe()?;
    let mut child = command
        .stdout(Stdio::from(writer.try_clone()?))
        .stderr(writer)
        .spawn()
        .context("cannot run the stock variant")?;
    drop(command);
    let (mut output, mut line, mut has_report) = (BufReader::new(output), Vec::new(), false);
    while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        let text = String::from_utf8_lossy(&line);
        // A report that itself faults, as on a wild stack pointer, ends before its summary.
        let is_headline = text.starts_with("==") && text.contains("==ERROR: ");
        has_report |= text.contains(": runtime error: ")
            || ((is_headline || text.starts_with("SUMMARY: ")) && text.contains("Sanitizer: "));
        tell(text.trim_end_matches('\n'));
        line.clear();
    }
    let status = child.wait()?;
    for denial in scratch.iter().flat_map(|scratch| scratch.denials()) {
        tell(&format!("note: the sandbox denied the program {denial}"));
    }
    if status.signal().is_some() || has_report {
        return Ok(Exit::Findings);
    }
    tell("the sanitizer reported nothing");
    Ok(Exit::Success)
}
