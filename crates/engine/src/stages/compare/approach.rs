//! Climbs toward an open conditional in steps that coverage does not show.
//!
//! It keeps the input whose operands at the conditional are closest, and needs no taint for that. So it follows
//! counts within one class, and values that branches have put together. Each new input is traced, and all its
//! comparisons are patched, those that have gone both ways before too.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::Result;
use asiago_batch::{Batch, Comparison, EVERY_OCCURRENCE, Hook, Operands, Probe, Status, UNNUMBERED};
use asiago_program::BlockId;

use super::goal::Goal;
use super::patches::Plan;
use super::{WORK_PER_COMPARISON, candidates};
use crate::lull::Lull;
use crate::neighbours::Neighbours;
use crate::{Edit, EntryId, Event, Part, Readiness, Runner, Search, Stage, StageId, cost, edit};

/// After so many moves in vain a climb ends, and sooner if no input has changed the distance at all.
const PATIENCE: u32 = 16;
const PATIENCE_IF_FLAT: u32 = 6;
/// A distance may shrink for ever, as that of a count of bytes to a billion does.
const MOST_MOVES: u32 = 400;

/// Trimming has removed the room for a next field or word, so some moves add this much.
const PADDING: usize = 32;
const MOST_GROWTH: usize = 1024;
const SHORTFALLS: usize = 6;

/// One climb in so many has a goal. The others are far shorter, and try only the patches of the last comparisons.
const GOAL_ODDS: usize = 8;
const PATCHES_WITHOUT_GOAL: usize = 64;

const WORK_PER_READING: u64 = 10;

pub struct Approach {
    lull: Lull,
    attempts: HashMap<Hook, u32>,
    /// The entries with a new edge. The newest is last, and likely to go deepest.
    pioneers: Vec<EntryId>,
    climb: Option<Climb>,
}

struct Climb {
    entry: EntryId,
    /// Without one, the input is padded once and patched. That may turn a conditional that has no comparison.
    goal: Option<Goal>,
    input: Vec<u8>,
    change: Range<usize>,
    cost: u64,
    work: u64,
    /// By how much the last comparisons of small numbers missed, which may be the bytes that a field lacks.
    shortfalls: Vec<usize>,
    distance: u64,
    is_flat: bool,
    patches: std::vec::IntoIter<Edit>,
    moves: u32,
    moves_in_vain: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    AtEnd,
    /// A reader that takes from both ends runs out in the middle.
    Within,
    /// The same with as many bytes as a comparison missed by.
    Shortfall,
}

/// An input of a batch that ran clean and met the goal's comparison.
struct Measured {
    index: usize,
    distance: u64,
    work: u64,
}

impl Approach {
    pub fn new() -> Self {
        Self {
            lull: Lull::new(StageId::Approach),
            attempts: HashMap::new(),
            pioneers: Vec::new(),
            climb: None,
        }
    }

