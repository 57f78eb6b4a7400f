//! Measures the margins of all checks for each new entry, and for a sample of the other stages' mutants.

use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Batch, Status, Want};

use crate::margins::{Champion, Sample};
use crate::{Edit, EntryQueue, Event, Readiness, Round, Runner, Search, Stage, StageId, cost, mending};

/// An entry with a new edge has new checks. It waits for no turn below one part in so many of all work.
const PROMPT_SHARE: u64 = 25;

#[derive(Default)]
pub struct Measuring {
    queue: EntryQueue,
    /// Entries and mutants take turns.
    turns: u64,
}

impl Stage for Measuring {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        let has_room = search.budget.work_of(StageId::Margins) < search.budget.now() / PROMPT_SHARE;
        match self.queue.has_progress() && has_room {
            true => Readiness::Urgent,
            false => Readiness::when(search.margins.is_on()),
        }
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        let Some(guide) = search.guide.as_ref().filter(|_| search.margins.is_on()) else { return };
        match event {
            Event::Found { ticket, .. } => {
                self.queue.push(*ticket);
                search
                    .margins
                    .choose(guide.directed.iter().flat_map(|directed| directed.targets_of(ticket.id)));
            }
            Event::Tainted { seed, taint, .. } => {
                let (bytes, work) = (seed.input[..].into(), search.corpus[seed.entry].work);
                let input = Arc::new(Champion { bytes, work, origin: seed.entry, change: None });
                search.margins.note_taint(&input, &taint.checks);
            }
            Event::DistancesChanged if guide.directed.is_none() => {}
            Event::PruningChanged | Event::DistancesChanged => {
                let work = search.margins.rank_anew(guide);
                search.charge(work);
            }
            _ => {}
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let mut sample = Sample::default();
        recall(search, runner, &mut sample)?;
        let is_prompt = self.queue.has_progress();
        self.turns += 1;
        while !sample.is_full()
            && if is_prompt { self.queue.has_progress() } else { !self.turns.is_multiple_of(4) }
            && let Some(id) = self.queue.pop()
        {
            sample.push(&search.corpus[id].bytes, id, search.corpus[id].work);
        }
        if !is_prompt {
            search.sample_mutants(&mut sample, |_| true);
        }
        search.measure_margins(runner, sample)?;
        cut(search, runner)
    }
}

fn recall(search: &mut Search, runner: &mut dyn Runner, sample: &mut Sample) -> Result<()> {
    let batch: Batch = std::mem::take(&mut search.margins.recalled).iter().collect();
    if !batch.is_empty() {
        let outcome =
            search.run_for(runner, &batch, Want::Digest, &mut [Round::new(None, 0..batch.len())])?;
        let clean = batch.iter().zip(&outcome.runs).filter(|(_, run)| run.status == Status::Clean);
        clean.for_each(|(input, run)| sample.push(input, search.corpus.id(0), run.work));
    }
    Ok(())
}

/// Ends each new champion just short of the byte that its access reads, in case no guard stands before that.
/// A guard on an outer length would hide a missing inner one, so each cut is also tried with the lengths repaired.
pub(super) fn cut(search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
    let cuts = std::mem::take(&mut search.margins.cuts);
    let (mut batch, mut rounds, mut planned) = (Batch::default(), Vec::new(), 0);
    for cuts in cuts.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0)) {
        let (champion, start) = (&cuts[0].0, batch.len());
        let mut lengths: Vec<_> = cuts.iter().map(|&(_, len)| len).collect();
        lengths.sort_unstable();
        lengths.dedup();
        let origin = &search.corpus[champion.origin];
        let layout = origin.annotations.on_new_path(&origin.bytes, &champion.bytes, None).layout;
        // Where runs are dear, the ranking decides which checks get any.
        for len in lengths.into_iter().rev() {
            if planned >= 2 * cost::BATCH {
                break;
            }
            let cut = &champion.bytes[..len];
            let edits = [Edit { range: len..champion.bytes.len(), bytes: Vec::new() }];
            let repaired =
                (layout.lengths() > 0).then(|| mending::edited(&champion.bytes, &layout, &edits).bytes);
            for input in [cut].into_iter().chain(repaired.as_deref().filter(|&repaired| repaired != cut)) {
                batch.push(input);
                planned += champion.cost();
            }
        }
        rounds.push(Round::new(Some(champion.origin), start..batch.len()));
    }
    if batch.is_empty() { Ok(()) } else { search.run_for(runner, &batch, Want::Novel, &mut rounds).map(drop) }
}
