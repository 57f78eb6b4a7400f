//! The checks that came closest to failing, each with its input.

use asiago_store::{Bytes, CloseCheck};

use super::bytes::dump;
use super::markup::Markup;
use super::source::Sources;
use crate::Campaign;

pub fn all(out: &mut Markup, campaign: &Campaign, sources: &Sources) {
    let closest = campaign.coverage.as_ref().map_or(&[][..], |coverage| &coverage.closest);
    out.leaf(
        "p.faint",
        match closest {
            [] => "No check that the input moves is known to have come close.",
            _ => "None of these is known to be a bug. On each line, only a guard elsewhere kept the input from going further.",
        },
    );
    for check in closest {
        out.nest("details.card", |out| card(out, campaign, check, sources));
    }
}

fn card(out: &mut Markup, campaign: &Campaign, check: &CloseCheck, sources: &Sources) {
    out.nest("summary", |out| {
        out.text(&format!("{} in {}", sources.place(check.file, check.line), check.function));
        out.leaf("span.aside", &sentence(check));
    });
    out.nest("div.columns", |out| {
        out.nest("div", |out| {
            if let Some(text) = sources.text(check.file, check.line) {
                out.nest("pre", |out| out.leaf("div", &format!("{:>5}  {}", check.line, text.trim())));
            }
            sources.link(out, check.file, check.line);
        });
        out.nest("div", |out| {
            let mut folders = campaign.folders.iter().enumerate();
            let found =
                folders.find_map(|(index, folder)| Some((index, folder.closest_input(&check.input)?)));
            let Some((index, input)) = found else { return };
            let program = campaign.programs.get(index).map(|status| format!("{}/", status.program));
            out.nest("dl", |out| {
                out.leaf("dt", "input");
                out.leaf("dd", &format!("{}closest/{}", program.unwrap_or_default(), check.input));
            });
            dump(out, &input, &check.bytes, &Bytes::default());
        });
    });
}

fn sentence(CloseCheck { what, bytes, depends_on_length, .. }: &CloseCheck) -> String {
    match (&bytes.0[..], depends_on_length) {
        ([], false) => what.clone(),
        ([], true) => format!("{what}, and the input's length moves it"),
        (_, true) => format!("{what}, and {bytes} and the length move it"),
        ([(first, last)], false) if first == last => format!("{what}, and {bytes} moves it"),
        (_, false) => format!("{what}, and {bytes} move it"),
    }
}
