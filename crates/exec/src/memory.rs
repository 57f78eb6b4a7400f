//! The engine's side of the shared memory.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};

use anyhow::{Context, Result};
use asiago_abi::{Header, Shared};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

pub struct Memory {
    file: File,
    shared: *mut Shared,
}

// SAFETY: the mapping belongs to this value alone within the process.
unsafe impl Send for Memory {}

/// A file that lives in memory and has no path.
pub fn anonymous_file() -> Result<File> {
    Ok(memfd_create(c"asiago", MemfdFlags::CLOEXEC).context("cannot create a file in memory")?.into())
}

impl Memory {
    /// All zeros.
    pub fn new() -> Result<Self> {
        let file = anonymous_file()?;
        file.set_len(size_of::<Shared>() as u64)
            .context("cannot size the shared memory; lift any `ulimit -f`")?;
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: maps a file of this size at an address of the kernel's choice.
        let shared = unsafe {
            mmap(std::ptr::null_mut(), size_of::<Shared>(), protection, MapFlags::SHARED, &file, 0)
        }
        .context("cannot map the shared memory; lift any `ulimit -v`")?;
        Ok(Self { file, shared: shared.cast() })
    }

    pub fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// For use while the server waits for a command. Nothing in it is to be trusted.
    pub fn get(&mut self) -> &mut Shared {
        // SAFETY: it is mapped, and any bits are a valid value.
        unsafe { &mut *self.shared }
    }

    /// While a batch runs, only its atomic fields may be used.
    pub fn header(&self) -> &Header {
        // SAFETY: as for `get`.
        unsafe { &(*self.shared).header }
    }

    /// Words at both ends of the header that nobody writes during a batch. If they change, so may anything have.
    pub fn seal(&self) -> [u64; 7] {
        // SAFETY: the fields are mapped, and any bits are a valid value.
        unsafe {
            let header = &raw const (*self.shared).header;
            [
                (&raw const (*header).memory_limit).read_volatile(),
                (&raw const (*header).work_limit).read_volatile(),
                (&raw const (*header).input_is_stdin).read_volatile().into(),
                (&raw const (*header).detect_leaks).read_volatile().into(),
                (&raw const (*header).count).read_volatile().into(),
                (&raw const (*header).want).read_volatile().into(),
                u64::from_le_bytes((&raw const (*header).input_path).cast::<[u8; 8]>().read_volatile()),
            ]
        }
    }

    /// Of the run in progress.
    pub fn work_so_far(&self, edges: usize) -> u64 {
        // SAFETY: the callers' count is within the array, and any bits are a count.
        let count = |edge: usize| unsafe { (&raw const (*self.shared).counters.0[edge]).read_volatile() };
        // SAFETY: the fields are mapped, and any bits are a count.
        let [extra, skipped] = unsafe {
            let header = &raw const (*self.shared).header;
            [&raw const (*header).extra_work, &raw const (*header).skipped_counts]
                .map(|at| at.read_volatile())
        };
        (0..edges)
            .map(|edge| u64::from(count(edge)))
            .sum::<u64>()
            .saturating_sub(skipped)
            .saturating_add(extra)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: no reference outlives `self`.
        let _ = unsafe { munmap(self.shared.cast(), size_of::<Shared>()) };
    }
}
