//! Learns the layout of entries: their checksums, lengths and offsets.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Batch, Comparison, Status, Taint, Want};
use asiago_structure::{Clues, Draft, Layout, Subject, Watch};

use super::taint;
use crate::mending::watching;
use crate::{Entry, EntryId, Event, Part, Readiness, Round, Runner, Search, Seed, Stage, Ticket, cost};

/// The share of all work that may go into studies which find nothing, and what may before there is much work.
const WASTED_SHARE: f64 = 0.015;
const HEAD_START: u64 = 4 * cost::BATCH;

/// How many tainted entries may wait.
const MOST_WAITING: usize = 32;
/// Havoc gets a shorter entry's lengths right by chance.
const SHORTEST: usize = 8;
const MOST_RUNS: usize = 512;
const WORK_PER_RECORD: u64 = 20;

#[derive(Default)]
pub struct Structure {
    /// Entries whose checksums are to be looked up, each with whether the other stages have had it without them.
    unobserved: Vec<(EntryId, bool)>,
    tainted: VecDeque<(Arc<Seed>, Clues)>,
    /// Entries that have no lengths though others do, and cannot wait for their turn at taint.
    untainted: VecDeque<EntryId>,
    wasted: u64,
}

impl Structure {
    fn offer(&mut self, search: &mut Search, seed: &Arc<Seed>, taint: &Taint) {
        let work = WORK_PER_RECORD * (taint.comparisons.len() + taint.checks.len()) as u64;
        search.charge(work);
        let clues = search.format.clues(taint, &seed.input);
        match clues.has_new_checksum() {
            true => self.tainted.push_front((seed.clone(), clues)),
            false => self.tainted.push_back((seed.clone(), clues)),
        }
        self.tainted.truncate(MOST_WAITING);
    }

    fn may_study(&self, search: &Search) -> bool {
        let is_affordable = self.wasted <= HEAD_START + (WASTED_SHARE * search.budget.now() as f64) as u64;
        is_affordable && !(self.tainted.is_empty() && self.untainted.is_empty())
    }

    fn review(&mut self, search: &Search, id: EntryId, lacks_lengths: bool) {
        if search.format.checksums.sites() > 0 {
            self.unobserved.push((id, false));
        }
        if search.format.has_lengths() && lacks_lengths && is_worth_tainting(&search.corpus[id]) {
            self.untainted.push_back(id);
        }
    }

    fn observe(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let (mut entries, mut drafts, mut planned) = (Vec::new(), Vec::new(), 0);
        while planned < cost::BATCH / 2
            && let Some((id, is_late)) = self.unobserved.pop()
        {
            let entry = &search.corpus[id];
            planned += entry.cost();
            entries.push((id, is_late));
            drafts.push(Draft::new(&entry.bytes, &entry.annotations.layout));
        }
        runner.set_work_limit(Some(2 * planned + cost::BATCH));
        let repaired =
            watching(search, runner, |checksums, program| checksums.observe(program, &mut drafts))?;
        for (&(id, is_late), draft) in entries.iter().zip(drafts) {
            set_layout(search, id, draft.layout, is_late);
        }
        let mut repaired =
            entries.into_iter().zip(repaired).filter_map(|((id, _), draft)| Some((id, draft?)));
        repaired.try_for_each(|(id, draft)| try_repaired(search, runner, id, draft))
    }

    fn study(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let began = search.budget.now();
        let (id, clues) = match self.tainted.pop_front() {
            Some((seed, clues)) if search.corpus[seed.entry].bytes == seed.input => (seed.entry, clues),
            // It has been shortened since.
            Some((seed, clues)) => {
                self.untainted
                    .extend((search.format.is_known() || clues.has_new_checksum()).then_some(seed.entry));
                return Ok(());
            }
            None => {
                let Some(id) = self.untainted.pop_front() else { return Ok(()) };
                let taint = taint::follow(search, runner, id)?;
                (id, search.format.clues(&taint, &search.corpus[id].bytes))
            }
        };
        let entry = &search.corpus[id];
        let mut draft = Draft::new(&entry.bytes, &entry.annotations.layout);
        let (most_runs, lengths) = (entry.allowance().min(MOST_RUNS), draft.layout.lengths());
        runner.set_work_limit(Some(2 * entry.work + cost::BATCH));

        let mut format = std::mem::take(&mut search.format);
        let (sites, had_lengths) = (format.checksums.sites(), format.has_lengths());
        let studied =
            format.study(&mut Trials { search, runner, id, hits: None }, &mut draft, &clues, most_runs);
        search.format = format;
        studied?;

        let has_new_site = search.format.checksums.sites() > sites;
        if has_new_site {
            self.unobserved = search.corpus.stored_ids().map(|id| (id, true)).collect();
        }
        if search.format.has_lengths() && !had_lengths {
            // The oldest are the seeds, which hand their layouts down to most.
            self.untainted =
                search.corpus.stored_ids().filter(|&id| is_worth_tainting(&search.corpus[id])).collect();
        }
        if !has_new_site && draft.layout.lengths() <= lengths {
            self.wasted += search.budget.now() - began;
        }
        if draft.bytes != search.corpus[id].bytes {
            return try_repaired(search, runner, id, draft);
        }
        set_layout(search, id, draft.layout, true);
        Ok(())
    }
}

