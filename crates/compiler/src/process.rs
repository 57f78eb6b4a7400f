//! Deriving can take minutes, and must not go on after the fuzzer was killed.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Has the kernel kill this process when the thread that started it ends.
pub fn end_with_parent() {
    // SAFETY: this request takes a number and touches no memory.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

/// A command whose process ends with the thread that runs it.
pub fn child(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let in_child = || {
        end_with_parent();
        Ok(())
    };
    // SAFETY: it makes one system call, which is allowed between fork and exec.
    unsafe { command.pre_exec(in_child) };
    command
}
