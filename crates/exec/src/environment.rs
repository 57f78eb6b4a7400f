//! Changes the environment that every run of the program inherits.

use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Result, ensure};

/// It fails if the process has another thread, which might be reading the environment.
pub fn set_variable(name: &str, value: &str) -> Result<()> {
    ensure!(!value.contains('\0'), "{name} cannot hold a NUL byte");
    if env::var_os(name).unwrap_or_default() == value {
        return Ok(());
    }
    // A thread that was just joined is listed for a moment more.
    let is_alone = (0..1000).any(|_| {
        let is_alone = fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);
        if !is_alone {
            thread::sleep(Duration::from_millis(2));
        }
        is_alone
    });
    ensure!(is_alone, "cannot set {name}: other threads are running, or /proc is not mounted");
    // SAFETY: there is one thread.
    unsafe { env::set_var(name, value) };
    Ok(())
}
