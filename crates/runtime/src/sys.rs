//! The border to the kernel. These calls bypass libc: they leave `errno` alone, and they are the only ones
//! that the kernel lets through while a snapshot watches the program's (see `reset::kernel`).

use core::arch::{asm, global_asm};
use core::ffi::{CStr, c_char};
use core::fmt;
use core::ops::Range;

pub const PAGE: usize = 4096;

global_asm!(
    ".globl __asiago_syscall, __asiago_sigreturn, __asiago_syscall_end",
    ".hidden __asiago_syscall, __asiago_sigreturn, __asiago_syscall_end",
    "__asiago_syscall:",
    "syscall",
    "ret",
    "__asiago_sigreturn:",
    // Unwinders know a signal's frame by just these two instructions.
    "mov rax, 15",
    "syscall",
    "ud2",
    "__asiago_syscall_end:",
);

unsafe extern "C" {
    pub fn __asiago_syscall();
    pub fn __asiago_sigreturn();
    #[cfg(own)]
    pub fn __asiago_syscall_end();
}

/// Makes a system call, and gives its result or the negated error number. The crate only passes addresses
/// that the call may use.
#[inline(always)]
pub fn call<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    let argument = |index: usize| if index < N { arguments[index] } else { 0 };
    let result: isize;
    // SAFETY: the stub is `syscall; ret`, which changes the registers named here and no others.
    unsafe {
        asm!(
            "call {}", sym __asiago_syscall,
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result
}

/// As [`call`], past the sandbox's supervisor. For paths that cannot lead to a private temporary file.
pub fn call_unsupervised<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    let argument = |index: usize| if index < N { arguments[index] } else { 0 };
    let result: isize;
    // SAFETY: as in `call`. The sixth argument is cleared, so that no call of the program inherits it.
    unsafe {
        asm!(
            "call {}", "xor r9d, r9d", sym __asiago_syscall,
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), inout("r9") asiago_abi::UNSUPERVISED => _,
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result
}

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

/// Claims addresses that must be free. Only pages that are touched cost anything.
pub fn reserve(range: Range<usize>, protection: i32) {
    if !map(&range, protection, libc::MAP_FIXED_NOREPLACE) {
        die("cannot reserve the address range that the runtime needs. Lift any `ulimit -v` or `ulimit -s \
             unlimited`, and check that vm.overcommit_memory is not 2");
    }
    // A huge page would make each touch, and each fork, cost 512 pages.
    call(libc::SYS_madvise, [range.start, range.len(), libc::MADV_NOHUGEPAGE as usize]);
    call(libc::SYS_madvise, [range.start, range.len(), libc::MADV_DONTDUMP as usize]);
}

/// Replaces part of a reservation with zero pages.
#[cfg(own)]
pub fn remap(range: Range<usize>, protection: i32) -> bool {
    range.is_empty() || map(&range, protection, libc::MAP_FIXED)
}

#[cfg(own)]
pub fn protect(range: Range<usize>, protection: i32) -> bool {
    call(libc::SYS_mprotect, [range.start, range.len(), protection as usize]) == 0
}

/// Makes the pages writable now, which for more than two is cheaper than a fault each.
#[cfg(own)]
pub fn populate(range: Range<usize>) {
    let start = range.start & !(PAGE - 1);
    if range.end - start > 2 * PAGE {
        call(libc::SYS_madvise, [start, range.end - start, libc::MADV_POPULATE_WRITE as usize]);
    }
}

/// Gives whole pages back; they read as zeros afterwards.
#[cfg(own)]
pub fn discard(range: Range<usize>) -> bool {
    call(libc::SYS_madvise, [range.start, range.len(), libc::MADV_DONTNEED as usize]) == 0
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
#[cfg(own)]
pub fn threads() -> Option<u64> {
    let mut status = core::mem::MaybeUninit::<libc::stat>::uninit();
    let found = call_unsupervised(
        libc::SYS_stat,
        [c"/proc/self/task".as_ptr() as usize, status.as_mut_ptr() as usize],
    ) == 0;
    // SAFETY: the call has filled it in. A folder has two links, and one more per folder in it.
    found.then(|| unsafe { status.assume_init_ref() }.st_nlink.saturating_sub(2))
}

/// The thread's control block, which libc puts at the top of the stack of each thread but the first.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the first word of the control block points to the block.
    unsafe { asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

/// The frame of the function that this is inlined into. The runtime is built with frame pointers.
#[inline(always)]
pub fn frame() -> usize {
    let frame;
    // SAFETY: only reads a register. Without `nostack`, the frame is set up before it.
    unsafe { asm!("mov {}, rbp", out(reg) frame, options(nomem, preserves_flags)) };
    frame
}

/// The return address of the function that this is inlined into.
#[cfg(own)]
#[inline(always)]
pub fn caller() -> usize {
    // SAFETY: a frame holds the saved frame pointer and then the return address.
    unsafe { *((frame() + 8) as *const usize) }
}
