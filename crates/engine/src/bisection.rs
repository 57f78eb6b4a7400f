//! Finds the parts of an input that can be edited without changing its path, by halving those that cannot.
//! Trimming removes such parts, and colorization fills them with noise.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;
use asiago_batch::{Batch, Coverage, Run, Status, Want};
use asiago_structure::Layout;

use crate::{Edit, EntryId, Feature, Round, Runner, Search, cost, mending};

pub struct Bisection {
    pub entry: EntryId,
    /// As long as the input, to fill the parts from. Without it they are removed.
    noise: Option<Vec<u8>>,
    pub original: Vec<u8>,
    layout: Layout,
    path: Option<u64>,
    /// If there are any, the path may change as long as these stay covered.
    pub features: Vec<Feature>,
    /// The data that must stay covered, which the path does not show.
    data: Vec<(u32, u32)>,
    untried: VecDeque<Range<usize>>,
    accepted: Vec<Range<usize>>,
    /// Of the input with all accepted edits.
    work: u64,
    runs_left: usize,
}

impl Bisection {
    pub fn new(search: &Search, id: EntryId, noise: Option<Vec<u8>>, most_runs: usize) -> Self {
        let entry = &search.corpus[id];
        let mut bisection = Self {
            entry: id,
            data: if noise.is_none() { entry.new_data.clone() } else { Vec::new() },
            noise,
            original: entry.bytes.clone(),
            layout: entry.annotations.layout.clone(),
            path: entry.path,
            features: Vec::new(),
            untried: VecDeque::new(),
            accepted: Vec::new(),
            work: entry.work,
            runs_left: most_runs.min(entry.allowance()),
        };
        // Starting from eighths saves the hand-overs of the first levels, which nearly always fail.
        let (len, part) = (entry.bytes.len(), entry.bytes.len().div_ceil(8).max(1));
        bisection.untried.extend((0..len).step_by(part).rev().map(|start| start..len.min(start + part)));
        bisection
    }

    pub fn is_done(&self) -> bool {
        self.untried.is_empty() || self.runs_left == 0
    }

    /// Tries a batch of parts each by itself, then those that passed together.
    pub fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let room = cost::runs_per_batch(cost::of(self.work, self.original.len()));
        let parts: Vec<_> = self.untried.drain(..room.min(self.runs_left).min(self.untried.len())).collect();
        let mut passed = Vec::new();
        for (part, work) in parts.iter().zip(self.try_edits(search, runner, parts.chunks(1))?) {
            match work {
                Some(work) => passed.push((part.clone(), work)),
                None => self.split(part.clone()),
            }
        }
        let Some(&(_, first_work)) = passed.first() else { return Ok(()) };
        let passed: Vec<_> = passed.into_iter().map(|(part, _)| part).collect();
        let together = self.try_edits(search, runner, (2..=passed.len()).map(|count| &passed[..count]))?;
        let most =
            together.iter().zip(2..passed.len() + 1).rev().find_map(|(work, count)| Some((count, (*work)?)));
        let (count, work) = most.unwrap_or((1, first_work));
        self.work = work;
        self.accepted.extend_from_slice(&passed[..count]);
        // The next part is known to clash with the accepted ones. Those after it may not.
        if let Some((clash, rest)) = passed[count..].split_first() {
            self.split(clash.clone());
            rest.iter().rev().for_each(|part| self.untried.push_front(part.clone()));
        }
        Ok(())
    }

    /// The accepted edits and the work of their result, unless there are none.
    pub fn result(&self) -> Option<(Vec<Edit>, u64)> {
        (!self.accepted.is_empty()).then(|| (self.edits(&[]), self.work))
    }

    fn split(&mut self, part: Range<usize>) {
        let middle = part.start + part.len() / 2;
        if part.len() > 1 {
            self.untried.extend([middle..part.end, part.start..middle]);
        }
    }

    /// For each list of further parts to edit, the work of the result if it keeps the path.
    fn try_edits<'a>(
        &mut self,
        search: &mut Search,
        runner: &mut dyn Runner,
        edits: impl Iterator<Item = &'a [Range<usize>]>,
    ) -> Result<Vec<Option<u64>>> {
        let edited = |parts| mending::edited(&self.original, &self.layout, &self.edits(parts));
        let drafts: Vec<_> = edits.map(edited).collect();
        let batch: Batch = drafts.iter().collect();
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        self.runs_left = self.runs_left.saturating_sub(batch.len());
        let rounds = &mut [Round::new(Some(self.entry), 0..batch.len())];
        rounds[0].layouts = drafts.into_iter().map(|draft| draft.layout).collect();
        let want =
            if self.data.is_empty() && self.features.is_empty() { Want::Digest } else { Want::Coverage };
        let outcome = search.run_for(runner, &batch, want, rounds)?;
        let may_do = |run: &Run| match self.features.is_empty() {
            true => Some(run.path) == self.path,
            false => run.work <= self.work + self.work / 8,
        };
        let work = |run: &Run| (run.status == Status::Clean && may_do(run)).then_some(run.work);
        let mut works: Vec<_> = outcome.runs.iter().map(work).collect();
        for coverage in outcome.coverage.iter().filter(|coverage| !self.is_kept_by(coverage)) {
            works[coverage.index] = None;
        }
        Ok(works)
    }

    pub fn is_kept_by(&self, coverage: &Coverage) -> bool {
        coverage.has_data(&self.data) && self.features.iter().all(|feature| feature.is_among(&coverage.hits))
    }

    fn edits(&self, further: &[Range<usize>]) -> Vec<Edit> {
        let mut parts = [&self.accepted, further].concat();
        parts.sort_by_key(|part| part.start);
        let filling =
            |part: Range<usize>| self.noise.as_ref().map_or(Vec::new(), |noise| noise[part].to_vec());
        parts.into_iter().map(|range| Edit { bytes: filling(range.clone()), range }).collect()
    }
}
