//! For a variant that runs by itself, outside any executor.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Has the kernel kill the process when the thread that starts it ends, be it by `kill -9`.
pub fn tether(command: &mut Command) -> &mut Command {
    // SAFETY: between `fork` and `exec` this makes one plain system call.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    }
}
