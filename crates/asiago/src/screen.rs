//! Shows a campaign's events as lines.

use std::io::{self, IsTerminal};
use std::time::Instant;

use anyhow::Result;
use asiago_campaign::Event;
use asiago_store::{Finding, Status};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::{out, tell};
use crate::units::{clock, count, number};

/// Status lines come after 2, 4, 8... seconds, and then at this interval.
const LONGEST_SILENCE_S: f64 = 30.0;
/// How many frames are shown with a finding.
const FRAMES: usize = 3;

#[derive(Default)]
pub struct Screen {
    bar: Option<ProgressBar>,
    /// When deriving was last told of in a plain line.
    told_of_deriving: Option<Instant>,
    started_s: f64,
    /// Campaign time and runs at the last status line.
    last: (f64, u64),
}

impl Screen {
    pub fn show(&mut self, event: Event) {
        if !matches!(event, Event::Deriving(_)) {
            self.bar = None;
        }
        match event {
            Event::Compiling => tell("compiling"),
            Event::Deriving(progress) => self.deriving(progress.done as u64, progress.total as u64),
            Event::Note(text) => format!("note: {text}").lines().for_each(tell),
            Event::Started { status, seeds } => self.started(status, seeds),
            Event::Status(status) => self.status(status),
            // It is on disk, so a failure to print it must not end the campaign.
            Event::Finding(finding) => drop(print_finding(finding)),
        }
    }

    fn deriving(&mut self, done: u64, total: u64) {
        if io::stderr().is_terminal() {
            let style = || {
                let style =
                    ProgressStyle::with_template("deriving variants [{bar:30}] {pos}/{len} {elapsed}");
                style.expect("the template is valid").progress_chars("=> ")
            };
            self.bar.get_or_insert_with(|| ProgressBar::new(total).with_style(style())).set_position(done);
        } else if self.told_of_deriving.is_none_or(|told| told.elapsed().as_secs() >= 5) {
            tell(&format!("deriving variants: {done}/{total}"));
            self.told_of_deriving = Some(Instant::now());
        }
    }

    fn started(&mut self, status: &Status, seeds: usize) {
        (self.started_s, self.last) = (status.elapsed_s, (status.elapsed_s, status.execs));
        tell(&format!(
            "fuzzing {}: {}, {}, {}, --seed {}",
            status.program,
            count(status.edges_total, "edge"),
            count(status.targets_total, "target"),
            count(seeds, "seed"),
            status.seed,
        ));
        tell(&format!(
            "sanitizers {}; metadata {}; reset {}",
            sanitizers(status),
            status.metadata,
            status.reset
        ));
        if status.starts > 1 {
            let (corpus, findings) = (count(status.corpus, "input"), count(status.findings, "finding"));
            tell(&format!("resuming after {} with {corpus} and {findings}", clock(status.elapsed_s)));
        }
    }

    fn status(&mut self, status: &Status) {
        let (last_s, last_execs) = self.last;
        let silence_s = status.elapsed_s - last_s;
        if silence_s < (last_s - self.started_s).clamp(2.0, LONGEST_SILENCE_S) - 0.5 {
            return;
        }
        self.last = (status.elapsed_s, status.execs);
        tell(&format!(
            "{:>6}  runs {} ({}/s)  corpus {}  edges {}  targets {}  findings {}",
            clock(status.elapsed_s),
            number(status.execs),
            number(((status.execs - last_execs) as f64 / silence_s) as u64),
            status.corpus,
            status.edges_covered,
            status.targets_reached,
            status.findings_confirmed,
        ));
    }
}

pub fn sanitizers(status: &Status) -> String {
    if status.sanitizers.is_empty() { "none".into() } else { status.sanitizers.join(",") }
}

pub fn print_finding(finding: &Finding) -> Result<()> {
    let bug = &finding.bug;
    let mark = if finding.confirmed { "finding" } else { "unconfirmed finding" };
    let place = bug.frames.first().map(|top| format!(" in {top}")).unwrap_or_default();
    out(&format!("{mark} {}: {}{place}", bug.id, bug.kind))?;
    if !bug.message.is_empty() {
        out(&format!("    {}", bug.message))?;
    }
    for frame in bug.frames.iter().take(FRAMES).skip(1) {
        out(&format!("    from    {frame}"))?;
    }
    let verdict =
        bug.confirmed_by.map_or("no fresh process showed it again".into(), |by| format!("confirmed by {by}"));
    out(&format!("    found   after {}, {verdict}", clock(finding.found_at_s)))?;
    out(&format!("    input   {}", finding.input.display()))?;
    out(&format!("    report  {}", finding.report.display()))
}
