//! Makes the program's system calls on its behalf. One that is not listed here cannot be undone.
#![allow(non_upper_case_globals)]

use core::ops::Range;

use libc::*;

use super::kernel::{self, OWN_FDS, RESERVED_SIGNALS, State};
use crate::arch::registers;
use crate::persistent::PROCESS;
use crate::signals::Action;
use crate::{arch, run, shared, sys};

/// A trapped system call takes about as long as this many units of work.
pub const WORK: u64 = 400;

pub extern "C" fn dispatch(_: i32, _: &siginfo_t, context: &mut ucontext_t) {
    let number = registers::SYSCALL_NUMBER.get(context) as i64;
    let arguments = registers::syscall_arguments(context);
    PROCESS.flavor.kernel.called.set(true);
    PROCESS.add_work(WORK);
    let result = match number {
        SYS_exit | SYS_exit_group => {
            PROCESS.abandoned_at.set(registers::STACK.get(context));
            run::exited()
        }
        SYS_rt_sigreturn => {
            // The frame of the program's handler is on top of the stack once ours has returned.
            registers::INSTRUCTION.set(context, arch::syscall::__asiago_sigreturn as *const () as usize);
            return;
        }
        SYS_rt_sigprocmask => {
            let result = sys::call(number, arguments);
            if arguments[1] != 0 {
                PROCESS.flavor.kernel.changed_mask.set(true);
                let mask = kernel::mask() & !RESERVED_SIGNALS;
                kernel::set_mask(mask);
                // SAFETY: the kernel takes the mask to go on with from the first word of the set.
                unsafe { *(&raw mut context.uc_sigmask).cast::<u64>() = mask };
            }
            Some(result)
        }
        _ => make(&PROCESS.flavor.kernel, number, arguments),
    };
    let Some(result) = result else { kernel::give_up(number as u32) };
    registers::SYSCALL_RESULT.set(context, result as usize);
}

fn pages(start: usize, len: usize) -> Range<usize> {
    start..start.saturating_add(len).saturating_add(arch::PAGE - 1) & !(arch::PAGE - 1)
}

/// A program that might be set-user-id drops what privileges it has, which changes nothing when it has none.
fn is_only_id(getter: i64, id: usize) -> bool {
    let mut ids = [0u32; 3];
    let at = ids.as_mut_ptr() as usize;
    sys::call(getter, [at, at + 4, at + 8]) == 0 && ids.iter().all(|&held| held == id as u32)
}

/// Whether the call is on the input file, or only reads a file outside the temporary folders.
fn needs_no_supervisor(number: i64, [first, second, third, ..]: [usize; 6]) -> bool {
    let (path, flags) = match number {
        SYS_open => (first, second as i32),
        SYS_openat => (second, third as i32),
        SYS_stat | SYS_lstat | SYS_access | SYS_readlink => (first, 0),
        SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_faccessat2 | SYS_readlinkat => (second, 0),
        _ => return false,
    };
    if path < arch::PAGE {
        return false;
    }
    // SAFETY: a path is a C string; a bad pointer is the program's fault, and reported.
    let path = unsafe { sys::bytes_of(path as *const _) };
    // These comparisons make no call of `memcmp`, which would check the program's string.
    let is_input = shared::input_path().iter().take_while(|&&byte| byte != 0).eq(path);
    let only_reads = flags & (O_ACCMODE | O_CREAT | O_TRUNC) == 0;
    let may_be_temporary =
        || path.windows(3).any(|part| matches!(part, [b't', b'm', b'p'] | [b's', b'h', b'm']));
    is_input || (only_reads && path.first() == Some(&b'/') && !may_be_temporary())
}

/// These change nothing, or only what lies outside the process, which a fork would not undo either.
#[rustfmt::skip]
fn leaves_nothing(number: i64) -> bool {
    matches!(number,
        SYS_read | SYS_write | SYS_pread64 | SYS_pwrite64 | SYS_readv | SYS_writev | SYS_preadv
        | SYS_pwritev | SYS_lseek | SYS_fstat | SYS_stat | SYS_lstat | SYS_newfstatat | SYS_statx
        | SYS_statfs | SYS_fstatfs | SYS_access | SYS_faccessat | SYS_faccessat2 | SYS_readlink
        | SYS_readlinkat | SYS_getdents64 | SYS_getcwd | SYS_ioctl | SYS_fsync | SYS_fdatasync
        | SYS_ftruncate | SYS_truncate | SYS_fallocate | SYS_fadvise64 | SYS_sendfile | SYS_copy_file_range
        | SYS_unlink | SYS_unlinkat | SYS_rename | SYS_renameat | SYS_renameat2 | SYS_mkdir | SYS_mkdirat
        | SYS_rmdir | SYS_link | SYS_linkat | SYS_symlink | SYS_symlinkat | SYS_chmod | SYS_fchmod
        | SYS_fchmodat | SYS_chown | SYS_fchown | SYS_fchownat | SYS_utimensat | SYS_getxattr
        | SYS_lgetxattr | SYS_fgetxattr | SYS_getpid | SYS_getppid | SYS_gettid | SYS_getpgrp | SYS_getuid
        | SYS_geteuid | SYS_getgid | SYS_getegid | SYS_getgroups | SYS_getresuid | SYS_getresgid | SYS_uname
        | SYS_sysinfo | SYS_getrlimit | SYS_getrusage | SYS_times | SYS_time | SYS_gettimeofday
        | SYS_clock_gettime | SYS_clock_getres | SYS_nanosleep | SYS_clock_nanosleep | SYS_pause
        | SYS_getrandom | SYS_futex | SYS_sched_yield | SYS_sched_getaffinity | SYS_getcpu | SYS_mincore
        | SYS_msync | SYS_poll | SYS_ppoll | SYS_select | SYS_pselect6 | SYS_epoll_ctl | SYS_epoll_wait
        | SYS_connect | SYS_bind | SYS_listen | SYS_shutdown | SYS_sendto | SYS_sendmsg | SYS_recvfrom
        | SYS_getsockopt | SYS_setsockopt | SYS_getsockname | SYS_getpeername | SYS_getitimer
        | SYS_rt_sigpending
    )
}

