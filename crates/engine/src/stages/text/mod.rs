//! Recombines texts, after "GRIMOIRE: Synthesizing Structure while Fuzzing".
//!
//! What can be deleted from an entry without losing its new edges is a gap, where the language is likely to allow
//! something else. Mutants fill the gaps with other entries and their pieces.

mod gaps;
mod template;

use std::collections::BTreeMap;

use anyhow::Result;
use asiago_batch::{Batch, Want};

use self::gaps::GapSearch;
use self::template::{Template, Writer};
use crate::havoc::ROUND;
use crate::{EntryId, EntryQueue, Event, Part, Readiness, Round, Runner, Search, Stage, StageId, cost};

/// The entries that are learnt from. Any few bytes may look like text.
const LENGTHS: std::ops::RangeInclusive<usize> = 4..=1024;

/// So many entries must be text, and a third of all, since mutating spoils many.
const FEWEST_TEXTS: usize = 4;

const DEEPEST: usize = 7;

/// A mutant that is still too long after so many ever shallower drafts is cut.
const DRAFTS: usize = 4;

#[derive(Default)]
pub struct Text {
    /// Of the entries with a new edge, how many are text and how many are not.
    texts: usize,
    others: usize,
    queue: EntryQueue,
    job: Option<GapSearch>,
    /// The work spent on finding gaps, which gets at most half.
    learning: u64,
    templates: Vec<Template>,
    enclosing: Vec<usize>,
    of_entry: BTreeMap<EntryId, usize>,
}

impl Text {
    fn learn(&mut self, search: &mut Search, runner: &mut dyn Runner, mut job: GapSearch) -> Result<()> {
        let before = search.budget.now();
        while !job.is_done() && search.budget.now() - before < cost::BATCH {
            job.step(search, runner)?;
        }
        self.learning += search.budget.now() - before;
        if !job.is_done() {
            self.job = Some(job);
            return Ok(());
        }
        self.enclosing.extend(job.template.encloses().then_some(self.templates.len()));
        self.of_entry.insert(job.entry, self.templates.len());
        self.templates.push(job.template);
        Ok(())
    }

    /// An entry that the scheduler wants mutated, if it has a template, and else any that has.
    fn pick(&self, search: &mut Search) -> Option<(EntryId, &Template)> {
        let wanted = search.scheduler.pick(&search.corpus, &mut search.rng);
        let any = || self.of_entry.iter().nth(search.rng.below(self.of_entry.len()));
        let (&id, &index) = self.of_entry.get_key_value(&wanted).or_else(any)?;
        Some((id, &self.templates[index]))
    }

    fn recombine(&self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let (mut batch, mut rounds) = (Batch::default(), Vec::new());
        for _ in 0..cost::BATCH / ROUND {
            let Some((id, template)) = self.pick(search) else { return Ok(()) };
            // No mutant is longer than the limit or its parent, so recombining cannot feed on its own growth.
            let longest = search.limits.length().max(template.text.len());
            let (start, count) = (batch.len(), (ROUND / search.corpus[id].mutant_cost.max(1)).max(1));
            let Search { tokens, rng, .. } = search;
            let mut writer = Writer {
                templates: &self.templates,
                enclosing: &self.enclosing,
                tokens,
                rng,
                text: Vec::new(),
            };
            for _ in 0..count {
                let mut depth = if writer.rng.one_in(2) { 0 } else { writer.rng.magnitude(DEEPEST) };
                for _ in 0..DRAFTS {
                    writer.text.clear();
                    writer.write(template, depth);
                    if writer.text.len() <= longest {
                        break;
                    }
                    depth /= 2;
                }
                batch.push(&writer.text[..writer.text.len().min(longest)]);
            }
            rounds.push(Round::new(Some(id), start..batch.len()));
        }
        search.run_for(runner, &batch, Want::Novel, &mut rounds)?;
        search.charge_parents(&rounds);
        Ok(())
    }
}

fn is_text(bytes: &[u8]) -> bool {
    let odd = bytes.iter().filter(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace()).count();
    odd <= bytes.len() / 8
}

impl Stage for Text {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        let has_work = self.job.is_some() || !self.queue.is_empty() || !self.templates.is_empty();
        let is_text = self.texts >= FEWEST_TEXTS && 2 * self.texts > self.others;
        Readiness::when(search.has(Part::Structure) && is_text && has_work)
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        let Event::Found { ticket, .. } = *event else { return };
        let entry = &search.corpus[ticket.id];
        if !entry.has_new_edge || entry.bytes.len() < *LENGTHS.start() {
            return;
        }
        if !is_text(&entry.bytes) {
            self.others += 1;
            return;
        }
        self.texts += 1;
        if LENGTHS.contains(&entry.bytes.len()) {
            self.queue.push(ticket);
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        if (self.templates.is_empty() || 2 * self.learning <= search.budget.work_of(StageId::Text))
            && let Some(job) = self.job.take().or_else(|| Some(GapSearch::new(search, self.queue.pop()?)))
        {
            return self.learn(search, runner, job);
        }
        self.recombine(search, runner)
    }
}
