//! Running files.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result};
use asiago_campaign::{Examiner, reproduce};
use asiago_variant::Entry;

use super::{Call, failure, read, tell_notes};
use crate::terminal::tell;

/// How often each input is run at most. All the copies are held in memory.
const MOST_REPEATS: u64 = 1000;

pub fn run(call: &Call) -> Result<u8> {
    let (flags, runs) = (&call.flags, call.flags.positive("runs").unwrap_or(1));
    let is_harness = call.program.entry() == Entry::Harness;
    let repeats = if is_harness { runs.min(MOST_REPEATS) as usize } else { 1 };
    let mut examiner = Examiner::start(call.program, &call.run, &mut tell_notes)?;
    tell(&format!("{}: Running {} inputs {runs} time(s) each.", call.program.name(), flags.inputs.len()));
    let inputs = flags.inputs.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;

    // A harness meets its inputs in one process, so one may fail for what the others have left behind.
    let in_a_row = repeated(&inputs, repeats);
    let mut late =
        if is_harness && in_a_row.len() > 1 { examiner.examine_in_a_row(&in_a_row)? } else { None };
    for (index, (path, input)) in flags.inputs.iter().zip(&inputs).enumerate() {
        tell(&format!("Running: {}", path.display()));
        let started = Instant::now();
        let report = match late.take_if(|(failing, _)| *failing / repeats == index) {
            Some((_, report)) => Some(report),
            None => examiner.examine(input)?,
        };
        if let Some(report) = report {
            return Ok(failure::print(&report.bug, &report.text, flags));
        }
        let files = match is_harness {
            true if index + 1 < inputs.len() => Vec::new(),
            true => repeated(&flags.inputs, repeats),
            false => vec![path.clone()],
        };
        if !files.is_empty()
            && let code @ 1.. = run_stock(call, &files)?
        {
            return Ok(code);
        }
        tell(&format!("Executed {} in {} ms", path.display(), started.elapsed().as_millis()));
    }
    ["***", "*** NOTE: fuzzing was not performed, you have only"].into_iter().for_each(tell);
    ["***       executed the target code on a fixed set of inputs.", "***"].into_iter().for_each(tell);
    Ok(0)
}

fn repeated<T: Clone>(items: &[T], times: usize) -> Vec<T> {
    items.iter().flat_map(|item| std::iter::repeat_n(item.clone(), times)).collect()
}

/// Shows what the program prints, and what only the stock sanitizer brings out.
fn run_stock(call: &Call, files: &[PathBuf]) -> Result<u8> {
    let (mut command, _scratch) = reproduce(call.program, &call.run, files, false, &mut |_| {})?;
    let is_harness = call.program.entry() == Entry::Harness;
    // Leaks have been looked for, and those of set-up do not count.
    command.env("LSAN_OPTIONS", "detect_leaks=0");
    let mask = call.flags.number("close_fd_mask");
    if mask & 1 != 0 {
        command.stdout(Stdio::null());
    }
    let output = command
        .stderr(if mask & 2 != 0 { Stdio::piped() } else { Stdio::inherit() })
        .spawn()
        .and_then(|child| child.wait_with_output())
        .context("cannot run the stock variant")?;
    // The exit code of a `main` is its own business.
    if output.status.success() || !is_harness {
        return Ok(0);
    }
    String::from_utf8_lossy(&output.stderr).lines().for_each(tell);
    Ok(output.status.code().unwrap_or(call.flags.number("error_exitcode") as i32) as u8)
}
