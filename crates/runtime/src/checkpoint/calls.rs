//! Watches the system calls of the prelude. It ends before the first that concerns the input, or that leaves
//! something outside the snapshot which each run must make anew, such as an output file or a socket.
#![allow(non_upper_case_globals)]

use core::cell::Cell;
use core::mem::MaybeUninit;

use libc::*;

use super::{give_up, serve_from, state};
use crate::arch::registers;
use crate::persistent::PROCESS;
use crate::reset::kernel::{self, RESERVED_SIGNALS};
use crate::reset::syscalls::WORK;
use crate::signals::{self, Action};
use crate::{arch, layout, shared, sys, target};

/// The kernel's numbers for `/dev/null`.
const NULL_DEVICE: dev_t = makedev(1, 3);

pub struct State {
    /// The registers at the call that ended the prelude, as the kernel has saved them.
    context: Cell<usize>,
    /// A bit for each descriptor that the prelude has open.
    opened: Cell<u64>,
    pub has_mapped_writable: Cell<bool>,
    old_action: Cell<Action>,
    old_stack: Cell<stack_t>,
}

pub fn watch() {
    let state = &state().calls;
    state.old_action.set(signals::action(SIGSYS));
    sys::call(SYS_sigaltstack, [0, state.old_stack.as_ptr() as usize]);
    // No later signal uses this stack, so the saved registers stay as they are.
    sys::set_signal_stack(layout::PRELUDE_SIGNAL_STACK);
    signals::install(SIGSYS, on_call);
    if !kernel::trap_calls(0) {
        give_up();
    }
}

pub fn stop_watching() {
    let state = &state().calls;
    kernel::stop_trapping();
    signals::set_action(SIGSYS, &state.old_action.get());
    sys::call(SYS_sigaltstack, [state.old_stack.as_ptr() as usize, 0]);
}

/// Has the program make the call that ended the prelude. Its frames must be as they were then.
pub unsafe fn resume() -> ! {
    // SAFETY: `on_call` has stored the context; the rest is the caller's care.
    unsafe { arch::syscall::return_from_signal(state().calls.context.get()) }
}

extern "C" fn on_call(_: i32, _: &siginfo_t, context: &mut ucontext_t) {
    extern "C" fn paused(lowest: usize, _: usize) {
        serve_from(lowest)
    }
    let state = &state().calls;
    let (number, arguments) =
        (registers::SYSCALL_NUMBER.get(context) as i64, registers::syscall_arguments(context));
    if state.allows(number, arguments) {
        let result = sys::call(number, arguments);
        state.note(number, arguments, result);
        PROCESS.add_work(WORK);
        return registers::SYSCALL_RESULT.set(context, result as usize);
    }
    // A harness takes its input only at the place that is marked.
    if target::harness().is_some()
        || matches!(number, SYS_exit | SYS_exit_group | SYS_rt_sigreturn | SYS_clone | SYS_clone3)
    {
        give_up();
    }
    registers::INSTRUCTION.set(context, registers::INSTRUCTION.get(context) - arch::syscall::LENGTH);
    context.uc_stack = state.old_stack.get();
    // SAFETY: the kernel takes the mask to go on with from the first word of the set.
    unsafe { *(&raw mut context.uc_sigmask).cast::<u64>() &= !RESERVED_SIGNALS };
    state.context.set(&raw mut *context as usize);
    let (lowest, mut unused) = (registers::STACK.get(context) - arch::RED_ZONE, 0);
    // SAFETY: the server's frames on that stack are never returned to.
    unsafe { arch::enter(lowest, 0, paused, layout::SERVER_STACK.end, &raw mut unused) };
}

impl State {
    fn has_opened(&self, fd: usize) -> bool {
        self.opened.get().checked_shr(fd as u32).is_some_and(|bits| bits & 1 != 0)
    }

