//! Mutates the entries that showed new data, next to where they did, which walks an automaton state by state.

use anyhow::Result;

use crate::neighbours::Neighbours;
use crate::secondary::Secondary;
use crate::{Event, Readiness, Runner, Search, Stage};

#[derive(Default)]
pub struct Data {
    has_entries: bool,
}

impl Stage for Data {
    fn readiness(&self, _: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(self.has_entries)
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        self.has_entries |=
            matches!(event, Event::Found { ticket, .. } if !search.corpus[ticket.id].new_data.is_empty());
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let Some((id, turn)) = search.corpus.secondaries.next(Secondary::Data) else { return Ok(()) };
        let entry = &search.corpus[id];
        let (input, cost) = (entry.bytes.clone(), entry.cost());
        let change = entry.annotations.change.clone().unwrap_or(input.len()..input.len());
        let batch = Neighbours { input: &input, change, cost }.batch(search, turn);
        search.run(runner, &batch, Some(id)).map(drop)
    }
}
