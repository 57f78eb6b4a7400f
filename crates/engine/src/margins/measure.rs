//! Measures the margins of inputs, and makes champions of those that come closer than any before.

use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Bars, Batch, Check, Margin, Run, Status, Want};

use super::{Bound, BoundId, Champion, End};
use crate::{Edit, EntryId, Round, Runner, Search, cost};

/// How many times its own cost an input takes with all checks measured, and what each report takes.
const SLOWDOWN: u64 = 5;
const WORK_PER_MARGIN: u64 = 100;

/// No champion is longer or dearer than this, so that all of them together stay small.
const LONGEST: usize = 1 << 16;
const DEAREST: u64 = 4 * cost::BATCH;

/// A champion may be this many times as long and as dear as the usual input, or twice its bound's first.
const LEEWAY: u64 = 4;
const LEAST_USUAL_COST: u64 = 2_000;
/// A large block counts as much work by itself.
const USUAL_COST_WITH_BLOCKS: u64 = 16_000;

/// How often a bound may be stretched toward, in rungs.
const MOST_STRETCHES: u32 = 24;

/// Inputs that have run clean, each with its parent. An entry is its own.
#[derive(Default)]
pub struct Sample {
    batch: Batch,
    runs: Vec<(EntryId, Run)>,
    cost: u64,
}

impl Sample {
    pub fn push(&mut self, input: &[u8], parent: EntryId, work: u64) {
        if input.len() <= LONGEST && work <= DEAREST {
            self.batch.push(input);
            self.runs.push((parent, Run { status: Status::Clean, work, path: 0 }));
            self.cost += SLOWDOWN * cost::of(work, input.len());
        }
    }

    pub fn is_full(&self) -> bool {
        self.cost >= cost::BATCH
    }
}

/// A piece whose insertion into a champion has made its margin shrink.
pub struct Insertion {
    pub base: Arc<Champion>,
    pub edit: Edit,
    /// The margin without the piece, and what the piece takes from that and adds to the work.
    pub margin: i64,
    pub gain: i64,
    pub work: u64,
}

impl Insertion {
    /// How many pieces would make the check fail.
    pub fn needed(&self) -> usize {
        (self.margin / self.gain).saturating_add(1) as usize
    }

    fn growth(&self) -> usize {
        self.needed().saturating_mul(self.edit.bytes.len())
    }
}

impl Search {
    /// Fills the sample with mutants of the last batch of havoc.
    pub fn sample_mutants(&mut self, sample: &mut Sample, is_wanted: impl Fn(EntryId) -> bool) {
        let mut rng = asiago_mutate::Rng::new(self.rng.word());
        // One that does much less than its parent was turned down before it came to most checks.
        let goes_far = |&(parent, _, run): &(EntryId, &[u8], &Run)| {
            let usual = self.corpus[parent].work;
            run.status == Status::Clean
                && (usual - usual / 4..=4 * usual + LEAST_USUAL_COST).contains(&run.work)
        };
        let mut mutants: Vec<_> =
            self.last_mutants().filter(|one| is_wanted(one.0) && goes_far(one)).collect();
        while !sample.is_full() && !mutants.is_empty() {
            let (parent, input, run) = mutants.swap_remove(rng.below(mutants.len()));
            sample.push(input, parent, run.work);
        }
    }

    /// Measures all checks.
    pub fn measure_margins(&mut self, runner: &mut dyn Runner, mut sample: Sample) -> Result<()> {
        self.charge(cost::HAND_OVER);
        if sample.batch.is_empty() {
            return Ok(());
        }
        let margins = runner.trace_margins(&sample.batch, self.margins.bars())?;
        self.charge(sample.cost + self.margins.bars.len() as u64 + WORK_PER_MARGIN * margins.len() as u64);
        // A lazy sanitizer has not seen these yet.
        let mut failing: Vec<_> = margins
            .iter()
            .filter(|margin| margin.low.min(margin.high) < 0)
            .map(|margin| margin.index)
            .collect();
        failing.dedup();
        for index in failing {
            let (parent, run) = &mut sample.runs[index];
            let (batch, rounds) =
                (Batch::of(sample.batch.get(index)), &mut [Round::as_they_are(*parent, 0..1)]);
            *run = self.run_for(runner, &batch, Want::Digest, rounds)?.runs.pop().unwrap_or(*run);
        }
        self.note_margins(&sample, &margins);
        Ok(())
    }

    /// Runs mutants of one entry, and gives the margin of one bound for each that ran.
    pub fn measure_bound(
        &mut self,
        runner: &mut dyn Runner,
        batch: &Batch,
        parent: EntryId,
        id: BoundId,
    ) -> Result<Vec<Option<i64>>> {
        // Each input is checked in a second run.
        let (runs, (sample, mut margins)) = self.sense(runner, batch, parent, 3, |runner, batch| {
            let (outcome, margins) = runner.margins(batch, Bars::only(id.key()))?;
            let runs = outcome.runs.iter().map(|&run| (parent, run)).collect();
            Ok((outcome, (Sample { batch: batch.clone(), runs, cost: 0 }, margins)))
        })?;
        margins.retain(|margin| margin.index < runs);
        self.note_margins(&sample, &margins);
        let mut values = vec![None; runs];
        margins.iter().for_each(|margin| values[margin.index] = id.end.of(margin));
        Ok(values)
    }

