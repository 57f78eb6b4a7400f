//! The figures of a project, and of each of its programs.

use super::markup::Markup;
use crate::words::{clock, count, number, share};
use crate::{Campaign, lines_run};

pub fn overview(out: &mut Markup, campaign: &Campaign) {
    let status = &campaign.status;
    let (run, lines) = campaign.coverage.as_ref().map(lines_run).unwrap_or_default();
    let open = status.findings_confirmed - status.findings_fixed;
    out.nest("div.figures", |out| {
        for (value, label) in [
            (number(open as u64), format!("open findings, {} fixed", status.findings_fixed)),
            (number(status.execs), format!("runs in {}", clock(status.elapsed_s))),
            (share(run, lines), format!("lines, by {}", count(campaign.programs.len(), "program"))),
        ] {
            out.nest("div", |out| {
                out.leaf("b", &value);
                out.text(&label);
            });
        }
    });
    out.nest("table", |out| {
        out.nest("tr", |out| {
            for title in ["Program", "Time", "Runs", "Corpus", "Edges", "Checks reached", "Open findings"] {
                out.leaf("th", title);
            }
        });
        for program in &campaign.programs {
            let cells = [
                program.program.clone(),
                clock(program.elapsed_s),
                number(program.execs),
                number(program.corpus as u64),
                share(program.edges_covered, program.edges_total),
                share(program.targets_reached, program.targets_total),
                number((program.findings_confirmed - program.findings_fixed) as u64),
            ];
            out.nest("tr", |out| cells.iter().for_each(|cell| out.leaf("td", cell)));
        }
    });
    status.advice.iter().for_each(|advice| out.leaf("p.advice", advice));
}
