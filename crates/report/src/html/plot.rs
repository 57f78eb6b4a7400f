//! A figure over campaign time, as inline SVG.

use super::markup::Markup;
use crate::words::{clock, number};

const LEFT: f64 = 56.0;
const RIGHT: f64 = 332.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = 108.0;

/// `points` are seconds and values; `ticks` are moments to mark.
pub fn line(out: &mut Markup, title: &str, points: Vec<(f64, f64)>, ticks: &[f64]) {
    let end_s = points.iter().map(|point| point.0).chain(ticks.iter().copied()).fold(0.1, f64::max);
    let top = round_up(points.iter().map(|point| point.1).fold(1.0, f64::max));
    let x = |seconds: f64| LEFT + (RIGHT - LEFT) * seconds / end_s;
    let y = |value: f64| BOTTOM - (BOTTOM - TOP) * value / top;
    let path = |out: &mut Markup, spec, steps: &str| out.element(spec, &[("d", steps)], |_| {});
    let label = |out: &mut Markup, (x, y): (f64, f64), anchor, text: &str| {
        let place = [("x", &*x.to_string()), ("y", &*y.to_string()), ("text-anchor", anchor)];
        out.element("text", &place, |out| out.text(text));
    };
    out.nest("figure", |out| {
        out.leaf("figcaption", title);
        out.element("svg", &[("viewBox", "0 0 340 128"), ("role", "img"), ("aria-label", title)], |out| {
            for value in [0.0, top / 2.0, top] {
                path(out, "path.grid", &format!("M{LEFT} {}H{RIGHT}", y(value)));
                label(out, (LEFT - 6.0, y(value) + 4.0), "end", &number(value as u64));
            }
            label(out, (LEFT, BOTTOM + 16.0), "start", "0");
            label(out, (RIGHT, BOTTOM + 16.0), "end", &clock(end_s));
            if let Some(first) = points.first() {
                let steps: String =
                    points.iter().map(|point| format!("L{:.1} {:.1}", x(point.0), y(point.1))).collect();
                path(out, "path.curve", &format!("M{:.1} {:.1}{steps}", x(first.0), y(first.1)));
            }
            ticks.iter().for_each(|tick| path(out, "path.tick", &format!("M{:.1} {BOTTOM}v-10", x(*tick))));
        });
    });
}

/// To a number whose half is round too.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.log10().floor());
    [2.0, 4.0, 6.0, 8.0]
        .into_iter()
        .map(|factor| factor * power)
        .find(|top| *top >= value)
        .unwrap_or(10.0 * power)
}
