//! Reads the coverage counters after a run.
//!
//! Counters are read in groups, and only the hot groups: those that some earlier run has touched. Whether
//! any other was touched is asked now and then, by [`adopt_cold`].

use core::arch::x86_64::*;

use asiago_abi::{RECORD_COVERAGE, bucket, mix};

use crate::books::slab::Slab;
use crate::serve::records;
use crate::{kept, layout, target};

const GROUP: usize = 32;
/// One random factor for each four edges of a group.
const KEYS: [u32; 8] = {
    let (mut keys, mut lane) = ([0; 8], 0);
    while lane < 8 {
        keys[lane] = mix(lane as u64, 1) as u32 | 1;
        lane += 1;
    }
    keys
};

pub struct State {
    hot: Slab<u32>,
    /// The hot groups that the last scan found touched.
    touched: Slab<u32>,
    /// Whether the last scan was of a run that passed a chosen target.
    is_at_target: bool,
    has_avx2: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Digest {
    pub work: u64,
    pub path: u64,
    /// Whether an edge is in a bucket that it has not been seen in.
    pub novel: bool,
}

pub fn groups() -> usize {
    target::edges().div_ceil(GROUP)
}

#[inline(always)]
fn counters(group: u32) -> &'static mut [u32; GROUP] {
    // SAFETY: the array is padded to whole pages, and callers pass groups below `groups()`.
    unsafe { &mut *(target::counters() as *mut [u32; GROUP]).add(group as usize) }
}

#[inline(always)]
fn seen(is_at_target: bool) -> &'static mut [[u8; GROUP]] {
    let shared = kept::shared();
    if is_at_target { &mut shared.seen_at_target } else { &mut shared.seen }.0.as_chunks_mut().0
}

#[inline(always)]
fn passes_target() -> bool {
    let header = kept::header();
    let mut target_edges =
        header.target_edges.iter().take(header.target_edge_count as usize).map(|&edge| edge as usize);
    target_edges.any(|edge| edge < target::edges() && counters((edge / GROUP) as u32)[edge % GROUP] != 0)
}

#[inline(always)]
fn group_key(group: u32) -> u32 {
    mix(group.into(), 2) as u32 | 1
}

#[inline(always)]
fn zero(group: u32) {
    for quarter in 0..GROUP / 4 {
        // SAFETY: the store is aligned and within the group. It is volatile so as not to become a `memset`.
        unsafe {
            counters(group).as_mut_ptr().cast::<__m128i>().add(quarter).write_volatile(_mm_setzero_si128())
        };
    }
}

pub fn init() {
    const OSXSAVE: u32 = 1 << 27;
    const AVX2: u32 = 1 << 5;
    // SAFETY: `xgetbv` exists when `OSXSAVE` says so.
    let has_avx2 = __cpuid(1).ecx & OSXSAVE != 0
        && unsafe { _xgetbv(0) } & 6 == 6
        && __cpuid_count(7, 0).ebx & AVX2 != 0;
    // SAFETY: the areas are reserved for these lists.
    let (hot, touched) = unsafe { (Slab::new(layout::HOT_GROUPS), Slab::new(layout::TOUCHED_GROUPS)) };
    kept::get().coverage = State { hot, touched, is_at_target: false, has_avx2 };
    clear_all();
}

/// A child of `fork` has no page of the counters mapped yet. A write faults in one, and a read sixteen.
pub fn prefault() {
    for group in kept::get().coverage.hot.iter() {
        // SAFETY: the counter exists.
        unsafe { counters(*group).as_ptr().read_volatile() };
    }
}

/// Makes every touched group hot, and tells whether there was a new one.
pub fn adopt_cold() -> bool {
    let hot = &mut kept::get().coverage.hot;
    // SAFETY: the area has a byte for each group.
    let is_hot = unsafe { core::slice::from_raw_parts_mut(layout::HOT_FLAGS.start as *mut bool, groups()) };
    let before = hot.len();
    for (group, is_hot) in is_hot.iter_mut().enumerate().filter(|(_, is_hot)| !**is_hot) {
        if counters(group as u32).iter().fold(0, |any, count| any | count) != 0 {
            *is_hot = true;
            hot.push(group as u32);
        }
    }
    if hot.len() > before {
        hot.sort_unstable();
    }
    hot.len() > before
}

#[inline(always)]
pub fn scan() -> Digest {
    let state = &mut kept::get().coverage;
    state.touched.clear();
    state.is_at_target = passes_target();
    // SAFETY: the processor has the feature.
    if state.has_avx2 { unsafe { scan_avx2(state) } } else { scan_plainly(state) }
}

