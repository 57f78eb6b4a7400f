//! One end of one check: how close it has come to failing, with which input, and how promising that is.

use std::ops::Range;
use std::sync::Arc;

use asiago_batch::{Bar, Check, CheckTag, Hook, Margin, Sources};

use crate::{EntryId, cost};

/// From so many bytes on, a value is taken for a sum to which each adds a little.
const MANY_BYTES: usize = 6;

/// Work that came before the last progress counts this many times less against a bound.
const FORGIVEN: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Low,
    High,
}

impl End {
    pub fn of(self, margin: &Margin) -> Option<i64> {
        Some(if self == Self::Low { margin.low } else { margin.high }).filter(|&margin| margin != i64::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BoundId {
    pub block: u32,
    pub tag: CheckTag,
    pub end: End,
}

impl BoundId {
    pub fn key(self) -> u64 {
        self.tag.key(self.block)
    }

    pub fn hook(self) -> Hook {
        Hook { block: self.block, nth: self.tag.nth() }
    }

    /// Nearly every buffer is used from its first byte, so that coming close to this end tells little.
    pub fn is_start(self, check: Check) -> bool {
        self.end == End::Low && check != Check::Arithmetic
    }
}

/// An input that has, or had, the least margin of some bounds.
pub struct Champion {
    pub bytes: Arc<[u8]>,
    pub work: u64,
    /// Its nearest ancestor that is no champion, or the entry that it is a copy of.
    pub origin: EntryId,
    /// Where it differs from its parent.
    pub change: Option<Range<usize>>,
}

impl Champion {
    pub fn cost(&self) -> u64 {
        cost::of(self.work, self.bytes.len())
    }
}

/// The bytes of one input that a check depends on, for each of its first few executions.
pub struct Drive {
    pub input: Arc<Champion>,
    pub executions: Vec<Sources>,
}

impl Drive {
    pub fn sources(&self, id: BoundId) -> &[Sources] {
        let all = &self.executions[..];
        match id.end {
            // Taint does not tell the callers apart.
            _ if id.tag.caller() != 0 => all,
            // A loop comes closest to the near end first, and to the far end last.
            End::Low => &all[..all.len().min(1)],
            End::High => &all[all.len().saturating_sub(1)..],
        }
    }
}

/// The two kinds of work on a bound, each with a ranking of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Mutate,
    Exploit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tactic {
    /// With so many new starts.
    Descend(u32),
    Sweep,
}

pub struct Bound {
    pub check: Check,
    pub champion: Arc<Champion>,
    pub first: i64,
    /// Negative only for an access that has left its object, and landed where the sanitizer does not notice.
    pub least: i64,
    /// The length and cost of its first champion.
    pub first_size: (usize, u64),
    /// What it is worth before any evidence.
    pub prior: f32,
    pub drive: Option<Arc<Drive>>,
    pub drives: u32,
    /// Whether the next descent starts from the input of its drive, which may come by another way.
    pub tries_other_way: bool,
    /// How many tactics have been tried in vain.
    pub failures: u32,
    pub stretches: u32,
    /// Its places in the rankings.
    pub ranks: [Option<u32>; 2],
    /// The margin at its last progress.
    milestone: i64,
    spent: [u64; 2],
}

impl Bound {
    pub fn new(check: Check, margin: i64, champion: Arc<Champion>, prior: f32) -> Self {
        Self {
            check,
            first: margin.max(0),
            least: margin,
            first_size: (champion.bytes.len(), champion.cost()),
            champion,
            prior,
            drive: None,
            drives: 0,
            tries_other_way: false,
            failures: 0,
            stretches: 0,
            ranks: [None; 2],
            milestone: margin.max(0),
            spent: [0; 2],
        }
    }

    /// Progress doubles the way that the margin has come, or halves what is left. So the scale is exact near zero,
    /// and a size that starts far below its limit has steps too.
    pub fn is_progress(&self, margin: i64) -> bool {
        margin <= self.milestone - (self.first - self.milestone).min(self.milestone / 2).max(1)
    }

    /// Whether it has come a fair part of a step of progress from that margin.
    pub fn has_gained_since(&self, margin: i64) -> bool {
        self.least < margin - (self.first - margin).min(margin) / 32
    }

    /// Returns whether that is progress.
    pub fn improve(&mut self, id: BoundId, margin: i64, champion: Arc<Champion>) -> bool {
        let is_progress = self.is_progress(margin);
        (self.least, self.champion) = (margin, champion);
        if is_progress {
            self.milestone = margin.max(0);
            self.spent = self.spent.map(|spent| spent / FORGIVEN + cost::BATCH / FORGIVEN);
            // Progress on a sum is frequent, and must not keep a descent in the way of a sweep.
            self.failures = if self.failures <= 2 && self.is_sum(id) { self.failures } else { 0 };
        }
        is_progress
    }

    pub fn spend(&mut self, effort: Effort, work: u64) {
        self.spent[effort as usize] += work;
    }

    pub fn has_moved(&self) -> bool {
        self.least < self.first
    }

    pub fn is_driven(&self) -> bool {
        self.drive.as_ref().is_some_and(|drive| !drive.executions.is_empty())
    }

    /// Whether the buffer may be the input, or a copy of it. Any shorter input then has a smaller margin.
    fn may_be_in_input(&self, id: BoundId) -> bool {
        let follows_length =
            self.drive.as_ref().is_none_or(|drive| drive.sources(id).iter().any(|one| one.length));
        self.check == Check::Access && self.first < self.first_size.0 as i64 && follows_length
    }

    /// Whether only the sanitizer has more to tell of it.
    pub fn is_at_limit(&self) -> bool {
        self.least <= 0
    }

    pub fn bar(&self) -> i64 {
        // UBSan may be lazy, and then sees a failure only if we do.
        let is_seen_anyway = matches!(self.check, Check::Access | Check::Lifetime);
        if self.is_at_limit() && is_seen_anyway { Bar::CLOSED } else { self.least }
    }

    fn is_sum(&self, id: BoundId) -> bool {
        let sources = self.drive.iter().flat_map(|drive| drive.sources(id));
        sources.flat_map(Sources::offsets).nth(MANY_BYTES - 1).is_some()
    }

    pub fn tactic(&self, id: BoundId) -> Option<Tactic> {
        let is_sum = self.is_sum(id);
        let goes_on = self.has_moved() && (self.least > 0 || self.failures < 3);
        match self.failures {
            _ if self.check == Check::Lifetime || self.least < 0 => None,
            _ if !self.is_driven() => goes_on.then_some(Tactic::Sweep),
            0 => Some(Tactic::Descend(0)),
            2 if is_sum => Some(Tactic::Descend(3)),
            _ if is_sum => Some(Tactic::Sweep),
            failures => (failures == 1 || goes_on).then_some(Tactic::Descend(3)),
        }
    }

    /// What more work on it promises: much if the input drives it, its margin is small, has come far, and has had
    /// little work since it last moved.
    pub fn promise(&self, id: BoundId, effort: Effort) -> Option<f32> {
        let digits = |number: i64| (2.0 + number as f32).log2();
        let least = self.least.max(0);
        let way = if self.has_moved() { digits(self.first - least) / digits(self.first) } else { 0.0 };
        let mut evidence = 1.0 / digits(least) + 12.0 * way.powi(3);
        if self.least == 0 && self.check != Check::Lifetime {
            // Every loop and every guard that is right ends here. But a buffer that has been filled is a
            // state in which other checks fail.
            evidence /= if self.has_moved() { 2.0 } else { 4.0 };
        }
        if self.may_be_in_input(id) {
            // A cut has shown that there is a guard.
            evidence /= 4.0;
        }
        if effort == Effort::Exploit {
            // One step of a descent can cross any distance.
            evidence += if self.tactic(id)? == Tactic::Descend(0) { 0.5 } else { 0.0 };
        }
        // Taint cannot see what drives the order of a free and a use.
        let driven = if self.is_driven() || self.check == Check::Lifetime { 3.0 } else { 1.0 };
        // A tactic takes many runs however dear they are.
        let due = if effort == Effort::Exploit { 16 * self.champion.cost() } else { 0 };
        let turns = (self.spent[effort as usize] + due) as f32 / (cost::BATCH / 4) as f32;
        Some(self.prior * driven * evidence / (1.0 + turns + self.failures as f32))
    }
}
