//! Finds the spans of a text that can go without losing the edges that it was the first to take.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;
use asiago_batch::{Batch, Want};

use super::template::Template;
use crate::tokens::is_in_word;
use crate::{EntryId, Round, Runner, Search, cost};

const MOST_RUNS: usize = 64;

/// Of the spans that are tried together, only the first that passes is taken, and the others are tried again.
const SPANS_PER_BATCH: usize = 4;

pub struct GapSearch {
    pub entry: EntryId,
    pub template: Template,
    edges: Vec<u32>,
    /// The longest first.
    untried: VecDeque<Range<usize>>,
    runs_left: usize,
}

impl GapSearch {
    pub fn new(search: &Search, id: EntryId) -> Self {
        let entry = &search.corpus[id];
        let counters =
            entry.new_blocks.iter().filter_map(|block| search.program.blocks[block.index()].counter);
        let (text, bounds) = (entry.bytes.clone(), token_bounds(&entry.bytes));
        let change = entry.annotations.change.clone().unwrap_or(0..text.len());
        let first = bounds.partition_point(|&at| at <= change.start).saturating_sub(1);
        let last = bounds.partition_point(|&at| at < change.end).max(first + 1).min(bounds.len() - 1);
        // Trimming may have dropped some of them.
        let takes =
            |edge: &u32| entry.features.binary_search_by_key(&(*edge as usize), |it| it.edge()).is_ok();
        Self {
            entry: id,
            edges: counters.map(|edge| edge.0).filter(takes).collect(),
            untried: spans(&text, &bounds).into(),
            runs_left: MOST_RUNS.min(entry.allowance()),
            template: Template { text, gaps: Vec::new(), phrase: bounds[first]..bounds[last] },
        }
    }

    pub fn is_done(&self) -> bool {
        self.untried.is_empty() || self.runs_left == 0
    }

    pub fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let spans: Vec<_> = self.untried.drain(..SPANS_PER_BATCH.min(self.untried.len())).collect();
        let batch: Batch = spans.iter().map(|span| self.template.without(span)).collect();
        self.runs_left = self.runs_left.saturating_sub(batch.len());
        let rounds = &mut [Round::new(Some(self.entry), 0..batch.len())];
        let outcome = search.run_for(runner, &batch, Want::Coverage, rounds)?;
        search
            .charge(cost::HAND_OVER + outcome.coverage.iter().map(|run| run.hits.len() as u64).sum::<u64>());
        let takes = |hits: &[(u32, u32)], edge: &u32| hits.binary_search_by_key(edge, |hit| hit.0).is_ok();
        let keeping =
            outcome.coverage.iter().filter(|run| self.edges.iter().all(|edge| takes(&run.hits, edge)));
        let mut passed = keeping.map(|run| spans[run.index].clone());
        if let Some(first) = passed.next() {
            self.template.add_gap(first);
            passed.rev().for_each(|span| self.untried.push_front(span));
            self.untried.retain(|span| !self.template.is_in_gap(span));
        }
        Ok(())
    }
}

/// Where each word and each other character starts, and the end. White space belongs to what it follows.
fn token_bounds(text: &[u8]) -> Vec<usize> {
    let goes_on =
        |at: usize| text[at].is_ascii_whitespace() || (is_in_word(text[at - 1]) && is_in_word(text[at]));
    (0..=text.len()).filter(|&at| at == 0 || at == text.len() || !goes_on(at)).collect()
}

/// What brackets and quotes hold, the lines, and runs of tokens of each power of two.
fn spans(text: &[u8], bounds: &[usize]) -> Vec<Range<usize>> {
    let (mut spans, mut open) = (Vec::new(), Vec::new());
    let mut line = 0;
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            _ if open.last().is_some_and(|&(_, closer)| closer == byte) => {
                spans.extend(open.pop().map(|(start, _)| start..at));
            }
            b'(' => open.push((at + 1, b')')),
            b'[' | b'{' => open.push((at + 1, byte + 2)),
            b'"' => open.push((at + 1, byte)),
            b'\n' | b';' => spans.push(std::mem::replace(&mut line, at + 1)..at + 1),
            _ => {}
        }
    }
    let tokens = bounds.len() - 1;
    for count in std::iter::successors(Some(1), |count| Some(2 * count)).take_while(|&count| count < tokens) {
        spans
            .extend((0..tokens).step_by(count).map(|first| bounds[first]..bounds[tokens.min(first + count)]));
    }
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| (std::cmp::Reverse(span.len()), span.start));
    spans.dedup();
    spans
}