fn scan_plainly(state: &mut State) -> Digest {
    let mut digest = Digest::default();
    for &group in state.hot.iter().filter(|&&group| counters(group).iter().any(|&count| count != 0)) {
        state.touched.push(group);
        let buckets = counters(group).map(bucket);
        digest.work += counters(group).iter().map(|&count| u64::from(count)).sum::<u64>();
        digest.novel |= buckets
            .iter()
            .zip(&seen(state.is_at_target)[group as usize])
            .any(|(bucket, seen)| bucket & !*seen != 0);
        for (four, key) in buckets.as_chunks().0.iter().zip(KEYS) {
            let product =
                u64::from(u32::from_le_bytes(*four)) * u64::from(key.wrapping_mul(group_key(group)));
            digest.path = digest.path.wrapping_add(product);
        }
    }
    digest
}

/// Gives the same result as `scan_plainly`, unless a run takes billions of edges.
#[target_feature(enable = "avx2")]
fn scan_avx2(state: &mut State) -> Digest {
    let table = |bucket_of: fn(u32) -> u8| {
        let bytes: [u8; 32] = core::array::from_fn(|at| bucket_of(at as u32 % 16));
        // SAFETY: both are 32 plain bytes.
        unsafe { core::mem::transmute::<[u8; 32], __m256i>(bytes) }
    };
    let (by_low_half, by_high_half) = (table(bucket), table(|half| bucket(half * 16)));
    let (low_half, in_order) = (_mm256_set1_epi8(15), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    // SAFETY: both are 32 plain bytes.
    let keys = unsafe { core::mem::transmute::<[u32; 8], __m256i>(KEYS) };
    let [mut work, mut path, mut unseen] = [_mm256_setzero_si256(); 3];
    let seen = seen(state.is_at_target).as_ptr().cast::<__m256i>();
    for &group in state.hot.iter() {
        // SAFETY: groups are aligned to their size, and there is a byte for every counter.
        let ([a, b, c, d], seen) =
            unsafe { (*counters(group).as_ptr().cast::<[__m256i; 4]>(), *seen.add(group as usize)) };
        let sum = _mm256_add_epi32(_mm256_add_epi32(a, b), _mm256_add_epi32(c, d));
        if _mm256_testz_si256(sum, sum) != 0 {
            continue;
        }
        state.touched.push(group);
        let halves = _mm256_add_epi64(
            _mm256_srli_epi64(sum, 32),
            _mm256_blend_epi32(sum, _mm256_setzero_si256(), 0xaa),
        );
        work = _mm256_add_epi64(work, halves);
        let bytes = _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
        let bytes = _mm256_permutevar8x32_epi32(bytes, in_order);
        let buckets = _mm256_max_epu8(
            _mm256_shuffle_epi8(by_low_half, _mm256_and_si256(bytes, low_half)),
            _mm256_shuffle_epi8(by_high_half, _mm256_and_si256(_mm256_srli_epi16(bytes, 4), low_half)),
        );
        unseen = _mm256_or_si256(unseen, _mm256_andnot_si256(seen, buckets));
        let keys = _mm256_mullo_epi32(keys, _mm256_set1_epi32(group_key(group) as i32));
        let odd = _mm256_mul_epu32(_mm256_srli_epi64(buckets, 32), _mm256_srli_epi64(keys, 32));
        path = _mm256_add_epi64(path, _mm256_add_epi64(_mm256_mul_epu32(buckets, keys), odd));
    }
    let total = |vector| {
        // SAFETY: both are 32 plain bytes.
        unsafe { core::mem::transmute::<__m256i, [u64; 4]>(vector) }.into_iter().fold(0, u64::wrapping_add)
    };
    Digest { work: total(work), path: total(path), novel: _mm256_testz_si256(unseen, unseen) == 0 }
}

fn hits() -> impl Iterator<Item = (usize, u32)> {
    let of_group = |&group: &u32| {
        counters(group).iter().enumerate().map(move |(at, &count)| (group as usize * GROUP + at, count))
    };
    kept::get().coverage.touched.iter().flat_map(of_group).filter(|&(_, count)| count != 0)
}

pub fn record() {
    records::append(RECORD_COVERAGE, hits().map(|(edge, count)| edge as u64 | u64::from(count) << 32));
}

pub fn mark_seen() {
    for is_at_target in [false, kept::get().coverage.is_at_target] {
        hits().for_each(|(edge, count)| seen(is_at_target).as_flattened_mut()[edge] |= bucket(count));
    }
}

/// An edge of the loop that the run spent most in: the same one wherever the run was interrupted.
pub fn busiest_edge() -> u64 {
    let most = hits().map(|(_, count)| count).max().unwrap_or(0);
    hits().find(|&(_, count)| count > most / 8 * 7).map_or(0, |(edge, _)| edge as u64)
}

/// Zeroes what the last scan found.
#[inline(always)]
pub fn clear() {
    kept::get().coverage.touched.iter().for_each(|&group| zero(group));
}

pub fn clear_all() {
    (0..groups() as u32).for_each(zero);
}