    fn start(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<Option<Climb>> {
        let recent = self.pioneers.len() - search.rng.magnitude(self.pioneers.len());
        let recent = self.pioneers.get(recent).copied().filter(|_| search.rng.one_in(2));
        let id = recent.unwrap_or_else(|| search.scheduler.pick(&search.corpus, &mut search.rng));
        let entry = &search.corpus[id];
        let mut climb = Climb {
            entry: id,
            goal: None,
            input: entry.bytes.clone(),
            change: entry.annotations.change.clone().unwrap_or(0..0),
            cost: entry.cost(),
            work: entry.work,
            shortfalls: Vec::new(),
            distance: 0,
            is_flat: true,
            patches: Default::default(),
            moves: 0,
            moves_in_vain: 0,
        };
        if entry.is_unclean() {
            search.charge(cost::BATCH);
            return Ok(None);
        }
        let comparisons = climb.trace(search, runner)?;
        climb.goal = if search.rng.one_in(GOAL_ODDS) { self.choose_goal(&comparisons, search) } else { None };
        if climb.goal.is_none() {
            return Ok(Some(Climb { patches: Default::default(), ..climb }));
        }
        let measured = climb.measure(search, runner, &Batch::of(&climb.input))?;
        Ok(measured.first().map(|first| Climb { distance: first.distance, work: first.work, ..climb }))
    }

    /// Of the comparisons that decide an open conditional, one of the least tried.
    fn choose_goal(&mut self, comparisons: &[Comparison], search: &mut Search) -> Option<Goal> {
        // A branch on the result of `strcmp` has no slope, but the call before it has.
        let order = |one: &Comparison| (matches!(one.operands, Operands::Bytes { .. }), one.nth);
        let mut deciding: BTreeMap<u32, &Comparison> = BTreeMap::new();
        for comparison in comparisons.iter().filter(|it| it.nth != UNNUMBERED && is_open(it.block, search)) {
            let last = deciding.entry(comparison.block).or_insert(comparison);
            *last = if order(comparison) > order(last) { comparison } else { last };
        }
        let hook = |comparison: &Comparison| Hook { block: comparison.block, nth: comparison.nth };
        let chosen = deciding
            .into_values()
            .min_by_key(|comparison| (self.attempts.get(&hook(comparison)).copied(), search.rng.word()))?;
        let attempts = self.attempts.entry(hook(chosen)).or_default();
        *attempts += 1;
        Some(Goal::new(chosen, *attempts - 1, search))
    }
}

fn is_open(block: u32, search: &Search) -> bool {
    (block as usize) < search.program.blocks.len()
        && search.reach.open_sides(&search.program, BlockId(block)).next().is_some()
}

fn shortfall(comparison: &Comparison) -> Option<usize> {
    let Operands::Integers { left, right, .. } = comparison.operands else { return None };
    (left != right && left.max(right) <= 2 * PADDING as u64).then(|| left.abs_diff(right) as usize)
}

impl Climb {
    /// Plans the patches of the present input.
    fn trace(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<Vec<Comparison>> {
        let comparisons = search.trace(runner, self.entry, &self.input)?;
        search.charge(cost::HAND_OVER + WORK_PER_COMPARISON * comparisons.len() as u64);
        let candidates = candidates::select(&comparisons, search, None);
        let most = 2 * cost::runs_per_batch(self.cost).max(8);
        let plan = Plan::new(&self.input, self.change.end, search.limits.max_len(), most, &candidates);
        self.patches = plan.patches.into_iter();
        self.shortfalls.clear();
        for shortfall in comparisons.iter().rev().filter_map(shortfall) {
            if self.shortfalls.len() < SHORTFALLS && !self.shortfalls.contains(&shortfall) {
                self.shortfalls.push(shortfall);
            }
        }
        Ok(comparisons)
    }

    fn measure(&self, search: &mut Search, runner: &mut dyn Runner, batch: &Batch) -> Result<Vec<Measured>> {
        let mut runs = Vec::new();
        let distances: Vec<_> = match &self.goal {
            Some(goal) => {
                let (_, readings) = search.sense(runner, batch, self.entry, 3, |runner, batch| {
                    let (outcome, readings) =
                        runner.probe(batch, Probe { hook: goal.hook, occurrence: EVERY_OCCURRENCE })?;
                    runs.clone_from(&outcome.runs);
                    Ok((outcome, readings))
                })?;
                search.charge(WORK_PER_READING * readings.len() as u64);
                let of_runs = readings.chunk_by(|a, b| a.index == b.index);
                of_runs.filter_map(|readings| Some((readings[0].index, goal.distance(readings)?))).collect()
            }
            None => {
                runs = search.run(runner, batch, Some(self.entry))?.runs;
                (0..runs.len()).map(|index| (index, 0)).collect()
            }
        };
        let measured = |(index, distance): (usize, u64)| {
            let run = runs.get(index).filter(|run| run.status == Status::Clean)?;
            Some(Measured { index, distance, work: run.work })
        };
        Ok(distances.into_iter().filter_map(measured).collect())
    }

    /// The input with more bytes, at as many places as the padding and a batch allow.
    fn padded(&self, search: &mut Search, kind: Padding) -> Option<Batch> {
        let (len, rng, is_at_end) = (self.input.len(), &mut search.rng, kind == Padding::AtEnd);
        let added = if kind == Padding::Shortfall { *rng.pick(&self.shortfalls)? } else { PADDING };
        let longest = (search.corpus[self.entry].bytes.len() + MOST_GROWTH).min(search.limits.max_len());
        let padding: Vec<_> = (0..added.min(longest.saturating_sub(len))).map(|_| rng.byte()).collect();
        let count = if is_at_end { 1 } else { cost::runs_per_batch(2 * self.cost) };
        let stride = (len + 1).div_ceil(count);
        let places = (0..=len).rev().skip(if is_at_end { 0 } else { rng.below(stride) }).step_by(stride);
        Some(places.map(|at| [&self.input[..at], &padding, &self.input[at..]].concat()).collect())
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        let patches = self.patches.by_ref().take(cost::runs_per_batch(2 * self.cost));
        let mut batch: Batch = patches.map(|patch| edit::apply(&[patch], &self.input)).collect();
        let mut pads = false;
        if batch.is_empty() {
            let turn = self.moves_in_vain;
            let kinds = [Padding::AtEnd, Padding::Shortfall, Padding::Shortfall, Padding::Within];
            let kind = match turn {
                _ if self.goal.is_none() => search.rng.pick(&kinds).copied(),
                0 => Some(Padding::AtEnd),
                2 | 10 => Some(Padding::Shortfall),
                5 => Some(Padding::Within),
                _ => None,
            };
            let padded = kind.and_then(|kind| self.padded(search, kind));
            pads = padded.is_some();
            let neighbours = Neighbours { input: &self.input, change: self.change.clone(), cost: self.cost };
            batch = padded.unwrap_or_else(|| neighbours.batch(search, turn.saturating_sub(1)));
            self.moves_in_vain += 1;
        }
        self.moves += 1;
        let measured = self.measure(search, runner, &batch)?;
        self.is_flat &= measured.iter().all(|one| one.distance == self.distance);
        // Padding that lets the run go further is a step, although the goal does not show it.
        let further = |one: &Measured| Reverse(if pads { one.work } else { 0 });
        let best = measured.iter().min_by_key(|one| (one.distance, further(one), batch.get(one.index).len()));
        let is_step = |best: &&Measured| {
            best.distance < self.distance
                || (pads && best.distance == self.distance && best.work >= self.work)
        };
        let Some(best) = best.filter(is_step) else { return Ok(()) };
        let input = batch.get(best.index);
        if best.distance < self.distance {
            self.moves_in_vain = 0;
        }
        let change = Edit::between(&self.input, input);
        if !pads {
            self.change = change.new_range();
        } else if change.range.start < self.change.end {
            let moved = |at| edit::remap(std::slice::from_ref(&change), at);
            self.change = moved(self.change.start)..moved(self.change.end);
        }
        (self.input, self.distance, self.cost) =
            (input.to_vec(), best.distance, cost::of(best.work, input.len()));
        self.work = best.work;
        self.trace(search, runner)?;
        if self.goal.is_none() {
            self.patches = self.patches.by_ref().take(PATCHES_WITHOUT_GOAL).collect::<Vec<_>>().into_iter();
        }
        Ok(())
    }

    fn is_over(&self, search: &Search) -> bool {
        let patience = match self.goal {
            None => 1,
            Some(_) if self.is_flat => PATIENCE_IF_FLAT,
            Some(_) => PATIENCE,
        };
        self.moves >= MOST_MOVES
            || (self.patches.len() == 0 && self.moves_in_vain >= patience)
            || self.goal.as_ref().is_some_and(|goal| !is_open(goal.hook.block, search))
    }
}

impl Stage for Approach {
    fn readiness(&self, search: &Search, _: &dyn Runner) -> Readiness {
        let solves = search.has(Part::Guidance) && search.has(Part::Taint);
        let has_goals = search.edges_covered() < search.program.edges as usize;
        if solves && has_goals { self.lull.readiness(search) } else { Readiness::Idle }
    }

    fn notice(&mut self, search: &mut Search, event: &Event) {
        self.lull.notice(search, event);
        if let Event::Found { ticket, .. } = *event {
            self.pioneers.extend(search.corpus[ticket.id].has_new_edge.then_some(ticket.id));
        }
    }

    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()> {
        match self.climb.as_mut().filter(|climb| !climb.is_over(search)) {
            Some(climb) => climb.step(search, runner)?,
            None => self.climb = self.start(search, runner)?,
        }
        Ok(())
    }
}
