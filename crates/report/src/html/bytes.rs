//! An input as a hex dump, with the bytes that matter marked.

use asiago_store::Bytes;

use super::markup::Markup;

const WIDTH: usize = 16;
const ROWS: usize = 8;

/// Of a long input it shows the first row and those with marks.
pub fn dump(out: &mut Markup, input: &[u8], strong: &Bytes, weak: &Bytes) {
    let spec = |offset: usize| match () {
        () if strong.contains(offset) => "mark",
        () if weak.contains(offset) => "u",
        () => "span",
    };
    let rows = input.len().div_ceil(WIDTH);
    let is_marked = |row: usize| {
        strong.0.iter().chain(&weak.0).any(|&(first, last)| (first / WIDTH..=last / WIDTH).contains(&row))
    };
    let shows_all = rows <= ROWS || (strong.is_empty() && weak.is_empty());
    let shown: Vec<_> = (0..rows).filter(|&row| shows_all || row == 0 || is_marked(row)).take(ROWS).collect();
    out.nest("pre.dump", |out| {
        for &row in &shown {
            let bytes = || input.iter().enumerate().skip(row * WIDTH).take(WIDTH);
            out.leaf("span.faint", &format!("{:>4}  ", row * WIDTH));
            for (offset, byte) in bytes() {
                out.leaf(spec(offset), &format!("{byte:02x}"));
                out.text(" ");
            }
            out.text(&" ".repeat(1 + 3 * (input.len().min(WIDTH) - bytes().count())));
            for (offset, &byte) in bytes() {
                out.leaf(
                    spec(offset),
                    &char::from(if byte.is_ascii_graphic() { byte } else { b'.' }).to_string(),
                );
            }
            out.text("\n");
        }
        match rows - shown.len() {
            _ if input.is_empty() => out.leaf("span.faint", "the empty input"),
            0 => {}
            more => out.leaf("span.faint", &format!("and {more} more rows")),
        }
    });
}
