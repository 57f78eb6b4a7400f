//! The only code that writes markup. Tags and attribute names are constants; all else is escaped.

use asiago_store::is_control;

/// An attribute's name and value.
pub type Attribute<'a> = (&'static str, &'a str);

#[derive(Default)]
pub struct Markup(String);

impl Markup {
    pub fn finish(self) -> String {
        self.0
    }

    /// For the parts of the page that are written by hand.
    pub fn constant(&mut self, markup: &'static str) {
        self.0.push_str(markup);
    }

    pub fn text(&mut self, text: &str) {
        for letter in text.chars() {
            match letter {
                '&' => self.0.push_str("&amp;"),
                '<' => self.0.push_str("&lt;"),
                '>' => self.0.push_str("&gt;"),
                '"' => self.0.push_str("&quot;"),
                '\n' | '\t' => self.0.push(letter),
                _ if is_control(letter) => self.0.extend(letter.escape_default()),
                _ => self.0.push(letter),
            }
        }
    }

    /// `spec` is a tag, and after a dot its classes: `td.number`.
    pub fn element(&mut self, spec: &'static str, attributes: &[Attribute], content: impl FnOnce(&mut Self)) {
        let (tag, classes) = spec.split_once('.').unwrap_or((spec, ""));
        self.0.extend(["<", tag]);
        for (name, value) in attributes.iter().chain((!classes.is_empty()).then_some(&("class", classes))) {
            self.0.extend([" ", name, "=\""]);
            self.text(value);
            self.0.push('"');
        }
        self.0.push('>');
        content(self);
        self.0.extend(["</", tag, ">"]);
    }

    pub fn nest(&mut self, spec: &'static str, content: impl FnOnce(&mut Self)) {
        self.element(spec, &[], content);
    }

    pub fn leaf(&mut self, spec: &'static str, text: &str) {
        self.nest(spec, |out| out.text(text));
    }

    /// A link to a place on this page.
    pub fn link(&mut self, id: &str, text: &str) {
        self.element("a", &[("href", &format!("#{id}"))], |out| out.text(text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_values_stay_text() {
        let mut out = Markup::default();
        out.element("p.note", &[("title", "\"><b>")], |out| out.text("<i>&\x1b"));
        assert_eq!(out.finish(), r#"<p title="&quot;&gt;&lt;b&gt;" class="note">&lt;i&gt;&amp;\u{1b}</p>"#);
    }
}
