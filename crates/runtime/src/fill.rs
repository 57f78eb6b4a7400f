//! Lets MSan work beside a C++ library that is not instrumented, and so writes without clearing the shadow.
//!
//! Every poisoned bit is given the value of a pattern. A poisoned bit with another value must have been written
//! since, so its shadow is cleared before anything looks at it. The compiler's `passes/fill.rs` adds the calls.
//! Our runtime and clang's have the same shadow, and share this code.
//!
//! Whatever poisons without filling can only hide a bug. A false report takes a write of the pattern itself. So
//! triage makes a run with each of two patterns, and each run tells whether it saw the other's written. If both
//! reports were false, the run that got further has seen the write that misled the other.

use core::sync::atomic::{AtomicBool, Ordering};

use asiago_abi::OTHER_FILL_VARIABLE;

use crate::start::{self, Strings};

/// Compiled code finds a byte's shadow by flipping these bits of its address.
pub const SHADOW_MASK: usize = 0x5000_0000_0000;

/// The bytes of an aligned group count as written together. So a chance match in one byte of a number or a
/// pointer does not matter.
type Group = u32;
const GROUP: usize = size_of::<Group>();

/// The rest of a larger block goes unchecked, since filling would touch pages that the program never uses.
const MOST_FILLED: usize = 256 << 10;

/// Neither is likely as a small number, as text or as a marker.
const PATTERNS: [u8; 2] = [0x9d, 0xb6];

static USES_OTHER: AtomicBool = AtomicBool::new(false);
static HAS_SEEN_OTHER: AtomicBool = AtomicBool::new(false);

pub fn init(environment: Strings) {
    USES_OTHER.store(start::variable(environment, OTHER_FILL_VARIABLE).is_some(), Ordering::Relaxed);
}

/// Whether a run with the other pattern would have taken a write for none.
#[cfg(flavor = "stock")]
pub fn has_seen_other_pattern() -> bool {
    HAS_SEEN_OTHER.load(Ordering::Relaxed)
}

#[inline(always)]
fn pattern() -> u8 {
    PATTERNS[usize::from(USES_OTHER.load(Ordering::Relaxed))]
}

/// Visits the address and the shadow of each group that meets the range and has poison. Accesses are volatile
/// here, so as not to become calls of what the sanitizer intercepts.
#[inline(always)]
unsafe fn each_poisoned(start: usize, len: usize, mut visit: impl FnMut(usize, Group)) {
    const STRIDE: usize = size_of::<[u64; 4]>();
    let (mut group, end) = (start & !(GROUP - 1), if len == 0 { 0 } else { start.saturating_add(len) });
    while group < end {
        let shadow = group ^ SHADOW_MASK;
        // SAFETY: all of the program's memory has a shadow. For other addresses this faults, as their use would.
        unsafe {
            let word = |index| (shadow as *const u64).add(index).read_volatile();
            if group.is_multiple_of(STRIDE) && word(0) | word(1) | word(2) | word(3) == 0 {
                group += STRIDE;
                continue;
            }
            match (shadow as *const Group).read_volatile() {
                0 => {}
                poison => visit(group, poison),
            }
        }
        group += GROUP;
    }
}

/// Gives the poisoned bits of the range the pattern. The range must be writable.
pub unsafe fn fill(start: usize, len: usize) {
    let (range, pattern) = (start..start.saturating_add(len.min(MOST_FILLED)), pattern());
    // SAFETY: only bytes of the range are written, as another thread may be using their neighbours.
    unsafe {
        each_poisoned(start, range.len(), |group, poison| {
            if poison == Group::MAX && group >= start && group + GROUP <= range.end {
                return (group as *mut Group).write_volatile(Group::from_le_bytes([pattern; GROUP]));
            }
            for address in (group..group + GROUP).filter(|address| range.contains(address)) {
                let (byte, poison) = (address as *mut u8, (poison >> (8 * (address - group))) as u8);
                if poison != 0 {
                    byte.write_volatile(byte.read_volatile() & !poison | pattern & poison);
                }
            }
        })
    }
}

/// Clears the shadow of what has been written since it was filled. The range must be readable.
pub unsafe fn notice_writes(start: usize, len: usize) {
    let pattern = Group::from_le_bytes([pattern(); GROUP]);
    // SAFETY: a group lies within one page.
    unsafe {
        each_poisoned(start, len, |group, poison| {
            let value = (group as *const Group).read_volatile();
            if (value ^ pattern) & poison == 0 {
                return;
            }
            ((group ^ SHADOW_MASK) as *mut Group).write_volatile(0);
            let mut bytes = value.to_le_bytes().into_iter().zip(poison.to_le_bytes());
            if bytes.all(|(byte, poison)| PATTERNS.iter().any(|pattern| (byte ^ pattern) & poison == 0)) {
                HAS_SEEN_OTHER.store(true, Ordering::Relaxed);
            }
        })
    }
}

type Size = unsafe extern "C" fn(usize) -> usize;

fn size_of_block(block: usize) -> usize {
    // SAFETY: it gives 0 for what is no block.
    optional!(__sanitizer_get_allocated_size: Size).map_or(0, |size| unsafe { size(block) })
}

export! {
    fn __asiago_fill(start: usize, len: usize) { fill(start, len) }
    fn __asiago_notice_writes(start: usize, len: usize) { notice_writes(start, len) }

    /// Clang's runtime calls no hook when a block grows in place.
    fn __asiago_filled_realloc(old: usize, size: usize) -> usize {
        type Realloc = unsafe extern "C" fn(usize, usize) -> usize;
        let kept = size_of_block(old);
        let new = optional!(realloc: Realloc).map_or(0, |realloc| realloc(old, size));
        fill(new + kept, size_of_block(new).saturating_sub(kept));
        new
    }
}

// Clang's interceptors ask this about all that libc reads, and the linker sends them here.
#[cfg(flavor = "stock")]
export! {
    fn __wrap___msan_test_shadow(start: usize, len: usize) -> isize {
        type Test = unsafe extern "C" fn(usize, usize) -> isize;
        let test = || optional!(__real___msan_test_shadow: Test).map_or(-1, |test| test(start, len));
        if test() < 0 {
            return -1;
        }
        notice_writes(start, len);
        test()
    }
}