    /// Whether the call may be made once for all runs.
    fn allows(&self, number: i64, [first, second, third, fourth, fifth, _]: [usize; 6]) -> bool {
        const HERE: usize = AT_FDCWD as usize;
        let is_own_or_output = self.has_opened(first) || matches!(first as i32, 1 | 2);
        let is_other = |folder, path| !is_input(status(folder, path));
        match number {
            SYS_open => may_open(HERE, first, second as i32),
            SYS_openat => may_open(first, second, third as i32),
            SYS_stat | SYS_lstat | SYS_access | SYS_readlink | SYS_statfs => is_other(HERE, first),
            SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_faccessat2 | SYS_readlinkat => {
                is_other(first, second)
            }
            SYS_read | SYS_readv | SYS_pread64 | SYS_lseek | SYS_fadvise64 | SYS_close => {
                self.has_opened(first)
            }
            SYS_write | SYS_writev | SYS_fstat => is_own_or_output,
            SYS_ioctl => is_own_or_output && matches!(second as Ioctl, TCGETS | TCGETS2 | TIOCGWINSZ),
            SYS_fcntl => self.has_opened(first) && matches!(second as i32, F_GETFD | F_SETFD | F_GETFL),
            SYS_mmap => {
                (fourth as i32 & MAP_ANONYMOUS != 0 || self.has_opened(fifth))
                    && (fourth as i32 & MAP_SHARED == 0 || third as i32 & PROT_WRITE == 0)
            }
            SYS_rt_sigaction => {
                second == 0
                    || RESERVED_SIGNALS.checked_shr((first as u32).wrapping_sub(1)).unwrap_or(0) & 1 == 0
            }
            SYS_rt_sigprocmask => second == 0,
            SYS_prlimit64 => third == 0,
            SYS_futex => second as i32 & FUTEX_CMD_MASK == FUTEX_WAKE,
            SYS_munmap
            | SYS_mprotect
            | SYS_mremap
            | SYS_getcwd
            | SYS_getpid
            | SYS_getppid
            | SYS_gettid
            | SYS_getuid
            | SYS_geteuid
            | SYS_getgid
            | SYS_getegid
            | SYS_uname
            | SYS_sysinfo
            | SYS_getrlimit
            | SYS_sched_getaffinity => true,
            _ => false,
        }
    }

    fn note(&self, number: i64, [first, _, third, ..]: [usize; 6], result: isize) {
        match number {
            SYS_open | SYS_openat if (0..64).contains(&result) => self.opened.update(|it| it | 1 << result),
            SYS_close => self.opened.update(|it| it & !(1 << first as u32)),
            SYS_mmap | SYS_mprotect if third as i32 & PROT_WRITE != 0 => self.has_mapped_writable.set(true),
            _ => {}
        }
    }
}

/// Of the file that a path leads to, or of `folder` itself if the path is empty.
fn status(folder: usize, path: usize) -> Option<stat> {
    let mut status = MaybeUninit::<stat>::uninit();
    let found =
        sys::call(SYS_newfstatat, [folder, path, status.as_mut_ptr() as usize, AT_EMPTY_PATH as usize]);
    // SAFETY: a call that succeeds has filled it in.
    (found == 0).then(|| unsafe { status.assume_init() })
}

fn is_input(file: Option<stat>) -> bool {
    let identity = |file: stat| (file.st_dev, file.st_ino);
    let input = || status(AT_FDCWD as usize, shared::input_path().as_ptr() as usize);
    file.is_some() && file.map(identity) == input().map(identity)
}

/// A device or a pipe may give each run other bytes.
fn may_open(folder: usize, path: usize, flags: i32) -> bool {
    let only_reads = flags & (O_ACCMODE | O_CREAT | O_TRUNC) == 0;
    match status(folder, path) {
        Some(file) if file.st_mode & S_IFMT == S_IFCHR => file.st_rdev == NULL_DEVICE,
        Some(file) => only_reads && file.st_mode & S_IFMT == S_IFREG && !is_input(Some(file)),
        None => only_reads,
    }
}
