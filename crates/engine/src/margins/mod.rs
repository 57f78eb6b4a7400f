//! The least margin of every check that has run, each with its champion, and the checks' ranking by evidence.

mod bound;
mod closest;
mod measure;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use asiago_batch::{Bar, Bars, Check, CheckTag, Hook, MAX_BARS, Sources, TaintedCheck};
use asiago_program::{BlockId, Program, Sanitizer};

pub use self::bound::{Bound, BoundId, Champion, Drive, Effort, End, Tactic};
pub use self::closest::Closest;
pub use self::measure::{Insertion, Sample};
use crate::{EntryId, Guide, Proximity, Search, Secondary};

/// What a check is worth if the corpus passes it so often that it is pruned, if it writes, and at a buffer's start.
const PRUNED: f32 = 0.6;
const WRITE: f32 = 2.0;
const START: f32 = 0.15;

/// With chosen targets: what one of them is worth beside the other checks of its function.
const CHOSEN: f32 = 16.0;

/// Another input may come by a way with weaker guards, so a check gets descents from so many.
const MOST_DRIVES: u32 = 3;

/// The heap as a whole is taken to be driven by the sizes of so many allocations.
const MOST_SIZES: usize = 8;

/// How many of the best checks the distances lead to.
const BEST: usize = 16;

#[derive(Default)]
pub struct Margins {
    /// For each block, whether it has a target of a memory sanitizer, and of UBSan. Empty if margins are off.
    targets: Vec<[bool; 2]>,
    has_targets: [bool; 2],
    bounds: BTreeMap<BoundId, Bound>,
    /// For each [`Effort`], by the bits of their promise.
    rankings: [BTreeSet<(u32, BoundId)>; 2],
    /// A bar without a bound is closed for good, or else open.
    bars: Arc<Vec<Bar>>,
    /// For the bounds that are yet to be measured.
    first_drives: HashMap<Hook, Arc<Drive>>,
    /// The chosen targets that have run.
    chosen: HashSet<u32>,
    /// The champions that are in the corpus, and which of them gives way next.
    members: Vec<(EntryId, Arc<Champion>)>,
    oldest: usize,
    /// Champions, each with a length at which an access would pass the input's end.
    pub cuts: Vec<(Arc<Champion>, usize)>,
    pub insertions: BTreeMap<BoundId, Insertion>,
    /// Champions of an earlier campaign.
    pub recalled: Vec<Vec<u8>>,
}

impl Margins {
    pub fn new(program: &Program) -> Self {
        let (mut targets, mut has_targets) = (vec![[false; 2]; program.blocks.len()], [false; 2]);
        for target in &program.targets {
            let kind = usize::from(target.sanitizer == Sanitizer::Undefined);
            (targets[target.block.index()][kind], has_targets[kind]) = (true, true);
        }
        Self { targets, has_targets, ..Self::default() }
    }

    pub fn is_on(&self) -> bool {
        !self.targets.is_empty()
    }

    pub fn get(&self, id: BoundId) -> Option<&Bound> {
        self.bounds.get(&id)
    }

    pub fn best(&self, effort: Effort) -> Option<BoundId> {
        self.rankings[effort as usize].last().map(|&(_, id)| id)
    }

