//! Where labels come from in a program that reads its input as a file: the input file under any descriptor,
//! or a stream over labelled memory.

use core::ffi::c_int;
use core::mem::{MaybeUninit, offset_of};

use super::{shadow, state};
use crate::books::labels::Label;
use crate::{kept, sys, target};

#[repr(C)]
pub struct State {
    input_len: usize,
    /// The input file's device and inode, or zeros.
    file: (u64, u64),
    /// Whether the last read was from the input, and came to its end.
    came_to_end: bool,
    /// The last stream that was asked about, and whether it reads the input file.
    stream: (usize, bool),
    /// The last stream from `fmemopen`, its buffer and its size.
    in_memory: (usize, usize, usize),
    /// The last stream buffer that was labelled: its end, and the offset of that.
    buffered: (usize, usize),
}

/// How glibc's `FILE` starts. Its headers inline `getc_unlocked`, so this cannot change.
#[repr(C)]
struct Stream {
    flags: c_int,
    read_next: usize,
    read_end: usize,
}

fn sources() -> &'static mut State {
    &mut state().sources
}

fn identity(call: i64, file: usize) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: a call that succeeds has filled it in.
    let status = (sys::call_unsupervised(call, [file, status.as_mut_ptr() as usize]) == 0)
        .then(|| unsafe { status.assume_init_ref() })?;
    Some((status.st_dev, status.st_ino))
}

pub fn begin_run(input_len: usize) {
    let has_file = kept::get().is_server && target::harness().is_none();
    let file = has_file.then(|| identity(libc::SYS_stat, kept::header().input_path.as_ptr() as usize));
    let file = file.flatten().unwrap_or_default();
    *sources() = State {
        input_len,
        file,
        came_to_end: false,
        stream: (0, false),
        in_memory: (0, 0, 0),
        buffered: (0, 0),
    };
}

pub fn is_last_byte(label: Label) -> bool {
    label.byte().is_some_and(|offset| offset as usize + 1 == sources().input_len)
}

fn is_input(descriptor: c_int) -> bool {
    sources().file != (0, 0) && identity(libc::SYS_fstat, descriptor as usize) == Some(sources().file)
}

fn label(to: usize, offset: usize, len: usize) {
    shadow::set(to, len.min(sources().input_len.saturating_sub(offset)), |at| Label::of_byte(offset + at));
}

/// `len` bytes have come from `offset` of a file, or else from before its position.
pub fn from_descriptor(descriptor: c_int, to: usize, len: usize, offset: Option<i64>) {
    sources().came_to_end = false;
    if is_input(descriptor) {
        let position =
            || sys::call(libc::SYS_lseek, [descriptor as usize, 0, libc::SEEK_CUR as usize]) as usize;
        let offset = offset.map_or_else(|| position().saturating_sub(len), |offset| offset as usize);
        label(to, offset, len);
        sources().came_to_end = offset + len >= sources().input_len;
    }
}

pub fn opened_memory(stream: usize, buffer: usize, size: usize) {
    if buffer != 0 {
        sources().in_memory = (stream, buffer, size);
    }
}

/// `len` bytes have come from a stream.
///
/// # Safety
/// It must be open.
pub unsafe fn from_stream(stream: usize, to: usize, len: usize) {
    let (sources, file) = (sources(), stream as *mut libc::FILE);
    sources.came_to_end = false;
    let (memory_stream, buffer, size) = sources.in_memory;
    if stream != memory_stream && sources.stream.0 != stream {
        // SAFETY: the caller's care. `fileno` sets `errno` for a stream that has no descriptor.
        unsafe {
            let errno = *libc::__errno_location();
            sources.stream = (stream, is_input(libc::fileno(file)));
            *libc::__errno_location() = errno;
        }
    }
    if stream != memory_stream && !sources.stream.1 {
        return;
    }
    // SAFETY: the caller's care.
    let (position, Stream { read_next, read_end, .. }) =
        unsafe { (libc::ftello(file), (stream as *const Stream).read()) };
    let Some(offset) = usize::try_from(position).ok().and_then(|position| position.checked_sub(len)) else {
        return;
    };
    let label = |to, offset, len| {
        if stream == memory_stream { shadow::copy(to, buffer + offset, len) } else { label(to, offset, len) }
    };
    label(to, offset, len);
    sources.came_to_end = offset + len >= if stream == memory_stream { size } else { sources.input_len };
    // Inlined code takes bytes straight from the stream's buffer.
    let ahead = read_end.saturating_sub(read_next);
    let buffered = (read_end, offset + len + ahead);
    if core::mem::replace(&mut sources.buffered, buffered) != buffered {
        label(read_next, offset + len, ahead);
    }
}

fn length_if(holds: bool) -> Label {
    if holds { Label::LENGTH } else { Label::NONE }
}

// As in `models`.
export! {
    fn __asiago_taint_getc(character: usize, stream: usize) -> Label {
        let place = MaybeUninit::<u8>::uninit();
        let (place, got_one) = (core::hint::black_box(place.as_ptr()) as usize, character as c_int != libc::EOF);
        shadow::fill(place, 1, Label::NONE);
        from_stream(stream, place, got_one.into());
        if got_one { shadow::get(place) } else { length_if(sources().came_to_end) }
    }

    fn __asiago_taint_getchar(character: usize) -> Label {
        unsafe extern "C" {
            static stdin: usize;
        }
        __asiago_taint_getc(character, stdin)
    }

    /// The result of a read.
    fn __asiago_taint_count(_count: usize) -> Label {
        length_if(sources().came_to_end)
    }

    /// A position at the input's length was most likely sought to learn it.
    fn __asiago_taint_position(position: usize) -> Label {
        length_if(position == sources().input_len)
    }

    fn __asiago_taint_stat(result: usize, _file: usize, status: *const libc::stat) -> Label {
        if result as c_int == 0 && ((*status).st_dev, (*status).st_ino) == sources().file {
            shadow::fill(status as usize + offset_of!(libc::stat, st_size), size_of::<libc::off_t>(), Label::LENGTH);
        }
        Label::NONE
    }
}
