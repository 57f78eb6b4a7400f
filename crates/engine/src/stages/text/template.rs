//! A text with the spans that can be replaced, and how such texts are put into each other.

use std::ops::Range;

use asiago_mutate::Rng;

use crate::tokens::{Tokens, is_in_word};

pub struct Template {
    pub text: Vec<u8>,
    /// Sorted, and none touches the next.
    pub gaps: Vec<Range<usize>>,
    /// Around where its discovery lies.
    pub phrase: Range<usize>,
}

impl Template {
    pub fn add_gap(&mut self, mut gap: Range<usize>) {
        self.gaps.retain(|other| {
            let is_apart = other.end < gap.start || gap.end < other.start;
            if !is_apart {
                gap = gap.start.min(other.start)..gap.end.max(other.end);
            }
            is_apart
        });
        self.gaps.insert(self.gaps.partition_point(|other| other.start < gap.start), gap);
    }

    pub fn is_in_gap(&self, span: &Range<usize>) -> bool {
        self.gaps.iter().any(|gap| gap.start <= span.start && span.end <= gap.end)
    }

    /// The text without its gaps and this span.
    pub fn without(&self, span: &Range<usize>) -> Vec<u8> {
        let stays = |at: &usize| !span.contains(at) && !self.is_in_gap(&(*at..at + 1));
        (0..self.text.len()).filter(stays).map(|at| self.text[at]).collect()
    }

    /// Whether it has something on both sides of a gap, as a block or a call has.
    pub fn encloses(&self) -> bool {
        self.gaps.iter().any(|gap| self.is_inner(gap))
    }

    fn is_inner(&self, gap: &Range<usize>) -> bool {
        0 < gap.start && gap.end < self.text.len()
    }

    /// The last visible character before a place, which hints at what may stand there.
    fn context(&self, at: usize) -> Option<u8> {
        self.text[..at].trim_ascii_end().last().copied()
    }
}

pub struct Writer<'a> {
    pub templates: &'a [Template],
    /// The places of those that enclose a gap.
    pub enclosing: &'a [usize],
    pub tokens: &'a Tokens,
    pub rng: &'a mut Rng,
    pub text: Vec<u8>,
}

impl Writer<'_> {
    /// Writes the template with one gap filled anew, by so many templates within each other and then a piece.
    pub fn write(&mut self, template: &Template, depth: usize) {
        let (len, keeps_gaps) = (template.text.len(), self.rng.one_in(2));
        let inner: Vec<_> = template.gaps.iter().filter(|gap| template.is_inner(gap)).collect();
        let drawn = self.rng.pick(&inner).copied().filter(|_| depth > 0 || !self.rng.one_in(4));
        let drawn = drawn.or_else(|| self.rng.pick(&template.gaps).filter(|_| !self.rng.one_in(4)));
        // Anything may come before or after a text.
        let end = if self.rng.one_in(2) { 0..0 } else { len..len };
        let chosen = drawn.cloned().unwrap_or(end);
        self.copy(template, 0..chosen.start, keeps_gaps);
        let keeps_chosen = self.rng.one_in(4);
        match self.rng.pick(self.enclosing).filter(|_| depth > 0) {
            Some(&inner) => self.write(&self.templates[inner], depth - 1),
            None => self.write_piece(template.context(chosen.start)),
        }
        self.copy(template, chosen.clone(), keeps_chosen);
        self.copy(template, chosen.end..len, keeps_gaps);
    }

    fn copy(&mut self, template: &Template, range: Range<usize>, keeps_gaps: bool) {
        let mut from = range.start;
        for gap in template.gaps.iter().filter(|gap| !keeps_gaps && range.contains(&gap.start)) {
            self.push(&template.text[from..gap.start]);
            from = gap.end.min(range.end);
        }
        self.push(&template.text[from..range.end]);
    }

    fn write_piece(&mut self, context: Option<u8>) {
        /// How many gaps are drawn in search of one that follows the same character.
        const DRAWS: usize = 8;
        let templates = self.templates;
        let Some(other) = self.rng.pick(templates) else { return };
        match self.rng.below(8) {
            0 => {
                let token = self.tokens.token(self.rng);
                self.push(token.unwrap_or_default());
            }
            1 | 2 => self.copy(other, 0..other.text.len(), false),
            3..=5 => self.push(&other.text[other.phrase.clone()]),
            _ => {
                let mut piece = &other.text[..0];
                for _ in 0..DRAWS {
                    let other = &templates[self.rng.below(templates.len())];
                    let Some(gap) = self.rng.pick(&other.gaps) else { continue };
                    piece = &other.text[gap.clone()];
                    if other.context(gap.start) == context {
                        break;
                    }
                }
                self.push(piece);
            }
        }
    }

    /// Keeps two words apart.
    fn push(&mut self, piece: &[u8]) {
        if self.text.last().zip(piece.first()).is_some_and(|(&a, &b)| is_in_word(a) && is_in_word(b)) {
            self.text.push(b' ');
        }
        self.text.extend_from_slice(piece);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_that_touch_become_one() {
        let mut template = Template { text: b"f(a, b) + c".to_vec(), gaps: Vec::new(), phrase: 0..0 };
        [10..11, 2..3, 5..6, 3..5].into_iter().for_each(|gap| template.add_gap(gap));
        assert_eq!(template.gaps, [2..6, 10..11]);
        assert_eq!(template.without(&(7..10)), b"f()");
    }
}
