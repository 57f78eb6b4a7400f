//! The border to the kernel. These calls bypass libc: they leave `errno` alone, and they are the only ones
//! that the kernel lets through while a snapshot watches the program's (see `reset::kernel`).

use core::ffi::{CStr, c_char};
use core::fmt;
use core::ops::Range;

use crate::arch::PAGE;
pub use crate::arch::syscall::{call, call_unsupervised};

/// As [`call`], again if a signal interrupts it.
pub fn retry<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    loop {
        let result = call(number, arguments);
        if result != -libc::EINTR as isize {
            return result;
        }
    }
}

pub fn exit(code: usize) -> ! {
    loop {
        call(libc::SYS_exit_group, [code]);
    }
}

pub fn die(why: &str) -> ! {
    for part in ["asiago: ", why, "\n"] {
        write_all(2, part.as_bytes());
    }
    exit(2)
}

pub fn open(path: &CStr, flags: i32) -> Option<usize> {
    loop {
        let result = call_unsupervised(libc::SYS_open, [path.as_ptr() as usize, flags as usize, 0o600]);
        if result != -libc::EINTR as isize {
            return usize::try_from(result).ok();
        }
    }
}

pub fn close(fd: usize) {
    call(libc::SYS_close, [fd]);
}

/// Puts an open file at another descriptor.
pub fn move_fd(from: usize, to: usize, flags: i32) {
    if from != to {
        call(libc::SYS_dup3, [from, to, flags as usize]);
        close(from);
    }
}

/// Reads until the buffer is full or the file ends, and gives the length.
pub fn read_all(fd: usize, buffer: &mut [u8]) -> usize {
    let mut len = 0;
    while len < buffer.len() {
        match retry(libc::SYS_read, [fd, buffer.as_mut_ptr() as usize + len, buffer.len() - len]) {
            read @ 1.. => len += read as usize,
            _ => break,
        }
    }
    len
}

pub fn write_all(fd: usize, mut bytes: &[u8]) -> bool {
    while !bytes.is_empty() {
        match retry(libc::SYS_write, [fd, bytes.as_ptr() as usize, bytes.len()]) {
            written @ 1.. => bytes = &bytes[written as usize..],
            _ => return false,
        }
    }
    true
}

pub struct Stderr;

impl fmt::Write for Stderr {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        write_all(2, text.as_bytes());
        Ok(())
    }
}

pub const PATH_MAX: usize = libc::PATH_MAX as usize;

/// A C string that is built in place.
pub struct Path {
    pub bytes: [u8; PATH_MAX],
    pub len: usize,
}

impl Path {
    pub const EMPTY: Self = Self { bytes: [0; PATH_MAX], len: 0 };

    pub fn push(&mut self, bytes: &[u8]) -> fmt::Result {
        let room = self.bytes[..PATH_MAX - 1].get_mut(self.len..self.len + bytes.len());
        room.ok_or(fmt::Error)?.copy_from_slice(bytes);
        self.len += bytes.len();
        Ok(())
    }

    pub fn address(&self) -> usize {
        mark_initialized(self.bytes.as_ptr() as usize, self.len + 1);
        self.bytes.as_ptr() as usize
    }
}

impl fmt::Write for Path {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes())
    }
}

/// Tells MSan, ours or clang's, of bytes that it has not seen written.
pub fn mark_initialized(address: usize, len: usize) {
    if let Some(unpoison) = optional!(__msan_unpoison: extern "C" fn(usize, usize)) {
        unpoison(address, len);
    }
}

/// The bytes of a C string, without a call of libc's functions, which are intercepted.
pub unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller passes a C string.
    unsafe {
        let len = (0..).take_while(|&at| text.add(at).read_volatile() != 0).count();
        core::slice::from_raw_parts(text.cast(), len)
    }
}

pub const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

pub fn map(range: &Range<usize>, protection: i32, placement: i32) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
    let arguments = [range.start, range.len(), protection as usize, flags as usize, usize::MAX, 0];
    call(libc::SYS_mmap, arguments) as usize == range.start
}

pub fn advise(range: &Range<usize>, advice: i32) -> bool {
    call(libc::SYS_madvise, [range.start, range.len(), advice as usize]) == 0
}

pub fn set_signal_stack(room: Range<usize>) {
    let stack = libc::stack_t { ss_sp: room.start as _, ss_flags: 0, ss_size: room.len() };
    call(libc::SYS_sigaltstack, [&raw const stack as usize, 0]);
}

/// Claims addresses that must be free. Only pages that are touched cost anything.
pub fn reserve(range: Range<usize>, protection: i32) {
    if !map(&range, protection, libc::MAP_FIXED_NOREPLACE) {
        die("cannot reserve the address range that the runtime needs. Lift any `ulimit -v` or `ulimit -s \
             unlimited`, and check that vm.overcommit_memory is not 2");
    }
    // A huge page would make each touch, and each fork, cost 512 pages.
    advise(&range, libc::MADV_NOHUGEPAGE);
    advise(&range, libc::MADV_DONTDUMP);
}

/// Replaces part of a reservation with zero pages.
pub fn remap(range: Range<usize>, protection: i32) -> bool {
    range.is_empty() || map(&range, protection, libc::MAP_FIXED)
}

pub fn protect(range: Range<usize>, protection: i32) -> bool {
    call(libc::SYS_mprotect, [range.start, range.len(), protection as usize]) == 0
}

/// Makes the pages writable now, which for more than two is cheaper than a fault each.
pub fn populate(range: Range<usize>) {
    let start = range.start & !(PAGE - 1);
    if range.end - start > 2 * PAGE {
        advise(&(start..range.end), libc::MADV_POPULATE_WRITE);
    }
}

/// Gives whole pages back; they read as zeros afterwards.
pub fn discard(range: Range<usize>) -> bool {
    advise(&range, libc::MADV_DONTNEED)
}

pub fn usage(who: i32) -> asiago_abi::Usage {
    let mut usage = core::mem::MaybeUninit::<libc::rusage>::uninit();
    call(libc::SYS_getrusage, [who as usize, usage.as_mut_ptr() as usize]);
    // SAFETY: the call cannot fail, and fills in the whole structure.
    let usage = unsafe { usage.assume_init_ref() };
    let micros = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64;
    asiago_abi::Usage {
        cpu_micros: micros(usage.ru_utime) + micros(usage.ru_stime),
        page_faults: (usage.ru_minflt + usage.ru_majflt) as u64,
    }
}

/// False once the program has started a thread, even if that has ended.
#[inline(always)]
pub fn single_threaded() -> bool {
    unsafe extern "C" {
        static __libc_single_threaded: u8;
    }
    // SAFETY: libc defines the flag for just this use.
    unsafe { (&raw const __libc_single_threaded).read_volatile() != 0 }
}

/// How many threads the process has now.
pub fn threads() -> Option<u64> {
    let mut status = core::mem::MaybeUninit::<libc::stat>::uninit();
    let found = call_unsupervised(
        libc::SYS_stat,
        [c"/proc/self/task".as_ptr() as usize, status.as_mut_ptr() as usize],
    ) == 0;
    // SAFETY: the call has filled it in. A folder has two links, and one more per folder in it.
    found.then(|| unsafe { status.assume_init_ref() }.st_nlink.saturating_sub(2))
}
