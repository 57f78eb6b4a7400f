//! Private memory that the kernel writes or treats specially, and that a snapshot must not simply put back.

use core::cell::Cell;
use core::ops::Range;

use super::{maps, memory};
use crate::persistent::PROCESS;
use crate::{arch, sys};

/// The size of the first `struct rseq`, and the alignment of all.
const RSEQ_SIZE: usize = 32;
const WORD: usize = size_of::<usize>();

pub struct State {
    /// The first thread's `struct rseq`. The kernel keeps the CPU's number there, and may kill a process in
    /// which that has changed.
    rseq: Cell<(usize, usize)>,
    /// The program's words that share a line with it, and their values when set-up ended.
    neighbors: [Cell<(usize, usize)>; 2 * memory::LINE / WORD],
    neighbors_len: Cell<usize>,
    has_wiped_pages: Cell<bool>,
}

/// Finds the area that libc has registered, if it has.
pub fn init() {
    // SAFETY: the names are C strings, and where libc has these constants they have these types.
    unsafe {
        let offset = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_offset".as_ptr()).cast::<isize>().as_ref();
        let size = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_size".as_ptr()).cast::<u32>().as_ref();
        if let (Some(&offset), Some(&size @ 1..)) = (offset, size) {
            note_rseq(arch::thread_pointer().wrapping_add_signed(offset), size as usize);
        }
    }
}

pub fn note_rseq(start: usize, len: usize) {
    PROCESS.flavor.foreign.rseq.set((start, start + len.next_multiple_of(RSEQ_SIZE)));
}

/// The lines that the snapshot leaves to [`rewind`].
pub fn lines() -> Range<usize> {
    let (start, end) = PROCESS.flavor.foreign.rseq.get();
    start & !(memory::LINE - 1)..end.next_multiple_of(memory::LINE)
}

pub fn freeze() {
    maps::each_flag(&mut |range, flag| match flag {
        [b'w', b'f'] => PROCESS.flavor.foreign.has_wiped_pages.set(true),
        // Runs need these pages as set-up left them, although a fork would leave them out.
        [b'd', b'c'] => {
            sys::advise(&range, libc::MADV_DOFORK);
        }
        _ => {}
    });
}

/// Call it once the snapshot has been taken.
pub fn adjust_snapshot() {
    let (lines, state) = (lines(), &PROCESS.flavor.foreign);
    for at in
        (lines.start..state.rseq.get().0).step_by(WORD).chain((state.rseq.get().1..lines.end).step_by(WORD))
    {
        // SAFETY: the word is in the same line as a part of the registered area.
        state.neighbors[state.neighbors_len.get()].set((at, unsafe { *(at as *const usize) }));
        state.neighbors_len.update(|it| it + 1);
    }
    // The pages that a fork wipes hold the state of the vDSO's `getrandom`, and of other generators that must
    // never repeat. Each run finds them empty, as a child of `fork` does.
    if state.has_wiped_pages.get() {
        maps::each_flag(&mut |range, flag| {
            if let [b'w', b'f'] = flag {
                memory::empty(range);
            }
        });
    }
}

#[inline(always)]
pub fn rewind() {
    let state = &PROCESS.flavor.foreign;
    for (at, word) in state.neighbors.iter().map(Cell::get).take(state.neighbors_len.get()) {
        // SAFETY: `adjust_snapshot` read the word from there.
        unsafe { *(at as *mut usize) = word };
    }
}
