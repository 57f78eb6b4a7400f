//! What each part of the prelude adds to a run that skips it: coverage and suspects.

use core::cell::Cell;

use asiago_abi::{COUNTER_GROUP as GROUP, MAX_PRELUDE_PARTS, Suspect};

use super::give_up;
use crate::cell::List;
use crate::{coverage, layout, report, target};

/// Beyond these, a suspect could be noted twice.
const MAX_SUSPECTS: usize = 64;
/// Adding one group of counters, in units of work.
const GROUP_WORK: u64 = 4;

#[derive(Clone, Copy)]
struct Group {
    counts: [u32; GROUP],
    index: u32,
}

/// Where a part ends in the two lists, and the sum of the edges' counts up to there.
#[derive(Clone, Copy, Default)]
struct End {
    groups: usize,
    suspects: usize,
    counts: u64,
}

pub struct State {
    groups: List<Group, { layout::PRELUDE_COUNTS.start }, { layout::PRELUDE_COUNTS.end }>,
    suspects: List<Suspect, { layout::PRELUDE_SUSPECTS.start }, { layout::PRELUDE_SUSPECTS.end }>,
    /// The first is where the first part starts.
    ends: [Cell<End>; MAX_PRELUDE_PARTS + 1],
    len: Cell<usize>,
    /// How many this run has skipped.
    skipped: Cell<usize>,
}

impl State {
    pub fn note(&self, suspect: Suspect) {
        if self.suspects.len() == MAX_SUSPECTS {
            give_up();
        }
        self.suspects.push(suspect);
    }

    /// Takes the counters as those of the part that has just run, and gives the sum for all parts so far.
    pub fn end_one(&self) -> u64 {
        let Some(end) = self.ends.get(self.len.get() + 1) else { give_up() };
        let mut sum = self.ends[self.len.get()].get().counts;
        coverage::take_extra_counters();
        for index in 0..coverage::groups() as u32 {
            let counts = coverage::counters(index).each_ref().map(Cell::take);
            if let more @ 1.. = counts.iter().map(|&count| u64::from(count)).sum::<u64>() {
                self.groups.push(Group { counts, index });
                sum += if index < coverage::first_data_group() { more } else { 0 };
            }
        }
        end.set(End { groups: self.groups.len(), suspects: self.suspects.len(), counts: sum });
        self.len.update(|it| it + 1);
        sum
    }

    /// The work of skipping all.
    pub fn cost(&self) -> u64 {
        GROUP_WORK * self.groups.len() as u64
    }

    pub fn skip_first(&self) {
        self.skipped.set(0);
        self.skip_next();
    }

    /// False if none is left.
    pub fn skip_next(&self) -> bool {
        if self.are_all_skipped() {
            return false;
        }
        let index = self.skipped.replace(self.skipped.get() + 1);
        let (start, end) = (self.ends[index].get(), self.ends[index + 1].get());
        header!(skipped_counts).set(end.counts);
        for group in &self.groups.as_slice()[start.groups..end.groups] {
            let counters = coverage::counters(group.index);
            let mut sums: [u32; GROUP] =
                core::array::from_fn(|at| counters[at].get().wrapping_add(group.counts[at]));
            if group.index >= coverage::first_data_group() {
                // A table's slot only says that it was read.
                let slots = target::tables_end().saturating_sub(group.index as usize * GROUP);
                sums.iter_mut().take(slots).for_each(|sum| *sum = (*sum).min(1));
            }
            counters.iter().zip(sums).for_each(|(counter, sum)| counter.set(sum));
        }
        let suspects = &self.suspects.as_slice()[start.suspects..end.suspects];
        suspects.iter().filter(|suspect| !report::is_known(suspect.site)).for_each(|&it| report::keep(it));
        true
    }

    pub fn are_all_skipped(&self) -> bool {
        self.skipped.get() == self.len.get()
    }
}
