//! Symbolizes an error into a report.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use asiago_store::{Bug, Frame, Kind, Witness};

use crate::frames::{self, base_name};
use crate::log::{self, Address};
use crate::observe::{Observation, last_lines};
use crate::symbolize::Symbol;
use crate::{Doubt, Report, Triage, details, group, race};

impl Triage {
    /// The report on a suspect that no fresh process has shown.
    pub fn unconfirmed(&mut self, mut bug: Bug, doubt: Option<&Doubt>) -> Report {
        self.complete(&mut bug);
        let explanation = match doubt {
            Some(doubt) => format!("Unconfirmed: {doubt}."),
            None => {
                "Unconfirmed: no fresh process showed this again. It may depend on timing or on the layout \
                     of memory, or it may be a false alarm."
                    .into()
            }
        };
        plain_report(bug, &explanation)
    }

    /// The report on a bug for which asiago's runtime is the only witness.
    pub fn vouch(&mut self, mut bug: Bug, explanation: &str) -> Report {
        self.complete(&mut bug);
        plain_report(Bug { confirmed_by: Some(Witness::Asiago), ..bug }, explanation)
    }

    /// Adds what takes the program's source.
    pub(crate) fn complete(&mut self, bug: &mut Bug) {
        let culprit = group::culprit(&bug.kind, &bug.frames);
        bug.source = culprit.map(|frame| self.sources.quote(frame)).unwrap_or_default();
        bug.way = group::way(bug, &mut self.sources);
    }

    pub(crate) fn report(
        &mut self,
        error: &log::Error,
        run: &Observation,
        witness: Witness,
    ) -> Result<Report> {
        let mut frames = self.frames(&error.stack, &run.executable);
        if let Some((file, line)) = &error.source {
            match frames.first_mut() {
                Some(top) if base_name(&top.file) == base_name(file) => top.line = *line,
                Some(_) => {}
                None => frames.push(Frame { function: String::new(), file: file.clone(), line: *line }),
            }
        }
        let mut bug = match &error.kind {
            Kind::DataRace => self.race(race::accesses_in(&error.text), &run.executable),
            kind => Bug {
                message: error.message.clone(),
                ..group::bug(error.sanitizer, kind, frames, &mut self.sources)
            },
        };
        bug.confirmed_by = Some(witness);
        bug.failed_allocation = self.frames(&run.failed_allocation, &run.executable);
        bug.failed_allocation.truncate(group::FRAMES);
        if witness == Witness::Asiago {
            return Ok(plain_report(
                bug,
                "No stock sanitizer reported this; asiago's runtime did, in a fresh process.",
            ));
        }
        for (stack, headings) in [(&mut bug.allocated, details::ALLOCATED), (&mut bug.freed, details::FREED)]
        {
            *stack = self.frames(&details::stack_under(&error.text, headings), &run.executable);
            stack.truncate(group::FRAMES);
        }
        let holder = self.frames(&details::stack_under(&error.text, details::HOLDER), &run.executable);
        bug.object = details::object(&bug, &error.text, holder.last()).unwrap_or_default();
        let mut text = self.symbolize_text(&error.text, &run.executable)?;
        if !bug.failed_allocation.is_empty() {
            write!(text, "\n{}:\n", asiago_abi::INJECTION_HEADING)?;
            bug.failed_allocation.iter().try_for_each(|frame| writeln!(text, "    in {frame}"))?;
        }
        let last_lines = last_lines(&run.stderr);
        if !last_lines.is_empty() {
            write!(text, "\nThe program's last output:\n    {}\n", last_lines.join("\n    "))?;
        }
        if error.kind == Kind::Abort {
            let is_cause =
                |line: &&String| line.contains("Assertion `") || line.starts_with("terminate called");
            let cause = last_lines.iter().rfind(is_cause).map_or("", String::as_str);
            bug.message = cause[cause.find("Assertion `").unwrap_or(0)..].into();
        }
        Ok(Report { bug, text })
    }

    pub(crate) fn frames(&mut self, stack: &[Address], executable: &Path) -> Vec<Frame> {
        frames::of_program(&Vec::from_iter(
            stack.iter().flat_map(|address| self.symbols(address, executable)),
        ))
    }

    fn symbols(&mut self, address: &Address, executable: &Path) -> Vec<Symbol> {
        self.symbolizer.symbols(address.module.as_deref().map_or(executable, Path::new), address.offset)
    }

    /// The text as the sanitizer would have printed it with a symbolizer.
    fn symbolize_text(&mut self, raw: &str, executable: &Path) -> Result<String> {
        let mut text = String::new();
        let mut number = 0;
        let mut top = None;
        for line in raw.lines() {
            let Some(address) = log::frame(line) else {
                number = 0;
                match (&top, line.split_once(" (").filter(|_| line.starts_with("SUMMARY: "))) {
                    (Some(top), Some((summary, _))) => writeln!(text, "{summary} {top}")?,
                    _ => writeln!(text, "{line}")?,
                }
                continue;
            };
            for symbol in self.symbols(&address, executable) {
                if symbol.function_name.starts_with("asiago_runtime::") {
                    continue;
                }
                let place = place(&symbol, &address, executable);
                match symbol.function_name.as_str() {
                    "" => writeln!(text, "    #{number} {:#x} {place}", address.offset)?,
                    name => writeln!(text, "    #{number} {:#x} in {name} {place}", address.offset)?,
                }
                number += 1;
                if top.is_none() && !frames::of_program(std::slice::from_ref(&symbol)).is_empty() {
                    top = Some(format!("{place} in {}", symbol.function_name));
                }
            }
        }
        Ok(text)
    }
}

/// A report in the stock sanitizers' shape for a bug that none of them described.
pub(crate) fn plain_report(bug: Bug, explanation: &str) -> Report {
    let mut lines = vec![format!("==asiago== ERROR: {}: {}", bug.sanitizer, bug.kind)];
    lines.extend((!bug.message.is_empty()).then(|| bug.message.clone()));
    let frame = |(number, frame): (usize, &Frame)| {
        format!("    #{number} in {} {}:{}", frame.function, frame.file, frame.line)
    };
    lines.extend(bug.frames.iter().enumerate().map(frame));
    lines.extend((!bug.other_access.is_empty()).then(|| "The other access:".into()));
    lines.extend(bug.other_access.iter().enumerate().map(frame));
    Report { bug, text: format!("{}\n\n{explanation}\n", lines.join("\n")) }
}

fn place(symbol: &Symbol, address: &Address, executable: &Path) -> String {
    // The variant's name in the cache means nothing to a reader.
    let library =
        address.module.as_deref().filter(|module| Path::new(module).file_name() != executable.file_name());
    match (symbol.line, symbol.column) {
        (0, _) if symbol.file_name.contains('/') => symbol.file_name.clone(),
        (0, _) => format!("({}+{:#x})", library.map_or("program", base_name), address.offset),
        (line, 0) => format!("{}:{line}", symbol.file_name),
        (line, column) => format!("{}:{line}:{column}", symbol.file_name),
    }
}
