//! Says where bytes that libc wrote have come from. Only the taint variant cares.

use core::ffi::c_int;

use super::{Address, text};
pub use crate::flavor::taint::sources::{
    from_descriptor as label, from_stream as label_streamed, received as label_received,
};
use crate::{check, flavor};

/// As [`label`], after the check of the write.
#[inline(always)]
pub unsafe fn read(descriptor: c_int, to: Address, len: usize, offset: Option<i64>) {
    check::write(to, len);
    label(descriptor, to, len, offset);
}

#[inline(always)]
pub unsafe fn received(to: Address, len: usize) {
    check::write(to, len);
    label_received();
}

#[inline(always)]
pub unsafe fn streamed(stream: Address, to: Address, len: usize) {
    check::write(to, len);
    label_streamed(stream, to, len);
}

/// What `fgets` returned.
#[inline(always)]
pub unsafe fn line(stream: Address, line: Address, room: c_int) {
    text::wrote::<u8>(line);
    if flavor::IS_TAINT && line != 0 {
        // A line may hold NULs. Only for the last one is there no other way to tell its length.
        let most = room.max(1) as usize - 1;
        let len = match libc::feof(stream as *mut libc::FILE) {
            0 => (0..most).find(|at| super::load::<u8>(line + at) == b'\n').map_or(most, |at| at + 1),
            _ => <u8 as text::Unit>::length(line),
        };
        label_streamed(stream, line, len);
    }
}
