//! Mappings. Their addresses are used again, and what was known about the old memory must not stay.

use core::ffi::c_int;

use super::{Address, input};
use crate::arch::PAGE;
use crate::metadata;

fn replaced(start: Address, len: usize) {
    if start != libc::MAP_FAILED as Address {
        metadata::forget(start..start + len.next_multiple_of(PAGE));
    }
}

wrap! {
    fn mmap | mmap64(at: Address, len: usize, protection: c_int, flags: c_int, file: c_int, offset: i64)
        -> Address, |start| {
        replaced(start, len);
        if start != libc::MAP_FAILED as Address && flags & libc::MAP_ANONYMOUS == 0 {
            input::label(file, start, len, Some(offset));
        }
    };
    fn mremap(old: Address, old_len: usize, len: usize, flags: c_int, at: Address) -> Address,
        |start| replaced(start, len);
    fn munmap(start: Address, len: usize) -> c_int, |status| if status == 0 {
        replaced(start, len);
    };
}
