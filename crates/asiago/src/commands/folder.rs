//! `asiago status` and `asiago findings`, which only read the output folder.

use anyhow::Result;
use asiago_store::Folder;

use super::Exit;
use crate::cli::FolderArgs;
use crate::screen::{print_finding, sanitizers};
use crate::terminal::{out, out_json, tell};
use crate::units::{clock, count, number};

pub fn status(args: &FolderArgs) -> Result<Exit> {
    let status = Folder::open(&args.out)?.status()?;
    if args.json {
        out_json(&status)?;
        return Ok(Exit::Success);
    }
    let share = |part: usize, whole: usize| format!("{} of {}", number(part as u64), number(whole as u64));
    let choice =
        |value: &str, why: &str| if why.is_empty() { value.into() } else { format!("{value}: {why}") };
    let rate = number((status.execs as f64 / status.elapsed_s.max(0.001)) as u64);
    let mean_length = count((status.input_bytes / status.execs.max(1)) as usize, "byte");
    let unconfirmed = status.findings - status.findings_confirmed;
    for (name, value) in [
        ("program", status.program.clone()),
        ("time", clock(status.elapsed_s)),
        ("runs", format!("{} ({rate}/s, {mean_length} on average)", number(status.execs))),
        ("corpus", count(status.corpus, "input")),
        ("edges", share(status.edges_covered, status.edges_total)),
        ("targets", share(status.targets_reached, status.targets_total)),
        ("findings", format!("{} confirmed, {unconfirmed} unconfirmed", status.findings_confirmed)),
        ("sanitizers", sanitizers(&status)),
        ("metadata", choice(&status.metadata, &status.metadata_why)),
        ("reset", choice(&status.reset, &status.reset_why)),
    ] {
        out(&format!("{name:<12}{value}"))?;
    }
    Ok(Exit::Success)
}

pub fn findings(args: &FolderArgs) -> Result<Exit> {
    // Absolute paths stay good wherever the JSON goes.
    let root = if args.json { std::path::absolute(&args.out)? } else { args.out.clone() };
    let (findings, damaged) = Folder::open(&root)?.findings()?;
    for damage in damaged {
        tell(&format!("note: {} is left out: {}", damage.path.display(), damage.why));
    }
    if args.json {
        out_json(&findings)?;
    } else if findings.is_empty() {
        tell("no findings");
    } else {
        findings.iter().try_for_each(print_finding)?;
    }
    Ok(Exit::Success)
}
