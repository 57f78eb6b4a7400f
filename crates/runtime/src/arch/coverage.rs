//! Reads coverage counters with AVX2.

use core::arch::x86_64::*;

use asiago_abi::bucket;

use crate::coverage::{Digest, KEYS, State, counters, first_data_group, group_key, seen};

pub fn is_supported() -> bool {
    const OSXSAVE: u32 = 1 << 27;
    const AVX2: u32 = 1 << 5;
    // SAFETY: `xgetbv` exists when `OSXSAVE` says so.
    __cpuid(1).ecx & OSXSAVE != 0 && unsafe { _xgetbv(0) } & 6 == 6 && __cpuid_count(7, 0).ebx & AVX2 != 0
}

/// Gives the same result as the plain scan, unless a run takes billions of edges.
#[target_feature(enable = "avx2")]
pub fn scan(state: &State) -> Digest {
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
    let seen = seen(state.is_at_target.get()).as_ptr().cast::<__m256i>();
    let first_data_group = first_data_group();
    for group in state.hot.iter() {
        // SAFETY: groups are aligned to their size, and there is a byte for every counter.
        let ([a, b, c, d], seen) =
            unsafe { (*counters(group).as_ptr().cast::<[__m256i; 4]>(), *seen.add(group as usize)) };
        let sum = _mm256_add_epi32(_mm256_add_epi32(a, b), _mm256_add_epi32(c, d));
        if _mm256_testz_si256(sum, sum) != 0 {
            continue;
        }
        state.touched.push(group);
        let bytes = _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
        let bytes = _mm256_permutevar8x32_epi32(bytes, in_order);
        let buckets = _mm256_max_epu8(
            _mm256_shuffle_epi8(by_low_half, _mm256_and_si256(bytes, low_half)),
            _mm256_shuffle_epi8(by_high_half, _mm256_and_si256(_mm256_srli_epi16(bytes, 4), low_half)),
        );
        unseen = _mm256_or_si256(unseen, _mm256_andnot_si256(seen, buckets));
        if group >= first_data_group {
            continue;
        }
        let halves = _mm256_add_epi64(
            _mm256_srli_epi64(sum, 32),
            _mm256_blend_epi32(sum, _mm256_setzero_si256(), 0xaa),
        );
        work = _mm256_add_epi64(work, halves);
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
