//! One page that needs no other file, no script and no network.

mod blockers;
mod bytes;
mod closest;
mod findings;
mod markup;
mod plot;
mod project;
mod source;

use asiago_store::{Sample, State};

use self::markup::Markup;
use self::source::Sources;
use crate::Campaign;
use crate::words::{clock, count, number, share};

const HEAD: &str = concat!(
    "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\">",
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"><style>",
    include_str!("style.css"),
    "</style>",
);

pub fn html(campaign: &Campaign) -> String {
    let (mut out, sources) = (Markup::default(), Sources::new(campaign));
    out.constant(HEAD);
    out.leaf("title", &format!("asiago: {}", campaign.status.program));
    out.constant("</head><body>");
    out.nest("header", |out| {
        out.leaf("h1", &format!("asiago: {}", campaign.status.program));
        out.nest("nav", |out| {
            [
                ("findings", "Findings"),
                ("closest", "Closest to failing"),
                ("unreached", "Checks never reached"),
                ("source", "Source"),
            ]
            .into_iter()
            .for_each(|(id, title)| out.link(id, title));
        });
    });
    if campaign.programs.is_empty() {
        overview(&mut out, campaign);
    } else {
        project::overview(&mut out, campaign);
    }
    section(&mut out, "findings", "Findings", |out| findings::all(out, campaign, &sources));
    section(&mut out, "closest", "Closest to failing", |out| closest::all(out, campaign, &sources));
    section(&mut out, "unreached", "Checks never reached", |out| match &campaign.coverage {
        Some(coverage) => blockers::all(out, campaign, coverage, &sources),
        None => out.leaf("p", "Coverage has not been measured yet. Resume the campaign for a moment."),
    });
    section(&mut out, "source", "Source", |out| sources.all(out));
    out.constant("</body></html>\n");
    out.finish()
}

fn section(out: &mut Markup, id: &str, title: &str, content: impl FnOnce(&mut Markup)) {
    out.element("section", &[("id", id)], |out| {
        out.leaf("h2", title);
        content(out);
    });
}

fn overview(out: &mut Markup, campaign: &Campaign) {
    let status = &campaign.status;
    let open =
        campaign.findings.iter().filter(|finding| finding.confirmed && finding.state == State::Open).count();
    out.nest("div.figures", |out| {
        for (value, label) in [
            (number(open as u64), format!("open findings, {} fixed", status.findings_fixed)),
            (number(status.execs), format!("runs in {}", clock(status.elapsed_s))),
            (
                share(status.edges_covered, status.edges_total),
                format!("edges, by {}", count(status.corpus, "input")),
            ),
            (share(status.targets_reached, status.targets_total), "sanitizer checks reached".into()),
        ] {
            out.nest("div", |out| {
                out.leaf("b", &value);
                out.text(&label);
            });
        }
    });
    status.advice.iter().for_each(|advice| out.leaf("p.advice", advice));

    let history = &campaign.history;
    let series = |value: fn(&Sample) -> usize| {
        history.iter().map(|sample| (sample.elapsed_s, value(sample) as f64)).collect()
    };
    let speed = |pair: &[Sample]| {
        let seconds = pair[1].elapsed_s - pair[0].elapsed_s;
        (seconds > 0.1)
            .then(|| (pair[1].elapsed_s, pair[1].execs.saturating_sub(pair[0].execs) as f64 / seconds))
    };
    let found: Vec<_> = campaign
        .findings
        .iter()
        .filter(|finding| finding.confirmed)
        .map(|finding| finding.found_at_s)
        .collect();
    out.nest("div.plots", |out| {
        plot::line(out, "Edges covered; a tick is a finding", series(|sample| sample.edges_covered), &found);
        plot::line(out, "Checks reached", series(|sample| sample.targets_reached), &[]);
        plot::line(out, "Runs per second", history.windows(2).filter_map(speed).collect(), &[]);
    });

    let shown = status.time_by_purpose().into_iter().filter(|(_, share)| *share >= 0.005);
    let time: Vec<_> = shown.map(|(purpose, share)| format!("{purpose} {:.0}%", share * 100.0)).collect();
    let sanitizers = if status.sanitizers.is_empty() { "none".into() } else { status.sanitizers.join(", ") };
    let mut notes = format!("Sanitizers: {sanitizers}. Reset: {} ({}).", status.reset, status.reset_why);
    if !time.is_empty() {
        notes += &format!(" Time: {}.", time.join(", "));
    }
    out.leaf("p.faint", &notes);
}
