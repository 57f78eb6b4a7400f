//! Reads the coverage counters after a run.
//!
//! Counters are read in groups, and only the hot groups: those that some earlier run has touched. Whether
//! any other was touched is asked now and then, by [`adopt_cold`].
//!
//! The counters of data can make a run novel, but are no part of its work or its path.

use core::cell::Cell;

use asiago_abi::{COUNTER_GROUP as GROUP, MAX_EXTRA_COUNTERS, RECORD_COVERAGE, bucket, mix};

use crate::cell::List;
use crate::persistent::PROCESS;
use crate::serve::records;
use crate::{arch, layout, shared, target};

/// One random factor for each four edges of a group.
pub const KEYS: [u32; 8] = {
    let (mut keys, mut lane) = ([0; 8], 0);
    while lane < 8 {
        keys[lane] = mix(lane as u64, 1) as u32 | 1;
        lane += 1;
    }
    keys
};

pub struct State {
    pub hot: List<u32, { layout::HOT_GROUPS.start }, { layout::HOT_GROUPS.end }>,
    /// The hot groups that the last scan found touched.
    pub touched: List<u32, { layout::TOUCHED_GROUPS.start }, { layout::TOUCHED_GROUPS.end }>,
    /// Whether the last scan was of a run that passed a chosen target.
    pub is_at_target: Cell<bool>,
    has_vectors: Cell<bool>,
    has_extra_counters: Cell<bool>,
}

#[derive(Clone, Copy, Default)]
pub struct Digest {
    pub work: u64,
    pub path: u64,
    /// Whether an edge is in a bucket that it has not been seen in.
    pub novel: bool,
}

pub fn groups() -> usize {
    (target::tables_end() + target::extra_counters().len().min(MAX_EXTRA_COUNTERS)).div_ceil(GROUP)
}

#[inline(always)]
pub fn first_data_group() -> u32 {
    target::edges().div_ceil(GROUP) as u32
}

/// Moves the counts that the harness has kept itself to our counters, before a reset takes them away.
#[inline(always)]
pub fn take_extra_counters() {
    #[inline(never)]
    fn take(extra: &[Cell<u8>]) {
        for (chunk, counts) in extra.chunks(GROUP).enumerate() {
            if counts.iter().fold(0, |any, count| any | count.get()) == 0 {
                continue;
            }
            for (at, count) in counts.iter().enumerate() {
                let counter = target::tables_end() + (chunk * GROUP + at) % MAX_EXTRA_COUNTERS;
                counters((counter / GROUP) as u32)[counter % GROUP].update(|it| it + u32::from(count.take()));
            }
        }
    }
    if PROCESS.coverage.has_extra_counters.get() {
        take(target::extra_counters());
    }
}

#[inline(always)]
pub fn counters(group: u32) -> &'static [Cell<u32>; GROUP] {
    // SAFETY: the array is padded to whole pages, and callers pass groups below `groups()`.
    unsafe { &*(target::counters() as *const [Cell<u32>; GROUP]).add(group as usize) }
}

#[inline(always)]
pub fn seen(is_at_target: bool) -> &'static [[Cell<u8>; GROUP]] {
    if is_at_target { shared!(seen_at_target.0) } else { shared!(seen.0) }.as_array_of_cells().as_chunks().0
}

#[inline(always)]
fn passes_target() -> bool {
    let mut target_edges = shared::target_edges()
        .iter()
        .take(header!(target_edge_count).get() as usize)
        .map(|&edge| edge as usize);
    target_edges
        .any(|edge| edge < target::edges() && counters((edge / GROUP) as u32)[edge % GROUP].get() != 0)
}

#[inline(always)]
pub fn group_key(group: u32) -> u32 {
    mix(group.into(), 2) as u32 | 1
}

#[inline(always)]
fn zero(group: u32) {
    // SAFETY: a group is aligned to its size.
    unsafe { arch::zero_vectors(counters(group).as_ptr() as usize, 4 * GROUP) };
}

