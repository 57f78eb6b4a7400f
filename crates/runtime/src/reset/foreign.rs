//! Private memory that the kernel writes or treats specially, and that a snapshot must not simply put back.

use core::ops::Range;

use super::{maps, memory};
use crate::{kept, sys};

/// The size of the first `struct rseq`, and the alignment of all.
const RSEQ_SIZE: usize = 32;
const WORD: usize = size_of::<usize>();

pub struct State {
    /// The first thread's `struct rseq`. The kernel keeps the CPU's number there, and may kill a process in
    /// which that has changed.
    rseq: Range<usize>,
    /// The program's words that share a line with it, and their values when set-up ended.
    neighbors: [(usize, usize); 2 * memory::LINE / WORD],
    neighbors_len: usize,
    has_wiped_pages: bool,
}

/// Finds the area that libc has registered, if it has.
pub fn init() {
    // SAFETY: the names are C strings, and where libc has these constants they have these types.
    unsafe {
        let offset = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_offset".as_ptr()).cast::<isize>().as_ref();
        let size = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_size".as_ptr()).cast::<u32>().as_ref();
        if let (Some(&offset), Some(&size @ 1..)) = (offset, size) {
            note_rseq(sys::thread_pointer().wrapping_add_signed(offset), size as usize);
        }
    }
}

pub fn note_rseq(start: usize, len: usize) {
    kept::get().foreign.rseq = start..start + len.next_multiple_of(RSEQ_SIZE);
}

/// The lines that the snapshot leaves to [`rewind`].
pub fn lines() -> Range<usize> {
    let rseq = &kept::get().foreign.rseq;
    rseq.start & !(memory::LINE - 1)..rseq.end.next_multiple_of(memory::LINE)
}

pub fn freeze() {
    maps::each_flag(&mut |range, flag| match flag {
        [b'w', b'f'] => kept::get().foreign.has_wiped_pages = true,
        // Runs need these pages as set-up left them, although a fork would leave them out.
        [b'd', b'c'] => {
            sys::call(libc::SYS_madvise, [range.start, range.len(), libc::MADV_DOFORK as usize]);
        }
        _ => {}
    });
}

/// Call it once the snapshot has been taken.
pub fn adjust_snapshot() {
    let (lines, state) = (lines(), &mut kept::get().foreign);
    for at in (lines.start..state.rseq.start).step_by(WORD).chain((state.rseq.end..lines.end).step_by(WORD)) {
        // SAFETY: the word is in the same line as a part of the registered area.
        state.neighbors[state.neighbors_len] = (at, unsafe { *(at as *const usize) });
        state.neighbors_len += 1;
    }
    // The pages that a fork wipes hold the state of the vDSO's `getrandom`, and of other generators that must
    // never repeat. Each run finds them empty, as a child of `fork` does.
    if state.has_wiped_pages {
        maps::each_flag(&mut |range, flag| {
            if let [b'w', b'f'] = flag {
                memory::empty(range);
            }
        });
    }
}

#[inline(always)]
pub fn rewind() {
    let state = &kept::get().foreign;
    for &(at, word) in state.neighbors.iter().take(state.neighbors_len) {
        // SAFETY: `adjust_snapshot` read the word from there.
        unsafe { *(at as *mut usize) = word };
    }
}
