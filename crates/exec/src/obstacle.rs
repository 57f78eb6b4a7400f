//! Says in words what keeps a snapshot from working.
#![allow(non_upper_case_globals)]

use asiago_abi::{OBSTACLE_DESCRIPTORS, OBSTACLE_NO_DISPATCH, OBSTACLE_TOO_LARGE};
use libc::*;

pub fn describe(obstacle: u32) -> String {
    let deed = match (obstacle, i64::from(obstacle)) {
        (OBSTACLE_NO_DISPATCH, _) => return "this kernel lacks syscall user dispatch (Linux 5.11)".into(),
        (OBSTACLE_TOO_LARGE, _) => "maps more than 8 GB during set-up",
        (OBSTACLE_DESCRIPTORS, _) => "keeps more than 100 files open after set-up",
        (_, SYS_clone | SYS_clone3) => "starts a thread or a child process",
        (_, SYS_fork | SYS_vfork | SYS_wait4 | SYS_waitid) => "starts a child process",
        (_, SYS_execve | SYS_execveat) => "executes another program",
        (_, SYS_brk) => "moves the program break",
        (_, SYS_mmap | SYS_munmap | SYS_mremap | SYS_mprotect | SYS_madvise) => {
            "changes a mapping from its set-up, or makes over 1,024"
        }
        (_, SYS_open | SYS_openat | SYS_dup | SYS_dup2 | SYS_dup3 | SYS_fcntl) => {
            "uses a descriptor of 900 or above"
        }
        (_, SYS_setrlimit | SYS_prlimit64) => "changes its resource limits",
        (_, SYS_sigaltstack) => "sets a signal stack",
        (_, number) => return format!("the program makes system call {number}, which a reset cannot undo"),
    };
    format!("the program {deed}, which a reset cannot undo")
}