/// `is_late` if the other stages have had the entry. What they tried has then failed at any checksum that is new.
fn set_layout(search: &mut Search, id: EntryId, layout: Layout, is_late: bool) {
    let old = std::mem::replace(&mut search.corpus[id].annotations.layout, layout);
    let entry = &search.corpus[id];
    if is_late && entry.has_new_edge && entry.annotations.layout.checksums() > old.checksums() {
        search.announce(Event::Found { ticket: Ticket::new(id, entry), is_worth_tracing: true });
        search.ask_for_taint(id);
    }
}

fn is_worth_tainting(entry: &Entry) -> bool {
    entry.has_new_edge && entry.bytes.len() >= SHORTEST
}

fn try_repaired(search: &mut Search, runner: &mut dyn Runner, id: EntryId, draft: Draft) -> Result<()> {
    let mut round = Round::as_they_are(id, 0..1);
    round.layouts.push(draft.layout);
    search.run_for(runner, &Batch::of(&draft.bytes), Want::Novel, &mut [round]).map(drop)
}

impl Stage for Structure {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(!self.unobserved.is_empty() || self.may_study(search))
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        match event {
            _ if !search.has(Part::Structure) || !search.has(Part::Taint) => {}
            &Event::Found { ticket: Ticket { id, .. }, .. } => {
                self.review(search, id, search.corpus[id].annotations.layout.lengths() == 0)
            }
            &Event::Shortened { id, has_lost_lengths } => self.review(search, id, has_lost_lengths),
            Event::Tainted { seed, taint, .. } => self.offer(search, seed, taint),
            _ => {}
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        if self.unobserved.is_empty() || (self.may_study(search) && search.rng.one_in(4)) {
            self.study(search, runner)
        } else {
            self.observe(search, runner)
        }
    }
}

/// Edge and count, by ascending edge.
type Hits = Vec<(u32, u32)>;

/// The program with one entry under study. What an input loses is the edges that it takes less often.
struct Trials<'a> {
    search: &'a mut Search,
    runner: &'a mut dyn Runner,
    id: EntryId,
    hits: Option<Hits>,
}

impl Trials<'_> {
    /// `None` for an input that does not run clean.
    fn hits(&mut self, batch: &Batch) -> Result<Vec<Option<Hits>>> {
        let rounds = &mut [Round::as_they_are(self.id, 0..batch.len())];
        let outcome = self.search.run_for(self.runner, batch, Want::Coverage, rounds)?;
        let mut all = vec![None; outcome.runs.len()];
        for coverage in
            outcome.coverage.into_iter().filter(|one| outcome.runs[one.index].status == Status::Clean)
        {
            self.search.charge(2 * coverage.hits.len() as u64);
            all[coverage.index] = Some(coverage.hits);
        }
        self.search.charge(cost::HAND_OVER);
        Ok(all)
    }
}

impl Watch for Trials<'_> {
    fn watch(&mut self, batch: &Batch, blocks: &[u32]) -> Result<Vec<Vec<Comparison>>> {
        watching(self.search, self.runner, |_, program| program.watch(batch, blocks))
    }
}

impl Subject for Trials<'_> {
    fn losses(&mut self, batch: &Batch) -> Result<Vec<usize>> {
        if self.hits.is_none() {
            let entry = Batch::of(&self.search.corpus[self.id].bytes);
            self.hits = self.hits(&entry)?.pop().flatten();
        }
        let all = self.hits(batch)?;
        let Some(own) = &self.hits else { return Ok(Vec::new()) };
        let loss = |hits: Option<Hits>| {
            let mut hits = hits.into_iter().flatten().peekable();
            let is_lost = |&&(edge, count): &&(u32, u32)| {
                while hits.next_if(|hit| hit.0 < edge).is_some() {}
                hits.peek().is_none_or(|hit| hit.0 != edge || hit.1 < count)
            };
            own.iter().take_while(|hit| hit.0 < self.search.program.edges).filter(is_lost).count()
        };
        Ok(all.into_iter().map(loss).collect())
    }
}
