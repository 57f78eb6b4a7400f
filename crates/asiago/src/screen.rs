//! Shows a campaign's events as lines, and on a terminal with live figures under them.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Instant;

use asiago_campaign::Event;
use asiago_store::{Kind, State, Status};
use indicatif::{ProgressBar, ProgressStyle};

use crate::finding::{headline, print_briefly};
use crate::live::{Live, counted, sanitizers};
use crate::terminal::{out, quoted, tell};
use crate::units::{clock, count, number};

/// Status lines come after 2, 4, 8... seconds, and then at this interval.
const LONGEST_SILENCE_S: f64 = 30.0;

#[derive(Default)]
pub struct Screen {
    bar: Option<ProgressBar>,
    /// When deriving was last told of in a plain line.
    told_of_deriving: Option<Instant>,
    started_s: f64,
    /// Campaign time and runs at the last status line.
    last: (f64, u64),
    /// What plain lines have advised so far.
    advice: Vec<String>,
    live: Option<Live>,
}

impl Screen {
    pub fn show(&mut self, event: Event) {
        if !matches!(event, Event::Deriving(_)) {
            self.bar = None;
        }
        match (&mut self.live, event) {
            (None, _) => self.print(event),
            (Some(live), Event::Status(status)) => live.update(status),
            (Some(_), Event::Stopped(status)) => {
                self.live.take().into_iter().for_each(|live| live.stop(status))
            }
            (Some(live), _) => {
                if let Event::Finding(finding) | Event::Rechecked { finding, .. } = event {
                    live.add(finding);
                }
                live.erase();
                self.print(event);
            }
        }
        self.live.iter_mut().filter(|_| self.bar.is_none()).for_each(Live::draw);
    }

    /// Rows for the live figures of a project.
    pub fn set_table(&mut self, rows: Vec<String>) {
        if let Some(live) = &mut self.live {
            live.table = Some(rows);
        }
    }

    fn print(&mut self, event: Event) {
        match event {
            Event::Compiling => tell("compiling"),
            Event::Deriving(progress) => self.deriving(progress.done as u64, progress.total as u64),
            Event::Note(text) => format!("note: {text}").lines().for_each(tell),
            Event::Started { status, seeds } => self.started(status, seeds),
            Event::Loaded(_) => {}
            Event::Status(status) => self.status(status),
            // It is on disk, so a failure to print it must not end the campaign.
            Event::Finding(finding) => {
                drop(print_briefly(finding));
                if finding.accepted && finding.bug.kind == Kind::Leak {
                    tell("    this leak does not fail; --fail-on and --accept say what does");
                }
            }
            Event::Rechecked { finding, was } => {
                let state = match (was, finding.state) {
                    (_, State::Fixed) => "fixed",
                    _ if finding.unjudged.is_some() => "could not be judged",
                    _ if finding.suppressed => "suppressed",
                    (State::Open, State::Open) => "still open",
                    (State::Fixed, State::Open) => "open again",
                };
                let bug = &finding.bug;
                let program = finding.programs.first().map(|name| format!(" ({name})")).unwrap_or_default();
                drop(out(&format!("{state}: {}{program}", headline(&bug.id, &bug.kind, bug.frames.first()))));
                finding.unjudged.iter().for_each(|why| drop(out(&format!("    {why}"))));
            }
            Event::Stopped(status) => self.advise(status),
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
            count(status.targets_total, counted(status)),
            count(seeds, "seed"),
            status.seed,
        ));
        tell(&format!(
            "sanitizers {}; metadata {}; reset {}",
            sanitizers(status),
            status.metadata,
            status.reset
        ));
        if status.workers > 1 {
            tell(&count(status.workers, "worker"));
        }
        if status.starts > 1 {
            let (corpus, findings) = (count(status.corpus, "input"), count(status.findings, "finding"));
            tell(&format!("resuming after {} with {corpus} and {findings}", clock(status.elapsed_s)));
        }
        self.live = Live::start(status);
    }

    fn advise(&mut self, status: &Status) {
        for advice in &status.advice {
            if !self.advice.contains(advice) {
                tell(&format!("advice: {advice}"));
                self.advice.push(advice.clone());
            }
        }
    }

    fn status(&mut self, status: &Status) {
        self.advise(status);
        let (last_s, last_execs) = self.last;
        let silence_s = status.elapsed_s - last_s;
        if silence_s < (last_s - self.started_s).clamp(2.0, LONGEST_SILENCE_S) - 0.5 {
            return;
        }
        self.last = (status.elapsed_s, status.execs);
        tell(&format!(
            "{:>6}  runs {} ({}/s)  corpus {}  edges {}  {}s {}  findings {}",
            clock(status.elapsed_s),
            number(status.execs),
            number(((status.execs - last_execs) as f64 / silence_s) as u64),
            status.corpus,
            status.edges_covered,
            counted(status),
            status.targets_reached,
            status.findings_confirmed - status.findings_fixed,
        ));
    }
}

/// The last line of a campaign.
pub fn next_step(status: &Status, folder: &Path) -> String {
    let open = status.findings_confirmed - status.findings_fixed;
    let unconfirmed = status.findings - status.findings_confirmed;
    let is_clear = open + unconfirmed == 0;
    let mut parts = vec![match status.findings {
        0 => "no findings".into(),
        _ if is_clear => "no open findings".into(),
        _ => count(open, "confirmed finding"),
    }];
    let others = [
        (open - status.findings_failing, "of them tolerated"),
        (unconfirmed, "unconfirmed"),
        (status.findings_fixed, "fixed"),
    ];
    parts.extend(
        others.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")),
    );
    format!(
        "{}; next: asiago {} {}",
        parts.join(", "),
        if is_clear { "report" } else { "findings" },
        quoted(folder)
    )
}
