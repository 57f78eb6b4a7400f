//! The source files, with coverage, checks and findings marked.

use std::collections::{HashMap, HashSet};

use asiago_store::{FileCoverage, LineCoverage, State};

use super::markup::Markup;
use crate::words::{count, share};
use crate::{Campaign, plain_path};

pub struct Sources<'a> {
    campaign: &'a Campaign,
    files: &'a [FileCoverage],
    /// For each file; none if it has no copy.
    lines: Vec<Vec<String>>,
}

impl<'a> Sources<'a> {
    pub fn new(campaign: &'a Campaign) -> Self {
        let files = campaign.coverage.as_ref().map_or(&[][..], |coverage| &coverage.files);
        let read = |file: &FileCoverage| {
            let copy = file.source.as_ref().filter(|_| !file.lines.is_empty());
            let text = copy
                .and_then(|name| campaign.folders.iter().find_map(|folder| folder.source(name)))
                .unwrap_or_default();
            String::from_utf8_lossy(&text).lines().map(String::from).collect()
        };
        Self { campaign, files, lines: files.iter().map(read).collect() }
    }

    pub fn find(&self, path: &str) -> Option<usize> {
        self.files.iter().position(|file| file.path == path).or_else(|| {
            let path = plain_path(path);
            self.files.iter().position(|file| file.path == path)
        })
    }

    pub fn text(&self, file: usize, line: u32) -> Option<&str> {
        Some(self.lines.get(file)?.get((line as usize).checked_sub(1)?)?)
    }

    pub fn place(&self, file: usize, line: u32) -> String {
        format!("{}:{line}", self.files.get(file).map_or("", |file| self.campaign.relative(&file.path)))
    }

    pub fn link(&self, out: &mut Markup, file: usize, line: u32) {
        match self.text(file, line) {
            Some(_) => out.link(&format!("L{file}-{line}"), &self.place(file, line)),
            None => out.text(&self.place(file, line)),
        }
    }

    pub fn all(&self, out: &mut Markup) {
        out.constant(
            "<p class=\"legend\"><span class=\"run\">run</span><span class=\"partly\">a side of a branch or a \
             check is left</span><span class=\"never\">never run</span><span class=\"faulty\">finding</span>\
             <span class=\"faint\">Beside a line: how many of its checks were reached.</span></p>",
        );
        let open = self.campaign.findings.iter().filter(|finding| finding.state == State::Open);
        let faulty: HashSet<_> = open
            .filter_map(|finding| finding.bug.frames.first())
            .filter_map(|top| Some((self.files[self.find(&top.file)?].path.as_str(), top.line)))
            .collect();
        let mut order: Vec<_> =
            self.files.iter().enumerate().filter(|(_, file)| !file.lines.is_empty()).collect();
        order.sort_by_key(|(_, file)| &file.path);
        for (index, file) in order {
            out.nest("details.card file", |out| {
                out.nest("summary", |out| self.summary(out, file));
                self.listing(out, index, &faulty);
            });
        }
    }

    fn summary(&self, out: &mut Markup, file: &FileCoverage) {
        let sum = |value: fn(&LineCoverage) -> u32| {
            file.lines.iter().map(|line| value(line) as usize).sum::<usize>()
        };
        let run = sum(|line| (line.inputs > 0).into());
        out.element("meter", &[("value", &run.to_string()), ("max", &file.lines.len().to_string())], |_| {});
        out.text(self.campaign.relative(&file.path));
        let checks = share(sum(|line| line.targets_reached), sum(|line| line.targets));
        out.leaf("span.aside", &format!("{} lines, {checks} checks", share(run, file.lines.len())));
    }

    fn listing(&self, out: &mut Markup, index: usize, faulty: &HashSet<(&str, u32)>) {
        let file = &self.files[index];
        if self.lines[index].is_empty() {
            return out.leaf("p", "The campaign could not read this file.");
        }
        let covered: HashMap<_, _> = file.lines.iter().map(|line| (line.line, line)).collect();
        out.nest("pre", |out| {
            for (number, text) in (1..).zip(&self.lines[index]) {
                let Some(line) = covered.get(&number) else {
                    out.leaf("div", &format!("{number:>5} {:>5}  {text}", ""));
                    continue;
                };
                let spec = match line.inputs {
                    _ if faulty.contains(&(file.path.as_str(), number)) => "div.faulty",
                    0 => "div.never",
                    _ if line.targets_reached < line.targets
                        || line.branches.iter().flatten().any(|side| *side == 0) =>
                    {
                        "div.partly"
                    }
                    _ => "div.run",
                };
                let checks = if line.targets > 0 {
                    format!("{}/{}", line.targets_reached, line.targets)
                } else {
                    String::new()
                };
                let attributes = [
                    ("id", &*format!("L{index}-{number}")),
                    ("title", &count(line.inputs as usize, "input")),
                ];
                out.element(spec, &attributes, |out| out.text(&format!("{number:>5} {checks:>5}  {text}")));
            }
        });
    }
}
