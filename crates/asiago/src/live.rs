//! The block of figures that is redrawn in place on a terminal. Findings and notes scroll by above it.

use std::env;
use std::io::{self, IsTerminal, Write};

use asiago_store::{Finding, Sample, Severity, State, Status, printable};
use console::{Style, Term, truncate_str};

use crate::units::{clock, count, number, share};

const WIDEST: usize = 100;
const LABEL: usize = 10;
const FIGURE: usize = 20;
const PLOT: usize = 24;
const FINDINGS: usize = 3;
/// When there are more samples, every other one goes.
const SAMPLES: usize = 512;

pub struct Live {
    status: Status,
    /// Since this call began.
    samples: Vec<Sample>,
    speed: f64,
    /// Those of this call, the most severe first.
    findings: Vec<Finding>,
    /// A project's programs, under a heading.
    pub table: Option<Vec<String>>,
    /// How many lines are on the screen.
    height: usize,
    has_colour: bool,
    bars: [char; 7],
}

impl Live {
    /// `None` unless standard error is a terminal that can move its cursor.
    pub fn start(status: &Status) -> Option<Self> {
        let set = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set).unwrap_or_default();
        (io::stderr().is_terminal() && set("TERM").is_some_and(|name| name != "dumb")).then(|| Self {
            status: status.clone(),
            samples: vec![status.sample()],
            speed: 0.0,
            findings: Vec::new(),
            table: None,
            height: 0,
            has_colour: set("NO_COLOR").is_none(),
            bars: match locale.to_lowercase().contains("utf") {
                true => ['▁', '▂', '▃', '▄', '▅', '▆', '▇'],
                false => ['_', '.', ':', '-', '=', '+', '#'],
            },
        })
    }

    pub fn update(&mut self, status: &Status) {
        let (last, now) = (self.status.sample(), status.sample());
        if now.elapsed_s - last.elapsed_s >= 0.5 {
            self.speed = speed(&last, &now);
        }
        self.status = status.clone();
        let (first, kept) = (self.samples[0], self.samples[self.samples.len() - 1]);
        if now.elapsed_s - kept.elapsed_s >= ((now.elapsed_s - first.elapsed_s) / SAMPLES as f64).max(0.5) {
            self.samples.push(now);
        }
        if self.samples.len() > SAMPLES {
            self.samples = self.samples.iter().copied().step_by(2).collect();
        }
    }

    /// Leaves the last figures on the screen.
    pub fn stop(mut self, status: &Status) {
        self.status = status.clone();
        self.speed = speed(&self.samples[0], &status.sample());
        self.paint(None);
    }

    pub fn add(&mut self, finding: &Finding) {
        self.findings.retain(|known| !finding.ids().any(|id| id == known.bug.id));
        self.findings.extend((finding.state == State::Open).then(|| finding.clone()));
        self.findings.sort_by_key(|finding| std::cmp::Reverse((finding.confirmed, finding.severity)));
    }

    pub fn erase(&mut self) {
        let _ = io::stderr().write_all(self.rewind().as_bytes());
    }

    pub fn draw(&mut self) {
        self.paint(Some("Ctrl-C stops; the same command resumes."));
    }

    /// The cursor rests on an empty line under the block, where an echoed `^C` does no harm.
    fn rewind(&mut self) -> String {
        match std::mem::take(&mut self.height) {
            0 => String::new(),
            height => format!("\r\x1b[{height}A\x1b[J"),
        }
    }

    fn paint(&mut self, footer: Option<&str>) {
        let (rows, columns) = Term::stderr().size();
        // A line that wrapped, or one that scrolled away, could not be drawn over.
        let width = usize::from(columns).clamp(2, WIDEST) - 1;
        let mut lines = self.lines(width);
        lines.extend(footer.map(|footer| self.styled(Style::new().dim(), footer)));
        lines.truncate(usize::from(rows).saturating_sub(1));
        let mut text = self.rewind();
        lines.iter().for_each(|line| text.extend([&*truncate_str(line, width, ""), "\n"]));
        self.height = lines.len();
        let _ = io::stderr().write_all(text.as_bytes());
    }

    fn styled(&self, style: Style, text: &str) -> String {
        style.force_styling(self.has_colour).apply_to(printable(text)).to_string()
    }

    fn lines(&self, width: usize) -> Vec<String> {
        let status = &self.status;
        let row =
            |label: &str, rest: &str| self.styled(Style::new().dim(), &format!("{label:<LABEL$}")) + rest;
        let plotted = |label: &str, figure: String, values: Vec<f64>, remark: String| {
            let plot = self.styled(Style::new().cyan(), &format!("{:<PLOT$}", plot(&values, &self.bars)));
            row(label, &format!("{figure:<FIGURE$}{plot}  {remark}"))
        };
        let series = |value: fn(&Sample) -> usize| self.over_time(|_, to| value(to) as f64);
        let title = format!("asiago  {}  {}", status.program, clock(status.elapsed_s));
        let mut lines = vec![
            String::new(),
            self.styled(Style::new().bold(), &title),
            plotted(
                "speed",
                format!("{} runs/s", number(self.speed as u64)),
                self.over_time(speed),
                count(status.execs as usize, "run"),
            ),
            plotted(
                "edges",
                share(status.edges_covered, status.edges_total),
                series(|sample| sample.edges_covered),
                format!("last new {} ago", clock(status.elapsed_s - status.grown_at_s)),
            ),
            plotted(
                &format!("{}s", counted(status)),
                share(status.targets_reached, status.targets_total),
                series(|sample| sample.targets_reached),
                format!("{}% reached", status.targets_reached * 100 / status.targets_total.max(1)),
            ),
            plotted("corpus", count(status.corpus, "input"), series(|sample| sample.corpus), String::new()),
        ];

        let busy = status.time_by_purpose().into_iter().filter(|(_, share)| *share >= 0.005);
        let time = busy.map(|(purpose, share)| format!("{purpose} {:.0}%", share * 100.0));
        let time = wrap(time, "  ", width.saturating_sub(LABEL)).into_iter().next();
        if self.table.is_none() {
            lines.push(row("time", &printable(&time.unwrap_or_default())));
        }
        lines.push(row("using", &format!("{}; reset by {}", sanitizers(status), status.reset)));
        let counts = [
            (status.findings_confirmed - status.findings_fixed, "open"),
            (status.findings_fixed, "fixed"),
            (status.findings - status.findings_confirmed, "unconfirmed"),
        ];
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        lines.push(row(
            "findings",
            &if counts.is_empty() && self.findings.is_empty() { "none".into() } else { counts.join(", ") },
        ));
        lines.extend(self.findings.iter().take(FINDINGS).map(|finding| row("", &self.finding(finding))));

        let style = |index| if index == 0 { Style::new().dim() } else { Style::new() };
        lines.extend(
            self.table.iter().flatten().enumerate().map(|(index, line)| self.styled(style(index), line)),
        );

        let fork = (status.reset == "fork" && !status.reset_why.is_empty())
            .then(|| format!("Each input gets a new process, which is slower: {}.", status.reset_why));
        for advice in status.advice.iter().chain(&fork) {
            let wrapped = wrap(advice.split(' ').map(String::from), " ", width.saturating_sub(LABEL));
            let labels = std::iter::once("advice").chain(std::iter::repeat(""));
            lines.extend(
                labels
                    .zip(wrapped)
                    .map(|(label, line)| row(label, &self.styled(Style::new().yellow(), &line))),
            );
        }
        lines
    }

    fn finding(&self, finding: &Finding) -> String {
        let style =
            if finding.severity >= Severity::High { Style::new().red() } else { Style::new().yellow() };
        let place = |top: &asiago_store::Frame| {
            format!(" at {}:{}", top.file.rsplit('/').next().unwrap_or_default(), top.line)
        };
        let text =
            format!("{}{}", finding.bug.kind, finding.bug.frames.first().map(place).unwrap_or_default());
        format!(
            "{} {} {}",
            finding.bug.id,
            self.styled(style, &format!("{:<8}", finding.severity)),
            printable(&text)
        )
    }

    /// One value for each of up to `PLOT` stretches, from the samples at its ends.
    fn over_time(&self, value: impl Fn(&Sample, &Sample) -> f64) -> Vec<f64> {
        let steps = self.samples.len() - 1;
        let columns = steps.min(PLOT);
        let edge = |column: usize| &self.samples[column * steps / columns];
        (0..columns).map(|column| value(edge(column), edge(column + 1))).collect()
    }
}

fn speed(from: &Sample, to: &Sample) -> f64 {
    to.execs.saturating_sub(from.execs) as f64 / (to.elapsed_s - from.elapsed_s).max(0.001)
}

/// From zero to the greatest value. The full block is left out, so that rows do not run together.
fn plot(values: &[f64], bars: &[char; 7]) -> String {
    let top = values.iter().copied().fold(1.0, f64::max);
    values.iter().map(|value| bars[(value / top * 6.0).round() as usize]).collect()
}

fn wrap(words: impl Iterator<Item = String>, gap: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + gap.len() + word.len() <= width => line.extend([gap, &word]),
            _ => lines.push(word),
        }
    }
    lines
}

pub fn sanitizers(status: &Status) -> String {
    if status.sanitizers.is_empty() { "none".into() } else { status.sanitizers.join(",") }
}

/// What the `targets_` figures of a status count.
pub fn counted(status: &Status) -> &'static str {
    if status.is_directed { "target" } else { "check" }
}