    fn note_margins(&mut self, sample: &Sample, margins: &[Margin]) {
        for margins in margins.chunk_by(|a, b| a.index == b.index) {
            let (input, (parent, run)) = (sample.batch.get(margins[0].index), sample.runs[margins[0].index]);
            let mut candidate = Candidate { input, parent, run, champion: None };
            let (mut has_progress, mut has_failed) = (false, false);
            for (margin, end) in margins.iter().flat_map(|margin| [(margin, End::Low), (margin, End::High)]) {
                let id = BoundId { block: margin.hook.block, tag: margin.tag, end };
                let least = self.margins.get(id).map(|bound| bound.least);
                match end.of(margin) {
                    // Without this, the other end would be measured for ever.
                    None if margin.check != Check::Arithmetic => self.margins.close(id),
                    Some(value) if value < least.unwrap_or_else(|| self.margins.bar(id)) => {
                        // UBSan lets a run go on, and an access may jump over the redzone.
                        let is_hidden = margin.check == Check::Access && run.status == Status::Clean;
                        if value < 0 && !is_hidden {
                            has_failed |= least.is_some() && margin.check != Check::Length;
                            self.margins.close(id);
                        } else if run.status == Status::Clean {
                            has_progress |= self.offer_margin(id, margin.check, value, &mut candidate);
                        }
                    }
                    _ => {}
                }
            }
            if has_progress || has_failed {
                self.budget.reward_progress(self.stage(), has_failed);
            }
        }
    }

    /// The margin is less than the bound's least. Returns whether that is progress.
    fn offer_margin(&mut self, id: BoundId, check: Check, margin: i64, candidate: &mut Candidate) -> bool {
        let (len, cost) = (candidate.input.len(), cost::of(candidate.run.work, candidate.input.len()));
        let is_progress = if let Some(bound) = self.margins.get(id) {
            let allocates = matches!(check, Check::Allocation | Check::Heap);
            let usual_cost = self.scheduler.high_cost().max(if allocates {
                USUAL_COST_WITH_BLOCKS
            } else {
                LEAST_USUAL_COST
            });
            let longest = (LEEWAY as usize * self.limits.length()).max(2 * bound.first_size.0).min(LONGEST);
            let is_modest = len <= longest && cost <= (LEEWAY * usual_cost).max(2 * bound.first_size.1);
            let old = &bound.champion;
            let is_no_dearer = len <= old.bytes.len() && cost <= old.cost() + old.cost() / 4;
            let is_accepted = is_modest && (is_no_dearer || bound.is_progress(margin));
            self.note_insertion(id, margin, candidate);
            if !is_accepted {
                return false;
            }
            let champion = candidate.champion(self);
            self.margins.change(id, |bound| bound.improve(id, margin, champion)) == Some(true)
        } else {
            let Some(prior) = self.guide.as_ref().and_then(|guide| self.margins.prior(guide, id, check))
            else {
                self.margins.close(id);
                return false;
            };
            let bound = Bound::new(check, margin, candidate.champion(self), prior);
            let drive = self.margins.first_drives.get(&id.hook()).cloned();
            self.margins.bounds.insert(id, bound);
            self.margins.change(id, |bound| bound.drive = drive);
            false
        };
        // The object may be the input, or a copy of it.
        if (check, id.end) == (Check::Access, End::High) && (0..len as i64).contains(&margin) {
            let champion = candidate.champion(self);
            self.margins.cuts.push((champion, len - margin as usize - 1));
        }
        is_progress
    }

    /// Champions stay small. Where more of the same would make a check fail, that is tried at one go.
    fn note_insertion(&mut self, id: BoundId, margin: i64, candidate: &Candidate) {
        let Some(bound) = self.margins.get(id).filter(|bound| bound.stretches < MOST_STRETCHES) else {
            return;
        };
        let (base, input) = (&bound.champion, candidate.input);
        if margin < 0 || input.len() <= base.bytes.len() || bound.check == Check::Lifetime {
            return;
        }
        let edit = Edit::between(&base.bytes, input);
        let work = candidate.run.work.saturating_sub(base.work);
        let insertion =
            Insertion { base: base.clone(), edit, margin: bound.least, gain: bound.least - margin, work };
        // The sanitizer's frames may be larger than those that are measured.
        let room = self.limits.max_len() * if bound.check == Check::Stack { 2 } else { 1 };
        let is_better =
            self.margins.insertions.get(&id).is_none_or(|other| insertion.growth() < other.growth());
        if insertion.edit.range.is_empty() && insertion.growth() <= room && is_better {
            self.margins.insertions.insert(id, insertion);
        }
    }
}

/// An input that may become the champion of several bounds.
struct Candidate<'a> {
    input: &'a [u8],
    parent: EntryId,
    run: Run,
    champion: Option<Arc<Champion>>,
}

impl Candidate<'_> {
    fn champion(&mut self, search: &Search) -> Arc<Champion> {
        let make = || {
            let parent = &search.corpus[self.parent];
            let member = search.margins.members.iter().find(|(id, _)| *id == self.parent);
            let change = match parent.bytes == self.input {
                true => parent.annotations.change.clone(),
                false => Some(Edit::between(&parent.bytes, self.input).new_range()),
            };
            let origin = member.map_or(self.parent, |(_, champion)| champion.origin);
            Arc::new(Champion { bytes: self.input.into(), work: self.run.work, origin, change })
        };
        self.champion.get_or_insert_with(make).clone()
    }
}