pub fn init() {
    PROCESS.coverage.has_vectors.set(arch::coverage::is_supported());
    PROCESS.coverage.has_extra_counters.set(!target::extra_counters().is_empty());
    take_extra_counters();
    clear_all();
}

/// A child of `fork` has no page of the counters mapped yet. A write faults in one, and a read sixteen.
pub fn prefault() {
    for group in PROCESS.coverage.hot.iter() {
        // SAFETY: the counter exists.
        unsafe { counters(group)[0].as_ptr().read_volatile() };
    }
}

/// Makes every touched group hot, and tells whether there was a new one.
pub fn adopt_cold() -> bool {
    let hot = &PROCESS.coverage.hot;
    // SAFETY: the area has a byte for each group.
    let is_hot = unsafe { core::slice::from_raw_parts_mut(layout::HOT_FLAGS.start as *mut bool, groups()) };
    let mut is_new = false;
    for (group, is_hot) in is_hot.iter_mut().enumerate().filter(|(_, is_hot)| !**is_hot) {
        if counters(group as u32).iter().fold(0, |any, count| any | count.get()) != 0 {
            *is_hot = true;
            is_new = true;
        }
    }
    if is_new {
        hot.clear();
        (0..groups()).filter(|&group| is_hot[group]).for_each(|group| hot.push(group as u32));
    }
    is_new
}

#[inline(always)]
pub fn scan() -> Digest {
    let state = &PROCESS.coverage;
    state.touched.clear();
    state.is_at_target.set(passes_target());
    // SAFETY: the processor has the feature.
    if state.has_vectors.get() { unsafe { arch::coverage::scan(state) } } else { scan_plainly(state) }
}

fn scan_plainly(state: &State) -> Digest {
    let mut digest = Digest::default();
    for group in state.hot.iter().filter(|&group| counters(group).iter().any(|count| count.get() != 0)) {
        state.touched.push(group);
        let buckets = counters(group).each_ref().map(|count| bucket(count.get()));
        digest.novel |= buckets
            .iter()
            .zip(&seen(state.is_at_target.get())[group as usize])
            .any(|(bucket, seen)| bucket & !seen.get() != 0);
        if group >= first_data_group() {
            continue;
        }
        digest.work += counters(group).iter().map(|count| u64::from(count.get())).sum::<u64>();
        for (four, key) in buckets.as_chunks().0.iter().zip(KEYS) {
            let product =
                u64::from(u32::from_le_bytes(*four)) * u64::from(key.wrapping_mul(group_key(group)));
            digest.path = digest.path.wrapping_add(product);
        }
    }
    digest
}

fn hits() -> impl Iterator<Item = (usize, u32)> {
    let of_group = |group: u32| {
        counters(group).iter().enumerate().map(move |(at, count)| (group as usize * GROUP + at, count.get()))
    };
    PROCESS.coverage.touched.iter().flat_map(of_group).filter(|&(_, count)| count != 0)
}

pub fn record() {
    records::append(RECORD_COVERAGE, hits().map(|(edge, count)| edge as u64 | u64::from(count) << 32));
}

pub fn mark_seen() {
    for is_at_target in [false, PROCESS.coverage.is_at_target.get()] {
        hits().for_each(|(edge, count)| {
            seen(is_at_target).as_flattened()[edge].update(|it| it | bucket(count))
        });
    }
}

/// An edge of the loop that the run spent most in: the same one wherever the run was interrupted.
pub fn busiest_edge() -> u64 {
    let edges = || hits().filter(|&(edge, _)| edge < target::edges());
    let most = edges().map(|(_, count)| count).max().unwrap_or(0);
    edges().find(|&(_, count)| count > most / 8 * 7).map_or(0, |(edge, _)| edge as u64)
}

/// Zeroes what the last scan found.
#[inline(always)]
pub fn clear() {
    PROCESS.coverage.touched.iter().for_each(zero);
}

pub fn clear_all() {
    (0..groups() as u32).for_each(zero);
}
