//! For a variant that runs by itself, outside any executor.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, set_parent_process_death_signal};

/// Has the kernel kill the process when the thread that starts it ends, be it by `kill -9`.
pub fn tether(command: &mut Command) -> &mut Command {
    // SAFETY: between `fork` and `exec` this makes one plain system call.
    unsafe {
        command.pre_exec(|| {
            let _ = set_parent_process_death_signal(Some(Signal::KILL));
            Ok(())
        })
    }
}