    /// The blocks of the few best checks, in order.
    pub fn best_blocks(&self) -> Vec<BlockId> {
        let best = self.rankings[Effort::Mutate as usize].iter().rev().take(BEST);
        let moved = best.filter(|(_, id)| self.bounds[id].has_moved());
        moved.map(|(_, id)| BlockId(id.block)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Changes a bound, unless it has failed, and keeps its ranks and its bar current.
    pub fn change<T>(&mut self, id: BoundId, change: impl FnOnce(&mut Bound) -> T) -> Option<T> {
        let bound = self.bounds.get_mut(&id)?;
        let result = change(bound);
        for effort in [Effort::Mutate, Effort::Exploit] {
            let (ranking, rank) =
                (&mut self.rankings[effort as usize], bound.promise(id, effort).map(f32::to_bits));
            if let Some(old) = std::mem::replace(&mut bound.ranks[effort as usize], rank) {
                ranking.remove(&(old, id));
            }
            ranking.extend(rank.map(|rank| (rank, id)));
        }
        let bar = bound.bar();
        self.set_bar(id, bar);
        Some(result)
    }

    /// It has failed, or is of no interest.
    pub fn close(&mut self, id: BoundId) {
        if let Some(bound) = self.bounds.remove(&id) {
            for (ranking, rank) in self.rankings.iter_mut().zip(bound.ranks) {
                rank.inspect(|&rank| _ = ranking.remove(&(rank, id)));
            }
        }
        self.insertions.remove(&id);
        self.set_bar(id, Bar::CLOSED);
    }

    fn bars(&self) -> Bars {
        Bars { listed: self.bars.clone(), others: if self.has_room() { Bar::OPEN } else { Bar::CLOSED } }
    }

    fn has_room(&self) -> bool {
        self.bars.len() < MAX_BARS
    }

    fn bar(&self, id: BoundId) -> i64 {
        match self.bars.binary_search_by_key(&id.key(), |bar| bar.key).map(|index| self.bars[index]) {
            Ok(bar) if id.end == End::Low => bar.low,
            Ok(bar) => bar.high,
            Err(_) if self.has_room() => Bar::OPEN,
            Err(_) => Bar::CLOSED,
        }
    }

    fn set_bar(&mut self, id: BoundId, height: i64) {
        let (has_room, bars) = (self.has_room(), Arc::make_mut(&mut self.bars));
        let index = match bars.binary_search_by_key(&id.key(), |bar| bar.key) {
            Ok(index) => index,
            Err(_) if !has_room => return,
            Err(index) => {
                bars.insert(index, Bar { key: id.key(), low: Bar::OPEN, high: Bar::OPEN });
                index
            }
        };
        *(if id.end == End::Low { &mut bars[index].low } else { &mut bars[index].high }) = height;
    }

    /// What a bound is worth before any evidence. `None` if it is proved safe, or no sanitizer would see it fail.
    fn prior(&self, guide: &Guide, id: BoundId, check: Check) -> Option<f32> {
        let (block, is_chosen) = (BlockId(id.block), self.chosen.contains(&id.block));
        let targets = *self.targets.get(block.index())?;
        let has = |kind: usize| targets[kind] || (is_chosen && self.has_targets[kind]);
        let worth = match check {
            Check::Access => has(0).then_some(if id.tag.writes() { WRITE } else { 1.0 })?,
            Check::Length => has(0).then_some(0.5)?,
            Check::Lifetime => self.has_targets[0].then_some(1.0)?,
            Check::Arithmetic | Check::Shift | Check::Index => has(1).then_some(1.0)?,
            Check::Division | Check::Allocation | Check::Stack => 1.0,
            Check::Heap => return Some(1.0),
        };
        let worth = if id.is_start(check) { START * worth } else { worth };
        let pruned =
            if guide.pruning.as_ref().is_none_or(|pruning| pruning.keeps(block)) { 1.0 } else { PRUNED };
        let place = match guide.directed.as_ref().map(|directed| directed.proximity(block)) {
            None if check == Check::Stack => 1.0,
            None => pruned,
            Some(Proximity::Target) => 64.0,
            Some(Proximity::Near) => 8.0,
            Some(Proximity::OnPath) => pruned,
            Some(Proximity::Far) => pruned / 16.0,
        };
        Some(worth * place * if is_chosen { CHOSEN } else { 1.0 })
    }

    /// Follows a change in pruning or in the way to the chosen targets, and returns the work.
    pub fn rank_anew(&mut self, guide: &Guide) -> u64 {
        let priors = self.bounds.iter().filter_map(|(&id, bound)| {
            Some((id, self.prior(guide, id, bound.check).filter(|&prior| prior != bound.prior)?))
        });
        let changed: Vec<_> = priors.collect();
        changed.iter().for_each(|&(id, prior)| _ = self.change(id, |bound| bound.prior = prior));
        (10 * self.bounds.len() + 100 * changed.len()) as u64
    }

    pub fn choose(&mut self, targets: impl Iterator<Item = BlockId>) {
        self.chosen.extend(targets.map(|block| block.0));
    }

    /// Learns from taint which bytes of an input drive which checks.
    pub fn note_taint(&mut self, input: &Arc<Champion>, checks: &[TaintedCheck]) {
        let mut by_hook = BTreeMap::<Hook, Vec<&Sources>>::new();
        checks.iter().for_each(|check| by_hook.entry(check.hook).or_default().push(&check.sources));
        let sizes = checks.iter().filter(|check| check.check == Check::Allocation).take(MOST_SIZES);
        let heap = Hook { block: 0, nth: CheckTag::HEAP.nth() };
        sizes.for_each(|check| by_hook.entry(heap).or_default().push(&check.sources));
        for (hook, executions) in by_hook {
            let mut made = None;
            let mut drive = || {
                let executions = || executions.iter().map(|&sources| sources.clone()).collect();
                made.get_or_insert_with(|| Arc::new(Drive { input: input.clone(), executions: executions() }))
                    .clone()
            };
            self.first_drives.entry(hook).or_insert_with(&mut drive);
            let is_chosen = self.chosen.contains(&hook.block);
            let start = BoundId { block: hook.block, tag: CheckTag(0), end: End::Low };
            let in_block = self.bounds.range(start..).take_while(|(id, _)| id.block == hook.block);
            let wanting = in_block.filter(|(id, bound)| {
                let is_spent = bound.failures >= 2 && (is_chosen || bound.drives < MOST_DRIVES);
                let is_own = Arc::ptr_eq(&bound.champion, input);
                id.hook() == hook && (!bound.is_driven() || is_spent || is_own)
            });
            for id in wanting.map(|(&id, _)| id).collect::<Vec<_>>() {
                self.change(id, |bound| {
                    bound.tries_other_way = bound.is_driven();
                    (bound.drive, bound.drives, bound.failures) = (Some(drive()), bound.drives + 1, 0);
                });
            }
        }
    }
}

impl Search {
    /// Gives a champion a place in the corpus, where every stage can mutate it and take pieces from it. Those that
    /// are ranked too low to be asked for give way.
    pub fn enter(&mut self, champion: &Arc<Champion>) -> EntryId {
        let Champion { bytes, work, origin, change } = &**champion;
        let members = &self.margins.members;
        if self.corpus[*origin].bytes == **bytes {
            return *origin;
        } else if let Some(&(id, _)) = members.iter().find(|(_, member)| Arc::ptr_eq(member, champion)) {
            return id;
        }
        let place = if self.corpus.has_room(Secondary::Margin) { members.len() } else { self.margins.oldest };
        let in_place_of = members.get(place).map(|&(id, _)| id);
        let Some(id) = self.keep(Secondary::Margin, bytes, *work, *origin, in_place_of) else {
            return *origin;
        };
        self.corpus[id].annotations.change.clone_from(change);
        self.corpus[id].operands = self.corpus[*origin].operands.clone();
        let Margins { members, oldest, .. } = &mut self.margins;
        if place == members.len() {
            members.push((id, champion.clone()));
        } else {
            (members[place], *oldest) = ((id, champion.clone()), (place + 1) % members.len());
        }
        id
    }
}
