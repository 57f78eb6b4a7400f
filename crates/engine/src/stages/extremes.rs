//! Writes extreme values over the bytes that drive a check.
//!
//! A guard in front of a check stops a descent on its margin. What gets past a faulty guard is a value that
//! wraps or changes sign, and that is often wider than the field that the input has now.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use asiago_batch::{Batch, TaintedCheck};

use crate::{Event, Readiness, Runner, Search, Seed, Stage, cost};

/// A run of ones is also the largest varint.
const VALUES: [&[u8]; 9] = [
    &[0xff; 8],
    &[0xff; 4],
    &[0xff; 2],
    &[0xff],
    &[0x80],
    &[0x7f],
    &[0],
    &[0x7f, 0xff, 0xff, 0xff],
    &[0xff, 0xff, 0xff, 0x7f],
];

/// How many places are tried for one block, over all entries.
const PLACES_PER_BLOCK: usize = 16;

/// While so many entries wait, others leave their blocks to a later one.
const MOST_WAITING: usize = 256;

#[derive(Default)]
pub struct Extremes {
    tried: HashMap<u32, Vec<usize>>,
    /// Entries, each with the places that are left.
    waiting: VecDeque<(Arc<Seed>, Vec<usize>)>,
}

impl Extremes {
    fn offer(&mut self, seed: &Arc<Seed>, checks: &[TaintedCheck]) {
        if self.waiting.len() >= MOST_WAITING {
            return;
        }
        let mut places = BTreeSet::new();
        for check in checks {
            let tried = self.tried.entry(check.hook.block).or_default();
            for at in check.sources.offsets().take(PLACES_PER_BLOCK).filter(|&at| at < seed.input.len()) {
                if tried.len() < PLACES_PER_BLOCK && !tried.contains(&at) {
                    tried.push(at);
                    places.insert(at);
                }
            }
        }
        if !places.is_empty() {
            self.waiting.push_back((seed.clone(), places.into_iter().collect()));
        }
    }
}

impl Stage for Extremes {
    fn readiness(&self, _: &Search, _: &dyn Runner) -> Readiness {
        Readiness::when(!self.waiting.is_empty())
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        if let (Event::Tainted { seed, taint, .. }, Some(_)) = (event, &search.guide) {
            self.offer(seed, &taint.checks);
        }
    }

    /// Runs one batch, of the entry that has waited longest.
    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let Some((seed, places)) = self.waiting.front_mut() else { return Ok(()) };
        let (entry, mut batch) = (seed.entry, Batch::default());
        while batch.len() < cost::runs_per_batch(search.corpus[entry].cost())
            && let Some(at) = places.pop()
        {
            let (before, rest) = seed.input.split_at(at);
            for value in VALUES.iter().filter(|value| value.len() <= rest.len() && !rest.starts_with(value)) {
                batch.push(&[before, value, &rest[value.len()..]].concat());
            }
        }
        if places.is_empty() {
            self.waiting.pop_front();
        }
        search.run(runner, &batch, Some(entry)).map(drop)
    }
}
