//! A finding as lines of text.

use std::path::Path;
use std::{env, fs};

use anyhow::Result;
use asiago_report::words::{count, facts, way};
use asiago_store::{Analysis, Finding, Frame, Kind};

use crate::terminal::out;

/// How many frames are shown in a list.
const FRAMES: usize = 3;
const DUMP_WIDTH: usize = 16;
const DUMP_ROWS: usize = 16;

pub fn headline(id: &str, kind: &Kind, top: Option<&Frame>) -> String {
    format!("finding {id}: {kind}{}", top.map(|top| format!(" in {}", shown(top))).unwrap_or_default())
}

/// A file under the current folder is named from there.
fn shown(frame: &Frame) -> String {
    let here = env::current_dir().ok().filter(|here| here.parent().is_some());
    let file = here.and_then(|here| Path::new(&frame.file).strip_prefix(here).ok()?.to_str());
    Frame { file: file.unwrap_or(&frame.file).into(), ..frame.clone() }.to_string()
}

fn field(label: &str, text: &str) -> Result<()> {
    out(&format!("    {label:<8}{text}"))
}

fn print_head(finding: &Finding) -> Result<()> {
    let bug = &finding.bug;
    let label = if finding.label() == "open" { String::new() } else { format!("{} ", finding.label()) };
    out(&(label + &headline(&bug.id, &bug.kind, bug.frames.first())))?;
    let message = if bug.message.is_empty() { String::new() } else { format!(": {}", bug.message) };
    out(&format!("    {} severity{message}", finding.severity))
}

fn print_facts(finding: &Finding) -> Result<()> {
    facts(finding).iter().try_for_each(|(label, fact)| field(label, fact))?;
    if let Some(first) = finding.earlier.first() {
        field("earlier", &first.with_file_name("*").to_string_lossy())?;
    }
    field("input", &finding.input.to_string_lossy())?;
    field("report", &finding.report.to_string_lossy())
}

pub fn print_briefly(finding: &Finding) -> Result<()> {
    print_head(finding)?;
    for line in finding.bug.source.iter().filter(|line| line.faulty) {
        field("line", line.text.trim())?;
    }
    for frame in finding.bug.frames.iter().take(FRAMES).skip(1) {
        field("from", &shown(frame))?;
    }
    print_facts(finding)
}

/// Findings with one likely cause. The first stands for all, and the others get a line each.
pub fn print_group(group: &[&Finding]) -> Result<()> {
    print_briefly(group[0])?;
    if group.len() > 1 {
        let (others, object) = (count(group.len() - 1, "more finding"), &group[0].bug.object);
        field("cause", &format!("{others} at {object}, and one fix may mend them all:"))?;
    }
    group[1..]
        .iter()
        .try_for_each(|other| field("", &headline(&other.bug.id, &other.bug.kind, other.bug.frames.first())))
}

pub fn print_in_full(finding: &Finding) -> Result<()> {
    let bug = &finding.bug;
    print_head(finding)?;
    print_facts(finding)?;
    finding.original.iter().try_for_each(|path| field("first", &path.to_string_lossy()))?;

    let source = bug
        .source
        .iter()
        .map(|line| format!("{} {:>5}  {}", if line.faulty { '>' } else { ' ' }, line.line, line.text));
    paragraph("Source", source.collect())?;
    for (title, frames) in bug.stacks() {
        paragraph(title, frames.iter().map(shown).collect())?;
    }
    let ways = finding.ways.iter().flat_map(|one| [way(one), format!("    {}", one.input.display())]);
    paragraph("Ways to it", ways.collect())?;
    let analysis = finding.analysis.clone().unwrap_or_default();
    let is_marked = !(analysis.driving.is_empty() && analysis.needed.is_empty());
    let title = if is_marked {
        "Input (^^ drives the faulty operation, -- is needed to show the bug)"
    } else {
        "Input"
    };
    paragraph(title, dump(&fs::read(&finding.input).unwrap_or_default(), &analysis))?;
    paragraph("Reproduce", Vec::from_iter(finding.reproduce.clone()))?;
    paragraph("Under gdb", Vec::from_iter(finding.debug.clone()))
}

fn paragraph(title: &str, lines: Vec<String>) -> Result<()> {
    if !lines.is_empty() {
        out("")?;
        out(title)?;
    }
    lines.iter().try_for_each(|line| out(&format!("    {line}")))
}

fn dump(input: &[u8], analysis: &Analysis) -> Vec<String> {
    let mark = |offset: usize| match () {
        () if analysis.driving.contains(offset) => "^^ ",
        () if analysis.needed.contains(offset) => "-- ",
        () => "   ",
    };
    let mut lines = Vec::new();
    for (start, row) in (0..).step_by(DUMP_WIDTH).zip(input.chunks(DUMP_WIDTH)).take(DUMP_ROWS) {
        let hex: String = row.iter().map(|byte| format!("{byte:02x} ")).collect();
        let text: String =
            row.iter().map(|&byte| if byte.is_ascii_graphic() { byte.into() } else { '.' }).collect();
        lines.push(format!("{start:>4}  {hex:<0$} {text}", 3 * input.len().min(DUMP_WIDTH)));
        let marks: String = (start..start + row.len()).map(mark).collect();
        lines.extend((!marks.trim().is_empty()).then(|| format!("      {}", marks.trim_end())));
    }
    let more = input.len().saturating_sub(DUMP_WIDTH * DUMP_ROWS);
    lines.extend((more > 0).then(|| format!("and {more} more bytes")));
    lines
}
