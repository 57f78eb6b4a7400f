//! Holds the program's other threads still, and tells what is in their registers.
//!
//! As in LSan, a task that shares our memory traces them. A signal would not reach a thread that blocks it, and
//! would cut its sleep short.

use core::fmt::Write;

use crate::reset::kernel;
use crate::tables::slab::Slab;
use crate::{arch, layout, sys};

const PTRACE_EVENT_SHIFT: i32 = 16;

#[repr(C)]
pub struct Thread {
    pub registers: libc::user_regs_struct,
    vector_registers: libc::user_fpregs_struct,
    id: usize,
    /// One that was on its way to the thread, or 0.
    signal: usize,
}

struct Job<'a> {
    /// `/proc/PID/task`.
    folder: usize,
    caller: usize,
    work: &'a mut dyn FnMut(&[Thread]),
    is_done: bool,
}

/// Does the work while no other thread runs, on another stack. False if the system does not allow that.
pub fn while_stopped(work: &mut dyn FnMut(&[Thread])) -> bool {
    let Some(folder) = sys::open(c"/proc/self/task", libc::O_RDONLY | libc::O_CLOEXEC) else { return false };
    let mut job = Job { folder, caller: sys::call(libc::SYS_gettid, []) as usize, work, is_done: false };
    // Yama lets a process be traced only by its ancestors, or by the descendants of one that it names.
    sys::call(libc::SYS_prctl, [libc::PR_SET_PTRACER as usize, sys::call(libc::SYS_getpid, []) as usize]);
    let (mask, all) = (kernel::mask(), u64::MAX);
    sys::call(libc::SYS_rt_sigprocmask, [libc::SIG_SETMASK as usize, &raw const all as usize, 0, 8]);
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::CLONE_UNTRACED;
    // SAFETY: nothing else uses that stack, and this thread waits until the new task has ended.
    let tracer = unsafe { arch::syscall::clone(flags, layout::TRACER_STACK.end, trace, &mut job) };
    if tracer > 0 {
        sys::retry(libc::SYS_wait4, [tracer as usize, 0, libc::__WALL as usize, 0]);
    }
    sys::close(folder);
    kernel::set_mask(mask);
    job.is_done
}

extern "C" fn trace(job: &mut Job) -> ! {
    // SAFETY: the area is reserved for this list.
    let mut threads = unsafe { Slab::new(layout::THREADS) };
    if stop_all(job, &mut threads).is_some() {
        (job.work)(&threads);
        job.is_done = true;
    }
    threads.iter().for_each(|thread| _ = ptrace(libc::PTRACE_DETACH, thread.id, thread.signal));
    sys::exit(0)
}

fn ptrace(request: u32, id: usize, data: usize) -> bool {
    sys::call(libc::SYS_ptrace, [request as usize, id, 0, data]) == 0
}

/// Goes through the list until it has nothing new, since a thread that still runs may start another.
fn stop_all(job: &Job, threads: &mut Slab<Thread>) -> Option<()> {
    let mut entries = [0u8; 2048];
    loop {
        let before = threads.len();
        sys::call(libc::SYS_lseek, [job.folder, 0, libc::SEEK_SET as usize]);
        let buffer = [job.folder, entries.as_mut_ptr() as usize, entries.len()];
        while let len @ 1.. = usize::try_from(sys::call(libc::SYS_getdents64, buffer)).ok()? {
            let mut rest = &entries[..len];
            // An entry has two numbers of 8 bytes, its length in 2, its type in 1, and then its name.
            while let Some(&[low, high]) = rest.get(16..18) {
                let (entry, later) = rest.split_at(u16::from_le_bytes([low, high]).into());
                let digits = entry[19..].iter().take_while(|byte| byte.is_ascii_digit());
                let id = digits.fold(0, |id, digit| 10 * id + usize::from(digit - b'0'));
                if id != 0 && id != job.caller && threads.iter().all(|thread| thread.id != id) {
                    match stop(id) {
                        Some(thread) => _ = threads.push(thread)?,
                        None => has_ended(id).then_some(())?,
                    }
                }
                rest = later;
            }
        }
        if threads.len() == before {
            return Some(());
        }
    }
}

fn stop(id: usize) -> Option<Thread> {
    let mut status = 0i32;
    let is_stopped = ptrace(libc::PTRACE_SEIZE, id, 0)
        && ptrace(libc::PTRACE_INTERRUPT, id, 0)
        && sys::retry(libc::SYS_wait4, [id, &raw mut status as usize, libc::__WALL as usize, 0]) > 0
        && libc::WIFSTOPPED(status);
    // SAFETY: all of its fields are integers.
    let mut thread = Thread { id, ..unsafe { core::mem::zeroed() } };
    if status >> PTRACE_EVENT_SHIFT == 0 {
        thread.signal = libc::WSTOPSIG(status) as usize;
    }
    let is_read = is_stopped
        && ptrace(libc::PTRACE_GETREGS, id, &raw mut thread.registers as usize)
        && ptrace(libc::PTRACE_GETFPREGS, id, &raw mut thread.vector_registers as usize);
    is_read.then_some(thread)
}

/// A thread that has ended stays in the list for a moment, or for good if it was the first.
fn has_ended(id: usize) -> bool {
    let mut path = sys::Path::EMPTY;
    let _ = write!(path, "/proc/{id}/cwd");
    let mut byte = 0u8;
    sys::call_unsupervised(libc::SYS_readlink, [path.address(), &raw mut byte as usize, 1])
        == -libc::ENOENT as isize
}
