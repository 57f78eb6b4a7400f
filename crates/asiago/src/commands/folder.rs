//! `asiago status` and `asiago findings`, which only read the output folder.

use anyhow::{Result, bail};
use asiago_store::{Finding, Folder, by_cause};

use super::Exit;
use crate::finding::{print_group, print_in_full};
use crate::live::sanitizers;
use crate::project::{self, ProjectFolder};
use crate::terminal::{out, out_json, quoted, tell};
use crate::triaging::{FindingsArgs, FolderArgs};
use crate::units::{clock, count, number, share};

pub fn status(args: &FolderArgs) -> Result<Exit> {
    if ProjectFolder::is_one(&args.out) {
        return project::status(&args.out, args.json);
    }
    let status = Folder::open(&args.out)?.status()?;
    if args.json {
        out_json(&status)?;
        return Ok(Exit::Success);
    }
    let choice =
        |value: &str, why: &str| if why.is_empty() { value.into() } else { format!("{value}: {why}") };
    let rate = number((status.execs as f64 / status.elapsed_s.max(0.001)) as u64);
    let mean_length = count((status.input_bytes / status.execs.max(1)) as usize, "byte");
    let unconfirmed = status.findings - status.findings_confirmed;
    let checking = match &status.sanitize_lazy[..] {
        [] => "always".into(),
        lazy => format!("lazy for {}", lazy.join(", ")),
    };
    for (name, value) in [
        ("program", status.program.clone()),
        ("time", clock(status.elapsed_s)),
        ("workers", status.workers.max(1).to_string()),
        ("runs", format!("{} ({rate}/s, {mean_length} on average)", number(status.execs))),
        ("corpus", count(status.corpus, "input")),
        ("edges", share(status.edges_covered, status.edges_total)),
        ("targets", share(status.targets_reached, status.targets_total)),
        (
            "findings",
            format!(
                "{} confirmed ({} fixed), {unconfirmed} unconfirmed",
                status.findings_confirmed, status.findings_fixed
            ),
        ),
        ("sanitizers", sanitizers(&status)),
        ("checking", choice(&checking, &status.sanitize_why)),
        ("metadata", choice(&status.metadata, &status.metadata_why)),
        ("reset", choice(&status.reset, &status.reset_why)),
    ]
    .into_iter()
    .chain(status.denied.iter().map(|denied| ("denied", denied.to_string())))
    .chain(status.advice.iter().map(|advice| ("advice", advice.clone())))
    {
        out(&format!("{name:<12}{value}"))?;
    }
    Ok(Exit::Success)
}

pub fn findings(FindingsArgs { folder: args, id }: &FindingsArgs) -> Result<Exit> {
    // Absolute paths stay good wherever the JSON goes.
    // But JSON cannot hold one that is not UTF-8.
    let absolute = Some(std::path::absolute(&args.out)?).filter(|path| args.json && path.to_str().is_some());
    let root = absolute.unwrap_or(args.out.clone());
    let (findings, damaged) = match ProjectFolder::is_one(&root) {
        true => {
            let folder = ProjectFolder::open(&root)?;
            folder.failures().for_each(|failure| tell(&format!("note: {failure}")));
            folder.findings()?
        }
        false => Folder::open(&root)?.findings()?,
    };
    for damage in damaged {
        tell(&format!("note: {} is left out: {}", damage.path.display(), damage.why));
    }
    if let Some(id) = id {
        let finding = named(&findings, id, args)?;
        if args.json { out_json(finding)? } else { print_in_full(finding)? }
    } else if args.json {
        out_json(&findings)?;
    } else if findings.is_empty() {
        tell("no findings");
    } else {
        by_cause(&findings).iter().try_for_each(|group| print_group(group))?;
        tell(&format!("next: asiago findings {} {}", quoted(&args.out), findings[0].bug.id));
    }
    Ok(Exit::Success)
}

fn named<'a>(findings: &'a [Finding], start: &str, args: &FolderArgs) -> Result<&'a Finding> {
    let own = findings.iter().find(|finding| finding.bug.id == start);
    let fitting: Vec<_> =
        findings.iter().filter(|finding| finding.ids().any(|id| id.starts_with(start))).collect();
    match (own, &fitting[..]) {
        (Some(finding), _) | (None, &[finding]) => Ok(finding),
        (None, []) => {
            bail!("there is no finding {start}; `asiago findings {}` lists them", quoted(&args.out))
        }
        (None, _) => bail!("{} findings start with {start:?}; give more of the id", fitting.len()),
    }
}
