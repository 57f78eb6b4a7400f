//! The figures of a project's programs, side by side.

use std::path::Path;

use anyhow::Result;
use asiago_report::lines_run;
use asiago_store::Status;
use serde::Serialize;

use super::folder::ProjectFolder;
use crate::terminal::{Exit, out, out_json};
use crate::units::{clock, count, number, share};

pub fn rows(programs: &[Status]) -> Vec<String> {
    let cells = |status: &Status| {
        [
            status.program.clone(),
            clock(status.elapsed_s),
            number(status.execs),
            number(status.corpus as u64),
            share(status.edges_covered, status.edges_total),
            number((status.findings_confirmed - status.findings_fixed) as u64),
        ]
    };
    let head = ["program", "time", "runs", "corpus", "edges", "findings"].map(String::from);
    let rows: Vec<_> = [head].into_iter().chain(programs.iter().map(cells)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = [0, 1, 2, 3, 4, 5].map(width);
    let line = |row: &[String; 6]| {
        let figures = row.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:<1$}", row[0], widths[0]) + &figures.collect::<String>()
    };
    rows.iter().map(line).collect()
}

#[derive(Serialize)]
struct ProjectStatus {
    #[serde(flatten)]
    total: Status,
    lines_covered: usize,
    lines_total: usize,
    programs: Vec<Status>,
    errors: Vec<String>,
}

/// `asiago status`.
pub fn status(root: &Path, json: bool) -> Result<Exit> {
    let folder = ProjectFolder::open(root)?;
    let programs = folder.statuses()?;
    let total = folder.total(&programs, &folder.findings()?.0);
    let (lines_covered, lines_total) = folder.coverage()?.as_ref().map(lines_run).unwrap_or_default();
    let errors: Vec<_> = folder.failures().collect();
    if json {
        out_json(&ProjectStatus { total, lines_covered, lines_total, programs, errors })?;
        return Ok(Exit::Success);
    }
    let (confirmed, fixed) = (total.findings_confirmed, total.findings_fixed);
    let figures = [
        ("project", total.program),
        ("time", clock(total.elapsed_s)),
        ("runs", number(total.execs)),
        ("corpus", count(total.corpus, "input")),
        ("lines", share(lines_covered, lines_total)),
        (
            "findings",
            format!("{confirmed} confirmed ({fixed} fixed), {} unconfirmed", total.findings - confirmed),
        ),
    ];
    let advice = total.advice.into_iter().map(|advice| ("advice", advice));
    for (name, value) in
        figures.into_iter().chain(errors.into_iter().map(|error| ("error", error))).chain(advice)
    {
        out(&format!("{name:<12}{value}"))?;
    }
    out("")?;
    rows(&programs).iter().try_for_each(|row| out(row))?;
    Ok(Exit::Success)
}
