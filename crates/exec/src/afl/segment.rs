//! The System V shared memory of `afl-fuzz`.

use std::{env, io};

use anyhow::{Context, Result};

/// It stays attached until the process ends.
pub struct Segment {
    start: *mut u8,
    len: usize,
}

impl Segment {
    /// The segment whose id is in this variable, if that is set.
    pub fn attach(variable: &str) -> Result<Option<Self>> {
        let Ok(text) = env::var(variable) else { return Ok(None) };
        let id = text.parse().ok().with_context(|| {
            format!(
                "{variable} is {text:?}, and not the id of a segment; use an afl-fuzz built without USEMMAP"
            )
        })?;
        // SAFETY: all zeros is a valid `shmid_ds`, and the kernel chooses the address.
        unsafe {
            let mut about: libc::shmid_ds = std::mem::zeroed();
            let start = libc::shmat(id, std::ptr::null(), 0);
            if start as isize == -1 || libc::shmctl(id, libc::IPC_STAT, &mut about) != 0 {
                return Err(io::Error::last_os_error())
                    .context(format!("cannot attach the memory in {variable}"));
            }
            Ok(Some(Self { start: start.cast(), len: about.shm_segsz }))
        }
    }

    /// For use while `afl-fuzz` waits for a run.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: it is mapped, and any bits are valid bytes.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}
