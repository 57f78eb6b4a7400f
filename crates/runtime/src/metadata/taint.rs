//! The taint variant's metadata: a label for each byte. Nothing is checked.

use core::ops::Range;

pub use self::check_copy as moved;
use crate::metadata::Contents;
use crate::tables::labels::Label;
use crate::taint::shadow;

pub fn init() {}

pub fn owns(_: usize) -> bool {
    false
}

pub fn check_read(_: usize, _: usize) {}

pub fn check_write(address: usize, len: usize) {
    shadow::fill(address, len, Label::NONE);
}

pub fn check_copy(to: usize, from: usize, len: usize) {
    shadow::copy(to, from, len);
}

pub fn vacant(_: Range<usize>) {}

/// The byte before a block holds the label of its size.
pub fn allocated(block: usize, size: usize, _: Contents) {
    check_write(block - 1, size + 1);
}

pub fn freed(_: usize, _: usize) {}

/// A large block's addresses are new.
pub fn guard(_: Range<usize>, _: Range<usize>, _: Contents) {}

pub fn forget(range: Range<usize>) {
    check_write(range.start, range.len());
}

// Each run starts by dropping all labels, so a snapshot has nothing to keep or to put back.

pub fn storage(_: Range<usize>) -> Option<Range<usize>> {
    None
}

pub fn restore() {}
pub fn rewind_heap(_: Range<usize>) {}
pub fn rewind(_: Range<usize>) {}
pub fn end_run() {}
pub fn begin_runs() {}
