//! Where labels come from in a program that reads its input as a file: the input file under any descriptor,
//! or a stream over labelled memory. A network server's come from its client.

use core::cell::Cell;
use core::ffi::c_int;
use core::mem::{MaybeUninit, offset_of};

use super::{shadow, state};
use crate::persistent::PROCESS;
use crate::tables::labels::Label;
use crate::{network, shared, sys, target};

#[repr(C)]
pub struct State {
    input_len: Cell<usize>,
    /// The input file's device and inode, or zeros.
    file: Cell<(u64, u64)>,
    /// Whether the last read was from the input, and came to its end.
    came_to_end: Cell<bool>,
    /// The last stream that was asked about, and whether it reads the input file.
    stream: Cell<(usize, bool)>,
    /// The last stream from `fmemopen`, its buffer and its size.
    in_memory: Cell<(usize, usize, usize)>,
    /// The last stream buffer that was labelled: its end, and the offset of that.
    buffered: Cell<(usize, usize)>,
    /// Where the client's bytes went in the last call, their offset and their length.
    deliveries: [Cell<[usize; 3]>; 8],
}

/// How glibc's `FILE` starts. Its headers inline `getc_unlocked`, so this cannot change.
#[repr(C)]
struct Stream {
    flags: c_int,
    read_next: usize,
    read_end: usize,
    read_start: usize,
}

fn sources() -> &'static State {
    &state().sources
}

fn identity(call: i64, file: usize) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: a call that succeeds has filled it in.
    let status = (sys::call_unsupervised(call, [file, status.as_mut_ptr() as usize]) == 0)
        .then(|| unsafe { status.assume_init_ref() })?;
    Some((status.st_dev, status.st_ino))
}

pub fn begin_run(input_len: usize) {
    let has_file = PROCESS.is_server.get() && target::harness().is_none();
    let file = has_file.then(|| identity(libc::SYS_stat, shared::input_path().as_ptr() as usize));
    let file = file.flatten().unwrap_or_default();
    let state = sources();
    state.input_len.set(input_len);
    state.file.set(file);
    state.came_to_end.set(false);
    state.stream.set((0, false));
    state.in_memory.set((0, 0, 0));
    state.buffered.set((0, 0));
    forget_deliveries();
}

pub fn is_last_byte(label: Label) -> bool {
    label.byte().is_some_and(|offset| offset as usize + 1 == sources().input_len.get())
}

fn is_input(descriptor: c_int) -> bool {
    sources().file.get() != (0, 0)
        && identity(libc::SYS_fstat, descriptor as usize) == Some(sources().file.get())
}

fn label(to: usize, offset: usize, len: usize) {
    shadow::set(to, len.min(sources().input_len.get().saturating_sub(offset)), |at| {
        Label::of_byte(offset + at)
    });
}

/// The emulated network has put `len` bytes from `offset` of the input at `to`.
pub fn from_client(to: usize, offset: usize, len: usize) {
    label(to, offset, len);
    if let Some(free) = sources().deliveries.iter().find(|delivery| delivery.get()[2] == 0) {
        free.set([to, offset, len]);
    }
}

pub fn forget_deliveries() {
    sources().deliveries.iter().for_each(|delivery| delivery.set([0; 3]));
}

/// Labels the client's bytes again, after an interceptor has taken them for any bytes that libc wrote.
pub fn received() {
    if network::is_on() {
        sources().deliveries.iter().map(Cell::take).for_each(|[to, offset, len]| label(to, offset, len));
    }
}

/// `len` bytes have come from `offset` of a file, or else from before its position.
pub fn from_descriptor(descriptor: c_int, to: usize, len: usize, offset: Option<i64>) {
    sources().came_to_end.set(false);
    received();
    if is_input(descriptor) {
        let position =
            || sys::call(libc::SYS_lseek, [descriptor as usize, 0, libc::SEEK_CUR as usize]) as usize;
        let offset = offset.map_or_else(|| position().saturating_sub(len), |offset| offset as usize);
        label(to, offset, len);
        sources().came_to_end.set(offset + len >= sources().input_len.get());
    }
}

pub fn opened_memory(stream: usize, buffer: usize, size: usize) {
    if buffer != 0 {
        sources().in_memory.set((stream, buffer, size));
    }
}

/// `len` bytes have come from a stream.
///
/// # Safety
/// It must be open.
pub unsafe fn from_stream(stream: usize, to: usize, len: usize) {
    let (sources, file) = (sources(), stream as *mut libc::FILE);
    sources.came_to_end.set(false);
    let (memory_stream, buffer, size) = sources.in_memory.get();
    if network::is_on() && stream != memory_stream {
        // SAFETY: the caller's care.
        let Stream { read_next, read_start, .. } = unsafe { (stream as *const Stream).read() };
        // The stream's buffer has the labels. A large read goes past it.
        let buffered = len.min(read_next.saturating_sub(read_start));
        shadow::copy(to + len - buffered, read_next - buffered, buffered);
        return received();
    }
    if stream != memory_stream && sources.stream.get().0 != stream {
        // SAFETY: the caller's care. `fileno` sets `errno` for a stream that has no descriptor.
        unsafe {
            let errno = *libc::__errno_location();
            sources.stream.set((stream, is_input(libc::fileno(file))));
            *libc::__errno_location() = errno;
        }
    }
    if stream != memory_stream && !sources.stream.get().1 {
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
    sources
        .came_to_end
        .set(offset + len >= if stream == memory_stream { size } else { sources.input_len.get() });
    // Inlined code takes bytes straight from the stream's buffer.
    let ahead = read_end.saturating_sub(read_next);
    let buffered = (read_end, offset + len + ahead);
    if sources.buffered.replace(buffered) != buffered {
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
        if got_one { shadow::get(place) } else { length_if(sources().came_to_end.get()) }
    }

    fn __asiago_taint_getchar(character: usize) -> Label {
        unsafe extern "C" {
            static stdin: usize;
        }
        __asiago_taint_getc(character, stdin)
    }

    /// The result of a read.
    fn __asiago_taint_count(_count: usize) -> Label {
        length_if(sources().came_to_end.get())
    }

    /// A position at the input's length was most likely sought to learn it.
    fn __asiago_taint_position(position: usize) -> Label {
        length_if(position == sources().input_len.get())
    }

    fn __asiago_taint_stat(result: usize, _file: usize, status: *const libc::stat) -> Label {
        if result as c_int == 0 && ((*status).st_dev, (*status).st_ino) == sources().file.get() {
            shadow::fill(status as usize + offset_of!(libc::stat, st_size), size_of::<libc::off_t>(), Label::LENGTH);
        }
        Label::NONE
    }
}