/// Gives the call's result, or nothing if it cannot be undone.
fn make(state: &State, number: i64, arguments: [usize; 6]) -> Option<isize> {
    let [first, second, third, fourth, ..] = arguments;
    let call = || match needs_no_supervisor(number, arguments) {
        true => sys::call_unsupervised(number, arguments),
        false => sys::call(number, arguments),
    };
    let fd = first as u32 as usize;
    match number {
        SYS_prlimit64 if third == 0 => Some(call()),
        SYS_brk if first == 0 => Some(call()),
        SYS_setuid => is_only_id(SYS_getresuid, first).then(call),
        SYS_setgid => is_only_id(SYS_getresgid, first).then(call),
        SYS_sigaltstack if first == 0 => Some(call()),
        SYS_kill | SYS_tkill | SYS_tgkill => {
            // The signal is blocked while its handler runs, and that may never return.
            state.changed_mask.set(true);
            Some(call())
        }

        SYS_fcntl if ![F_DUPFD, F_DUPFD_CLOEXEC].contains(&(second as i32)) => {
            if second as i32 == F_SETFD {
                state.note_fd(fd);
            }
            Some(call())
        }
        SYS_open | SYS_openat | SYS_creat | SYS_dup | SYS_fcntl | SYS_socket | SYS_accept | SYS_accept4
        | SYS_memfd_create | SYS_eventfd2 | SYS_epoll_create1 => {
            Some(call()).filter(|&fd| fd < 0 || state.note_fd(fd as usize))
        }
        SYS_dup2 | SYS_dup3 => state.note_fd(second as u32 as usize).then(call),
        SYS_pipe | SYS_pipe2 | SYS_socketpair => Some(call()).filter(|&result| {
            let ends = if number == SYS_socketpair { fourth } else { first } as *const [u32; 2];
            // SAFETY: the kernel has just written both descriptors there.
            result < 0 || unsafe { ends.read_unaligned() }.iter().all(|&fd| state.note_fd(fd as usize))
        }),
        SYS_close if fd >= OWN_FDS => Some(-EBADF as isize),
        SYS_close => {
            state.note_closed(fd);
            Some(call())
        }
        SYS_close_range if fd >= OWN_FDS => Some(0),
        SYS_close_range => {
            let last = (second as u32 as usize).min(OWN_FDS - 1);
            (fd..=last).for_each(|fd| _ = state.note_fd(fd));
            Some(sys::call(number, [fd, last, third]))
        }

        SYS_mmap if fourth as i32 & MAP_FIXED != 0 => state.owns(pages(first, second)).then(call),
        SYS_mmap => {
            Some(call()).filter(|&start| start < 0 || state.note_mapping(pages(start as usize, second)))
        }
        SYS_mprotect | SYS_madvise => state.owns(pages(first, second)).then(call),
        SYS_munmap if state.owns(pages(first, second)) => {
            state.note_unmapped(pages(first, second));
            Some(call())
        }
        SYS_munmap => super::unmapped::hide(pages(first, second)).then_some(0),
        SYS_mremap if fourth as i32 & MREMAP_FIXED == 0 && state.owns(pages(first, second)) => {
            Some(call()).filter(|&start| start < 0 || state.note_mapping(pages(start as usize, third)))
        }

        SYS_rt_sigaction if second == 0 || !(1..=64).contains(&fd) => Some(call()),
        SYS_rt_sigaction if RESERVED_SIGNALS & 1 << (fd - 1) != 0 => {
            Some(sys::call(number, [first, 0, third, fourth]))
        }
        SYS_rt_sigaction => {
            state.changed_actions.update(|it| it | 1 << (fd - 1));
            state.changed_mask.set(true);
            // SAFETY: libc passes a structure of its own; a bad pointer is the program's fault, and reported.
            let mut action = unsafe { (second as *const Action).read_unaligned() };
            action.mask &= !RESERVED_SIGNALS;
            Some(sys::call(number, [first, &raw const action as usize, third, fourth]))
        }
        SYS_alarm | SYS_setitimer => {
            state.set_timer.set(true);
            Some(call())
        }
        SYS_chdir | SYS_fchdir => {
            state.moved_directory.set(true);
            Some(call())
        }
        SYS_umask => Some(call()).inspect(|&old| state.umask.update(|first| first.or(Some(old as usize)))),
        _ => leaves_nothing(number).then(call),
    }
}
