//! Running files.

use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result};
use asiago_campaign::{Examiner, reproduce};
use asiago_variant::Entry;

use super::{Call, failure, read, tell_notes};
use crate::terminal::tell;

/// How often one process of the stock variant runs an input at most. Each time is one of its arguments.
const MOST_REPEATS: u64 = 1000;

pub fn run(call: &Call) -> Result<u8> {
    let (flags, runs) = (&call.flags, call.flags.positive("runs").unwrap_or(1));
    let mut examiner = Examiner::start(call.program, &call.run, &mut tell_notes)?;
    tell(&format!("{}: Running {} inputs {runs} time(s) each.", call.program.name(), flags.inputs.len()));
    for path in &flags.inputs {
        tell(&format!("Running: {}", path.display()));
        let started = Instant::now();
        if let Some(report) = examiner.examine(&read(path)?)? {
            return Ok(failure::print(&report.bug, &report.text, flags));
        }
        if let code @ 1.. = run_stock(call, path, runs.min(MOST_REPEATS))? {
            return Ok(code);
        }
        tell(&format!("Executed {} in {} ms", path.display(), started.elapsed().as_millis()));
    }
    ["***", "*** NOTE: fuzzing was not performed, you have only"].into_iter().for_each(tell);
    ["***       executed the target code on a fixed set of inputs.", "***"].into_iter().for_each(tell);
    Ok(0)
}

/// Shows what the program prints, and what only the stock sanitizer or only a repeat brings out.
fn run_stock(call: &Call, path: &Path, runs: u64) -> Result<u8> {
    let (mut command, _scratch) = reproduce(call.program, &call.run, path, false, &mut |_| {})?;
    let is_harness = call.program.entry() == Entry::Harness;
    if is_harness {
        command.args(vec![std::path::absolute(path)?; runs as usize - 1]);
    }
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
