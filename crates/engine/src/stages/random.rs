//! Havoc of one style on the entries that the scheduler picks.

use anyhow::Result;
use asiago_mutate::Style;

use crate::{Readiness, Runner, Search, Stage};

pub struct Random(pub Style);

impl Stage for Random {
    fn readiness(&self, _: &Search, _: &dyn Runner) -> Readiness {
        Readiness::Ready
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        search.havoc(runner, &mut |search, focus| match (focus.on_next(search), self.0) {
            (parent, Style::Overwrite) if search.corpus[parent].bytes.is_empty() => (parent, Style::Havoc),
            choice => choice,
        })
    }
}
