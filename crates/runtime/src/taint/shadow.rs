//! A label for each byte of memory, in two levels.
//!
//! A region gets its labels when the first of them is set. So any address can be asked about, even a wild
//! one, and the room is bounded: once it is used up, further regions stay without labels.

use core::cell::Cell;
use core::ops::Range;

use crate::arch::MEMORY_END;
use crate::tables::labels::Label;
use crate::{layout, lock, raw, sys};

const REGION: usize = 1 << 16;
const LEAVES: usize = (layout::TAINT_LEAVES.end - layout::TAINT_LEAVES.start) / size_of::<Leaf>();

type Leaf = [Cell<Label>; REGION];

#[repr(C)]
struct Directory {
    used: Cell<usize>,
    /// The region of each leaf.
    owners: [Cell<u32>; LEAVES],
    /// For each region, one more than the index of its leaf, or 0.
    leaves: [Cell<u16>; MEMORY_END / REGION],
}

const _: () = assert!(size_of::<Directory>() <= layout::TAINT_DIRECTORY.end - layout::TAINT_DIRECTORY.start);

#[inline(always)]
fn directory() -> &'static Directory {
    // SAFETY: the area is reserved for it, and all zeros is a valid value.
    unsafe { &*(layout::TAINT_DIRECTORY.start as *const Directory) }
}

/// The labels from `address` to the end of its region, if it has any.
#[inline(always)]
pub fn labels(address: usize) -> Option<&'static [Cell<Label>]> {
    let index = usize::from(directory().leaves.get(address / REGION)?.get()).checked_sub(1)?;
    // SAFETY: the area is reserved for the leaves, and any bits are a label. Threads may race for one,
    // which leaves it either's.
    let leaf = unsafe { &*(layout::TAINT_LEAVES.start as *const Leaf).add(index % LEAVES) };
    Some(&leaf[address % REGION..])
}

#[cold]
fn make_labels(address: usize) -> Option<&'static [Cell<Label>]> {
    let _guard = lock::METADATA.hold();
    let directory = directory();
    let leaf = directory.leaves.get(address / REGION)?;
    if leaf.get() == 0 {
        directory.owners.get(directory.used.get())?.set((address / REGION) as u32);
        directory.used.update(|it| it + 1);
        leaf.set(directory.used.get() as u16);
    }
    labels(address)
}

#[inline(always)]
pub fn get(address: usize) -> Label {
    labels(address).map_or(Label::NONE, |labels| labels[0].get())
}

pub fn clear_all() {
    let directory = directory();
    let used = directory.used.take().min(LEAVES);
    if used != 0 {
        directory.owners[..used].iter().for_each(|region| directory.leaves[region.get() as usize].set(0));
        sys::discard(layout::TAINT_LEAVES.start..layout::TAINT_LEAVES.start + used * size_of::<Leaf>());
    }
}

/// The offsets of a range's parts that lie within one region each. A longer range than all the leaves hold
/// is the argument of a call that is about to fault.
#[inline(always)]
fn parts(address: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
    let (len, mut done) = (len.min(LEAVES * REGION), 0);
    core::iter::from_fn(move || {
        let start = done;
        done = len.min(start + REGION - address.wrapping_add(start) % REGION);
        (start < len).then_some(start..done)
    })
}

/// Labels each byte of a range by its offset in it.
#[inline(always)]
pub fn set(address: usize, len: usize, label: impl Fn(usize) -> Label) {
    for part in parts(address, len) {
        let at = address.wrapping_add(part.start);
        if let Some(labels) = labels(at).or_else(|| make_labels(at)) {
            labels.iter().zip(part).for_each(|(slot, offset)| slot.set(label(offset)));
        }
    }
}

#[inline(always)]
pub fn fill(address: usize, len: usize, label: Label) {
    if label != Label::NONE {
        return set(address, len, |_| label);
    }
    for part in parts(address, len) {
        if let Some(labels) = labels(address.wrapping_add(part.start)) {
            // SAFETY: the part lies within the leaf. A loop would become a `memset`, which comes back here.
            unsafe { raw::fill(labels.as_ptr() as usize, 0, part.len() * size_of::<Label>()) };
        }
    }
}

/// As `memmove`.
pub fn copy(to: usize, from: usize, len: usize) {
    let mut left = len.min(LEAVES * REGION);
    let (len, backwards) = (left, to.wrapping_sub(from) < left);
    while left > 0 {
        // The longest step from this end that keeps both sides within their regions.
        let room = |side: usize| match backwards {
            true => side.wrapping_add(left - 1) % REGION + 1,
            false => REGION - side.wrapping_add(len - left) % REGION,
        };
        let step = left.min(room(to)).min(room(from));
        let offset = if backwards { left - step } else { len - left };
        copy_within_regions(to.wrapping_add(offset), from.wrapping_add(offset), step);
        left -= step;
    }
}

fn copy_within_regions(to: usize, from: usize, len: usize) {
    let Some(source) = labels(from) else { return fill(to, len, Label::NONE) };
    let is_labelled = source[..len].iter().any(|label| label.get() != Label::NONE);
    let source = source.as_ptr() as usize;
    if let Some(target) = labels(to).or_else(|| is_labelled.then(|| make_labels(to))?) {
        // SAFETY: both ranges lie within their leaves.
        unsafe { raw::copy(target.as_ptr() as usize, source, len * size_of::<Label>()) };
    }
}
